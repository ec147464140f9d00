//! Faults that other clients of Cloud Control have had.

use super::*;

async fn assert_settled(muster: &Muster, document: &Value) {
    for _ in 0..2 {
        muster.succeeds(muster.api.post("/clusters/etl/refresh", "").await).await;
        assert_eq!(muster.api.post("/plans", document).await.expect(200)["changes"], json!([]));
    }
    assert!(muster.cloud.take_writes().await.0.is_empty());
}

#[tokio::test]
async fn tags_of_the_system_and_of_others_survive_a_change_of_tags() {
    let muster = Muster::start().await;
    let tagged = |tags: Value| with_spec(&minimal(), json!({"tags": tags}));
    let cluster = muster.running(&tagged(json!([{"key": "env", "value": "a"}, {"key": "old"}]))).await;
    for key in ["sys:x", "console"] {
        muster.cloud.meddle(&cluster, json!({"action": "tag", "key": key, "value": "1"})).await;
    }
    let expected = with(&muster.cloud.only().await["tags"], json!({"env": "b", "old": null}));

    let document = tagged(json!([{"key": "env", "value": "b"}]));
    assert_eq!(apply(&muster, &document).await.0, [UPDATE]);
    assert_eq!(muster.cloud.only().await["tags"], expected);
    assert_settled(&muster, &document).await;
}

#[tokio::test]
async fn what_a_read_never_shows_is_no_change() {
    let muster = Muster::start().await;
    muster.running(&example("hive")).await;
    assert_settled(&muster, &example("hive")).await;
    assert_eq!(muster.cluster("etl").await["document"]["spec"]["charge_pre_config"], Value::Null);
}

#[tokio::test]
async fn a_failed_delete_gets_a_new_token_and_an_unanswered_one_the_same() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal()).await;
    muster.cloud.meddle(&cluster, json!({"action": "lock"})).await;
    assert_says(muster.fails(muster.api.delete("/clusters/etl").await).await, "locked");

    muster.cloud.meddle(&cluster, json!({"action": "unlock"})).await;
    muster.cloud.fail_once(DELETE, json!("server_error")).await;
    muster.cloud.fail_once(DELETE, json!("drop_reply")).await;
    assert_eq!(muster.succeeds(muster.api.delete("/clusters/etl").await).await["state"], "terminated");

    let (names, bodies) = muster.cloud.take_writes().await;
    assert_eq!(names, [DELETE; 4]);
    assert_ne!(bodies[0]["ClientToken"], bodies[1]["ClientToken"]);
    assert_eq!([&bodies[2], &bodies[3]], [&bodies[1]; 2]);
    assert_eq!(muster.cloud.only().await["ended"], true);
}
