//! On every kind, each call of each sort of job fails in turn, in each way. None of it may show in the outcome.

use muster_providers::Kind;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{every_kind::*, harness::*};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    NeverArrives,
    ReplyLost,
    ServerError,
    ServerErrorAfterwards,
    Throttled,
    /// The call takes effect, and another worker has the job before the answer comes.
    WorkerStopped,
}

#[derive(Debug, Clone, Copy)]
enum Stage {
    Create,
    Scale,
    Update,
    Replace,
    Terminate,
}

/// One cluster at a time in a sandbox of its own, so that calls can be counted.
struct Lane<'a> {
    muster: &'a Muster,
    kind: &'static dyn Kind,
    cloud: Cloud,
    way: Way,
    name: String,
}

#[tokio::test(flavor = "multi_thread")]
async fn each_call_fails_in_each_way_and_one_cluster_is_left_as_asked() {
    use Way::*;
    for_each_kind(async |muster, kind| {
        let ways = [NeverArrives, ReplyLost, ServerError, ServerErrorAfterwards, Throttled, WorkerStopped];
        futures::future::join_all(ways.map(async |way| Lane::new(&muster, kind, way).await.run().await)).await;
    })
    .await;
}

impl<'a> Lane<'a> {
    async fn new(muster: &'a Muster, kind: &'static dyn Kind, way: Way) -> Self {
        let (cloud, name) = (Cloud::start().await, format!("{way:?}").to_lowercase());
        // With nothing to poll for, a job makes the same few calls each time.
        cloud.control(Method::POST, "/clock", json!({"speed": 10_000})).await;
        let account = with(&muster.account(&name, kind.about().name), json!({"endpoint": cloud.url()}));
        muster.api.post("/accounts?verify=true", account).await.expect(201);
        muster.database.run("UPDATE accounts SET next_sync_at = now() + interval '1 day'").await;
        Self { muster, kind, cloud, way, name }
    }

    /// Each round hits the next call, until a job is over before its turn has come.
    async fn run(&self) {
        let mut hits = 0;
        while self.strike(Stage::Create, hits).await | self.strike(Stage::Terminate, hits).await {
            hits += 1;
        }
        assert!(hits >= 2, "{}: {hits}", self.kind.about().name);
        self.strike(Stage::Create, hits).await;
        for stage in [Stage::Scale, Stage::Update, Stage::Replace] {
            let mut hits = 0;
            while self.strike(stage, hits).await {
                hits += 1;
            }
            assert!(hits >= 1, "{}, {stage:?}", self.kind.about().name);
        }
    }

    /// Takes the cluster through `stage` with a fault on the call after the first `skip`. False if there was none.
    async fn strike(&self, stage: Stage, skip: usize) -> bool {
        let effect = match self.way {
            Way::NeverArrives => json!("drop_request"),
            Way::ReplyLost => json!("drop_reply"),
            Way::ServerError => json!("server_error"),
            Way::ServerErrorAfterwards => json!("server_error_after"),
            Way::Throttled => json!("throttle"),
            Way::WorkerStopped => json!({"delay": {"ms": 20_000}}),
        };
        let made_before = self.cloud.inventory().await.len();
        self.cloud.forget_calls().await;
        self.cloud.control(Method::POST, "/faults", json!({"operation": "*", "effect": effect, "skip": skip})).await;
        let job = self.request(stage).await.expect(202)["job"].clone();
        let hit = async || self.cloud.calls().await.into_iter().find(|call| call["faulted"] == true);
        let (job, hit) = tokio::select! {
            job = self.muster.ended(&job) => (job, hit().await),
            never = async {
                if self.way == Way::WorkerStopped {
                    eventually("the fault", hit).await;
                    let expire = "UPDATE jobs SET lease_until = now() WHERE state = 'running' AND id";
                    let id = text(&job["id"]);
                    self.muster.database.texts(&format!("{expire} = '{id}' RETURNING pg_notify('muster_jobs', '')::text")).await;
                }
                std::future::pending().await
            } => never,
        };
        self.cloud.clear_faults().await;

        let operation = hit.as_ref().map(|call| &call["operation"]);
        let context = format!("{}, {stage:?}, {:?} at call {skip}, {operation:?}", self.kind.about().name, self.way);
        assert_eq!(job["state"], "succeeded", "{context}: {job}");
        let made = usize::from(matches!(stage, Stage::Create | Stage::Replace));
        assert_eq!(self.cloud.inventory().await.len(), made_before + made, "{context}");
        self.check(stage, &context).await;
        hit.is_some()
    }

    async fn request(&self, stage: Stage) -> Reply {
        let own = |document: Value| with(&document, json!({"name": self.name, "account": self.name}));
        if let Stage::Create = stage {
            return self.muster.api.post("/clusters", own(minimal(self.kind))).await;
        }
        let cluster = self.muster.cluster(&self.name).await;
        let (document, revision) = (&cluster["document"], cluster["revision"].as_u64().unwrap());
        match stage {
            Stage::Scale => {
                self.muster.scale(&self.name, group_to_scale(&cluster), 3 + u32::from(revision % 2 == 0)).await
            }
            // Spot takes no new labels.
            Stage::Update if cluster["kind"] == "spot-mrscaler" => {
                self.muster.put(&with_spec(document, json!({"task_max_size": 10 + revision}))).await
            }
            Stage::Update => self.muster.put(&with(document, json!({"labels": {"edit": revision}}))).await,
            Stage::Replace => {
                let other = own(needing_replacement(self.kind));
                let is_other = self.muster.api.post("/plans", &other).await.expect(200)["action"] != "replace";
                self.muster.replace(&if is_other { own(minimal(self.kind)) } else { other }).await
            }
            _ => self.muster.api.delete(&format!("/clusters/{}", self.name)).await,
        }
    }

    async fn check(&self, stage: Stage, context: &str) {
        let (cluster, live) = (self.muster.cluster(&self.name).await, self.cloud.live().await);
        if let Stage::Terminate = stage {
            return assert_eq!((&cluster["state"], live), (&json!("terminated"), Vec::new()), "{context}");
        }
        assert_eq!(live.iter().map(|item| &item["id"]).collect::<Vec<_>>(), [&cluster["provider_id"]], "{context}");
        let name = group_to_scale(&cluster);
        assert_eq!(group(&live[0], name)["running"], group(&cluster, name)["desired"], "{context}");
        assert_eq!(live[0]["tags"]["edit"], cluster["labels"]["edit"], "{context}");
        assert_eq!(
            [&cluster["state"], &cluster["applied_revision"]],
            [&json!("running"), &cluster["revision"]],
            "{context}"
        );
    }
}
