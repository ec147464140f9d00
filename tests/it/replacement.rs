//! Replacing a cluster: only with consent, and never leaving two or, where it can be helped, none.

use serde_json::{Value, json};

use crate::{every_kind::*, harness::*};

fn upgraded() -> Value {
    with_spec(&emr(), json!({"release_label": "emr-7.6.0"}))
}

async fn live_ids(muster: &Muster) -> Vec<Value> {
    muster.cloud.live().await.into_iter().map(|item| item["id"].clone()).collect()
}

async fn is_left_with(muster: &Muster, cluster: &Value) {
    eventually("one cluster", async || (live_ids(muster).await == [cluster["provider_id"].clone()]).then_some(()))
        .await;
}

/// Starts a replacement whose new cluster stays STARTING until the cloud is thawed, and returns its job.
async fn held_replacement(muster: &Muster) -> Value {
    muster.cloud.freeze().await;
    let job = muster.replace(&upgraded()).await.expect(202)["job"].clone();
    eventually("the new cluster", async || (muster.cloud.live().await.len() == 2).then_some(())).await;
    job
}

#[tokio::test]
async fn each_kind_is_replaced_in_the_order_that_its_plan_gives() {
    for_each_kind(async |muster, kind| {
        let (old, context) = (muster.running(&minimal(kind)).await, kind.about().name);
        let changed = needing_replacement(kind);
        let plan = muster.put(&changed).await.refused(409, "replacement_required")["plan"].clone();
        assert_eq!(plan["replacement"]["forced_by"], json!([plan["changes"][0]["path"]]), "{context}");
        assert_says(&plan["warnings"], if context == "flexibleengine-cce" { "pods" } else { "HDFS" });
        assert_eq!((muster.cluster("etl").await, muster.cloud.calls().await), (old.clone(), Vec::new()));

        let new = muster.succeeds(muster.replace(&changed).await).await;
        assert_eq!((&new["id"], &new["state"], &new["applied_revision"]), (&old["id"], &json!("running"), &json!(2)));
        assert_ne!(new["provider_id"], old["provider_id"]);
        assert_eq!(live_ids(&muster).await, [new["provider_id"].clone()], "{context}");
        let events = muster.api.items("/clusters/etl/events?limit=500").await;
        let mut sent = events.iter().filter(|event| event["type"] == "call.sent");
        let last_creates = text(&sent.next().unwrap()["message"]).contains("create");
        assert_eq!(plan["replacement"]["new_before_old"], !last_creates, "{context}");
        assert_eq!(muster.cloud.take_writes().await.0.len(), 2, "{context}");
        assert_eq!(muster.api.post("/plans", &changed).await.expect(200)["action"], "none", "{context}");
        assert_eq!(muster.drift("etl").await, [], "{context}");

        // The consent was for that revision.
        muster.put(&minimal(kind)).await.refused(409, "replacement_required");
    })
    .await;
}

#[tokio::test]
async fn when_the_new_one_fails_the_old_one_is_untouched_and_one_can_go_back() {
    let muster = Muster::start().await;
    let old = muster.running(&emr()).await;
    let broken = with_spec(&emr(), json!({"bootstrap_actions": [{"name": "x", "path": "s3://b/fail.sh"}]}));
    let error = muster.fails(muster.replace(&broken).await).await;
    assert_says(&error, "The old cluster is untouched. The new one failed. BOOTSTRAP_FAILURE");
    assert_eq!(muster.cloud.take_writes().await.0, ["RunJobFlow"]);
    let cluster = muster.cluster("etl").await;
    assert_eq!([&cluster["state"], &cluster["provider_id"]], [&old["state"], &old["provider_id"]]);
    assert_eq!(muster.drift("etl").await, []);

    muster.put(&broken).await.refused(409, "replacement_required");
    muster.scale("etl", "core", 3).await.refused(409, "conflict");
    let first = muster.api.get("/clusters/etl/revisions/1").await.expect(200)["document"].clone();
    assert_eq!(muster.api.post("/plans", &first).await.expect(200)["action"], "update");
    assert_eq!(muster.succeeds(muster.put(&first).await).await["applied_revision"], 3);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
    assert_eq!(muster.succeeds(muster.scale("etl", "core", 3).await).await["provider_id"], old["provider_id"]);
}

