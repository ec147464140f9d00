//! Saving and starting pipelines, in the API, from files and on pages.

mod backfills;
mod schedules;

use serde_json::{Value, json};

use crate::{
    aws_emr::steps::job,
    harness::{process::*, *},
    pages::Browser,
    runs::named::{ended, nightly},
    steps::LONG,
    templates::{data_team, spark},
};

pub const NIGHTLY: &str = "/pipelines/nightly";

/// It is due each New Year, so only a test makes it due.
pub fn yearly(steps: &[Value]) -> Value {
    json!({"cron": "0 0 1 1 *", "document": nightly(steps)})
}

fn at_most_core_nodes(count: u32) -> Value {
    json!({"rules": [{"path": "spec.core_instance_group.instance_count", "kind": "aws-emr", "max": count}]})
}

pub fn dated() -> Value {
    job("load", &["${var.date}"])
}

pub async fn save(api: &Http, pipeline: &Value) -> Value {
    api.put(NIGHTLY, pipeline).await.expect(200)
}

/// Each due time as "date state", oldest first.
pub async fn history(muster: &Muster) -> Vec<String> {
    let all = muster.api.items(&format!("{NIGHTLY}/due-times?limit=200")).await;
    all.iter().rev().map(|it| format!("{} {}", text(&it["date"]), text(&it["state"]))).collect()
}

/// Waits until nothing of the pipeline waits or runs.
pub async fn is_idle(muster: &Muster) -> Value {
    let look = async || Some(muster.api.get(NIGHTLY).await.expect(200));
    eventually("an idle pipeline", async || look().await.filter(|it| it["under_way"] == 0 && it["waiting"] == 0)).await
}

/// The last argument of each step that a provider has been given, sorted.
pub async fn arguments(muster: &Muster) -> Vec<String> {
    let clusters = muster.cloud.inventory().await;
    let steps = clusters.iter().flat_map(|cluster| cluster["steps"].as_array().unwrap());
    let mut all: Vec<String> = steps.map(|step| text(step.as_array().unwrap().last().unwrap()).into()).collect();
    all.sort();
    all
}

#[tokio::test]
async fn what_could_never_run_is_refused_at_the_save_by_its_field() {
    let muster = Muster::with_policy(at_most_core_nodes(5)).await;
    let large = json!({"spec": {"core_instance_group": {"instance_count": 9}}});
    for (patch, field) in [
        (json!({"cron": "61 * * * *"}), "cron"),
        (json!({"cron": "0 0 30 2 *"}), "cron"),
        (json!({"timezone": "Berlin"}), "timezone"),
        (json!({"max_concurrent": 0}), "max_concurrent"),
        (json!({"name": "other"}), "name"),
        (json!({"document": null}), "document"),
        (json!({"document": "load.yaml"}), "document"),
        (json!({"template": "spark"}), "template"),
        (json!({"document": null, "template": "unknown"}), "template"),
        (json!({"parameters": {"workers": 2}}), "parameters"),
        (json!({"document": {"steps": null}}), "document.steps"),
        (json!({"team": "default", "document": {"team": "other"}}), "document.team"),
        (json!({"document": {"steps": [job("load", &["${var.day}"])]}}), "document.steps[0].args[0]"),
        (json!({"document": {"steps": [job("load", &["[redacted]"])]}}), "document.steps[0].args[0]"),
        (json!({"document": {"steps": [with(&dated(), json!({"jars": ["./a.jar"]}))]}}), "document.steps[0].jars[0]"),
        (json!({"document": large}), "document.spec.core_instance_group.instance_count"),
    ] {
        let reply = muster.api.put(NIGHTLY, with(&yearly(&[dated()]), patch.clone())).await;
        let problem = reply.expect(if field.ends_with("count") { 403 } else { 422 });
        assert_eq!(problem["errors"][0]["path"], field, "{patch}: {problem}");
    }
    assert_eq!((muster.api.items("/pipelines").await.len(), muster.cloud.inventory().await.len()), (0, 0));
    assert_says(&save(&muster.api, &yearly(&[job("load", &["{{ ds }}"])])).await["warnings"], "write `${var.date}`");
}

#[tokio::test]
async fn a_start_by_hand_takes_variables_and_a_free_place() {
    let muster = Muster::start().await;
    let mut pipeline = yearly(&[job("load", &["${var.mode}", "${var.date}"])]);
    pipeline["document"]["variables"] = json!({"mode": "quick"});
    save(&muster.api, &pipeline).await;
    let start =
        async |variables: Value| muster.api.post("/pipelines/nightly/runs", json!({"variables": variables})).await;
    assert_says(start(json!({"mood": "x"})).await.expect(422), "variables.mood");
    assert_says(start(json!({"date": "31.01.2026"})).await.expect(422), "variables.date");

    let given = json!({"mode": LONG, "date": "2026-01-31"});
    let (one, other) = tokio::join!(start(given.clone()), start(given.clone()));
    let (accepted, refused) = if one.status == 202 { (one, other) } else { (other, one) };
    assert_says(refused.refused(409, "conflict"), "`max_concurrent` is 1");
    let run = accepted.expect(202)["run"].take();
    assert_eq!((&run["variables"], &run["due_at"]), (&given, &Value::Null));

    eventually("the step", async || (arguments(&muster).await == ["2026-01-31"]).then_some(())).await;
    muster.api.delete(NIGHTLY).await.expect(204);
    crate::aws_emr::steps::advance(&muster, crate::steps::LONG_SECONDS).await;
    let run = ended(&muster, &run).await;
    assert_eq!((text(&run["state"]), &run["pipeline_id"]), ("succeeded", &Value::Null));
}

