//! Trying a scaling policy on past load.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Autoscaling, HumanDuration, MAX_GROUP_NODES, Timestamp};
use crate::word_enum;

pub const MAX_TRACE_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct TraceBacktest {
    /// One entry of `autoscaling`.
    pub policy: Autoscaling,
    /// CSV with the columns `submit_seconds`, `core_seconds` and `max_cores`.
    pub trace: String,
    #[serde(flatten)]
    pub settings: BacktestSettings,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct ClusterBacktest {
    /// One entry of `autoscaling`. Defaults to the first entry in the cluster's document.
    pub policy: Option<Autoscaling>,
    /// How much of the recorded load to replay.
    #[schemars(extend("default" = "24h"))]
    pub since: Option<HumanDuration>,
    #[serde(flatten)]
    pub settings: BacktestSettings,
}

/// The simulated cluster, which is the same for every policy.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct BacktestSettings {
    #[schemars(range(min = 1, max = 1024), extend("default" = 8))]
    pub cores_per_node: Option<u32>,
    /// How long a new node is billed before it takes work. Defaults to 180, or for a cluster to its kind's usual time.
    #[schemars(range(max = 86_400))]
    pub start_seconds: Option<u32>,
    /// How long a node is billed after it has stopped taking work.
    #[schemars(range(max = 86_400), extend("default" = 60))]
    pub drain_seconds: Option<u32>,
    /// How often policies get metrics. Defaults to 60, or for a cluster to the interval of its recorded metrics.
    #[schemars(range(min = 1, max = 3600))]
    pub metrics_seconds: Option<u32>,
    /// The size for the `fixed` policy. Defaults to the `max` of your policy.
    #[schemars(range(max = MAX_GROUP_NODES))]
    pub fixed_nodes: Option<u32>,
    /// US dollars for an hour of one node. For a cluster, defaults to the group's list price.
    #[schemars(range(min = 0.0, max = 1e6))]
    pub node_hourly_cost: Option<f64>,
}

/// The result of a simulation. No cluster is changed, and nothing is stored.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Backtest {
    /// `yours`, `fixed`, and `dataproc` for each pair of factors.
    pub results: Vec<BacktestResult>,
    /// The percentage of node hours that `yours` saves, compared with the cheapest `dataproc` result whose p95 delay is
    /// no worse. `null` if there is no such result, or if `yours` leaves jobs unfinished.
    pub saving_percent: Option<f64>,
    pub jobs: usize,
    /// The settings that were used, with defaults filled in.
    pub settings: BacktestSettings,
    /// For recorded load, the time that `seconds` counts from.
    pub started_at: Option<Timestamp>,
    /// The simulation of `yours` over time, in at most 300 intervals.
    pub timeline: Vec<BacktestMoment>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BacktestResult {
    pub policy: BacktestPolicy,
    /// The scale-up factor. Only for `dataproc`.
    pub up_factor: Option<f64>,
    pub down_factor: Option<f64>,
    /// Counted until the last job ends. Includes the time that nodes spend starting and draining.
    pub node_hours: f64,
    /// `null` without a price.
    pub cost: Option<f64>,
    /// A job's delay is how much longer it takes than with all the cores that it can use. `null` without jobs.
    pub delay_p95_seconds: Option<f64>,
    pub delay_mean_seconds: Option<f64>,
    pub peak_nodes: u32,
    pub resizes: u32,
    /// Jobs that had not finished when the simulation stopped. Their delay is counted up to that time.
    pub unfinished_jobs: usize,
}

word_enum! {
    pub enum BacktestPolicy { Yours, Fixed, Dataproc }
}

/// The averages over one interval.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct BacktestMoment {
    /// When the interval ends.
    pub seconds: f64,
    /// The nodes that all jobs together could have used.
    pub demand: f64,
    /// The nodes that were running or starting, including the cluster's other workers.
    pub nodes: f64,
    /// The group's node hours, from the start of the simulation to the end of the interval.
    pub node_hours: f64,
}

impl BacktestResult {
    pub fn title(&self) -> String {
        match (self.policy, self.up_factor.zip(self.down_factor)) {
            (_, Some((up, down))) => format!("{}, up {up}, down {down}", self.policy),
            (BacktestPolicy::Fixed, _) => format!("fixed at {}", self.peak_nodes),
            (policy, _) => policy.to_string(),
        }
    }
}

impl Backtest {
    /// How `yours` compares, as a sentence.
    pub fn verdict(&self) -> String {
        const RIVAL: &str = "the cheapest Dataproc setting whose p95 delay is no worse";
        let length = self.timeline.last().map_or(0.0, |end| end.seconds);
        let is_short = length < 10.0 * f64::from(self.settings.start_seconds.unwrap_or(0));
        match (self.saving_percent, self.results.first().map_or(0, |yours| yours.unfinished_jobs)) {
            (_, unfinished @ 1..) => format!("Your policy leaves {unfinished} of {} jobs unfinished.", self.jobs),
            _ if is_short => format!("The load lasts only {:.0} min, which is too short to compare on.", length / 60.0),
            (Some(-0.05..0.05), _) => format!("Your policy uses as many node hours as {RIVAL}."),
            (Some(saving @ 0.0..), _) => format!("Your policy uses {saving:.1}% fewer node hours than {RIVAL}."),
            (Some(saving), _) => format!("Your policy uses {:.1}% more node hours than {RIVAL}.", -saving),
            (None, _) if self.jobs == 0 => "No demand was recorded, so there is no delay to compare.".into(),
            (None, _) => "No Dataproc setting has a p95 delay as short as that of your policy.".into(),
        }
    }
}
