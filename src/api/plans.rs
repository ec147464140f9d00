//! Plans: making one, and applying one that was made earlier.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{Accepted, Plan};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    extract::*,
    reply::{Reply, accepted, ok},
    route::{Body, Route},
};
use crate::app::{clusters::changes, objects::reviewed, plans};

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
pub(super) struct PlanQuery {
    /// Includes the document's secrets in the plan, encrypted, so that the plan can be applied without the document.
    seal: Option<bool>,
}

impl PlanQuery {
    pub fn seals(&self) -> bool {
        self.seal == Some(true)
    }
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
    ok(plans::plan_and_seal(&app, &actor, &input, query.seals()).await?)
}

async fn check(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    ok(changes::check_plan(&app, &actor, &reviewed(&body)?).await?)
}

async fn apply(
    State(app): AppState,
    Extension(actor): Caller,
    Query(consent): Query<Consent>,
    Written(body): Written,
) -> Reply {
    accepted(changes::apply_plan(&app, &actor, &reviewed(&body)?, consent.is_given()).await?)
}
