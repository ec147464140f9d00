//! A team's secrets.

use std::io::Read;

use serde_json::{Value, json};

use super::{errors, template_of, with_hive};
use crate::{
    harness::{process::*, *},
    pages::Browser,
};

const VALUE: &str = r#"pla"zq7vk\ 'x' / @ $1 ${secret.hive}"#;
const KEY: &str = "javax.jdo.option.ConnectionPassword";

async fn set(muster: &Muster, name: &str, value: &str) -> Value {
    muster.api.put(&format!("/teams/default/secrets/{name}"), json!({"value": value})).await.expect(200)
}

fn referring() -> Value {
    with_hive(json!({KEY: "${secret.hive}"}))
}

async fn sent_password(muster: &Muster) -> Value {
    let (names, bodies) = muster.cloud.take_writes().await;
    bodies[names.iter().rposition(|name| name == "RunJobFlow").unwrap()]["Configurations"][0]["Properties"][KEY].clone()
}

#[tokio::test]
async fn a_planted_secret_reaches_the_provider_intact_and_nothing_else() {
    let shell =
        Shell { muster: Muster::start_with(|it| it.no_worker = true).await, home: tempfile::TempDir::new().unwrap() };
    let (muster, log) = (&shell.muster, tempfile::NamedTempFile::new().unwrap());
    let mut serve = muster.command();
    serve
        .args(["serve", "--listen", "127.0.0.1:0"])
        .env("MUSTER_LOG", "debug,muster=trace")
        .stderr(log.reopen().unwrap());
    let mut server = Running::start(&mut serve);
    let url = server.says("running at").await;
    let api = Http::new(&format!("{url}/api/v1"), muster.api.token.as_deref());
    let mut shown = vec![api.put("/teams/default/secrets/hive", json!({"value": VALUE})).await.expect(200).to_string()];

    let address = "jdbc:mysql://hive:${secret.hive}@db/hive";
    let step = json!({"name": "load", "type": "pyspark", "file": "s3://etl/load.py", "properties": {"spark.db.password": "${secret.hive}"}});
    let in_group = json!({"core_instance_group": {"configurations_json": [{"Classification": "hive-site", "Properties": {"url": address}}]}, "log_uri": "s3://logs/"});
    let document =
        with(&with_hive(json!({KEY: "${secret.hive}", "url": address})), json!({"steps": [step], "spec": in_group}));
    let echo = format!("Bad: {VALUE} in {}", json!({KEY: VALUE}));
    muster.cloud.fail_once("RunJobFlow", json!({"reject": {"code": "ValidationException", "message": echo}})).await;
    assert_says(
        text(&muster.fails(api.post("/clusters", &document).await).await["message"]),
        &format!(r#"Bad: [redacted] in {{"{KEY}":"[redacted]"}}"#),
    );

    muster.cloud.forget_calls().await;
    let cluster = muster.succeeds(api.post("/clusters", &document).await).await;
    muster.has_event("etl", "step.succeeded").await;
    muster.ended(&api.post("/clusters/etl/steps", &step).await.expect(202)["job"]).await;
    let sent = muster.cloud.take_writes().await.1;
    assert_eq!(
        sent[0]["Configurations"][0]["Properties"],
        json!({KEY: VALUE, "url": format!("jdbc:mysql://hive:{VALUE}@db/hive")})
    );
    let argument = json!(format!("spark.db.password={VALUE}"));
    assert!(
        sent.len() == 3
            && sent[1..]
                .iter()
                .all(|it| it["Steps"][0]["HadoopJarStep"]["Args"].as_array().unwrap().contains(&argument)),
        "{sent:?}"
    );
    assert_eq!(cluster["document"]["spec"]["configurations_json"], document["spec"]["configurations_json"]);
    assert_eq!(api.items("/clusters/etl/steps").await[0]["spec"]["properties"], step["properties"]);
    assert_eq!(
        (muster.drift("etl").await, &api.post("/plans", &document).await.expect(200)["action"]),
        (vec![], &json!("none"))
    );

    set(muster, "hive", "planted-anew").await;
    shell.write("etl.json", &document);
    shown.push(shell.run("plan -f etl.json --out plan.json").await.exits(0).out);
    shown.push(shell.run("export --out folder").await.exits(0).out);
    for format in ["yaml", "terraform", "pulumi"] {
        shown.push(shell.run(&format!("export etl --format {format}")).await.exits(0).out);
    }
    assert!(!shown.last().unwrap().contains("${secret"), "another tool would send the reference as the password");
    for route in muster::api::routes().iter().filter(|route| route.method == "GET") {
        let holes =
            [("{cluster}", "etl"), ("{team}", "default"), ("{name}", "hive"), ("{step}", "load"), ("{revision}", "1")];
        shown.push(
            api.get(&holes.iter().fold(route.path.to_owned(), |path, (hole, it)| path.replace(hole, it))).await.text,
        );
    }
    let pages = Browser::signed_in(muster).await.at(&url).crawl().await;
    assert_says(&pages["/teams/default/secrets"], "older value");
    shown.extend(pages.into_values());
    server.end(nix::sys::signal::Signal::SIGTERM).await;
    muster.operate("admin backup saved.gz").await.exits(0);
    let mut backup = String::new();
    flate2::read::MultiGzDecoder::new(&*std::fs::read(muster.data_file("saved.gz")).unwrap())
        .read_to_string(&mut backup)
        .unwrap();
    assert_says(&backup, "secret_uses");
    let folder = std::fs::read_dir(shell.home.path().join("folder")).unwrap().map(|entry| entry.unwrap().path());
    let files = folder.chain([shell.home.path().join("plan.json"), log.path().into()]);
    shown.extend(files.map(|file| std::fs::read_to_string(file).unwrap()).chain([backup]));
    for part in ["zq7vk", "planted", "hive#"] {
        let mut lines = shown.iter().flat_map(|text| text.lines());
        assert_eq!(lines.find(|line| line.contains(part) || line.contains(&hex::encode(part))), None, "{part}");
    }
}

#[tokio::test]
async fn a_new_value_changes_no_cluster_until_its_plan_is_applied() {
    let muster = Muster::start().await;
    let first = muster.running(&with_hive(json!({KEY: "first"}))).await;
    set(&muster, "hive", "first").await;
    let plan = async || muster.api.post("/plans", referring()).await.expect(200);
    assert_eq!(plan().await["action"], "update", "the same password, moved out of the document");
    assert_eq!(muster.put(&referring()).await.expect(200)["job"], Value::Null);

    let user = |outdated: bool| json!([{"id": first["id"], "name": "etl", "outdated": outdated}]);
    assert_eq!(set(&muster, "hive", "second").await["clusters"], user(true));
    let path = format!("spec.configurations_json[0].Properties[\"{KEY}\"]");
    assert_eq!(
        plan().await["changes"],
        json!([{"path": path, "from": "${secret.hive}", "to": "${secret.hive}", "effect": "replace"}])
    );
    assert_eq!(set(&muster, "hive", "first").await["clusters"], user(false));
    let unchanged = plan().await;
    assert_eq!(unchanged["action"], "none");

    set(&muster, "hive", "second").await;
    muster.api.post("/plans/apply", unchanged).await.refused(412, "stale_revision");
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_eq!(
        (muster.drift("etl").await, muster.cloud.take_writes().await.0),
        (vec![], vec!["ModifyInstanceGroups".into()])
    );
    muster.put(&referring()).await.refused(409, "replacement_required");
    muster.succeeds(muster.replace(&referring()).await).await;
    assert_eq!(sent_password(&muster).await, "second");
    assert_eq!(muster.api.items("/teams/default/secrets").await[0]["clusters"], user(false));
}

#[tokio::test]
async fn a_protected_cluster_keeps_the_old_value_and_can_still_be_edited() {
    let muster = Muster::start().await;
    set(&muster, "hive", "first").await;
    let protected = with(&referring(), json!({"protected": true}));
    muster.running(&protected).await;
    set(&muster, "hive", "second").await;
    let plan = muster.api.post("/plans", &protected).await.expect(200);
    assert_eq!(json!([plan["action"], plan["obstacle"]]), json!(["none", null]));
    assert_says(&plan["warnings"], "has a new value, which takes a replacement");
    assert_eq!(muster.put(&referring()).await.expect(200)["job"], Value::Null);
    assert_eq!(muster.api.items("/teams/default/secrets").await[0]["clusters"][0]["outdated"], true);
    muster.succeeds(muster.replace(&referring()).await).await;
    assert_eq!(sent_password(&muster).await, "second");
}

#[tokio::test]
async fn a_recording_has_no_password_of_a_submitted_step() {
    let muster = Muster::start().await;
    set(&muster, "hive", "planted-1").await;
    muster.succeeds(muster.api.post("/clusters?record=true", emr()).await).await;
    let properties = json!({"spark.a.password": "${secret.hive}", "spark.b.password": "planted-2"});
    let step = json!({"name": "load", "type": "pyspark", "file": "s3://etl/load.py", "properties": properties});
    muster.ended(&muster.api.post("/clusters/etl/steps", &step).await.expect(202)["job"]).await;
    let recording = muster.api.get("/clusters/etl/recording").await.expect(200).to_string();
    assert!(recording.contains("spark.a.password=") && !recording.contains("planted"), "{recording}");
}

#[tokio::test]
async fn a_secret_in_use_is_not_deleted_and_its_cluster_does_not_move() {
    let muster = Muster::with_policy(json!({"approval_above_hourly_cost": 0})).await;
    let (api, ada, route) =
        (&muster.api, muster.person("ada", "default", "member").await, "/teams/default/secrets/hive");
    muster.team("web").await;
    set(&muster, "hive", "as-approved").await;
    let request = ada.post("/clusters", referring()).await.expect(202)["job"].take();
    assert_says(&api.delete(route).await.refused(409, "conflict")["detail"], "the cluster `etl`");
    set(&muster, "hive", "later").await;
    api.post(&format!("/approvals/{}/approve", text(&request["id"])), "").await.expect(200);
    muster.reaches("etl", "running").await;
    assert_eq!(sent_password(&muster).await, "as-approved");
    muster.ended(&request).await;
    assert_says(&api.patch("/clusters/etl", json!({"team": "web"})).await.refused(409, "conflict")["detail"], "`hive`");

    api.delete(&format!("{route}?force=true")).await.expect(204);
    assert_says(errors(api.post("/plans", referring()).await), "has no secret `hive`");
    assert_eq!(muster.drift("etl").await, []);
    muster.succeeds(api.delete("/clusters/etl").await).await;
    assert_eq!(
        muster.database.texts("SELECT name FROM secrets").await.len(),
        1,
        "the value that no cluster had is erased"
    );

    assert_says(
        &api.post("/templates", template_of(&referring(), json!([]))).await.expect(201)["warnings"],
        "has no secret `hive`",
    );
    set(&muster, "hive", "again").await;
    assert_says(&api.delete(route).await.refused(409, "conflict")["detail"], "the template `spark`");
    api.delete("/templates/spark").await.expect(204);
    api.delete(route).await.expect(204);
    api.delete(route).await.expect(404);
}

#[tokio::test]
async fn a_reference_is_only_for_secrets_of_the_own_team_and_those_who_write_documents() {
    let muster = Muster::start().await;
    muster.team("web").await;
    set(&muster, "hive", "planted").await;
    let cases = [
        (with(&referring(), json!({"team": "web"})), "the team `web` has no secret `hive`"),
        (with(&with_hive(json!({KEY: "${secret.hive#1}"})), json!({"team": "web"})), "expected `${secret.NAME}`"),
        (with_hive(json!({"user": "${secret.hive}"})), "cannot refer to a secret"),
        (with(&emr(), json!({"labels": {"password": "${secret.hive}"}})), "cannot refer to a secret"),
    ];
    for (document, words) in cases {
        assert_says(errors(muster.api.post("/clusters", document).await), words);
    }
    for (name, value) in [("a b", "x"), ("a", " "), ("a", "[redacted]"), ("a", &"x".repeat(16_385))] {
        muster.api.put(&format!("/teams/default/secrets/{name}"), json!({"value": value})).await.expect(422);
    }

    muster.api.post("/templates", template_of(&referring(), json!([]))).await.expect(201);
    muster.set_policy(json!({"templates_only": true})).await;
    let ada = muster.person("ada", "default", "member").await;
    let own =
        muster.succeeds(ada.post("/templates/spark/launch", json!({"name": "etl"})).await).await["document"].take();
    assert_eq!(sent_password(&muster).await, "planted");
    let step = json!({"name": "print", "type": "pyspark", "file": "s3://a/b.py", "properties": {"spark.a.password": "${secret.hive}"}});
    assert_eq!(ada.post("/clusters/etl/steps", &step).await.against_policy(), ["policy.templates_only"]);
    assert_eq!(
        ada.put("/clusters/etl", with(&own, json!({"steps": [step]}))).await.against_policy(),
        ["policy.templates_only"]
    );
}

#[tokio::test]
async fn a_stale_page_and_a_taken_name_overwrite_no_secret() {
    let muster = Muster::start().await;
    let (browser, page) = (Browser::signed_in(&muster).await, "/teams/default/secrets");
    let add = async |value| browser.post(page, &[("add", "true"), ("name", "hive"), ("value", value)]).await;
    add("one\r\ntwo\r\n").await.expect(303);
    assert_says(add("planted").await.text, "already has a secret");
    let seen = crate::pages::hidden_field(&browser.get(page).await, "_revision");
    muster.succeeds(muster.api.post("/clusters", referring()).await).await;
    assert_eq!(sent_password(&muster).await, "one\ntwo");
    set(&muster, "hive", "by somebody else").await;
    let stale = browser.post(page, &[("name", "hive"), ("value", "planted"), ("_revision", &seen)]).await;
    assert!(
        stale.text.contains("Somebody has saved the secret") && !stale.text.contains("planted"),
        "{}",
        stale.gist()
    );
}