#[tokio::test]
async fn a_secret_is_never_shown_and_outlasts_a_save_of_what_was_shown() {
    let muster = Muster::start().await;
    let properties = json!({"spark.a.password": "planted-one", "spark.b.password": "x${var.word}"});
    let mut pipeline = yearly(&[with(&dated(), json!({"properties": properties}))]);
    pipeline["document"]["variables"] = json!({"word": "planted-two"});
    let shown = save(&muster.api, &pipeline).await;
    assert!(!shown.to_string().contains("planted") && !muster.database.dump().await.contains("planted"), "{shown}");

    let mut prying = shown.clone();
    prying["document"]["steps"][0]["args"] = json!(["${var.word}"]);
    prying["document"]["steps"][0]["properties"] = json!({});
    assert_says(muster.api.put(NIGHTLY, prying).await.expect(422), "document.variables.word");
    let refused = muster.api.put(NIGHTLY, with(&shown, json!({"document": {"account": "${var.word}"}}))).await;
    assert!(refused.status == 422 && !refused.text.contains("planted"), "{}", refused.text);

    save(&muster.api, &with(&shown, json!({"max_concurrent": 2}))).await;
    let run = ended(&muster, &muster.api.post("/pipelines/nightly/runs", "").await.expect(202)["run"]).await;
    assert!(!run.to_string().contains("planted"), "{run}");
    let sent = muster.cloud.inventory().await[0]["steps"].to_string();
    assert!(sent.contains("a.password=planted-one") && sent.contains("b.password=xplanted-two"), "{sent}");
}

#[tokio::test]
async fn a_template_takes_the_place_of_a_document_even_where_only_templates_are_allowed() {
    let (muster, [mia, ada, _]) = data_team().await;
    let day = json!({"name": "day", "type": "string", "default": "none", "paths": ["steps[1].args[1]"]});
    let mut template =
        with(&spark(), json!({"team": "data", "document": nightly(&[job("a", &["a"]), job("b", &["fail", "-"])])}));
    template["document"]["name"].take();
    template["parameters"].as_array_mut().unwrap().push(day);
    mia.post("/templates", &template).await.expect(201);
    muster.api.put("/teams/data/policy", json!({"templates_only": true})).await.expect(200);
    ada.put(NIGHTLY, yearly(&[dated()])).await.expect(403);

    let pipeline = json!({"template": "spark", "parameters": {"workers": 3, "day": "d=${var.date}"}});
    assert_says(ada.put(NIGHTLY, with(&pipeline, json!({"parameters": {"workers": 9}}))).await.expect(422), "workers");
    save(&ada, &pipeline).await;
    let run =
        ada.post("/pipelines/nightly/runs", json!({"variables": {"date": "2026-05-04"}})).await.expect(202)["run"]
            .take();
    ended(&muster, &run).await;
    let retry = ada.post(&format!("/runs/{}/retry", text(&run["id"])), json!({"from_step": "b"})).await;
    let retry = ended(&muster, &retry.expect(202)["run"]).await;
    assert_eq!(json!([retry["state"], retry["variables"]["workers"]]), json!(["failed", "3"]));
    assert_eq!(arguments(&muster).await, ["a", "d=2026-05-04", "d=2026-05-04"]);
    assert_eq!(retry["pipeline_id"], run["pipeline_id"]);
}

#[tokio::test]
async fn a_pipeline_stays_in_the_account_that_it_was_saved_for() {
    let muster = Muster::start().await;
    let template = with(&spark(), json!({"team": "default", "document": {"steps": [job("load", &[])]}}));
    muster.api.post("/templates", &template).await.expect(201);
    let pipelines = [(NIGHTLY, yearly(&[dated()])), ("/pipelines/of-template", json!({"template": "spark"}))];
    let save_both = async || {
        for (path, pipeline) in &pipelines {
            muster.api.put(path, pipeline).await.expect(200);
        }
    };
    save_both().await;
    muster.api.post("/accounts", muster.account("prod", "aws-emr")).await.expect(201);
    save_both().await;
    for (path, _) in &pipelines {
        let run = ended(&muster, &muster.api.post(&format!("{path}/runs"), "").await.expect(202)["run"]).await;
        assert_eq!(muster.cluster(text(&run["cluster_id"])).await["account"], "aws-emr");
    }

    muster.api.put("/templates/spark", with(&template, json!({"document": {"account": "prod"}}))).await.expect(200);
    assert_says(muster.api.post("/pipelines/of-template/runs", "").await.expect(422), "account");
    muster.api.delete("/accounts/aws-emr").await.expect(204);
    assert_says(muster.api.post("/pipelines/nightly/runs", "").await.expect(422), "was saved for another");
    assert_eq!(muster.cloud.inventory().await.len(), 2);
}

