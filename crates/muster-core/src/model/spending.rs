//! What was spent, and the reports that break it down.

use std::{collections::BTreeMap, fmt, iter::Sum, ops::AddAssign, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dimension, Format, Page, Paging, Period, Timestamp, Window, csv_line, dollars_spent, rounded};

pub const MAX_COST_ROWS: usize = 50_000;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct CostFilter {
    /// A date in UTC, or an RFC 3339 time. By default, the first of the month in which the range ends.
    pub from: Option<String>,
    /// A date (inclusive) or a time (exclusive). Defaults to today. At most 731 days after `from`.
    pub to: Option<String>,
    /// Up to 10 of `team`, `owner`, `account`, `kind`, `cluster`, `run`, `provider_name`, `region`, `market`,
    /// `instance_type`, `day`, `month` and `label:KEY`, with commas between.
    #[schemars(extend("default" = "team"))]
    pub group_by: Option<String>,
    pub team: Option<String>,
    pub owner: Option<String>,
    pub account: Option<String>,
    pub kind: Option<String>,
    /// A cluster's id or name. A name matches every cluster that has had that name.
    pub cluster: Option<String>,
    pub region: Option<String>,
    /// `key=value`, or just `key`.
    pub label: Option<String>,
    /// `csv` gives a file with all rows.
    pub format: Option<Format>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// An estimate for machines and disks, from list prices less each account's discount.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CostReport {
    pub from: Timestamp,
    /// The end of the range (exclusive).
    pub to: Timestamp,
    /// The total of all rows on all pages.
    pub total: Spending,
    /// What the figures leave out or assume, in sentences.
    pub leaves_out: Vec<String>,
    /// The rows, sorted by their `group` values.
    pub items: Vec<CostRow>,
    /// Send this value as `cursor` to get the next page. `null` on the last page.
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CostRow {
    /// The row's value for each name in `group_by`. `null` for a label that its clusters did not have, and for a
    /// value that was not recorded.
    pub group: BTreeMap<String, Option<String>>,
    #[serde(flatten)]
    pub spending: Spending,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    /// US dollars for the nodes that had a price. `null` if none had one.
    pub cost: Option<f64>,
    /// The part of `cost` that comes from simulated accounts, and that nobody bills.
    pub simulated_cost: Option<f64>,
    /// The hours of all nodes, with or without a price.
    pub node_hours: f64,
    /// The part of `node_hours` that had no price, and is missing from `cost`.
    pub unpriced_node_hours: f64,
}

/// The unrounded totals behind a [`Spending`], which can be added together.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sums {
    pub cost: f64,
    pub simulated_cost: f64,
    /// The part of `cost` that counts towards no budget.
    pub watched_cost: f64,
    /// The part of `cost` for which the provider did not tell which nodes ran.
    pub assumed_cost: f64,
    pub priced_node_hours: f64,
    pub unpriced_node_hours: f64,
    pub node_hours_without_disks: f64,
}

/// What every estimate leaves out.
pub const NEVER_COUNTED: &str =
    "Network traffic, object storage, licences, support, taxes, reservations and savings plans are left out.";

impl Sums {
    /// The order is that of the stored summaries.
    pub fn to_array(self) -> [f64; 7] {
        let Self {
            cost,
            simulated_cost,
            watched_cost,
            assumed_cost,
            priced_node_hours,
            unpriced_node_hours,
            node_hours_without_disks,
        } = self;
        [
            cost,
            simulated_cost,
            watched_cost,
            assumed_cost,
            priced_node_hours,
            unpriced_node_hours,
            node_hours_without_disks,
        ]
    }

    pub fn from_array(figures: [f64; 7]) -> Self {
        let [
            cost,
            simulated_cost,
            watched_cost,
            assumed_cost,
            priced_node_hours,
            unpriced_node_hours,
            node_hours_without_disks,
        ] = figures;
        Self {
            cost,
            simulated_cost,
            watched_cost,
            assumed_cost,
            priced_node_hours,
            unpriced_node_hours,
            node_hours_without_disks,
        }
    }

