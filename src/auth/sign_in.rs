//! Signing in to the pages, with a password or a one-time link. Either gives a cookie.

use std::time::Duration;

use serde_json::json;
use tokio::sync::Semaphore;
use uuid::Uuid;

use crate::{
    app::{Actor, App, Error, Result, Transaction},
    crypto,
    model::{Code, Issue, Me},
    store::{
        audit, installation,
        sign_ins::{self, Purpose, SignIn},
        users,
    },
};

pub const COOKIE_LIFE: Duration = Duration::from_secs(7 * 86_400);
const LINK_LIFE: Duration = Duration::from_secs(86_400);
const INVITATION_LIFE: Duration = Duration::from_secs(7 * 86_400);
const PASSWORD_LENGTH: std::ops::RangeInclusive<usize> = 10..=1000;

/// The secret of a link that signs `actor` in once.
pub async fn issue_link(app: &App, actor: &Actor) -> Result<String> {
    grant(app, app.begin().await?, actor, Purpose::Link, "sign_in.link").await
}

/// The address of a link that signs `user` in once. It takes the place of any earlier one.
pub async fn invite(tx: &mut Transaction<'_>, user: Uuid) -> Result<String> {
    let secret = crypto::random_secret();
    let digest = digest(tx.app(), &secret);
    sign_ins::delete_links_of(tx, user).await?;
    sign_ins::insert(tx, &digest, user, Purpose::Link, INVITATION_LIFE).await?;
    Ok(format!("{}/invitation?token={secret}", installation::public_url(tx).await?))
}

/// Spends the link, and returns a cookie.
pub async fn with_link(app: &App, secret: &str) -> Result<String> {
    let digest = digest(app, secret);
    let mut tx = app.begin().await?;
    match sign_ins::find(&mut tx, &digest).await? {
        Some(link) if link.purpose == Purpose::Link && sign_ins::delete(&mut tx, &digest).await? => {
            grant(app, tx, &link.me.into(), Purpose::LinkCookie, "sign_in.with_link").await
        }
        _ => Err(Error::refused(
            Code::Unauthenticated,
            "This link was used or has expired. `muster admin link` prints a new one.",
        )),
    }
}

pub async fn with_password(app: &App, name: &str, password: &str) -> Result<String> {
    let user = users::find(&mut *app.db().await?, &name.trim().to_lowercase()).await?;
    let matches = password_matches(password, user.as_ref().and_then(|user| user.password_hash.clone())).await?;
    match user.filter(|row| matches && !row.user.disabled) {
        Some(user) => {
            grant(
                app,
                app.begin().await?,
                &Me::from(user.user).into(),
                Purpose::PasswordCookie,
                "sign_in.with_password",
            )
            .await
        }
        None => Err(Error::refused(Code::Unauthenticated, "The name or the password is wrong.")),
    }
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

/// Whoever came by a link may have forgotten the old password, which is what links are for.
pub fn needs_old_password(sign_in: &SignIn) -> bool {
    sign_in.has_password && sign_in.purpose == Purpose::PasswordCookie
}

/// Ends every sign-in of the user, and returns a cookie for a new one.
pub async fn set_password(app: &App, sign_in: &SignIn, old: &str, new: &str) -> Result<String> {
    if !PASSWORD_LENGTH.contains(&new.chars().count()) {
        let (shortest, longest) = PASSWORD_LENGTH.into_inner();
        return Err(Issue::new("password", format!("must have {shortest} to {longest} characters")).into());
    }
    let user = users::find(&mut *app.db().await?, &sign_in.me.name).await?;
    if needs_old_password(sign_in) && !password_matches(old, user.and_then(|user| user.password_hash)).await? {
        return Err(Issue::new("old_password", "is wrong").into());
    }
    let new = new.to_owned();
    let hash = hashing(move || crypto::hash_password(&new)).await??;

    let mut tx = app.begin().await?;
    users::set_password(&mut tx, sign_in.me.id, &hash).await?;
    sign_ins::delete_all_of(&mut tx, sign_in.me.id).await?;
    grant(app, tx, &sign_in.me.clone().into(), Purpose::PasswordCookie, "user.set_password").await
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

/// Takes as long without a hash as with one, so that timing does not tell which names exist.
async fn password_matches(password: &str, hash: Option<String>) -> Result<bool> {
    let password = password.to_owned();
    hashing(move || match hash {
        Some(hash) => crypto::password_matches(&password, &hash),
        None => {
            _ = crypto::hash_password(&password);
            false
        }
    })
    .await
}

/// Each hash takes a core and 19 MiB, so a flood of sign-ins has to queue.
async fn hashing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static AT_ONCE: Semaphore = Semaphore::const_new(2);
    let _turn = AT_ONCE.acquire().await.map_err(anyhow::Error::from)?;
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?)
}

fn digest(app: &App, secret: &str) -> [u8; 32] {
    app.key.digest("sign-in", secret.as_bytes())
}

fn entry<'a>(action: &'static str, actor: &'a Actor) -> audit::Entry<'a> {
    audit::Entry { action, team: None, target: &actor.me.name, detail: json!({}) }
}
