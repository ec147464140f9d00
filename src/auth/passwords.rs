//! Checking and hashing passwords, no faster than guessing should be.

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
/// For all strangers together, so that many addresses guess little faster than one.
const FREE_TRIES_OF_ALL: i32 = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(900);

/// Who tries a password. Each has a count of its own, so that nobody's guesses delay the owner.
#[derive(Clone, Copy)]
pub enum Guesser {
    /// A browser in which this user has signed in before.
    KnownBrowser,
    Stranger(IpAddr),
}

impl Guesser {
    /// The counts that a try adds to, each with its free tries.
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

/// Guesses at an old password say nothing about a new one.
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

/// A name that nobody has is slowed down alike and takes as long to check, so that neither tells which names exist.
pub async fn matches(app: &App, guesser: Guesser, name: &str, password: &str, hash: Option<String>) -> Result<bool> {
    let name = name_digest(app, name);
    let digest = |(client, free): (String, i32)| (app.key.digest("sign-in client", client.as_bytes()), free);
    let counts: Vec<_> = guesser.counts().into_iter().map(digest).collect();
    // A try counts as failed from the start, or many at once would all be the first.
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

/// None while free tries are left, and then 10 seconds, 20, 40 and so on, up to 15 minutes.
fn pause_after(beyond_free_tries: i32) -> Duration {
    let doublings = u32::try_from(beyond_free_tries).ok();
    doublings.map_or(Duration::ZERO, |times| Duration::from_secs(10 << times.min(10)).min(LONGEST_PAUSE))
}

/// Each hash takes a core and 19 MiB, so a flood of sign-ins has to queue.
async fn hashing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static AT_ONCE: Semaphore = Semaphore::const_new(2);
    // The turn goes along with the work, which does not stop when its caller hangs up.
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