    /// What the figure leaves out or assumes, in sentences.
    pub fn leaves_out(&self) -> Vec<String> {
        let Self { assumed_cost, unpriced_node_hours, node_hours_without_disks, .. } = *self;
        let hours =
            |hours: f64| if hours < 0.1 { "Under 0.1 node hours".into() } else { format!("{hours:.1} node hours") };
        let all = [
            (unpriced_node_hours, format!("{} have no price, and are left out.", hours(unpriced_node_hours))),
            (
                node_hours_without_disks,
                format!(
                    "{} are without some of their disks, which had no price or were not counted yet.",
                    hours(node_hours_without_disks)
                ),
            ),
            (
                assumed_cost,
                format!(
                    "{} is for past times whose nodes the provider does not list, and assumes the last known size.",
                    dollars_spent(assumed_cost)
                ),
            ),
        ];
        let applying = all.into_iter().filter(|(amount, _)| rounded(*amount) > 0.0).map(|(_, sentence)| sentence);
        applying.chain([NEVER_COUNTED.into()]).collect()
    }
}

/// A whole report, before it is paged or drawn.
pub struct Breakdown {
    pub period: Period,
    pub dimensions: Vec<Dimension>,
    /// Sorted by key.
    pub lines: Vec<CostLine>,
    /// Sentences on the clusters that the ledger does not have.
    pub unread: Vec<String>,
}

pub struct CostLine {
    /// A value for each dimension.
    pub key: Vec<Option<String>>,
    pub sums: Sums,
}

/// The key of a line, encoded for use in a URL.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct CostCursor(Vec<Option<String>>);

impl Breakdown {
    pub fn total(&self) -> Sums {
        self.lines.iter().map(|line| line.sums).sum()
    }

    pub fn leaves_out(&self) -> Vec<String> {
        [self.unread.clone(), self.total().leaves_out()].concat()
    }

    /// The `count` values of one dimension that cost the most, most expensive first.
    pub fn most_expensive(&self, dimension: usize, count: usize) -> Vec<Option<String>> {
        let mut costs = BTreeMap::<&Option<String>, f64>::new();
        for line in self.lines.iter().filter(|line| line.sums.cost > 0.0) {
            *costs.entry(&line.key[dimension]).or_default() += line.sums.cost;
        }
        let mut costs = Vec::from_iter(costs);
        costs.sort_by(|a, b| b.1.total_cmp(&a.1));
        costs.into_iter().take(count).map(|(value, _)| value.clone()).collect()
    }

    pub fn page(self, window: &Window<CostCursor>) -> CostReport {
        let (total, leaves_out) = (self.total(), self.leaves_out());
        let names = self.dimensions.iter().map(Dimension::to_string);
        let row = |line: CostLine| CostRow { group: names.clone().zip(line.key).collect(), spending: line.sums.into() };
        let Page { items, next_cursor } = window.page_of_all(self.lines, |line| CostCursor(line.key.clone())).map(row);
        CostReport { from: self.period.from, to: self.period.to, total: total.into(), leaves_out, items, next_cursor }
    }
}

impl CostLine {
    pub fn csv_titles(dimensions: &[Dimension]) -> String {
        let titles = ["cost", "simulated_cost", "node_hours", "unpriced_node_hours"].map(String::from);
        csv_line(dimensions.iter().map(Dimension::to_string).chain(titles))
    }

    pub fn to_csv(&self) -> String {
        let Spending { cost, simulated_cost, node_hours, unpriced_node_hours } = self.sums.into();
        let figures = [cost, simulated_cost, Some(node_hours), Some(unpriced_node_hours)];
        let cells = self.key.iter().cloned().chain(figures.map(|figure| figure.map(|it| it.to_string())));
        csv_line(cells.map(Option::unwrap_or_default))
    }
}

impl Spending {
    pub fn is_partly_simulated(&self) -> bool {
        self.simulated_cost > Some(0.0)
    }
}

impl From<Sums> for Spending {
    fn from(sums: Sums) -> Self {
        let is_known = sums.priced_node_hours > 0.0 || sums.cost > 0.0 || sums.unpriced_node_hours == 0.0;
        Self {
            cost: is_known.then_some(rounded(sums.cost)),
            simulated_cost: is_known.then_some(rounded(sums.simulated_cost)),
            node_hours: rounded(sums.priced_node_hours + sums.unpriced_node_hours),
            unpriced_node_hours: rounded(sums.unpriced_node_hours),
        }
    }
}

impl AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        let (own, other) = (self.to_array(), other.to_array());
        *self = Self::from_array(std::array::from_fn(|index| own[index] + other[index]));
    }
}

impl Sum for Sums {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut total = Self::default();
        all.for_each(|sums| total += sums);
        total
    }
}

impl fmt::Display for CostCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(self.0).to_string()))
    }
}

impl FromStr for CostCursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Ok(Self(serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text)?)?))
    }
}