#[tokio::test]
async fn the_old_one_finishes_its_steps_first() {
    let muster = Muster::start().await;
    let old = muster.running(&emr()).await;
    muster.cloud.freeze().await;
    let step = |n| json!({"name": n, "action_on_failure": "CONTINUE", "hadoop_jar_step": {"jar": "a.jar"}});
    let busy = with_spec(&emr(), json!({"steps": (0..5).map(step).collect::<Vec<_>>()}));
    muster.succeeds(muster.put(&busy).await).await;
    let job = held_replacement(&muster).await;
    // Long enough for a create, and for three of the five steps.
    muster.cloud.control(reqwest::Method::POST, "/clock", json!({"advance_seconds": 11})).await;
    let is_waiting =
        async || muster.job(&job).await["progress"].to_string().contains("2 steps to finish").then_some(());
    eventually("the wait for steps", is_waiting).await;
    assert_eq!(muster.cluster("etl").await["provider_id"], old["provider_id"]);
    muster.cloud.thaw().await;
    assert_eq!(muster.ended(&job).await["state"], "succeeded");
    is_left_with(&muster, &muster.cluster("etl").await).await;
}

#[tokio::test]
async fn protection_forbids_it_even_when_it_is_turned_on_halfway() {
    let muster = Muster::start().await;
    let protected = |document: &Value| with(document, json!({"protected": true}));
    let old = muster.running(&protected(&emr())).await;
    muster.replace(&upgraded()).await.refused(409, "protected");
    muster.put(&emr()).await.expect(200);
    muster.replace(&protected(&upgraded())).await.refused(409, "protected");

    let job = held_replacement(&muster).await;
    assert_eq!(muster.put(&protected(&upgraded())).await.expect(202)["job"]["id"], job["id"]);
    muster.cloud.thaw().await;
    assert_eq!(muster.ended(&job).await["error"]["code"], "protected");
    is_left_with(&muster, &old).await;
    muster.put(&upgraded()).await.expect(200);
    assert_eq!(muster.cluster("etl").await["provider_id"], old["provider_id"]);
}

#[tokio::test]
async fn whatever_interrupts_it_leaves_one_cluster_or_after_a_terminate_none() {
    for interruption in ["cancel", "go back", "watch", "forget", "replace again", "terminate"] {
        let muster = Muster::start().await;
        let old = muster.running(&emr()).await;
        let job = held_replacement(&muster).await;
        let newer = with_spec(&emr(), json!({"release_label": "emr-7.7.0"}));
        muster.put(&newer).await.refused(409, "replacement_required");
        let reply = match interruption {
            "cancel" => muster.api.post(&format!("/jobs/{}/cancel", text(&job["id"])), "").await,
            "go back" => muster.put(&emr()).await,
            "watch" => muster.api.patch("/clusters/etl", json!({"observe_only": true})).await,
            "forget" => muster.api.delete("/clusters/etl?forget=true").await,
            "replace again" => muster.replace(&newer).await,
            _ => muster.api.delete("/clusters/etl").await,
        };
        muster.cloud.thaw().await;
        assert_ne!(muster.ended(&job).await["state"], "succeeded", "{interruption}");
        let cluster = if reply.status == 202 { muster.succeeds(reply).await } else { muster.cluster("etl").await };
        assert_eq!(cluster["provider_id"] == old["provider_id"], interruption != "replace again", "{interruption}");
        match interruption {
            "terminate" => assert_eq!(muster.cloud.live().await, Vec::<Value>::new()),
            _ => is_left_with(&muster, &cluster).await,
        }
    }
}

#[tokio::test]
async fn an_old_one_that_ends_by_itself_meanwhile_is_simply_succeeded() {
    let muster = Muster::start().await;
    let old = muster.running(&emr()).await;
    let job = held_replacement(&muster).await;
    muster.cloud.meddle(&old, json!({"action": "terminate"})).await;
    muster.cloud.thaw().await;
    assert_eq!(muster.ended(&job).await["state"], "succeeded");
    is_left_with(&muster, &muster.reaches("etl", "running").await).await;
    assert_eq!(muster.cloud.take_writes().await.0, ["RunJobFlow"]);
}

