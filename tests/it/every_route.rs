//! Goes through the route table, so that a new route cannot be left out.

use muster::{
    api::{Route, routes},
    providers::KINDS,
};
use serde_json::{Value, json};

use crate::{every_kind::minimal, harness::*};

/// Things for the routes to act on.
struct Stage {
    muster: Muster,
    job: Value,
    token: Value,
    plan: Value,
    /// What there is to adopt.
    provider_id: Value,
}

impl Stage {
    async fn new() -> Self {
        let muster = Muster::start_with(|settings| settings.no_worker = true).await;
        let job = muster.api.post("/clusters", emr()).await.expect(202)["job"]["id"].clone();
        muster.api.post("/accounts", with(&muster.account("spare", "aws-emr"), json!({"teams": []}))).await.expect(201);
        let token = muster.api.post("/tokens", json!({"name": "reader", "read_only": true})).await.expect(201);
        let plan = muster.api.post("/plans", with(&emr(), json!({"name": "planned"}))).await.expect(200);
        Self { muster, job, token, plan, provider_id: "j-0".into() }
    }

    async fn run_a_cluster_that_can_stop(&mut self) -> Value {
        self.muster.api.post(&format!("/jobs/{}/cancel", text(&self.job)), "").await.expect(200);
        self.muster.settings.no_worker = false;
        self.muster.restart().await;
        self.muster.running(&minimal(*KINDS.iter().find(|kind| kind.about().can_stop).unwrap())).await
    }

    async fn call(&self, api: &Http, route: &Route) -> Reply {
        let id = if route.path.starts_with("/jobs") { &self.job } else { &self.token["id"] };
        let names = [
            ("{cluster}", "etl"),
            ("{account}", "spare"),
            ("{kind}", "aws-emr"),
            ("{id}", text(id)),
            ("{revision}", "1"),
        ];
        let path = names.iter().fold(route.path.to_owned(), |path, (hole, name)| path.replace(hole, name));
        let body = match route.id {
            "cluster_create" => with(&emr(), json!({"name": "second"})),
            "plan_create" | "cluster_update" => emr(),
            "plan_check" | "plan_apply" => self.plan.clone(),
            "adoption_create" => json!({"account": "gcp-dataproc", "provider_id": self.provider_id, "name": "taken"}),
            "cluster_scale" => json!({"group": "core", "count": 3}),
            "account_create" => with(&self.muster.account("third", "aws-emr"), json!({"teams": []})),
            "token_create" => json!({"name": "new"}),
            _ => json!({}),
        };
        Reply::to(api.request(route.method.clone(), &path).json(&body)).await
    }
}

#[tokio::test]
async fn each_route_needs_a_token_and_a_read_only_one_changes_nothing() {
    let stage = Stage::new().await;
    let (nobody, reader) =
        (stage.muster.api.as_bearer_of(None), stage.muster.api.as_bearer_of(Some(text(&stage.token["token"]))));
    for route in routes() {
        let anonymous = if route.id == "openapi_view" { 200 } else { 401 };
        assert_eq!(stage.call(&nobody, &route).await.status, anonymous, "{}", route.id);
        let reading =
            if route.method == "GET" || ["plan_create", "plan_check"].contains(&route.id) { 200 } else { 403 };
        assert_eq!(stage.call(&reader, &route).await.status, reading, "{}", route.id);
    }
}

#[tokio::test]
async fn each_change_leaves_an_audit_row() {
    for route in routes().into_iter().filter(|route| route.changes_something) {
        let mut stage = Stage::new().await;
        if route.id == "job_retry" {
            // A cancelled create ends its cluster, so it is a cancelled terminate that can be retried.
            stage.job = stage.muster.api.delete("/clusters/etl").await.expect(202)["job"]["id"].clone();
            stage.muster.api.post(&format!("/jobs/{}/cancel", text(&stage.job)), "").await.expect(200);
        }
        if ["cluster_stop", "cluster_start", "adoption_create"].contains(&route.id) {
            stage.provider_id = stage.run_a_cluster_that_can_stop().await["provider_id"].clone();
        }
        if route.id == "adoption_create" {
            stage.muster.forget("etl").await;
        }
        stage.muster.database.run("DELETE FROM audit_log").await;
        let reply = stage.call(&stage.muster.api, &route).await;
        assert!(reply.status < 300, "{}: {}", route.id, reply.text);
        let rows = stage.muster.database.texts("SELECT actor || ' ' || action FROM audit_log").await;
        // A plan is recorded as what it does.
        let action = if route.id == "plan_apply" { "cluster_create" } else { route.id };
        assert_eq!(rows, [format!("admin {}", action.replace('_', "."))]);
    }
}
