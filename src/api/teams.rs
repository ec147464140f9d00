//! Teams and their members.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
    response::IntoResponse,
};
use muster_core::{
    model::{Member, MemberRequest, Page, Paging, Team, TeamRequest},
    schema::read_as,
};

use super::{
    Route,
    extract::*,
    reply::{Reply, etag, ok, tagged, with_status},
};
use crate::app::identity::teams;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/teams", list)
            .named("team_list", "List your teams; an admin sees all")
            .query::<Paging>()
            .gives::<Page<Team>>(StatusCode::OK),
        Route::new(Method::POST, "/teams", create)
            .named("team_create", "Add a team")
            .details("It starts with no member and no account. An account's `teams` say who may use it.")
            .takes_json::<TeamRequest>()
            .gives::<Team>(StatusCode::CREATED),
        Route::new(Method::GET, "/teams/{team}", view)
            .named("team_view", "Read a team")
            .with_revision()
            .gives::<Team>(StatusCode::OK),
        Route::new(Method::GET, "/teams/{team}/members", members)
            .named("member_list", "List a team's members")
            .with_revision()
            .query::<Paging>()
            .gives::<Page<Member>>(StatusCode::OK),
        Route::new(Method::PUT, "/teams/{team}/members/{user}", set_member)
            .named("member_set", "Add a user to a team, or change their role")
            .with_revision()
            .takes_json::<MemberRequest>()
            .gives::<Member>(StatusCode::OK),
        Route::new(Method::DELETE, "/teams/{team}/members/{user}", remove_member)
            .named("member_remove", "Remove a user from a team")
            .with_revision()
            .details("The user's clusters keep running. A maintainer can give them a new owner.")
            .gives_nothing(),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(teams::list(&app, &actor, &paging).await?)
}

async fn create(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    Ok(with_status(StatusCode::CREATED, teams::create(&app, &actor, &read_as(&body)?).await?))
}

async fn view(State(app): AppState, Extension(actor): Caller, Named(team): Named) -> Reply {
    tagged(teams::view(&app, &actor, &team).await?)
}

async fn members(
    State(app): AppState,
    Extension(actor): Caller,
    Named(team): Named,
    Query(paging): Query<Paging>,
) -> Reply {
    // Read first, so that the tag is never newer than the list.
    let tag = etag(&teams::view(&app, &actor, &team).await?);
    Ok((tag, ok(teams::members(&app, &actor, &team, &paging).await?)?).into_response())
}

async fn set_member(
    State(app): AppState,
    Extension(actor): Caller,
    NamedPair(team, user): NamedPair,
    Written(body): Written,
) -> Reply {
    let (team, member) = teams::set_member(&app, &actor, &team, &user, read_as::<MemberRequest>(&body)?.role).await?;
    Ok((etag(&team), ok(member)?).into_response())
}

async fn remove_member(State(app): AppState, Extension(actor): Caller, NamedPair(team, user): NamedPair) -> Reply {
    teams::remove_member(&app, &actor, &team, &user).await.map(|()| StatusCode::NO_CONTENT.into_response())
}
