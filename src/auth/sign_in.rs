//! Signing in to the pages, with a password or a one-time link. Either gives a cookie.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use muster_core::model::{Code, Issue, Me, UNKNOWN_USER};
use serde_json::json;
use subtle::ConstantTimeEq;

use super::{
    ClientAddress,
    passwords::{self, Guesser},
};
use crate::{
    app::{
        self, Actor, App, Error, Result, Transaction,
        identity::invitations::{self, digest},
    },
    crypto,
    store::{
        audit,
        sign_ins::{self, Purpose, SignIn},
        users,
    },
};

pub const COOKIE_LIFE: Duration = Duration::from_secs(7 * 86_400);
const LINK_LIFE: Duration = Duration::from_secs(86_400);

/// The secret of a link that signs `actor` in once.
pub async fn issue_link(app: &App, actor: &Actor) -> Result<String> {
    grant(app, app.begin().await?, actor, Purpose::Link, "sign_in.link").await
}

/// For operators with the database and the key.
/// Removes the password, ends all sign-ins, and returns a link to set a new password.
pub async fn reset_password(app: &App, name: &str) -> Result<String> {
    let mut tx = app.begin().await?;
    let user =
        users::find(&mut tx, &name.trim().to_lowercase()).await?.ok_or_else(|| Error::not_found("user", name))?.user;
    if user.service || user.disabled {
        let why = if user.service { "is a service user, which has tokens only" } else { "is disabled" };
        return Err(Error::refused(Code::Conflict, format!("`{}` {why}.", user.name)));
    }
    users::set_password(&mut tx, user.id, None).await?;

    passwords::forget_failures(app, &mut tx, &user.name).await?;
    sign_ins::delete_all_of(&mut tx, user.id).await?;
    let link = invitations::issue(&mut tx, user.id).await?;
    let entry = audit::Entry { action: "user.reset_password", team: None, target: &user.name, detail: json!({}) };
    tx.commit_for(&Actor::system(), entry, link).await
}

/// The user that a link belongs to. This does not use up the link, because mail scanners open links too.
pub async fn invitee(app: &App, secret: &str) -> Result<Me> {
    let found = sign_ins::find(&mut *app.db().await?, &digest(app, secret)).await?;
    found.filter(|link| link.purpose == Purpose::Link).map(|link| link.me).ok_or_else(spent)
}

/// Uses up the link and returns a cookie. If `password` is given, it becomes the user's password.
pub async fn with_link(app: &App, secret: &str, password: Option<&str>) -> Result<String> {
    let spend = async {
        let me = invitee(app, secret).await?;
        let hash = match password {
            Some(password) => Some(passwords::hash(password).await?),
            None => None,
        };
        let mut tx = app.begin().await?;
        match (sign_ins::delete(&mut tx, &digest(app, secret)).await?, hash) {
            (false, _) => Err(spent()),
            (true, Some(hash)) => replace_password(tx, me, &hash, "sign_in.with_invitation").await,
            (true, None) => grant(app, tx, &me.into(), Purpose::LinkCookie, "sign_in.with_link").await,
        }
    };
    noting_refusal(app, UNKNOWN_USER, "sign_in.with_link", spend.await).await
}

/// Stored in the browser after a password sign-in, so throttling can recognize the browser later. It grants no access.
pub fn browser_proof(app: &App, name: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(app.key.digest("known browser", name.trim().to_lowercase().as_bytes()))
}

