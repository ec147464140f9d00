//! Tasks that fail, and answers that get lost.

use super::*;

#[tokio::test]
async fn a_create_that_leaves_nothing_fails_in_byteplus_words() {
    let muster = Muster::start().await;
    let cases = [
        ("inside-200", json!({"release_version": "0.0.0"}), "InvalidParameter: There is no release 0.0.0"),
        ("failed-task", json!({"vpc_id": "vpc-missing"}), "vpc-missing does not exist"),
    ];
    for (name, spec, words) in cases {
        let error = muster.fails(muster.put(&with(&minimal(), json!({"name": name, "spec": spec}))).await).await;
        assert_says(&error["message"], words);
        assert_eq!(muster.cluster(name).await["state"], "failed");
        assert_eq!(muster.cloud.take_writes().await.0, [CREATE]);
    }
    assert!(muster.cloud.inventory().await.is_empty());
}

#[tokio::test]
async fn what_a_failed_create_leaves_is_released() {
    let muster = Muster::start().await;
    let sold_out = with_group(&minimal(), 1, json!({"ecs_instance_types": ["ecs.soldout.xlarge"]}));
    let error = muster.fails(muster.put(&sold_out).await).await;
    assert_eq!(error["code"], "no_capacity");
    assert_says(&error["message"], "sold out");
    assert_eq!(muster.cloud.take_writes().await.0, [CREATE, DELETE]);
    assert_eq!(muster.cloud.only().await["ended"], true);
    assert_eq!(muster.cluster("etl").await["state"], "failed");
}

#[tokio::test]
async fn a_failed_script_is_reported_and_cleaned_up_even_if_the_task_is_never_heard_of() {
    let muster = Muster::start().await;
    muster.cloud.fail_once(CREATE, json!("drop_reply")).await;
    let script = json!({"script_name": "setup", "script_path": "tos://bucket/fail.sh"});
    let error = muster.fails(muster.put(&with_spec(&minimal(), json!({"bootstrap_scripts": [script]}))).await).await;
    assert_says(&error["message"], "exited with 1");
    assert_eq!(muster.cloud.take_writes().await.0, [CREATE, DELETE]);
    assert_eq!(muster.cloud.only().await["ended"], true);
}

#[tokio::test]
async fn a_lost_create_that_no_list_shows_is_repeated_word_for_word() {
    let muster = Muster::start().await;
    muster.cloud.set(json!({"list_lag_seconds": 3600})).await;
    muster.cloud.fail(CREATE, json!("drop_reply"), 2).await;
    let (_, bodies) = apply(&muster, &minimal()).await;
    assert_eq!(bodies, [&bodies[0]; 3].map(Value::clone));
    assert_eq!(muster.cloud.only().await["id"], muster.cluster("etl").await["provider_id"]);
}

#[tokio::test]
async fn a_group_whose_answer_is_lost_is_added_once() {
    let muster = Muster::start().await;
    muster.running(&minimal()).await;
    muster.cloud.fail_once(CREATE, json!("drop_reply")).await;
    assert_eq!(apply(&muster, &with_task_group(&minimal(), "burst")).await.0, [CREATE]);
    assert_eq!(group(&muster.cloud.only().await, "burst")["running"], 3);
}

#[tokio::test]
async fn a_failed_resize_fails_its_job_and_not_the_next() {
    let muster = Muster::start().await;
    muster.running(&minimal()).await;
    let error = muster.fails(muster.scale("etl", "core", 600).await).await;
    assert_eq!(error["code"], "no_capacity");
    assert_says(&error["message"], "could not resize core to 600");
    let cluster = muster.succeeds(muster.scale("etl", "core", 4).await).await;
    assert_eq!(group(&cluster, "core")["running"], 4);
    assert_eq!(muster.cloud.take_writes().await.0, [UPDATE, UPDATE]);
}

#[tokio::test]
async fn a_conflict_is_tried_again_with_new_tokens_but_not_for_ever() {
    let muster = Muster::start().await;
    let cluster = muster.running(&minimal()).await;
    muster.cloud.meddle(&cluster, json!({"action": "conflict", "times": 4})).await;
    assert_says(muster.fails(muster.scale("etl", "core", 5).await).await, "ResourceConflict");
    assert_eq!(muster.cloud.take_writes().await.0, [UPDATE; 3]);

    muster.succeeds(muster.scale("etl", "core", 5).await).await;
    let (_, bodies) = muster.cloud.take_writes().await;
    assert_ne!(bodies[0]["ClientToken"], bodies[1]["ClientToken"]);
}
