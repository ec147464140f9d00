//! Metrics, the autoscaler, schedules, lifetimes and backtests. How each decision is reached is tested in `muster-core`.

mod backtests;
mod demand;
mod documents;
mod lifetime;
mod limits;
mod metrics;
mod pages;
mod rules;
mod schedules;

use serde_json::{Value, json};

use crate::harness::*;

const METRICS: &str = "/clusters/etl/metrics";

/// Sets the group to whatever size is pushed as `size`, from those in `sizes`.
fn obedient(group: &str, (min, max): (u32, u32), sizes: &[u32]) -> Value {
    let rule = |size: &u32| json!({"metric": "size", "operator": "gte", "threshold": size, "period": "5m", "statistic": "maximum", "action": {"type": "set", "value": size}});
    json!({"autoscaling": [{"group": group, "min": min, "max": max, "cooldown": "0s", "rules": Vec::from_iter(sizes.iter().map(rule))}]})
}

impl Muster {
    pub async fn push(&self, name: &str, value: f64) {
        self.api.post(METRICS, json!({"samples": [{"name": name, "value": value}]})).await.expect(204);
    }

    /// For a group that is `obedient`.
    async fn ask_for(&self, size: u32) {
        self.database.run("DELETE FROM metric_hours WHERE name = 'size'").await;
        self.push("size", size.into()).await;
    }

    /// Returns the cluster once the group has this size and no job is under way.
    async fn settles_at(&self, name: &str, size: u32) -> Value {
        eventually(&format!("{name} settling at {size}"), async || {
            let cluster = self.cluster("etl").await;
            let is_there = [&group(&cluster, name)["desired"], &group(&cluster, name)["running"]] == [size, size];
            (is_there
                && self.api.items("/jobs").await.iter().all(|job| job["ended_at"].is_string() || job["type"] == "step"))
            .then_some(cluster)
        })
        .await
    }

    pub async fn messages(&self, event_type: &str) -> Vec<String> {
        let events = self.api.items("/clusters/etl/events?limit=500").await;
        let oldest_first = events.iter().rev().filter(|event| event["type"] == event_type);
        oldest_first.map(|event| text(&event["message"]).into()).collect()
    }

    pub async fn outlook(&self) -> Value {
        self.api.get("/clusters/etl/scaling").await.expect(200)
    }

    /// Looks at the cluster as a worker would, and waits until that is done.
    pub async fn steer(&self) {
        let id = text(&self.cluster("etl").await["id"]).parse().unwrap();
        muster::app::automation::act(self.server().app(), id, &tokio::sync::Semaphore::new(1)).await.unwrap();
    }

    /// Puts a time in the automation state this many seconds into the past.
    pub async fn backdate(&self, path: &str, seconds: u32) {
        let time = format!("to_jsonb(extract(epoch FROM now()) - {seconds})");
        self.database.run(&format!("UPDATE steering SET memory = jsonb_set(memory, '{{{path}}}', {time}), version = version + 1, look_at = now()")).await;
    }
}

fn ago(seconds: i64) -> String {
    (chrono::Utc::now() - chrono::TimeDelta::seconds(seconds)).to_rfc3339()
}

fn paths(issues: &Value) -> Vec<&str> {
    issues.as_array().unwrap().iter().map(|issue| text(&issue["path"])).collect()
}
