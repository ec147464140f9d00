//! What clusters cost, and have cost.

mod export;
mod metering;
mod past;
mod preview;
pub mod prices;
mod report;
mod repricing;
mod summaries;

use muster_core::model::rounded;
use uuid::Uuid;

pub(super) use self::metering::meter_loaded;
pub use self::{
    export::export,
    metering::{Parts, meter, parts},
    past::record_past,
    preview::of_scaling,
    report::{CostOverview, Daily, of_cluster, overview, report, unread},
    repricing::{finish_repricing, reprice},
    summaries::sum_past_days,
};
use super::Result;
use crate::store::{Db, usage};

/// What the team has spent since the first of the month, in UTC. Simulated clusters count too.
pub async fn spent_this_month(db: &mut Db, team: Uuid) -> Result<f64> {
    Ok(rounded(usage::spent_this_month(db, team).await?))
}