#[tokio::test]
async fn a_secret_that_an_adoption_could_not_read_is_learnt_without_one_and_needed_for_one() {
    let muster = Muster::start().await;
    let kerberos = json!({"realm": "EC2.INTERNAL", "kdc_admin_password": "hunter2-hunter2"});
    let document = with_spec(&emr(), json!({"security_configuration": "krb", "kerberos_attributes": kerberos}));
    let cluster = muster.running(&document).await;
    muster.forget("etl").await;
    let adopted = muster.succeeds(muster.adopt(&cluster, json!({"document": cluster["document"]})).await).await;
    let changed = with_spec(&adopted["document"], json!({"release_label": "emr-7.6.0"}));
    assert_says(muster.replace(&changed).await.refused(422, "invalid_document"), "kdc_admin_password");

    assert_eq!(muster.put(&document).await.expect(200)["cluster"]["applied_revision"], 2);
    muster.succeeds(muster.replace(&changed).await).await;
    assert_says(&muster.cloud.take_writes().await.1[0], "hunter2-hunter2");
}

#[tokio::test]
async fn where_the_old_one_ends_first_a_cancel_cannot_leave_none() {
    let (muster, kind) = (Muster::start().await, muster_providers::kind_named("gcp-dataproc").unwrap());
    muster.running(&minimal(kind)).await;
    muster.cloud.freeze().await;
    let replace = muster.replace(&needing_replacement(kind)).await;
    muster.has_event("etl", "cluster.replaced").await;
    let cancel = format!("/jobs/{}/cancel", text(&replace.expect(202)["job"]["id"]));
    assert_says(muster.api.post(&cancel, "").await.refused(409, "conflict"), "would leave none");
    muster.cloud.thaw().await;
    is_left_with(&muster, &muster.succeeds(replace).await).await;
}

#[tokio::test]
async fn an_edit_on_top_of_a_replacement_of_a_create_in_doubt_is_still_a_replacement() {
    let muster = Muster::start().await;
    crate::recovery::create_in_doubt(&muster).await;
    muster.replace(&upgraded()).await.expect(202);
    let relabelled = with(&upgraded(), json!({"labels": {"tier": "gold"}}));
    muster.put(&relabelled).await.refused(409, "replacement_required");
    let replace = muster.replace(&relabelled).await;

    muster.cloud.set(json!({"list_lag_seconds": 0})).await;
    is_left_with(&muster, &muster.succeeds(replace).await).await;
    assert_eq!(muster.cloud.take_writes().await.0, ["RunJobFlow", "TerminateJobFlows", "RunJobFlow"]);
}

#[tokio::test]
async fn an_old_one_that_the_provider_refuses_to_end_is_never_lost_and_blocks_nothing() {
    let refusal = json!({"reject": {"code": "ValidationException", "message": "Not today"}});
    for (name, delete) in [("aws-emr", "TerminateJobFlows"), ("gcp-dataproc", "dataproc.DeleteCluster")] {
        let (muster, kind) = (Muster::start().await, muster_providers::kind_named(name).unwrap());
        let old = muster.running(&minimal(kind)).await;
        muster.cloud.fail_once(delete, refusal.clone()).await;
        assert_says(muster.fails(muster.replace(&needing_replacement(kind)).await).await, "Not today");
        let cluster = muster.cluster("etl").await;
        assert_eq!(
            (&cluster["state"], cluster["provider_id"] == old["provider_id"]),
            (&json!("running"), name != "aws-emr")
        );
        if name == "aws-emr" {
            muster.succeeds(muster.scale("etl", "core", 3).await).await;
            assert_eq!(muster.cloud.live().await.len(), 2);
        }
        muster.set_account(name, json!({"refresh_seconds": 1})).await;
        let seen_at = muster.cluster("etl").await["observed_at"].clone();
        eventually("a round of the sync", async || {
            (muster.cluster("etl").await["observed_at"] != seen_at).then_some(())
        })
        .await;
        is_left_with(&muster, &cluster).await;
    }
}
