//! Templates, and launching clusters from them.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::{
    model::{Accepted, LaunchRequest, Page, Paging, Plan, Preview, Starter, Template, TemplateDefinition},
    schema::read_as,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Route,
    extract::*,
    reply::{Reply, accepted, ok, tagged, with_status},
};
use crate::app::{
    Error, previews,
    templates::{self, Address, starters},
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/templates", list)
            .named("template_list", "List your teams' templates, and the templates for all teams")
            .query::<Paging>()
            .gives::<Page<Template>>(StatusCode::OK),
        Route::new(Method::POST, "/templates", create)
            .named("template_create", "Add a template")
            .details(
                "Maintainers add them for their team, and admins also for all teams. 403 if a team's own template \
                 breaks its policy at the defaults.",
            )
            .takes_json::<TemplateDefinition>()
            .gives::<Template>(StatusCode::CREATED),
        Route::new(Method::GET, "/templates/{template}", view)
            .named("template_view", "Read a template's newest version")
            .with_revision()
            .query::<TeamQuery>()
            .gives::<Template>(StatusCode::OK),
        Route::new(Method::PUT, "/templates/{template}", replace)
            .named("template_replace", "Save a new version of a template")
            .with_revision()
            .details("If nothing differs, the version stays. `[redacted]` keeps a secret of the newest version.")
            .query::<TeamQuery>()
            .takes_json::<TemplateDefinition>()
            .gives::<Template>(StatusCode::OK),
        Route::new(Method::DELETE, "/templates/{template}", delete)
            .named("template_delete", "Delete a template with all its versions")
            .with_revision()
            .details("Its clusters stay as they are.")
            .query::<TeamQuery>()
            .gives_nothing(),
        Route::new(Method::GET, "/templates/{template}/versions", versions)
            .named("template_version_list", "List a template's versions, newest first")
            .details("Only for those who manage the template.")
            .query::<VersionsQuery>()
            .gives::<Page<Template>>(StatusCode::OK),
        Route::new(Method::GET, "/templates/{template}/versions/{version}", version)
            .named("template_version_view", "Read one version of a template")
            .details("Only for those who manage the template.")
            .query::<TeamQuery>()
            .gives::<Template>(StatusCode::OK),
        Route::new(Method::POST, "/templates/{template}/plan", plan)
            .named("template_plan", "See what a launch would do and cost")
            .query::<TeamQuery>()
            .takes_json::<LaunchRequest>()
            .gives::<Plan>(StatusCode::OK)
            .changing_nothing(),
        Route::new(Method::POST, "/templates/{template}/launch", launch)
            .named("template_launch", "Launch a cluster from a template")
            .details("An update that needs no call to the provider gets 200. One that needs a new cluster gets 409.")
            .query::<TeamQuery>()
            .takes_json::<LaunchRequest>()
            .gives::<Accepted>(StatusCode::ACCEPTED)
            .gives::<Accepted>(StatusCode::OK),
        Route::new(Method::POST, "/template-previews", preview)
            .named("template_preview", "See which launches and clusters would be refused with a template")
            .details("The template's name and team say which template it would replace. It saves nothing.")
            .takes_json::<TemplateDefinition>()
            .gives::<Preview>(StatusCode::OK)
            .changing_nothing(),
        Route::new(Method::GET, "/template-starters", list_starters)
            .named("starter_list", "List the templates that come with Muster, to copy and edit")
            .query::<Paging>()
            .gives::<Page<Starter>>(StatusCode::OK),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct TeamQuery {
    /// The team, if the name is ambiguous. A team's template has priority over one for all teams.
    team: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct VersionsQuery {
    #[serde(flatten)]
    of: TeamQuery,
    #[serde(flatten)]
    paging: Paging,
}

impl TeamQuery {
    fn address(self, name_or_id: String) -> Address {
        Address { name_or_id, team: self.team }
    }
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(templates::list(&app, &actor, &paging).await?)
}

async fn create(State(app): AppState, Extension(actor): Caller, WrittenDocument(body): WrittenDocument) -> Reply {
    Ok(with_status(StatusCode::CREATED, templates::create(&app, &actor, &body).await?))
}

async fn view(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(of): Query<TeamQuery>,
) -> Reply {
    tagged(templates::view(&app, &actor, &of.address(name)).await?)
}

async fn replace(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(of): Query<TeamQuery>,
    WrittenDocument(body): WrittenDocument,
) -> Reply {
    tagged(templates::replace(&app, &actor, &of.address(name), &body).await?)
}

async fn delete(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(of): Query<TeamQuery>,
) -> Reply {
    templates::delete(&app, &actor, &of.address(name)).await.map(|()| StatusCode::NO_CONTENT.into_response())
}

async fn versions(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(query): Query<VersionsQuery>,
) -> Reply {
    ok(templates::versions(&app, &actor, &query.of.address(name), &query.paging).await?)
}

async fn version(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(name, number): NamedPair,
    Query(of): Query<TeamQuery>,
) -> Reply {
    let number = number.parse().map_err(|_| Error::not_found("version", &number))?;
    ok(templates::version(&app, &actor, &of.address(name), number).await?)
}

async fn plan(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(of): Query<TeamQuery>,
    Written(body): Written,
) -> Reply {
    ok(templates::plan(&app, &actor, &of.address(name), &read_as(&body)?).await?)
}

async fn launch(
    State(app): AppState,
    Extension(actor): Caller,
    Named(name): Named,
    Query(of): Query<TeamQuery>,
    Written(body): Written,
) -> Reply {
    accepted(templates::launch(&app, &actor, &of.address(name), &read_as(&body)?).await?)
}

async fn preview(State(app): AppState, Extension(actor): Caller, WrittenDocument(body): WrittenDocument) -> Reply {
    ok(previews::of_template(&app, &actor, &body).await?)
}

async fn list_starters(Query(paging): Query<Paging>) -> Reply {
    ok(starters::list(&paging)?)
}
