//! Damaged documents and random requests. `MUSTER_FUZZ_ROUNDS` and `MUSTER_FUZZ_SEED` make for a longer or another run.

use muster_core::{
    model::Document,
    schema::{Shape, Tree, diff, parse, read, redact},
};
use muster_providers::{DesiredSpec, KINDS, Kind, SpecContext};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    aws_emr::steps::{STEPS, job},
    harness::{process::*, *},
};

const PIECES: &[&str] = &[
    "&a ",
    "*a",
    "<<: *a\n",
    "!!binary ",
    "? ",
    "- ",
    ": ",
    "\n",
    "\n  ",
    "\t",
    "\r",
    "---\n",
    "|\n",
    "#",
    "\"",
    "'",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    "\0",
    "\u{feff}",
    "\u{2028}",
    "\\ud800",
    "é",
    "数",
    "/*",
];
const SCALARS: &[&str] = &[
    "",
    " ",
    "0",
    "-1",
    "1",
    "3",
    "2.10",
    "1e999",
    "-0",
    ".nan",
    "2147483647",
    "4294967296",
    "18446744073709551616",
    "true",
    "no",
    "0s",
    "1h30m",
    "999999d",
    "[redacted]",
    "[]",
    "{}",
    "[{}]",
    "a,b",
    "://",
    "/",
    ":",
    "é",
    "数据",
    "\u{0}",
];

fn setting(name: &str, otherwise: u64) -> u64 {
    std::env::var(name).map_or(otherwise, |text| text.parse().unwrap())
}

fn damage_text(bytes: &mut Vec<u8>, random: &mut StdRng) {
    let at = random.random_range(0..=bytes.len());
    let end = (at + random.random_range(0..24)).min(bytes.len());
    let patch = match random.random_range(0..4) {
        0 => Vec::new(),
        1 => bytes[at..end].repeat(random.random_range(2..80)),
        2 => vec![random.random()],
        _ => [PIECES.choose(random).unwrap().as_bytes(), &bytes[at..end]].concat(),
    };
    bytes.splice(at..end, patch);
}

/// Reaches the rules, which damaged text seldom does.
fn damage_tree(tree: &mut Tree, random: &mut StdRng) {
    let is_here = random.random_ratio(1, 12);
    match tree {
        Tree::Map(entries) if !entries.is_empty() && !is_here => {
            let spec = entries.iter().position(|(key, _)| key == "spec").filter(|_| random.random_ratio(3, 4));
            let index = spec.unwrap_or_else(|| random.random_range(0..entries.len()));
            damage_tree(&mut entries[index].1, random);
        }
        Tree::List(items) if !items.is_empty() && !is_here => {
            let index = random.random_range(0..items.len());
            damage_tree(&mut items[index], random);
        }
        _ => {
            *tree = match random.random_range(0..8) {
                0 => Tree::Null,
                1 => Tree::List(vec![tree.clone(); random.random_range(0..3)]),
                2 => Tree::Map(Vec::new()),
                _ => Tree::Scalar { text: (*SCALARS.choose(random).unwrap()).into(), quoted: random.random() },
            }
        }
    }
}

/// Does what a plan does. An error here would be a 500 there. True if the document is valid.
fn survives(kind: &dyn Kind, shape: &Shape, tree: &Tree) -> anyhow::Result<bool> {
    let (value, issues) = read(shape, tree);
    let document: Document = serde_json::from_value(value.clone())?;
    let around =
        SpecContext { name: document.name, region: "us-east-1".into(), labels: document.labels, ..Default::default() };
    let spec = kind.resolve(&document.spec, &around)?;
    kind.outline(&spec)?;
    if !(kind.check(&spec, &around)?.errors.is_empty() && issues.errors.is_empty()) {
        return Ok(false);
    }
    kind.check_change(&spec, &spec)?;
    kind.create(&DesiredSpec { spec, tags: around.labels })?;
    redact(shape, &value);
    let (again, issues) = read(shape, &parse(value.to_string().as_bytes()).map_err(anyhow::Error::msg)?);
    anyhow::ensure!(issues.errors.is_empty() && diff(shape, &value, &again).is_empty(), "it reads back otherwise");
    Ok(true)
}

#[test]
fn no_damage_to_a_document_gets_past_the_reader_as_anything_but_a_fault() {
    let (mut random, rounds) =
        (StdRng::seed_from_u64(setting("MUSTER_FUZZ_SEED", 1)), setting("MUSTER_FUZZ_ROUNDS", 4000));
    let provisioning = json!({"timeout": "30m", "retries": 1, "fallbacks": [{"name": "other", "region": null}]});
    let mut corpus = Vec::new();
    for kind in KINDS {
        let name = kind.about().name;
        corpus.extend(files_in(&format!("examples/{name}")).iter().map(|file| (*kind, std::fs::read(file).unwrap())));
        for spec in files_in(&specs_of(*kind)) {
            let whole: Value =
                json!({"name": "etl", "kind": name, "spec": document_in(&spec), "provisioning": provisioning});
            corpus.push((*kind, whole.to_string().into_bytes()));
        }
    }
    let (mut parsed, mut valid) = (0, 0);
    for round in 0..rounds {
        let (kind, mut bytes) = corpus.choose(&mut random).unwrap().clone();
        let (times, is_of_text) = (random.random_range(1..=3), random.random());
        (0..times).filter(|_| is_of_text).for_each(|_| damage_text(&mut bytes, &mut random));
        let Ok(mut tree) = parse(&bytes) else { continue };
        (0..times).filter(|_| !is_of_text).for_each(|_| damage_tree(&mut tree, &mut random));
        let is_valid = survives(kind, kind.document_shape(), &tree)
            .unwrap_or_else(|error| panic!("round {round}: {error}\n{tree}"));
        (parsed, valid) = (parsed + 1, valid + u64::from(is_valid));
    }
    println!("{rounds} rounds: {parsed} parsed, {valid} valid");
    assert!(valid > rounds / 50 && parsed < rounds, "the damage is too heavy or too light to show anything");
}

#[tokio::test]
async fn schemathesis_gets_no_server_error_and_no_reply_outside_the_schema() {
    let (muster, home) = (Muster::start_with(Receiver::allow).await, tempfile::TempDir::new().unwrap());
    muster.running(&emr()).await;
    muster.succeeds(muster.api.post(STEPS, job("spare", &[])).await).await;
    muster.team("spare").await;
    muster.set_policy(json!({"approval_above_hourly_cost": 100})).await;
    muster.person("spare", "default", "member").await.post("/clusters", emr_of("large", 5000)).await.expect(202);
    muster.api.post("/templates", with(&crate::templates::spark(), json!({"name": "spare"}))).await.expect(201);
    muster
        .api
        .post("/webhooks", json!({"name": "spare", "type": "webhook", "url": muster.cloud.url()}))
        .await
        .expect(201);
    let (examples, seed) = (setting("MUSTER_FUZZ_ROUNDS", 4000) / 400, setting("MUSTER_FUZZ_SEED", 1));
    let mut command = python("random_requests.py", home.path());
    command.args([&muster.api.base, muster.api.token.as_ref().unwrap(), muster.cloud.url()]);
    let out = run(command.args([examples.to_string(), seed.to_string()]), "").await.exits(0).out;
    println!("{out}");
    assert_says(out, &format!("{} operations", muster::api::routes().len()));
}
