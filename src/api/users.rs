//! Users.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::{
    model::{InvitedUser, Me, Page, Paging, User, UserPatch, UserRequest},
    schema::read_as,
};

use super::{
    Route,
    extract::*,
    reply::{Reply, ok, tagged, with_status},
};
use crate::app::identity::users;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/me", me).named("me_view", "See who you are").gives::<Me>(StatusCode::OK),
        Route::new(Method::GET, "/users", list)
            .named("user_list", "List the users, as an admin")
            .query::<Paging>()
            .gives::<Page<User>>(StatusCode::OK),
        Route::new(Method::POST, "/users", create)
            .named("user_create", "Invite a person, or add a service user")
            .details("They start in no team.")
            .takes_json::<UserRequest>()
            .gives::<InvitedUser>(StatusCode::CREATED),
        Route::new(Method::GET, "/users/{user}", view)
            .named("user_view", "Read a user")
            .with_revision()
            .gives::<User>(StatusCode::OK),
        Route::new(Method::PATCH, "/users/{user}", update)
            .named("user_update", "Disable a user, or change their address or rights")
            .with_revision()
            .details("People may change their own `email`. 409 if no admin would be left.")
            .takes_json::<UserPatch>()
            .gives::<User>(StatusCode::OK),
        Route::new(Method::POST, "/users/{user}/invite", invite)
            .named("user_invite", "Make a new sign-in link for a person")
            .details("The link replaces the previous link. The person can set a password without the old password.")
            .gives::<InvitedUser>(StatusCode::OK),
    ]
}

async fn me(Extension(actor): Caller) -> Reply {
    ok(actor.me)
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(users::list(&app, &actor, &paging).await?)
}

async fn create(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    Ok(with_status(StatusCode::CREATED, users::create(&app, &actor, &read_as(&body)?).await?))
}

async fn view(State(app): AppState, Extension(actor): Caller, Named(user): Named) -> Reply {
    tagged(users::view(&app, &actor, &user).await?)
}

async fn update(State(app): AppState, Extension(actor): Caller, Named(user): Named, Written(body): Written) -> Reply {
    tagged(users::update(&app, &actor, &user, &body).await?)
}

async fn invite(State(app): AppState, Extension(actor): Caller, Named(user): Named) -> Reply {
    ok(users::invite(&app, &actor, &user).await?)
}
