//! The warning period before a cluster's maximum age.

use chrono::TimeDelta;
use muster_core::{
    automation::{SHORTEST_NOTICE, notice},
    model::Timestamp,
};
use uuid::Uuid;

use crate::{
    app::Result,
    store::{
        Db,
        expiries::{self, Expiry},
    },
};

pub fn notice_for(life: f64) -> TimeDelta {
    TimeDelta::seconds(notice(life).max(SHORTEST_NOTICE) as i64)
}

/// Call when an obstacle to ending the cluster is removed. Delays the cluster's own expiry if
/// needed, so that users get a full warning period.
pub async fn give_notice(db: &mut Db, cluster: Uuid) -> Result<()> {
    let Some(Expiry { own_at, started_at, now, .. }) = expiries::of(db, cluster).await? else { return Ok(()) };
    let with_notice = |own_at: Timestamp| own_at.max(now + notice_for((own_at - started_at).as_seconds_f64()));
    Ok(expiries::extend(db, cluster, own_at.map(with_notice)).await?)
}
