//! Plans: making one, and applying one that was made earlier.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::{
    model::{Accepted, Issue, Plan},
    schema::Tree,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    extract::*,
    reply::{Reply, accepted, ok},
    route::{Body, Route},
};
use crate::app::{Result, clusters::changes, plans};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/plans", plan)
            .named("plan_create", "See what applying a document would do")
            .query::<PlanQuery>()
            .takes(Body::Document)
            .gives::<Plan>(StatusCode::OK)
            .changing_nothing(),
        Route::new(Method::POST, "/plans/check", check)
            .named("plan_check", "Check whether a plan is still valid")
            .details("412 if it is stale.")
            .takes_json::<Plan>()
            .gives::<Plan>(StatusCode::OK)
            .changing_nothing(),
        Route::new(Method::POST, "/plans/apply", apply)
            .named("plan_apply", "Do exactly what a plan shows")
            .details("412 if it is stale. Otherwise it answers as `PUT /clusters/{cluster}` does.")
            .query::<Consent>()
            .takes_json::<Plan>()
            .gives::<Accepted>(StatusCode::ACCEPTED)
            .gives::<Accepted>(StatusCode::OK),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct PlanQuery {
    /// Includes the document's secrets in the plan, encrypted, so that the plan can be applied without the document.
    seal: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Consent {
    /// Allows replacing the cluster if this document requires it. Applies to this request only.
    replace: Option<bool>,
}

impl Consent {
    pub fn is_given(&self) -> bool {
        self.replace == Some(true)
    }
}

async fn plan(
    State(app): AppState,
    Extension(actor): Caller,
    Query(query): Query<PlanQuery>,
    WrittenDocument(input): WrittenDocument,
) -> Reply {
    match query.seal {
        Some(true) => ok(plans::sealed_plan(&app, &actor, &input).await?),
        _ => ok(plans::plan(&app, &actor, &input).await?),
    }
}

async fn check(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    ok(changes::check_plan(&app, &actor, &plan_in(&body)?).await?)
}

async fn apply(
    State(app): AppState,
    Extension(actor): Caller,
    Query(consent): Query<Consent>,
    Written(body): Written,
) -> Reply {
    accepted(changes::apply_plan(&app, &actor, &plan_in(&body)?, consent.is_given()).await?)
}

/// Parses strictly, because Muster generated the plan. Serde's error message is dropped: it could quote a secret.
fn plan_in(body: &Tree) -> Result<Plan> {
    let fault = |_| Issue::new("", "The body must be a plan, just as `POST /plans` returned it.").into();
    serde_json::from_str(&body.to_string()).map_err(fault)
}
