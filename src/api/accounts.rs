//! Cloud accounts.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::model::{Account, AccountSettings, Catalog, CheckedAccount, Page, Paging, RegionProgress};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::{
    extract::*,
    reply::{Reply, ok, tagged, with_status},
    route::{Body, Route},
};
use crate::app::{
    accounts::{self, IfRefused, catalog, progress},
    context::lookup,
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/accounts", list)
            .named("account_list", "List accounts, by name")
            .query::<Paging>()
            .gives::<Page<Account>>(StatusCode::OK),
        Route::new(Method::POST, "/accounts", create)
            .named("account_create", "Connect a cloud account")
            .details("Muster checks the credentials, and `status` has the result. For admins.")
            .query::<SaveQuery>()
            .takes_json::<AccountSettings>()
            .gives::<Account>(StatusCode::CREATED),
        Route::new(Method::GET, "/accounts/{account}", view)
            .named("account_view", "Read an account")
            .with_revision()
            .gives::<Account>(StatusCode::OK),
        Route::new(Method::GET, "/accounts/{account}/regions", regions)
            .named("account_region_list", "Show how far Muster has read each region, and what it cannot read")
            .details("Where several teams share the account, this is for admins.")
            .query::<Paging>()
            .gives::<Page<RegionProgress>>(StatusCode::OK),
        Route::new(Method::PATCH, "/accounts/{account}", update)
            .named("account_update", "Change an account's settings or credentials")
            .with_revision()
            .details(
                "`null` unsets a setting. 409 if the cloud identity changes while it has live clusters. For admins.",
            )
            .query::<SaveQuery>()
            .takes(Body::Of(any_settings))
            .gives::<Account>(StatusCode::OK),
        Route::new(Method::DELETE, "/accounts/{account}", delete)
            .named("account_delete", "Remove an account, and erase its credentials")
            .with_revision()
            .details("409 while it has live clusters. For admins.")
            .gives_nothing(),
        Route::new(Method::POST, "/accounts/{account}/check", check)
            .named("account_check", "Check an account's credentials, and what its first create depends on")
            .details("It changes nothing at the provider, and reads the account's catalog again. For admins.")
            .gives::<CheckedAccount>(StatusCode::OK),
        Route::new(Method::GET, "/accounts/{account}/catalog", view_catalog)
            .named("catalog_view", "List what an account has that a document can name, such as subnets and roles")
            .details("From a copy that Muster reads every hour, in the account's own region.")
            .gives::<Catalog>(StatusCode::OK),
    ]
}

fn any_settings(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = <AccountSettings>::json_schema(generator);
    schema.remove("required");
    schema
}

#[derive(Deserialize, JsonSchema)]
struct SaveQuery {
    /// Answers 422 and saves nothing unless the provider accepts the credentials.
    verify: Option<bool>,
}

impl SaveQuery {
    fn if_refused(&self) -> IfRefused {
        if self.verify == Some(true) { IfRefused::Reject } else { IfRefused::Save }
    }
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(accounts::list(&app, &actor, &paging).await?)
}

async fn create(
    State(app): AppState,
    Extension(actor): Caller,
    Query(query): Query<SaveQuery>,
    Written(body): Written,
) -> Reply {
    Ok(with_status(StatusCode::CREATED, accounts::create(&app, &actor, &body, query.if_refused()).await?))
}

async fn view(State(app): AppState, Extension(actor): Caller, Named(name): Named) -> Reply {
    tagged(lookup::view_account(&app, &actor, &name).await?)
}

async fn update(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(query): Query<SaveQuery>,
    Written(patch): Written,
) -> Reply {
    tagged(accounts::update(&app, &actor, &name, &patch, query.if_refused()).await?)
}

async fn delete(State(app): AppState, Extension(actor): Caller, Named(name): Named) -> Reply {
    accounts::delete(&app, &actor, &name).await.map(|()| StatusCode::NO_CONTENT.into_response())
}

async fn check(State(app): AppState, Extension(actor): Caller, Named(name): Named) -> Reply {
    ok(accounts::check(&app, &actor, &name).await?)
}

async fn view_catalog(State(app): AppState, Extension(actor): Caller, Named(name): Named) -> Reply {
    ok(catalog::view(&app, &actor, &name).await?)
}

async fn regions(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(paging): Query<Paging>,
) -> Reply {
    ok(progress::list(&app, &actor, &name, &paging).await?)
}
