//! What must hold with default settings: nothing is destroyed by surprise, no figure is wrong, and no fault lasts.

mod database;
mod defaults;
mod figures;
mod lasting;
mod random_figures;
mod surprises;
mod timers;

use serde_json::{Value, json};

use crate::{
    aws_emr::console::Console,
    every_kind::{minimal, needing_replacement},
    harness::*,
    steps::LONG,
};

const FOR_GOOD: u32 = 1_000_000;

fn kind(name: &str) -> &'static dyn muster_providers::Kind {
    muster_providers::kind_named(name).unwrap()
}

fn refusal() -> Value {
    json!({"reject": {"code": "ValidationException", "message": "Not today"}})
}

fn time(value: &Value) -> chrono::DateTime<chrono::Utc> {
    text(value).parse().unwrap()
}

impl Muster {
    async fn plan_of(&self, document: &Value) -> Value {
        self.api.post("/plans", document).await.expect(200)
    }

    async fn refreshed(&self, name: &str) -> Value {
        self.succeeds(self.api.post(&format!("/clusters/{name}/refresh"), "").await).await
    }

    /// Has the sync run now, with every item that is waiting out a failure due again.
    async fn sync_again(&self) {
        self.database.run("UPDATE backoffs SET retry_at = now()").await;
        muster::worker::read_everything(self.server().app()).await.unwrap();
        self.is_quiet().await;
    }

    async fn is_quiet(&self) {
        let busy = "SELECT id::text FROM jobs WHERE ended_at IS NULL AND NOT aside";
        eventually("the end of all jobs", async || self.database.texts(busy).await.is_empty().then_some(())).await;
    }

    /// What the overview says needs attention.
    async fn worries(&self) -> Vec<String> {
        let overview =
            muster::app::operations::overview::view(self.server().app(), &muster::app::Actor::system()).await.unwrap();
        let words = |it: &muster::app::operations::overview::Worry| {
            format!("{} {} {}", it.name, it.concern, it.detail.as_deref().unwrap_or(""))
        };
        overview.worries.iter().map(words).collect()
    }
}

impl Console {
    async fn add_long_step(&mut self, cluster: &Value) {
        let step =
            json!({"Name": "theirs", "ActionOnFailure": "CONTINUE", "HadoopJarStep": {"Jar": "x.jar", "Args": [LONG]}});
        self.call("add_job_flow_steps", json!({"JobFlowId": cluster["provider_id"], "Steps": [step]})).await;
    }

    async fn add_task_group(&mut self, cluster: &Value, name: &str, instance_type: &str, count: u32) {
        let group =
            json!({"Name": name, "InstanceRole": "TASK", "InstanceType": instance_type, "InstanceCount": count});
        self.call("add_instance_groups", json!({"JobFlowId": cluster["provider_id"], "InstanceGroups": [group]})).await;
    }
}
