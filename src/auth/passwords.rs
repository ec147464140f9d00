//! Checking and hashing passwords, no faster than guessing should be.

use std::time::Duration;

use tokio::sync::Semaphore;

use crate::{
    app::{App, Error, Result},
    crypto,
    model::{Code, Issue, counted},
    store::sign_in_failures,
};

const LENGTH: std::ops::RangeInclusive<usize> = 10..=1000;
const FREE_TRIES: i32 = 5;
const LONGEST_PAUSE: Duration = Duration::from_secs(900);

pub async fn hash(password: &str) -> Result<String> {
    if !LENGTH.contains(&password.chars().count()) {
        let (shortest, longest) = LENGTH.into_inner();
        return Err(Issue::new("password", format!("must have {shortest} to {longest} characters")).into());
    }
    let password = password.to_owned();
    Ok(hashing(move || crypto::hash_password(&password)).await??)
}

/// A name that nobody has is slowed down alike and takes as long to check, so that neither tells which names exist.
pub async fn matches(app: &App, name: &str, password: &str, hash: Option<String>) -> Result<bool> {
    let name = app.key.digest("sign-in name", name.as_bytes());
    // A try counts as failed from the start, or many at once would all be the first.
    let mut tx = app.begin().await?;
    let (failures, since) = sign_in_failures::lock(&mut tx, &name).await?;
    if let Some(left) = pause_after(failures).checked_sub(since).filter(|left| !left.is_zero()) {
        let wait = match left.as_secs() + 1 {
            seconds @ ..120 => counted(seconds, "second"),
            seconds => counted(seconds.div_ceil(60), "minute"),
        };
        return Err(Error::refused(Code::RateLimited, format!("Too many wrong passwords. Try again in {wait}.")));
    }
    sign_in_failures::set(&mut tx, &name, failures + 1).await?;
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
    if matches {
        sign_in_failures::set(&mut *app.db().await?, &name, 0).await?;
    }
    Ok(matches)
}

/// None for the first five, and then 10 seconds, 20, 40 and so on, up to 15 minutes.
fn pause_after(failures: i32) -> Duration {
    let doublings = u32::try_from(failures - FREE_TRIES).ok();
    doublings.map_or(Duration::ZERO, |times| Duration::from_secs(10 << times.min(10)).min(LONGEST_PAUSE))
}

/// Each hash takes a core and 19 MiB, so a flood of sign-ins has to queue.
async fn hashing<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static AT_ONCE: Semaphore = Semaphore::const_new(2);
    let _turn = AT_ONCE.acquire().await.map_err(anyhow::Error::from)?;
    Ok(tokio::task::spawn_blocking(work).await.map_err(anyhow::Error::from)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pause_doubles_up_to_a_limit() {
        assert_eq!(
            [0, 4, 5, 6, 11, 12, i32::MAX].map(|count| super::pause_after(count).as_secs()),
            [0, 0, 10, 20, 640, 900, 900]
        );
    }
}
