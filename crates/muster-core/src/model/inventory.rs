//! Counts and totals of the clusters that match a filter, and the clusters as CSV.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ClusterFilter, Format, Tags, Timestamp, csv_line};
use crate::word_enum;

pub const MAX_INVENTORY_ROWS: usize = 50_000;

word_enum! {
    pub enum InventoryKey { Account, Region, Release, Team, Owner, Kind, State }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ClusterQuery {
    #[serde(flatten)]
    pub filter: ClusterFilter,
    /// `csv` gives a file with all matching clusters, up to 50,000.
    pub format: Option<Format>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct InventoryQuery {
    /// Gives a row for each value of this field.
    pub group_by: Option<InventoryKey>,
    #[serde(flatten)]
    pub filter: ClusterFilter,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Inventory {
    pub total: InventoryCount,
    /// Sentences on the watched clusters that these figures lack.
    pub leaves_out: Vec<String>,
    /// The most expensive first. Empty without `group_by`.
    pub items: Vec<InventoryRow>,
    /// Send this value as `cursor` to get the next page. `null` on the last page.
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct InventoryRow {
    /// `null` for a release that is not known.
    pub value: Option<String>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub count: InventoryCount,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct InventoryCount {
    pub clusters: i64,
    /// The part of `clusters` that Muster only watches.
    pub watched: i64,
    /// The nodes that run.
    pub nodes: i64,
    /// US dollars an hour for the live clusters that have a price. A pending cluster costs nothing yet.
    pub hourly_cost: f64,
    /// The live clusters that are missing from `hourly_cost`.
    pub unpriced_clusters: i64,
}

impl InventoryCount {
    pub fn of_all(rows: &[InventoryRow]) -> Self {
        let sum = |field: fn(&Self) -> i64| rows.iter().map(|row| field(&row.count)).sum();
        Self {
            clusters: sum(|it| it.clusters),
            watched: sum(|it| it.watched),
            nodes: sum(|it| it.nodes),
            hourly_cost: super::rounded(rows.iter().map(|row| row.count.hourly_cost).sum()),
            unpriced_clusters: sum(|it| it.unpriced_clusters),
        }
    }
}

impl std::fmt::Display for InventoryCount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&super::counted(self.clusters.unsigned_abs(), "cluster"))?;
        if self.watched > 0 {
            write!(f, " ({} only watched)", self.watched)?;
        }
        write!(
            f,
            ", {}, {} an hour",
            super::counted(self.nodes.unsigned_abs(), "node"),
            super::dollars(self.hourly_cost)
        )?;
        if self.unpriced_clusters > 0 { write!(f, " and {} without a price", self.unpriced_clusters) } else { Ok(()) }
    }
}

/// One cluster in the CSV file.
#[derive(sqlx::FromRow)]
pub struct InventoryLine {
    /// In the order of [`Self::TEXTS`].
    texts: Vec<Option<String>>,
    observe_only: bool,
    simulated: bool,
    nodes: i64,
    hourly_cost: Option<f64>,
    created_at: Timestamp,
    ended_at: Option<Timestamp>,
    #[sqlx(json)]
    labels: Tags,
}

impl InventoryLine {
    pub const TEXTS: [&str; 11] = [
        "id",
        "name",
        "provider_name",
        "provider_id",
        "kind",
        "account",
        "region",
        "release",
        "team",
        "owner",
        "state",
    ];

    pub fn csv_titles() -> String {
        let others = ["observe_only", "simulated", "nodes", "hourly_cost", "created_at", "ended_at", "labels"];
        csv_line(Self::TEXTS.into_iter().chain(others))
    }

    pub fn into_csv(self) -> String {
        let time = |at: Timestamp| at.format("%FT%TZ").to_string();
        let others = [
            Some(self.observe_only.to_string()),
            Some(self.simulated.to_string()),
            Some(self.nodes.to_string()),
            self.hourly_cost.map(|cost| cost.to_string()),
            Some(time(self.created_at)),
            self.ended_at.map(time),
            Some(serde_json::json!(self.labels).to_string()),
        ];
        csv_line(self.texts.into_iter().chain(others).map(Option::unwrap_or_default))
    }
}
