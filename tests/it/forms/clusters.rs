//! The editor and the launch form do only what they show.

use serde_json::{Value, json};

use super::{Form, why_disabled};
use crate::{
    harness::*,
    pages::Browser,
    templates::{data_team, spark},
};

const PASSWORD: &str = "spec.kerberos_attributes.kdc_admin_password";

fn spark_up_to(most: u32) -> Value {
    let mut template = spark();
    template["parameters"][0]["max"] = most.into();
    template
}

#[tokio::test]
async fn a_new_cluster_with_a_live_name_is_refused_with_a_link() {
    let muster = Muster::start().await;
    let old = muster.running(&emr()).await;
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    let live = muster.running(&with(&emr_of("etl", 3), json!({"protected": true}))).await;
    muster.api.post("/templates", spark()).await.expect(201);
    let browser = Browser::signed_in(&muster).await;
    let forms = [
        browser.form("/new/aws-emr?name=etl", "See the plan").await,
        browser.form("/new?as=yaml", "See the plan").await.with("_yaml", emr()),
        browser.form(&format!("/clusters/{}/edit", text(&old["id"])), "See the plan").await,
        browser.form("/templates/spark?name=etl", "See the cost").await,
    ];
    for form in forms {
        let refused = browser.submit(&form).await;
        assert_eq!(refused.status, 409, "{}", refused.gist());
        assert_says(refused.text, &format!(r#"open <a href="/clusters/{}">"#, text(&live["id"])));
    }
}

#[tokio::test]
async fn the_editor_refuses_another_name_or_team_and_survives_a_renamed_account() {
    let muster = Muster::start().await;
    muster.team("data").await;
    muster.running(&emr()).await;
    muster.set_account("aws-emr", json!({"name": "renamed"})).await;
    let browser = Browser::signed_in(&muster).await;
    let form = browser.form("/clusters/etl/edit?as=yaml", "See the plan").await;
    for (old, new) in [("name: etl", "name: other"), ("team: default", "team: data")] {
        let refused =
            browser.submit(&form.clone().with("_yaml", form.get("_yaml").unwrap().replacen(old, new, 1))).await;
        assert!(refused.status == 422 && refused.text.contains("cannot change from"), "{}", refused.gist());
    }

    let plan =
        browser.submit(&browser.form("/clusters/etl/edit", "See the plan").await.with("description", "mine")).await;
    browser.press(&plan, "Apply changes").await;
    assert_eq!(muster.cluster("etl").await["description"], "mine");
    let back = browser.submit(&browser.form("/clusters/etl/revisions", "Go back to this").await).await;
    browser.press(&back, "Apply changes").await;
    assert_eq!(muster.cluster("etl").await["description"], Value::Null);
}

#[tokio::test]
async fn start_again_asks_for_the_password() {
    let muster = Muster::start().await;
    let kerberos = json!({"realm": "A", "kdc_admin_password": "hunter2-hunter2"});
    muster.running(&with_spec(&emr(), json!({"security_configuration": "kdc", "kerberos_attributes": kerberos}))).await;
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
    let browser = Browser::signed_in(&muster).await;
    let page = browser.get("/clusters/etl/edit").await;
    assert_says(&page.text, "Type these again");
    let form = Form::with_button(&page, "See the plan");
    assert_eq!(form.get(PASSWORD), Some(""));
    browser.press(&browser.submit(&form.with(PASSWORD, "another-password")).await, "Create cluster").await;
    muster.reaches("etl", "running").await;
}

#[tokio::test]
async fn a_cluster_keeps_its_template_when_the_team_saves_a_namesake() {
    let (muster, [mia, ada, _]) = data_team().await;
    let shared = muster.api.post("/templates", spark()).await.expect(201);
    muster.succeeds(ada.post("/templates/spark/launch", json!({"name": "etl"})).await).await;
    let namesake = with(&spark(), json!({"document": {"spec": {"release_label": "emr-7.6.0"}}}));
    mia.post("/templates", namesake).await.expect(201);

    let browser = Browser::signed_in_as(&muster, "ada").await;
    let is_remembered = async || {
        let form = browser.form("/clusters/etl/template", "See the cost").await;
        assert_eq!(form.action, format!("/templates/{}/plan", text(&shared["id"])));
        let plan = ada.post("/templates/spark/plan", json!({"name": "etl", "update": true})).await.expect(200);
        assert_eq!(plan["action"], "none");
    };
    is_remembered().await;
    // As 0.1.0 stored it, and as the upgrade then leaves it.
    muster.database.run("UPDATE clusters SET origin = origin - 'template_id'").await;
    muster.cluster("etl").await;
    let upgrade = std::fs::read_to_string(file("migrations/0014_template_ids_and_partial_sheets.sql")).unwrap();
    muster.database.run(upgrade.split(';').next().unwrap()).await;
    is_remembered().await;
}

#[tokio::test]
async fn changing_the_values_takes_a_blank_text_and_no_plan_that_has_gone_stale() {
    let (muster, [mia, ada, _]) = data_team().await;
    let mut template = spark();
    let note = json!({"name": "note", "type": "string", "default": "", "paths": ["description"]});
    template["parameters"].as_array_mut().unwrap().push(note);
    mia.post("/templates", template).await.expect(201);
    let launch = json!({"name": "etl", "parameters": {"project": "apollo", "note": "mine"}});
    muster.succeeds(ada.post("/templates/spark/launch", launch).await).await;
    let browser = Browser::signed_in_as(&muster, "ada").await;
    let page = browser.get("/clusters/etl/template").await;
    assert_says(&page.text, r#"aria-describedby="parameters.note-notes" value="mine""#);

    let blank = Form::with_button(&page, "See the cost").with("parameters.project", "").with("parameters.note", "");
    let stale = browser.submit(&blank).await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_eq!(browser.press(&stale, "Apply changes").await.status, 412);
    browser.press(&browser.submit(&blank).await, "Apply changes").await;
    let cluster = muster.cluster("etl").await;
    assert_eq!((&cluster["labels"]["project"], &cluster["description"]), (&json!("none"), &Value::Null));
}

#[tokio::test]
async fn a_member_who_is_limited_to_templates_scales_within_the_templates_present_bounds() {
    let (muster, [mia, ada, _]) = data_team().await;
    muster.api.put("/teams/data/policy", json!({"templates_only": true})).await.expect(200);
    mia.post("/templates", spark_up_to(10)).await.expect(201);
    muster.succeeds(ada.post("/templates/spark/launch", json!({"name": "etl"})).await).await;
    mia.put("/templates/spark", spark_up_to(5)).await.expect(200);
    let scale = async |count: u32| ada.post("/clusters/etl/scale", json!({"group": "core", "count": count})).await;
    assert_says(scale(9).await.refused(403, "policy_violation"), "at most 5");
    muster.succeeds(scale(5).await).await;

    let browser = Browser::signed_in_as(&muster, "ada").await;
    assert_says(why_disabled(&browser.get("/new").await, "Choose Amazon EMR"), "may only launch templates");
    assert_says(
        why_disabled(&browser.get("/templates/spark").await, "Open in the full editor"),
        "only launch templates",
    );
    let editor = browser.form("/clusters/etl/edit", "See the plan").await;
    assert_eq!(
        [editor.get("spec.release_label"), editor.get("spec.core_instance_group.instance_count")],
        [None, Some("5")]
    );

    muster.api.post("/accounts", muster.account("theirs", "aws-emr")).await.expect(201);
    muster
        .api
        .post("/templates", with(&spark(), json!({"name": "far", "document": {"account": "theirs"}})))
        .await
        .expect(201);
    assert_says(why_disabled(&browser.get("/templates/far").await, "See the cost"), "no aws-emr account called theirs");
}

#[tokio::test]
async fn the_audit_log_names_what_was_refused_requested_and_rejected() {
    let muster = Muster::with_policy(json!({"max_nodes": 6, "approval_above_hourly_cost": 4})).await;
    let (ada, _) = (muster.person("ada", "default", "member").await, muster.api.post("/templates", spark()).await);
    let id = text(&muster.succeeds(ada.post("/clusters", emr()).await).await["id"]).to_owned();
    let browser = Browser::signed_in_as(&muster, "ada").await;
    let too_many = [("group", "core"), ("count", "9"), ("confirmed", "true")];
    browser.post(&format!("/clusters/{id}/scale"), &too_many).await.expect(403);
    ada.post(&format!("/clusters/{id}/scale"), json!({"group": "core", "count": 9})).await.expect(403);
    browser
        .submit(&browser.form("/templates/spark?name=etl-2", "See the cost").await.with("parameters.workers", 8))
        .await;
    let job = ada.post("/clusters/etl/scale", json!({"group": "core", "count": 5})).await.expect(202)["job"].take();

    let admin = Browser::signed_in(&muster).await;
    let question = admin.submit(&admin.form("/users/ada", "Disable").await).await;
    assert_eq!(muster.api.get("/users/ada").await.expect(200)["disabled"], false);
    let page = admin.press(&question, "Disable").await.text;
    for words in ["still has 1 live cluster and 1 open request", &id, text(&job["id"])] {
        assert_says(&page, words);
    }

    muster.api.post(&format!("/approvals/{}/reject", text(&job["id"])), "").await.expect(200);
    let found = muster.api.items("/audit?q=etl&team=default").await;
    let line = |entry: &Value| ["action", "outcome", "target"].map(|column| text(&entry[column])).join(" ");
    let expected = [
        "approval.reject rejected etl",
        "cluster.scale requested etl",
        "cluster.create refused etl-2",
        &format!("cluster.scale refused /clusters/{id}/scale"),
        "cluster.scale refused etl",
        "cluster.create done etl",
    ];
    assert_eq!(found.iter().map(line).collect::<Vec<_>>(), expected);
    assert_says(admin.get("/audit?actor=ada").await.text, r#"name="actor" value="ada""#);
}

#[tokio::test]
async fn another_backtest_uses_the_same_trace() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let browser = Browser::signed_in(&muster).await;
    let form = browser.form("/clusters/etl/backtest", "Run the backtest").await;
    let first = browser.get(browser.upload(&form, "edge", "0,600,4\n60,600,4\n").await.header("location")).await;
    let another = Form::with_button(&first, "Run the backtest").with("policy", "{group: core, min: 1, max: 3}");
    let page = browser.submit(&another).await;
    assert_says(&page.text, "The trace has 2 jobs");
    assert_says(&page.text, "Cost against p95 delay");
    assert_says(browser.submit(&another.with("kept_file", "")).await.text, "has recorded no such metrics");
}

#[tokio::test]
async fn the_backtest_offers_a_group_that_has_nodes() {
    let muster = Muster::start().await;
    let empty = json!([{"name": "spare", "instance_type": "m5.xlarge", "instance_count": 0}]);
    muster.running(&with_spec(&emr(), json!({"task_instance_groups": empty}))).await;
    let form = Browser::signed_in(&muster).await.form("/clusters/etl/backtest", "Run the backtest").await;
    assert_says(form.get("policy").unwrap(), "group: core");
}

#[tokio::test]
async fn one_click_applies_the_recommended_setting_and_a_stale_page_changes_nothing() {
    let muster = Muster::with_policy(json!({})).await;
    muster.running(&with(&emr(), json!({"spec": {"core_instance_group": {"instance_count": 8}}}))).await;
    muster.push_bursts().await;
    let browser = Browser::signed_in(&muster).await;
    let tried = async || {
        let form = browser.form("/clusters/etl/backtest", "Run the backtest").await;
        browser.submit(&form.with("policy", "{group: core, min: 2, max: 8}")).await
    };
    let (first, second) = (tried().await, tried().await);
    assert_says(&first.text, "present: fixed at 8");
    let request = json!({"policy": {"group": "core", "min": 2, "max": 8}});
    let best =
        muster.api.post("/clusters/etl/backtests", request).await.expect(200)["recommended"]["autoscaling"].take();

    let form = Form::with_button(&first, "Apply this setting");
    browser.submit(&form).await;
    browser.submit(&form).await;
    let cluster = muster.cluster("etl").await;
    assert_eq!((&cluster["document"]["autoscaling"], &cluster["revision"]), (&json!([best]), &json!(2)));

    let stale = Form::with_button(&second, "Apply this setting").with("policy", "{group: core, min: 3, max: 4}");
    let refusal = browser.submit(&stale).await;
    assert_says(&refusal.text, "Run the backtest again");
    assert_says(&refusal.text, "Recorded load to replay");
    assert_eq!(muster.cluster("etl").await["revision"], 2);
}
