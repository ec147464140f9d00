//! List prices of machines, in US dollars for an hour of one node, and where they came from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Paging, Timestamp, annotations::region, rounded};
use crate::word_enum;

word_enum! {
    /// `uploaded` by an admin, `fetched` from the provider, `borrowed` from an account of the kind whose machines this
    /// one runs on, or `invented` for a demo account.
    pub enum PriceOrigin { Uploaded, Fetched, Borrowed, Invented }
}

/// An instance type, as a provider or a file lists it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, JsonSchema, sqlx::FromRow)]
pub struct ListPrice {
    pub instance_type: String,
    /// Empty for every region.
    pub region: String,
    /// The machine alone, in US dollars an hour.
    pub on_demand: f64,
    pub spot: Option<f64>,
    /// The service's own charge, on top of either price. `null` is unknown, and the type then has no price.
    pub fee: Option<f64>,
    pub vcpus: Option<f64>,
    pub memory_gib: Option<f64>,
}

impl ListPrice {
    pub fn hourly(&self) -> Option<f64> {
        Some(rounded(self.on_demand + self.fee?))
    }

    pub fn hourly_spot(&self) -> Option<f64> {
        Some(rounded(self.spot? + self.fee?))
    }
}

/// The price that estimates in an account go by. It leaves out disks, network, discounts, taxes and licences.
#[derive(Debug, Clone, Serialize, JsonSchema, sqlx::FromRow)]
pub struct Price {
    pub account: String,
    pub kind: String,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub listed: ListPrice,
    /// A node on demand, with the fee.
    #[sqlx(skip)]
    pub hourly_cost: Option<f64>,
    /// A spot node, with the fee.
    #[sqlx(skip)]
    pub hourly_spot_cost: Option<f64>,
    pub source: PriceOrigin,
    /// Whether it came from a simulation.
    pub simulated: bool,
    /// When it was read or uploaded.
    pub read_at: Timestamp,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct PriceFilter {
    pub account: Option<String>,
    pub kind: Option<String>,
    /// Each account's own unless set.
    #[schemars(transform = region)]
    pub region: Option<String>,
    /// Text to find in the instance type.
    pub q: Option<String>,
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
    /// `null` unless it is for one region.
    pub region: Option<String>,
    pub simulated: bool,
    /// How many prices it holds.
    pub prices: i64,
    /// When they were read or uploaded.
    pub read_at: Option<Timestamp>,
    /// Why the last read failed. The prices from before it still count.
    pub error: Option<String>,
    /// Whether a read is due or under way.
    pub pending: bool,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct PriceRefresh {
    /// A region to read besides those in use, now and from then on.
    #[schemars(transform = region)]
    pub region: Option<String>,
}

/// What Muster made of an uploaded file.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct PriceUpload {
    pub kind: String,
    /// How many prices it holds.
    pub prices: usize,
    /// How many of them have an unknown fee. They take a fetched one, and have no price where there is none.
    pub without_fee: usize,
    pub ignored_columns: Vec<String>,
    /// Lines below the header that hold no on-demand price.
    pub skipped_lines: Vec<u64>,
    /// What is probably not meant: an ignored column, a region that no account is in, or a price of $0.
    pub warnings: Vec<String>,
    /// How many prices change, counted in each account for its own region and those that the file names.
    pub changed: usize,
    /// The first 200 of those.
    pub changes: Vec<PriceChange>,
}

/// US dollars for an hour of one node, with the fee. `null` is no price.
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
    /// Only says what would change.
    pub dry_run: Option<bool>,
    /// Takes a file even though an ignored column seems to hold its regions.
    pub confirm: Option<bool>,
}
