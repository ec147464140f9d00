//! An action does only what was shown.

use super::*;
use crate::every_kind::for_each_kind;

#[tokio::test]
async fn a_replacement_waits_for_a_step_that_the_providers_list_does_not_show_yet() {
    let (muster, dataproc) = (Muster::start().await, kind("gcp-dataproc"));
    let old = muster.running(&minimal(dataproc)).await;
    muster.cloud.set(json!({"list_lag_seconds": 600})).await;
    let step = json!({"name": "load", "type": "pyspark", "file": "gs://etl/load.py", "args": [LONG]});
    muster.api.post("/clusters/etl/steps", step).await.expect(202);
    muster.has_event("etl", "step.running").await;

    let replace = muster.replace(&needing_replacement(dataproc)).await;
    let job = replace.expect(202)["job"].clone();
    let waits = async || (muster.job(&job).await["progress"] == "The old cluster has 1 step to finish").then_some(());
    eventually("the wait for the step", waits).await;
    assert_eq!(muster.cloud.only().await["ended"], false);

    crate::aws_emr::steps::advance(&muster, crate::steps::LONG_SECONDS).await;
    assert_ne!(muster.succeeds(replace).await["provider_id"], old["provider_id"]);
    assert_eq!(muster.api.get("/clusters/etl/steps/load").await.expect(200)["state"], "succeeded");
}

#[tokio::test]
async fn a_step_whose_request_was_lost_is_sent_again_while_a_replacement_waits_for_it() {
    let (muster, dataproc) = (Muster::start().await, kind("gcp-dataproc"));
    muster.running(&minimal(dataproc)).await;
    muster.cloud.fail("dataproc.SubmitJob", json!("drop_request"), 1000).await;
    let step = json!({"name": "load", "type": "pyspark", "file": "gs://etl/load.py"});
    let step = muster.api.post("/clusters/etl/steps", step).await.expect(202);
    muster.has_event("etl", "call.unknown").await;

    let replace = muster.replace(&needing_replacement(dataproc)).await;
    muster.cloud.clear_faults().await;
    assert_eq!(muster.ended(&step["job"]).await["state"], "succeeded");
    muster.succeeds(replace).await;
}

#[tokio::test]
async fn a_plan_for_another_name_or_team_names_the_cluster_that_keeps_running() {
    let muster = Muster::start().await;
    muster.team("data").await;
    let document = with(&emr(), json!({"team": "default"}));
    muster.running(&document).await;
    for (field, value) in [("team", "data"), ("name", "etl-two")] {
        let plan = muster.plan_of(&with(&document, json!({field: value}))).await;
        assert_eq!((&plan["action"], &plan["warnings"][0]["path"]), (&json!("create"), &json!(field)));
        assert_says(&plan["warnings"][0]["message"], "`etl` of team `default`");
    }
    assert_eq!(muster.plan_of(&with(&emr_of("other", 7), json!({"team": "default"}))).await["warnings"], json!([]));
}

#[tokio::test]
async fn accept_revert_and_retry_act_only_on_the_drift_that_was_seen() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with(&emr(), json!({"labels": {"env": "prod"}}))).await;
    muster.cloud.meddle(&cluster, json!({"action": "tag", "key": "env", "value": "test"})).await;
    let seen = muster.refreshed("etl").await["drift_id"].clone();
    muster.cloud.fail_once("AddTags", refusal()).await;
    let failed = muster.api.post(&format!("/clusters/etl/drift/revert?drift={}", text(&seen)), "").await;
    let retry = format!("/jobs/{}/retry", text(&failed.expect(202)["job"]["id"]));
    muster.fails(failed).await;

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 12})).await;
    let now = muster.refreshed("etl").await;
    assert_eq!(now["failure"]["type"], "revert");
    for verb in ["revert", "accept"] {
        let stale = muster.api.post(&format!("/clusters/etl/drift/{verb}?drift={}", text(&seen)), "").await;
        stale.refused(412, "stale_revision");
    }
    assert_says(muster.api.post(&retry, "").await.refused(409, "conflict"), "The drift has changed");
    assert_eq!(group(&muster.cloud.only().await, "core")["requested"], 12);

    let accept = format!("/clusters/etl/drift/accept?drift={}", text(&now["drift_id"]));
    let accepted = &muster.api.post(&accept, "").await.expect(200)["cluster"];
    assert_eq!([&accepted["failure"], &accepted["state_reason"], &accepted["drift_id"]], [&Value::Null; 3]);
}

