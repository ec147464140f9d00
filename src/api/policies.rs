//! A team's policy, and the team's usage against its limits.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{Policy, Preview, TeamUsage};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, tagged},
};
use crate::app::{policies, previews};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/teams/{team}/policy", view)
            .named("policy_view", "Read a team's policy")
            .with_revision()
            .gives::<Policy>(StatusCode::OK),
        Route::new(Method::PUT, "/teams/{team}/policy", set)
            .named("policy_set", "Replace a team's policy, as an admin")
            .with_revision()
            .details("`{}` removes the policy. A policy never blocks shrinking, and never ends an older cluster.")
            .takes_json::<Policy>()
            .gives::<Policy>(StatusCode::OK),
        Route::new(Method::POST, "/teams/{team}/policy/preview", preview)
            .named("policy_preview", "See which clusters, schedules and templates a policy would refuse")
            .details("For the team's maintainers. It saves nothing.")
            .takes_json::<Policy>()
            .gives::<Preview>(StatusCode::OK)
            .changing_nothing(),
        Route::new(Method::GET, "/teams/{team}/usage", usage)
            .named("team_usage_view", "See what counts against a team's limits")
            .gives::<TeamUsage>(StatusCode::OK),
    ]
}

async fn view(State(app): AppState, Extension(actor): Caller, Named(team): Named) -> Reply {
    tagged(policies::view(&app, &actor, &team).await?)
}

async fn set(State(app): AppState, Extension(actor): Caller, Named(team): Named, Written(body): Written) -> Reply {
    tagged(policies::set(&app, &actor, &team, &body).await?)
}

async fn preview(State(app): AppState, Extension(actor): Caller, Named(team): Named, Written(body): Written) -> Reply {
    ok(previews::of_policy(&app, &actor, &team, &body).await?)
}

async fn usage(State(app): AppState, Extension(actor): Caller, Named(team): Named) -> Reply {
    ok(policies::usage(&app, &actor, &team).await?)
}
