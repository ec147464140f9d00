//! List prices of machines, in US dollars for an hour of one node, and where they came from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DISK_PREFIX, Paging, Timestamp, annotations::region, rounded};
use crate::word_enum;

word_enum! {
    /// `uploaded` by an admin, `fetched` from the provider, `borrowed` from an account of the kind whose machines this
    /// one runs on, or `invented` for a demo account.
    pub enum PriceOrigin { Uploaded, Fetched, Borrowed, Invented }
}

/// An instance type or a disk, as a provider or a file lists it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema, sqlx::FromRow)]
pub struct ListPrice {
    /// A disk is called `disk.TYPE`, `disk.TYPE.iops` or `disk.TYPE.throughput`.
    pub instance_type: String,
    /// Empty if the price applies in every region.
    pub region: String,
    /// The machine alone, in US dollars an hour. For a disk, a month of one GiB, operation a second or MiB a second.
    pub on_demand: f64,
    /// In the most expensive zone.
    pub spot: Option<f64>,
    /// Empty unless the provider lists spot prices by zone.
    #[sqlx(json)]
    pub spot_by_zone: BTreeMap<String, f64>,
    /// The service's own fee, added to either price. `null` means unknown, and the instance type then has no price.
    pub fee: Option<f64>,
    pub vcpus: Option<f64>,
    pub memory_gib: Option<f64>,
}

impl ListPrice {
    /// `monthly` is for one unit of `item`.
    pub fn of_disk(item: &str, monthly: f64) -> Self {
        Self { instance_type: format!("{DISK_PREFIX}{item}"), on_demand: monthly, fee: Some(0.0), ..Self::default() }
    }

    pub fn is_disk(&self) -> bool {
        self.instance_type.starts_with(DISK_PREFIX)
    }

    /// `None` for a disk, too.
    pub fn hourly(&self) -> Option<f64> {
        Some(rounded(self.on_demand + self.fee.filter(|_| !self.is_disk())?))
    }

    pub fn hourly_spot(&self) -> Option<f64> {
        Some(rounded(self.spot? + self.fee?))
    }
}

/// The list price that an account's estimates use, before the account's discount.
#[derive(Debug, Clone, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Price {
    pub account: String,
    pub kind: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub listed: ListPrice,
    /// The hourly cost of an on-demand node, including the fee.
    #[sqlx(skip)]
    pub hourly_cost: Option<f64>,
    /// The hourly cost of a spot node, including the fee.
    #[sqlx(skip)]
    pub hourly_spot_cost: Option<f64>,
    pub source: PriceOrigin,
    /// Whether the price came from a simulation.
    pub simulated: bool,
    /// When the price was read or uploaded.
    pub read_at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct PriceFilter {
    pub account: Option<String>,
    pub kind: Option<String>,
    /// Defaults to each account's own region.
    #[schemars(transform = region)]
    pub region: Option<String>,
    /// Text to find in the instance type.
    pub q: Option<String>,
    /// Lists the prices of disks, and not those of machines.
    #[schemars(extend("default" = false))]
    pub disks: Option<bool>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// One upload, or what a provider lists for one account and region.
#[derive(Debug, Clone, Serialize, JsonSchema, sqlx::FromRow)]
pub struct PriceSource {
    pub kind: String,
    #[sqlx(rename = "origin")]
    pub source: PriceOrigin,
    /// `null` for an upload, which is for every account of its kind.
    pub account: Option<String>,
    /// `null` unless the source is for one region.
    pub region: Option<String>,
    pub simulated: bool,
    /// The number of prices in the source.
    pub prices: i64,
    /// When the prices were read or uploaded.
    pub read_at: Option<Timestamp>,
    /// Why the last read failed. The earlier prices are still used.
    pub error: Option<String>,
    /// Whether a read is due or under way.
    pub pending: bool,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct PriceRefresh {
    /// A region to read in addition to the regions in use, now and in later reads.
    #[schemars(transform = region)]
    pub region: Option<String>,
}

/// The result of reading an uploaded price file.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PriceUpload {
    pub kind: String,
    /// The number of prices in the file.
    pub prices: usize,
    /// How many prices have an unknown fee. These use the fee fetched from the provider, or else count as unpriced.
    pub without_fee: usize,
    pub ignored_columns: Vec<String>,
    /// Lines below the header that hold no on-demand price.
    pub skipped_lines: Vec<u64>,
    /// Likely mistakes: an ignored column, a region that no account is in, or a price of $0.
    pub warnings: Vec<String>,
    /// How many prices change. Each account is counted for its own region and for the regions that the file names.
    pub changed: usize,
    /// The first 200 changes.
    pub changes: Vec<PriceChange>,
}

/// US dollars for an hour of one node, including the fee, or for a month of a disk. `null` means no price.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PriceChange {
    pub account: String,
    pub region: String,
    pub instance_type: String,
    pub from: Option<f64>,
    pub to: Option<f64>,
    pub spot_from: Option<f64>,
    pub spot_to: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct PriceUploadOptions {
    /// If true, reports what would change and saves nothing.
    pub dry_run: Option<bool>,
    /// Accepts the file even if an ignored column seems to hold regions.
    pub confirm: Option<bool>,
}