#[tokio::test]
async fn another_spelling_of_the_same_value_is_no_change_and_another_value_is() {
    let emr_role = |role: &str| json!({"service_role": role});
    let software = |version: &str| json!({"cluster_config": {"software_config": {"image_version": version}}});
    let subnet = |name: &str| json!({"cluster_config": {"gce_cluster_config": {"subnetwork": name}}});
    let cases = [
        (
            "aws-emr",
            json!({"log_uri": "s3://logs/emr"}),
            json!({"log_uri": "s3n://logs/emr/"}),
            json!({"log_uri": "s3://logs/x"}),
        ),
        (
            "aws-emr",
            emr_role("arn:aws:iam::123456789012:role/svc"),
            emr_role("svc"),
            emr_role("arn:aws:iam::210987654321:role/svc"),
        ),
        ("gcp-dataproc", software("2.2.47-debian12"), software("2.2"), software("preview")),
        (
            "gcp-dataproc",
            subnet("projects/a/regions/us-central1/subnetworks/n"),
            subnet("n"),
            subnet("projects/b/regions/us-central1/subnetworks/n"),
        ),
        ("flexibleengine-cce", json!({"os": "EulerOS 2.9"}), json!({"os": "euleros 2.9"}), json!({"os": "CentOS 7.6"})),
    ];
    let muster = Muster::start().await;
    for (index, (name, first, same, other)) in cases.into_iter().enumerate() {
        let document = |spec| with_spec(&with(&minimal(kind(name)), json!({"name": format!("c{index}")})), spec);
        muster.running(&document(first)).await;
        assert_eq!(muster.plan_of(&document(same.clone())).await["action"], "none", "{same}");
        assert_eq!(muster.put(&document(same)).await.expect(200)["cluster"]["revision"], 1);
        assert_eq!(muster.plan_of(&document(other.clone())).await["action"], "replace", "{other}");
    }
}

#[tokio::test]
async fn an_operators_protection_of_three_masters_is_not_lifted() {
    let muster = Muster::start().await;
    let spec = json!({
        "master_instance_group": {"instance_count": 3}, "termination_protection": false,
        "ec2_attributes": {"subnet_id": "subnet-0a1b2c3d"},
    });
    let cluster = muster.running(&with_spec(&emr(), spec)).await;
    muster.cloud.meddle(&cluster, json!({"action": "protect", "on": true})).await;
    assert_says(muster.fails(muster.api.delete("/clusters/etl").await).await, "Muster did not turn it on");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn adopting_again_keeps_what_muster_did_by_itself() {
    for_each_kind(async |muster, kind| {
        let own = json!({
            "lifetime": {"max_age": "12h"}, "description": "Nightly",
            "schedules": [{"cron": "0 3 1 7 *", "action": "terminate"}],
        });
        let cluster = muster.running(&with(&minimal(kind), own)).await;
        muster.forget("etl").await;
        let adopted = muster.succeeds(muster.adopt(&cluster, json!({})).await).await;
        for key in ["lifetime", "schedules", "description"] {
            assert_eq!(adopted["document"][key], cluster["document"][key], "{key}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_secret_that_looks_like_a_placeholder_gets_a_warning() {
    let muster = Muster::start().await;
    for (password, warnings) in
        [("${HIVE_PASSWORD}", 1), ("{{ vault.hive }}", 1), ("$HIVE_PASSWORD", 1), ("c0rrect$horse", 0)]
    {
        let properties =
            json!({"javax.jdo.option.ConnectionPassword": password, "hive.exec.scratchdir": "/tmp/${user.name}"});
        let spec = json!({"configurations_json": [{"Classification": "hive-site", "Properties": properties}]});
        let found = muster.plan_of(&with_spec(&emr(), spec)).await["warnings"].to_string();
        assert_eq!(found.matches("looks like a placeholder").count(), warnings, "{found}");
        assert!(!found.contains(password), "{found}");
    }
}

#[tokio::test]
async fn a_cancel_says_what_the_provider_already_had() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    let job = muster.api.post("/clusters", emr()).await.expect(202)["job"].clone();
    muster.has_event("etl", "call.sent").await;
    muster.api.post(&format!("/jobs/{}/cancel", text(&job["id"])), "").await.expect(200);
    let error = muster.ended(&job).await["error"].clone();
    assert_says(&error["message"], "already had the request to create the cluster");
    assert_says(&error["hint"], "Terminate it");
}
