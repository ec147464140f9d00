//! What machines cost.

use uuid::Uuid;

use super::{Db, Result};
use crate::cost::{Rate, Rates};

/// Of those instance types that have a price.
pub async fn rates(db: &mut Db, account: Uuid, _region: &str, instance_types: &[&str]) -> Result<Rates> {
    let rows: Vec<(String, f64, Option<f64>)> = sqlx::query_as(
        "SELECT instance_type, on_demand, spot FROM prices JOIN accounts a USING (kind)
         WHERE a.id = $1 AND instance_type = ANY($2)",
    )
    .bind(account)
    .bind(instance_types)
    .fetch_all(db)
    .await?;
    Ok(Rates(rows.into_iter().map(|(name, on_demand, spot)| (name, Rate { on_demand, spot })).collect()))
}
