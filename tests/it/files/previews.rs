//! What a policy or a template would refuse.

use serde_json::{Value, json};

use super::template_of;
use crate::{
    harness::{process::*, *},
    pages::{Browser, hidden_field},
};

fn sized(default: u32, max: u32) -> Value {
    let size = json!({"name": "size", "type": "integer", "min": 1, "max": max, "default": default, "paths": ["spec.core_instance_group.instance_count"]});
    template_of(&emr(), json!([size]))
}

fn gist(preview: Reply) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {} {} {}", text(&it["type"]), text(&it["name"]), text(&it["violations"][0]["path"]), it["new"])
    };
    preview.expect(200)["items"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn a_policys_preview_names_what_the_saved_policy_then_refuses() {
    let muster = Muster::with_policy(json!({})).await;
    let schedule = |cron: &str, count: u32| json!({"cron": cron, "action": "scale", "group": "core", "count": count});
    let schedules = json!({"schedules": [schedule("0 6 29 2 *", 8), schedule("0 7 29 2 *", 2)]});
    muster.running(&with(&emr(), schedules)).await;
    let large = with_spec(&emr_of("large", 2), json!({"core_instance_group": {"instance_type": "r5.xlarge"}}));
    muster.running(&large).await;
    muster.api.post("/templates", sized(2, 20)).await.expect(201);
    let preview = async |policy: &Value| gist(muster.api.post("/teams/default/policy/preview", policy).await);

    assert_eq!(preview(&json!({"max_nodes": 30, "rules": [{"path": "name", "pattern": "etl|large"}]})).await, [""; 0]);
    let rule = json!({"path": "spec.core_instance_group.instance_type", "one_of": ["m5.xlarge"]});
    let policy = json!({"max_nodes": 10, "rules": [rule]});
    let expected = [
        "team default policy.max_nodes true",
        "schedule etl policy.max_nodes true",
        "cluster large spec.core_instance_group.instance_type true",
        "template spark parameters[0].max true",
    ];
    assert_eq!(preview(&policy).await, expected);
    assert_eq!(muster.api.get("/teams/default/policy").await.expect(200), json!({"rules": []}));

    muster.set_policy(policy.clone()).await;
    assert_eq!(preview(&policy).await, expected.map(|line| line.replace("true", "false")));
    assert_says(muster.scale("large", "core", 3).await.against_policy().join(" "), "instance_type");
    assert_eq!(muster.scale("etl", "core", 9).await.against_policy(), ["policy.max_nodes"]);
}

#[tokio::test]
async fn a_template_is_checked_against_the_policy_when_it_is_saved() {
    let rules = json!([{"path": "labels.team", "default": "a", "required": true}, {"path": "spec.core_instance_group.instance_count", "max": 6}]);
    let muster = Muster::with_policy(json!({"max_hourly_cost": 5, "rules": rules})).await;
    assert_eq!(muster.api.post("/templates", sized(5, 5)).await.against_policy(), ["policy.max_hourly_cost"]);
    assert_says(muster.api.post("/templates", sized(7, 7)).await.against_policy().join(" "), "parameters[0].default");
    let for_all = with(&sized(7, 7), json!({"name": "shared", "team": null}));
    assert_says(
        &muster.api.post("/templates", for_all).await.expect(201)["warnings"],
        "the policy of `default` refuses this",
    );
    assert_eq!(
        muster.api.post("/templates", sized(2, 9)).await.expect(201)["warnings"][0]["path"],
        "parameters[0].max"
    );
    assert_eq!(muster.api.put("/templates/spark", sized(2, 4)).await.expect(200)["warnings"], Value::Null);

    muster
        .succeeds(muster.api.post("/templates/spark/launch", json!({"name": "etl", "parameters": {"size": 4}})).await)
        .await;
    assert_eq!(gist(muster.api.post("/template-previews", sized(2, 3)).await), ["cluster etl parameters.size true"]);
    assert_eq!(
        gist(muster.api.post("/template-previews", sized(5, 5)).await),
        ["template spark policy.max_hourly_cost true"]
    );
    muster.set_policy(json!({"max_nodes": 1})).await;
    assert_eq!(
        muster.api.put("/templates/spark", sized(2, 4)).await.expect(200)["version"],
        2,
        "a save that changes nothing passes"
    );
}

#[tokio::test]
async fn chromium_previews_sets_a_secret_and_logs_a_command_line_in() {
    let shell = Shell::new().await;
    let (muster, home) = (&shell.muster, shell.home.path());
    muster.api.put("/teams/default/secrets/hive", json!({"value": "old"})).await.expect(200);
    muster.running(&super::with_hive(json!({"a.password": "${secret.hive}"}))).await;
    muster.api.post("/templates", sized(2, 20)).await.expect(201);
    let mut login = Running::start(isolated(MUSTER, home).args(["login", &muster.server().url, "--no-browser"]));
    let code = login.says("type the code").await;

    let mut journey = python("browser_files.py", home);
    journey
        .arg(muster.sign_in_link().await)
        .args(std::env::var_os("MUSTER_TEST_SCREENSHOTS"))
        .env("CODE", code.to_lowercase());
    run(&mut journey, "").await.exits(0);
    assert_says(login.says("Signed in to").await, "as admin");
    assert_eq!(muster.api.get("/teams/default/policy").await.expect(200)["max_nodes"], 2);
    assert_eq!(muster.api.items("/teams/default/secrets").await.len(), 1);
}

#[tokio::test]
async fn a_preview_does_not_hide_that_somebody_else_has_saved_the_template() {
    let muster = Muster::start().await;
    muster.api.post("/templates", sized(2, 4)).await.expect(201);
    let (browser, page, yaml) = (Browser::signed_in(&muster).await, "/templates/spark/edit", sized(2, 6).to_string());
    let seen = hidden_field(&browser.get(page).await, "_revision");
    muster.api.put("/templates/spark", sized(2, 5)).await.expect(200);
    let sent = browser.post(page, &[("yaml", &yaml), ("_revision", &seen), ("preview", "true")]).await;
    assert_says(&sent.text, "Nothing is saved yet");
    assert_eq!(hidden_field(&sent, "_revision"), seen);
}