pub async fn with_password(
    app: &App,
    (ClientAddress(address), proof): (ClientAddress, Option<&str>),
    name: &str,
    password: &str,
) -> Result<String> {
    const ACTION: &str = "sign_in.with_password";
    let typed = name.trim().to_lowercase();
    let is_known = proof.is_some_and(|proof| proof.as_bytes().ct_eq(browser_proof(app, name).as_bytes()).into());
    let guesser = if is_known { Guesser::KnownBrowser } else { Guesser::Stranger(address) };
    let row = users::find(&mut *app.db().await?, &typed).await?.filter(|row| row.user.name == typed);
    let hash = row.as_ref().and_then(|row| row.password_hash.clone());
    let matches = passwords::matches(app, guesser, &typed, password, hash).await?;
    // People sometimes type a password into the name field, so log the name only if such a user exists.
    let name = if row.is_some() { &typed } else { UNKNOWN_USER };
    let result = match row.filter(|_| matches).map(|row| row.user) {
        Some(user) if user.disabled => Err(Error::refused(Code::Unauthenticated, "This user is disabled.")),
        Some(user) => grant(app, app.begin().await?, &Me::from(user).into(), Purpose::PasswordCookie, ACTION).await,
        None => Err(Error::refused(Code::Unauthenticated, "The name or the password is wrong.")),
    };
    noting_refusal(app, name, ACTION, result).await
}

async fn noting_refusal(app: &App, name: &str, action: &str, result: Result<String>) -> Result<String> {
    if let Err(Error::Refused(problem)) = &result
        && problem.code == Code::Unauthenticated
    {
        app::operations::audit::refused(app, name, action, name, problem).await;
    }
    result
}

fn spent() -> Error {
    Error::refused(Code::Unauthenticated, "This link was used or has expired. An admin can make a new one.")
}

pub async fn holder(app: &App, cookie: &str) -> Result<Option<SignIn>> {
    let found = sign_ins::find(&mut *app.db().await?, &digest(app, cookie)).await?;
    Ok(found.filter(|sign_in| sign_in.purpose != Purpose::Link))
}

pub async fn sign_out(app: &App, actor: &Actor, cookie: &str) -> Result<()> {
    let mut tx = app.begin().await?;
    sign_ins::delete(&mut tx, &digest(app, cookie)).await?;
    tx.commit_for(actor, entry("sign_in.end", actor), ()).await
}

/// A user who signed in with a link may have forgotten the old password, so is not asked for it.
pub fn needs_old_password(sign_in: &SignIn) -> bool {
    sign_in.has_password && sign_in.purpose == Purpose::PasswordCookie
}

/// Not after single sign-on: a password would still work after the provider has revoked the user's access.
pub fn may_set_password(sign_in: &SignIn) -> bool {
    sign_in.purpose != Purpose::SignOnCookie
}

/// Ends every sign-in of the user, and returns a cookie for a new one.
pub async fn set_password(app: &App, sign_in: &SignIn, old: &str, new: &str) -> Result<String> {
    if !may_set_password(sign_in) {
        return Err(Error::refused(
            Code::Forbidden,
            "You signed in with single sign-on, so you cannot set a password.",
        ));
    }
    let (hash, name) = (passwords::hash(new).await?, &sign_in.me.name);
    let stored = users::find(&mut *app.db().await?, name).await?.and_then(|row| row.password_hash);
    if needs_old_password(sign_in) && !passwords::matches(app, Guesser::KnownBrowser, name, old, stored).await? {
        return Err(Issue::new("old_password", "is wrong").into());
    }
    replace_password(app.begin().await?, sign_in.me.clone(), &hash, "user.set_password").await
}

async fn replace_password(mut tx: Transaction<'_>, me: Me, hash: &str, action: &'static str) -> Result<String> {
    users::set_password(&mut tx, me.id, Some(hash)).await?;

    passwords::forget_failures(tx.app(), &mut tx, &me.name).await?;
    sign_ins::delete_all_of(&mut tx, me.id).await?;
    grant(tx.app(), tx, &me.into(), Purpose::PasswordCookie, action).await
}

async fn grant(
    app: &App,
    mut tx: Transaction<'_>,
    actor: &Actor,
    purpose: Purpose,
    action: &'static str,
) -> Result<String> {
    let secret = crypto::random_secret();
    let life = if purpose == Purpose::Link { LINK_LIFE } else { COOKIE_LIFE };
    sign_ins::insert(&mut tx, &digest(app, &secret), actor.me.id, purpose, life).await?;
    tx.commit_for(actor, entry(action, actor), secret).await
}

fn entry<'a>(action: &'static str, actor: &'a Actor) -> audit::Entry<'a> {
    audit::Entry { action, team: None, target: &actor.me.name, detail: json!({}) }
}
