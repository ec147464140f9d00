//! What clusters have cost.

use uuid::Uuid;

use super::{App, Result};
use crate::store::Db;

/// Since the first of the month, in UTC, up to this moment.
pub async fn spent_this_month(_db: &mut Db, _team: Uuid) -> Result<f64> {
    Ok(0.0)
}

/// Has the live clusters of a kind go by the present prices from now on.
pub async fn reprice(_app: &App, _kind: &str) -> Result<()> {
    Ok(())
}
