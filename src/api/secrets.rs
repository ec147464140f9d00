//! A team's secrets.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::{
    model::{Page, Paging, SecretRequest, TeamSecret},
    schema::read_as,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, tagged},
};
use crate::app::secrets::{self, IfTaken};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/teams/{team}/secrets", list)
            .named("secret_list", "List a team's secrets and what uses them, without their values")
            .details("For the team's maintainers.")
            .query::<Paging>()
            .gives::<Page<TeamSecret>>(StatusCode::OK),
        Route::new(Method::GET, "/teams/{team}/secrets/{name}", view)
            .named("secret_view", "See what uses a secret")
            .with_revision()
            .gives::<TeamSecret>(StatusCode::OK),
        Route::new(Method::PUT, "/teams/{team}/secrets/{name}", set)
            .named("secret_set", "Add a secret, or change its value")
            .with_revision()
            .details(
                "Every member who may write documents can read the value through a cluster. A cluster keeps the old \
                 value until its document is applied again.",
            )
            .takes_json::<SecretRequest>()
            .gives::<TeamSecret>(StatusCode::OK),
        Route::new(Method::DELETE, "/teams/{team}/secrets/{name}", delete)
            .named("secret_delete", "Delete a secret")
            .with_revision()
            .details("409 while a live cluster or a template uses it.")
            .query::<DeleteQuery>()
            .gives_nothing(),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct DeleteQuery {
    /// Deletes the secret even if it is in use. Its clusters keep running, and their plans fail.
    force: Option<bool>,
}

async fn list(
    State(app): AppState,
    Extension(actor): Caller,
    Named(team): Named,
    Query(paging): Query<Paging>,
) -> Reply {
    ok(secrets::list(&app, &actor, &team, &paging).await?)
}

async fn view(State(app): AppState, Extension(actor): Caller, NamedPair(team, name): NamedPair) -> Reply {
    tagged(secrets::view(&app, &actor, &team, &name).await?)
}

async fn set(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(team, name): NamedPair,
    Written(body): Written,
) -> Reply {
    let SecretRequest { value } = read_as(&body)?;
    tagged(secrets::set(&app, &actor, (&team, &name), &value, IfTaken::Overwrite).await?)
}

async fn delete(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(team, name): NamedPair,
    Query(query): Query<DeleteQuery>,
) -> Reply {
    secrets::delete(&app, &actor, (&team, &name), query.force == Some(true)).await?;
    Ok(StatusCode::NO_CONTENT.into_response())
}
