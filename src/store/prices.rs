//! What machines cost.

use muster_core::model::{ListPrice, Price};
use uuid::Uuid;

use super::{Db, Result};

/// Two parallel lists. Accounts of the kind `readers[i]` read the prices for `kinds[i]`, which may be the same kind.
pub struct Readers {
    pub kinds: Vec<&'static str>,
    pub readers: Vec<&'static str>,
}

/// The price in effect for each instance type, or for each of `instance_types`.
///
/// An upload wins over other sources, and within an upload the row for the region wins. A missing fee, vCPU count or
/// memory size comes from the other sources. So does the spot price, if the upload has no column for it. If the upload
/// has no fee column and no other source has the fee, the fee is 0. Other sources count only if they are simulated for
/// a simulated account, or real for a real account.
pub async fn in_effect(
    db: &mut Db,
    readers: &Readers,
    account: Uuid,
    region: &str,
    instance_types: Option<&[&str]>,
) -> Result<Vec<Price>> {
    let found: Vec<Price> = sqlx::query_as(
        "SELECT DISTINCT ON (p.instance_type)
                a.name AS account, a.kind, $2 AS region, p.instance_type, p.on_demand, s.simulated, s.read_at,
                coalesce(p.spot, CASE WHEN s.lacks_spot THEN max(p.spot) FILTER (WHERE s.origin <> 'uploaded') OVER same_type END) AS spot,
                CASE WHEN p.spot IS NULL AND s.lacks_spot THEN first_value(p.spot_by_zone) OVER (same_type ORDER BY p.spot DESC NULLS LAST)
                     ELSE p.spot_by_zone END AS spot_by_zone,
                coalesce(p.fee, max(p.fee) FILTER (WHERE s.origin <> 'uploaded') OVER same_type,
                         CASE WHEN s.lacks_fee THEN 0 END) AS fee,
                coalesce(p.vcpus, max(p.vcpus) OVER same_type) AS vcpus,
                coalesce(p.memory_gib, max(p.memory_gib) OVER same_type) AS memory_gib,
                CASE WHEN s.kind = a.kind THEN s.origin ELSE 'borrowed' END AS source
         FROM accounts a
         JOIN price_sources s ON CASE
             WHEN s.origin = 'uploaded' THEN s.kind = a.kind
             WHEN s.simulated <> a.simulated OR s.region NOT IN ($2, '') THEN false
             WHEN s.kind = a.kind THEN s.account_id = a.id
             ELSE s.kind = ($4::text[])[array_position($3::text[], a.kind)] END
         JOIN prices p ON p.source_id = s.id AND p.region IN ($2, '')
         WHERE a.id = $1 AND ($5::text[] IS NULL OR p.instance_type = ANY($5))
         WINDOW same_type AS (PARTITION BY p.instance_type)
         ORDER BY p.instance_type, s.origin <> 'uploaded', p.region = '', s.read_at DESC",
    )
    .bind(account)
    .bind(region)
    .bind(&readers.kinds)
    .bind(&readers.readers)
    .bind(instance_types)
    .fetch_all(db)
    .await?;
    let with_sums = |price: Price| Price {
        hourly_cost: price.listed.hourly(),
        hourly_spot_cost: price.listed.hourly_spot(),
        ..price
    };
    Ok(found.into_iter().map(with_sums).collect())
}

pub async fn discount_percent(db: &mut Db, account: Uuid) -> Result<f64> {
    sqlx::query_scalar("SELECT discount_percent FROM accounts WHERE id = $1").bind(account).fetch_one(db).await
}

pub async fn of_source(db: &mut Db, source: Uuid) -> Result<Vec<ListPrice>> {
    let query = "SELECT instance_type, region, on_demand, spot, spot_by_zone, fee, vcpus, memory_gib FROM prices WHERE source_id = $1";
    sqlx::query_as(query).bind(source).fetch_all(db).await
}

/// Makes these the only prices of the source. Call it in a transaction that has locked the source's row.
pub async fn replace(db: &mut Db, source: Uuid, prices: &[ListPrice]) -> Result<()> {
    sqlx::query("DELETE FROM prices WHERE source_id = $1").bind(source).execute(&mut *db).await?;
    sqlx::query(
        "INSERT INTO prices (source_id, instance_type, region, on_demand, spot, spot_by_zone, fee, vcpus, memory_gib)
         SELECT $1, instance_type, region, on_demand, spot, spot_by_zone, fee, vcpus, memory_gib
         FROM jsonb_populate_recordset(NULL::prices, $2)",
    )
    .bind(source)
    .bind(sqlx::types::Json(prices))
    .execute(db)
    .await
    .map(drop)
}
