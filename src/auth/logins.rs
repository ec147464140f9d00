//! Gives the command line a token once its user has approved that in a browser, on any machine.

use std::time::Duration;

use muster_core::model::{Code, Issue, LoginRequest, LoginResult, LoginState, Me, StartedLogin, TokenRequest};
use serde_json::json;

use super::{ClientAddress, tokens};
use crate::{
    app::{Actor, App, Error, Result},
    crypto,
    store::{
        Db, audit, installation,
        logins::{self, LoginRow},
        users,
    },
};

/// The page where a user types the code.
pub const PAGE: &str = "/device";
const LIFE: Duration = Duration::from_secs(600);
const POLL_SECONDS: u64 = 2;
/// No vowels, so that no word comes out, and no digits, which look like letters.
const LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";
const CODE_LENGTH: usize = 8;

pub async fn start(app: &App, ClientAddress(address): ClientAddress, request: &LoginRequest) -> Result<StartedLogin> {
    let letters = (0..CODE_LENGTH).map(|_| char::from(LETTERS[rand::random_range(..LETTERS.len())]));
    let (user_code, device_code) = (spelled(&letters.collect::<String>()), crypto::random_secret());
    let (name, address) = (request.name.clone(), address.to_string());
    let login = LoginRow { user_code: user_code.clone(), name, address, state: LoginState::Pending, user_id: None };
    let mut db = app.db().await?;
    logins::insert(&mut db, &digest(app, &device_code), &login, LIFE).await?;
    let verification_uri = installation::public_url(&mut db).await? + PAGE;
    Ok(StartedLogin { device_code, user_code, verification_uri, expires_in: LIFE.as_secs(), interval: POLL_SECONDS })
}

/// The login that waits under the code that a user typed.
pub async fn pending(app: &App, typed: &str) -> Result<LoginRow> {
    find(&mut *app.db().await?, typed).await
}

pub async fn decide(app: &App, actor: &Actor, typed: &str, approves: bool) -> Result<()> {
    let mut tx = app.begin().await?;
    let login = find(&mut tx, typed).await?;
    let (state, action) =
        if approves { (LoginState::Approved, "login.approve") } else { (LoginState::Denied, "login.deny") };
    logins::decide(&mut tx, &login.user_code, state, actor.me.id).await?;
    let entry = audit::Entry { action, team: None, target: &login.name, detail: json!({"address": login.address}) };
    tx.commit_for(actor, entry, ()).await
}

/// The token is made only now, so it is never stored.
pub async fn poll(app: &App, device_code: &str) -> Result<LoginResult> {
    let mut db = app.db().await?;
    let login = logins::take(&mut db, &digest(app, device_code)).await?;
    let login =
        login.ok_or_else(|| Error::refused(Code::NotFound, "The login has expired or was used. Start again."))?;
    let user = match login.user_id.filter(|_| login.state == LoginState::Approved) {
        Some(id) => users::get(&mut db, id).await?,
        None => return Ok(LoginResult { state: login.state, token: None }),
    };
    drop(db);
    if user.disabled {
        return Ok(LoginResult { state: LoginState::Denied, token: None });
    }
    let token = tokens::create(app, &Me::from(user).into(), &TokenRequest::named(&login.name)).await?;
    Ok(LoginResult { state: LoginState::Approved, token: Some(token) })
}

async fn find(db: &mut Db, typed: &str) -> Result<LoginRow> {
    let message = "this code is wrong, already used, or older than 10 minutes. Run `muster login` again for a new one";
    Ok(logins::pending(db, &spelled(typed)).await?.ok_or_else(|| Issue::new("code", message))?)
}

/// Such as `BCDF-GHJK`, from the same letters in any case and with any signs between them.
fn spelled(code: &str) -> String {
    let mut letters: String =
        code.chars().filter(char::is_ascii_alphabetic).map(|it| it.to_ascii_uppercase()).collect();
    letters.insert(letters.len() / 2, '-');
    letters
}

fn digest(app: &App, device_code: &str) -> [u8; 32] {
    app.key.digest("login", device_code.as_bytes())
}
