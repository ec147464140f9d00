//! After any sequence of changes, by Muster and in the console, Muster's figures are the inventory times the prices.

use chrono::{TimeDelta, Utc};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{figures::figures, *};
use crate::every_kind::group_to_scale;

const ROUNDS: usize = 12;

fn seed() -> u64 {
    std::env::var("MUSTER_FUZZ_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Waits until the provider is at rest, has Muster read it, and returns the provider's groups.
async fn settled(muster: &Muster, cluster: &Value) -> Vec<Value> {
    muster.is_quiet().await;
    crate::aws_emr::steps::advance(muster, 600).await;
    // The first read after a resize is stale on purpose.
    for _ in 0..2 {
        muster.refreshed("etl").await;
    }
    let item = muster.cloud.live().await.into_iter().find(|item| item["id"] == cluster["provider_id"]).unwrap();
    item["groups"].as_array().unwrap().clone()
}

#[tokio::test]
async fn every_cost_and_count_is_the_inventory_times_the_prices() {
    for (number, kind) in cloud_kinds().enumerate() {
        let (muster, name) = (Muster::start().await.without_disk_prices().await, kind.about().name);
        let mut random = StdRng::seed_from_u64(seed() + number as u64);
        let mut document = minimal(kind);
        if name == "aws-emr" {
            // HDFS then keeps three core nodes, so that some shrinks stop halfway.
            document = emr_of("etl", 10);
        }
        let cluster = muster.running(&document).await;
        let own_types =
            cluster["groups"].as_array().unwrap().iter().flat_map(|it| it["instance_types"].as_array().unwrap());
        let mut prices: Vec<_> = own_types.map(|name| (text(name), 0.25)).chain([("r5.4xlarge", 2.0)]).collect();
        prices.sort_by_key(|(name, _)| *name);
        prices.dedup_by_key(|(name, _)| *name);
        let rows: Vec<_> = prices.iter().map(|(name, price)| format!("{name},{price},{price},0")).collect();
        let sheet = format!("instance_type,on_demand,spot,fee\n{}", rows.join("\n"));
        muster.api.put(&format!("/prices/uploads/{name}"), sheet).await.expect(200);

        let (target, mut console, mut story) = (group_to_scale(&cluster), Console::of(&muster.cloud), Vec::new());
        for round in 0..ROUNDS {
            let (choice, count) = (random.random_range(0..6), random.random_range(1..9));
            story.push((choice, count));
            match choice {
                0 | 1 => _ = muster.scale("etl", target, count).await,
                2 => {
                    let Some(resize) = resize_call(name) else { continue };
                    muster.cloud.fail_once(resize, refusal()).await;
                    muster.scale("etl", target, count + 10).await;
                    muster.is_quiet().await;
                    muster.cloud.clear_faults().await;
                }
                3 if name == "aws-emr" => {
                    console.add_task_group(&cluster, &format!("extra-{round}"), "r5.4xlarge", count).await
                }
                _ => {
                    muster
                        .cloud
                        .meddle(&cluster, json!({"action": "resize", "group": target, "count": count + 1}))
                        .await
                }
            }
            let groups = settled(&muster, &cluster).await;
            let running = |group: &Value| group["running"].as_u64().unwrap();
            let price = |group: &Value| if text(&group["name"]).starts_with("extra") { 2.0 } else { 0.25 };
            let expected =
                (groups.iter().map(running).sum(), groups.iter().map(|it| running(it) as f64 * price(it)).sum());
            assert_eq!(figures(&muster, "etl").await, expected, "{name} with seed {}, after {story:?}", seed());
        }
    }
}

fn resize_call(kind: &str) -> Option<&'static str> {
    let calls = [("aws-emr", "ModifyInstanceGroups"), ("gcp-dataproc", "dataproc.UpdateCluster")];
    calls.into_iter().find(|(name, _)| *name == kind).map(|(_, call)| call)
}

#[tokio::test]
async fn no_timer_ends_a_cluster_before_its_ends() {
    let (muster, mut random) = (Muster::start().await, StdRng::seed_from_u64(seed()));
    let mut promised = Vec::new();
    for number in 0..6 {
        let (name, soon) = (format!("c{number}"), Utc::now() + TimeDelta::seconds(random.random_range(5..25)));
        let schedules = json!([{"cron": format!("{} * * *", soon.format("%M %H")), "action": "terminate"}]);
        let lifetime = json!({"max_age": format!("{}s", random.random_range(8..16))});
        let timers = if number % 2 == 0 {
            json!({"lifetime": lifetime})
        } else {
            json!({"lifetime": lifetime, "schedules": schedules})
        };
        let mut cluster =
            muster.api.post("/clusters", with(&emr_of(&name, 1), timers)).await.expect(202)["cluster"].take();
        for _ in 0..random.random_range(0..3) {
            let by = json!({"by": format!("{}s", random.random_range(1..5))});
            cluster = muster.api.post(&format!("/clusters/{name}/extend"), by).await.expect(200);
        }
        promised.push((name, cluster["ends"].clone()));
    }
    for (name, ends) in promised {
        let reason = muster.reaches(&name, "terminated").await["state_reason"].clone();
        let terminate = &muster.api.items(&format!("/jobs?type=terminate&cluster={name}")).await[0];
        assert!(
            time(&terminate["created_at"]) >= time(&ends["at"]),
            "{name} with seed {}: {ends}, {terminate}",
            seed()
        );
        if ends["reason"] == "schedule" && !text(&reason).contains("Schedule 1") {
            // Both fell due between two looks.
            assert_says(reason, "maximum age");
        }
    }
}
