//! Discovering and adopting clusters that Muster does not manage yet.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{Accepted, AdoptionRequest, Discovered, DiscoveryFilter, Page, Paging, Plan, Stray};

use super::{
    extract::*,
    reply::{Reply, ok, with_status},
    route::Route,
};
use crate::app::clusters::adoption::{self, Adoption};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/accounts/{account}/discover", discover)
            .named("account_discover", "List the clusters that the provider reports in an account now")
            .details("The first page reads the provider's list, and the others come from the same list. A list of over 10 requests \
                 is reused for 5 minutes. Where several teams share the account, this is for admins.")
            .query::<DiscoveryFilter>()
            .gives::<Page<Discovered>>(StatusCode::OK),
        Route::new(Method::POST, "/adoptions", adopt)
            .named("adoption_create", "Adopt a cluster that already runs")
            .details(
                "Only the cluster's tags change. A dry run answers 200 with the document that \
                 would be stored, and with what applying the given one would then change. 409 if another cluster owns it. \
                 A cluster that `watch` brought in keeps its id, history and costs.",
            )
            .takes_json::<AdoptionRequest>()
            .gives::<Accepted>(StatusCode::ACCEPTED)
            .gives::<Plan>(StatusCode::OK),
        Route::new(Method::GET, "/strays", strays)
            .named("stray_list", "List unknown clusters that have this installation's tag")
            .details("As of each account's last sync. Muster never touches these. For admins.")
            .query::<Paging>()
            .gives::<Page<Stray>>(StatusCode::OK),
    ]
}

async fn discover(
    State(app): AppState,
    Extension(actor): Caller,
    Named(account): Named,
    Query(filter): Query<DiscoveryFilter>,
) -> Reply {
    ok(adoption::discover(&app, &actor, &account, &filter).await?)
}

async fn adopt(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    match adoption::adopt(&app, &actor, &body).await? {
        Adoption::DryRun(plan) => ok(plan),
        Adoption::Accepted(reply) => Ok(with_status(StatusCode::ACCEPTED, reply)),
    }
}

async fn strays(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(adoption::strays(&app, &actor, &paging).await?)
}