#[tokio::test]
async fn a_file_is_applied_with_its_script_and_steered_from_the_command_line() {
    let shell = Shell::new().await;
    shell.muster.set_account("aws-emr", json!({"staging_uri": "s3://staging/"})).await;
    let example = file("examples/pipelines/nightly.yaml");
    assert_says(shell.run(&format!("plan -f {}", example.display())).await.exits(0).out, "nightly-load");
    let pipeline = yearly(&[with(&dated(), json!({"file": "./load.py"}))]);
    shell.write("load.py", "print(1)");
    shell.write("p.json", with(&pipeline, json!({"object": "pipeline", "name": "nightly"})));
    assert_says(shell.run("apply -f p.json --yes").await.exits(0).err, "Uploaded");
    assert_says(shell.run("plan -f p.json").await.exits(0).out, "no change");
    shell.write("shown.yaml", shell.run("pipeline show nightly --file").await.exits(0).out);
    assert_says(shell.run("plan -f shown.yaml").await.exits(0).out, "no change");
    shell.muster.set_account("aws-emr", json!({"staging_uri": "s3://moved/"})).await;
    assert_says(shell.run("pipeline show nightly --file").await.exits(0).out, "s3://staging/default/");
    assert_says(shell.run("apply -f p.json --yes").await.exits(0).err, "Uploaded");
    shell.write("load.py", "print(2)");
    assert_says(shell.run("plan -f p.json").await.exits(0).out, "document.steps[0].file: ");

    assert_says(shell.run("pipeline pause nightly").await.exits(0).out, "paused");
    shell.run("apply -f shown.yaml --yes").await.exits(0);
    assert_says(shell.run("run -f p.json").await.exits(1).err, "this is a pipeline");
    assert_says(shell.run("pipeline list").await.exits(0).out, "paused");
    assert_says(shell.run("pipeline resume nightly").await.exits(0).out, "0 0 1 1 * in UTC");
    assert_says(shell.run("pipeline run nightly --var date=2026-03-01").await.exits(0).out, "argument: 2026-03-01");
    assert_says(shell.run("pipeline backfill nightly --from 2025-01-01 --to 2026-01-01").await.exits(1).err, "--yes");
    assert_says(
        shell.run("pipeline backfill nightly --from 2025-01-01 --to 2026-01-01 -y").await.exits(0).out,
        "2 runs",
    );
    is_idle(&shell.muster).await;
    assert_eq!(shell.run("pipeline history nightly").await.exits(0).out.matches("succeeded").count(), 2);
    shell.run("pipeline delete nightly --yes").await.exits(0);
    assert_eq!((shell.muster.api.items("/pipelines").await.len(), shell.muster.api.items("/runs").await.len()), (0, 3));
}

#[tokio::test]
async fn the_pages_save_start_and_backfill_a_pipeline() {
    let muster = Muster::start().await;
    let browser = Browser::signed_in(&muster).await;
    let pipeline = with(&yearly(&[dated()]), json!({"object": "pipeline", "name": "nightly"}));
    let create = async || browser.submit(&browser.form("/pipelines/new", "Save").await.with("yaml", &pipeline)).await;
    assert_says(create().await.text, "0 0 1 1 *");
    assert_says(create().await.text, "already has a pipeline");

    let backfill = async || {
        let form = browser.form(NIGHTLY, "Review the backfill").await;
        browser.submit(&form.with("from", "2024-01-01").with("to", "2026-06-01")).await
    };
    let question = backfill().await;
    assert_says(&question.text, "3 runs. Each run starts a cluster, 1 at a time.");
    assert_eq!(history(&muster).await, [""; 0]);
    browser.press(&question, "Start the backfill").await;
    is_idle(&muster).await;
    assert_says(backfill().await.text, "3 already succeeded");

    let run_now = browser.form(NIGHTLY, "Run now").await.with("date", "2026-07-04");
    assert_says(browser.submit(&run_now).await.text, "started by hand");
    is_idle(&muster).await;
    let page = browser.get(NIGHTLY).await;
    assert_eq!(page.text.matches(r#"<a class="succeeded""#).count(), 4);
    assert_says(&page.text, "2026-07-04, Estimated cost: ");
    assert_says(browser.press(&page, "Pause").await.text, "Not while it is paused");
}

#[tokio::test]
async fn the_page_for_a_new_run_starts_what_was_reviewed() {
    let muster = Muster::start().await;
    let browser = Browser::signed_in(&muster).await;
    let form = async |document: Value| browser.form("/runs/new", "Review").await.with("yaml", document);
    assert_says(browser.submit(&form(emr()).await).await.text, "a run needs at least one step");
    let review = browser.submit(&form(nightly(&[job("load", &["x"])])).await).await;
    assert!(review.text.contains("/h") && muster.api.items("/runs").await.is_empty());
    assert_says(browser.press(&review, "Start the run").await.text, "Run of nightly");
    assert_eq!(ended(&muster, &muster.api.items("/runs").await[0]).await["state"], "succeeded");
}
