//! Hashing and checking passwords, with throttling against guessing.

use std::{net::IpAddr, time::Duration};

use muster_core::model::{Code, Issue, counted};
use tokio::sync::Semaphore;

use crate::{
    app::{App, Error, Result},
    crypto,
    store::{Db, sign_in_failures},
};

const LENGTH: std::ops::RangeInclusive<usize> = 10..=1000;
const FREE_TRIES: i32 = 5;
/// Shared by all unknown clients, so that an attacker gains little by using many addresses.
const FREE_TRIES_OF_ALL: i32 = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(900);

/// Who is trying a password. Failures are counted separately, so an attacker cannot lock out a known browser.
#[derive(Clone, Copy)]
pub enum Guesser {
    /// A browser in which this user has signed in before.
    KnownBrowser,
    Stranger(IpAddr),
}

impl Guesser {
    /// The failure counters that an attempt increments, each with the number of attempts allowed without delay.
    fn counts(self) -> Vec<(String, i32)> {
        match self {
            Self::KnownBrowser => vec![("known browsers".into(), FREE_TRIES)],
            Self::Stranger(address) => vec![("strangers".into(), FREE_TRIES_OF_ALL), (address.to_string(), FREE_TRIES)],
        }
    }
}

fn name_digest(app: &App, name: &str) -> [u8; 32] {
    app.key.digest("sign-in name", name.as_bytes())
}

/// Resets the failure counters. Guesses at an old password must not delay sign-in with a new one.
pub async fn forget_failures(app: &App, db: &mut Db, name: &str) -> Result<()> {
    Ok(sign_in_failures::delete_all_of(db, &name_digest(app, name)).await?)
}

pub async fn hash(password: &str) -> Result<String> {
    if !LENGTH.contains(&password.chars().count()) {
        let (shortest, longest) = LENGTH.into_inner();
        return Err(Issue::new("password", format!("must have {shortest} to {longest} characters")).into());
    }
    let password = password.to_owned();
    Ok(hashing(move || crypto::hash_password(&password)).await??)
}

/// An unknown name gets the same throttling and hashing time, so neither reveals which users exist.
pub async fn matches(app: &App, guesser: Guesser, name: &str, password: &str, hash: Option<String>) -> Result<bool> {
    let name = name_digest(app, name);
    let digest = |(client, free): (String, i32)| (app.key.digest("sign-in client", client.as_bytes()), free);
    let counts: Vec<_> = guesser.counts().into_iter().map(digest).collect();
    // Count the attempt as failed before checking it. Otherwise concurrent attempts would all avoid the delay.
    let mut tx = app.begin().await?;
    for (client, free_tries) in &counts {
        let (failures, since) = sign_in_failures::lock(&mut tx, &name, client).await?;
        if let Some(left) = pause_after(failures - free_tries).checked_sub(since).filter(|left| !left.is_zero()) {
            let wait = match left.as_secs() + 1 {
                seconds @ ..120 => counted(seconds, "second"),
                seconds => counted(seconds.div_ceil(60), "minute"),
            };
            return Err(Error::refused(Code::RateLimited, format!("Too many wrong passwords. Try again in {wait}.")));
        }
        sign_in_failures::set(&mut tx, &name, client, failures + 1).await?;
    }
    tx.commit().await?;

    let password = password.to_owned();
    let check = move || match hash {
        Some(hash) => crypto::password_matches(&password, &hash),
        None => {
            _ = crypto::hash_password(&password);
            false
        }
    };
    let matches = hashing(check).await?;
    for (client, _) in counts.iter().filter(|_| matches) {
        sign_in_failures::set(&mut *app.db().await?, &name, client, 0).await?;
    }
    Ok(matches)
}

/// Zero while free attempts remain, then 10 seconds, 20, 40 and so on, up to 15 minutes.
fn pause_after(beyond_free_tries: i32) -> Duration {
    let doublings = u32::try_from(beyond_free_tries).ok();
    doublings.map_or(Duration::ZERO, |times| Duration::from_secs(10 << times.min(10)).min(LONGEST_PAUSE))
}

/// Each hash takes a core and 19 MiB, so a flood of sign-ins has to queue.
async fn hashing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static AT_ONCE: Semaphore = Semaphore::const_new(2);
    // The permit moves into the blocking task, because hashing continues even if the client disconnects.
    let turn = AT_ONCE.acquire().await.map_err(anyhow::Error::from)?;
    Ok(tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(anyhow::Error::from)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pause_doubles_up_to_a_limit() {
        assert_eq!(
            [-5, -1, 0, 1, 6, 7, i32::MAX].map(|count| super::pause_after(count).as_secs()),
            [0, 0, 10, 20, 640, 900, 900]
        );
    }
}
