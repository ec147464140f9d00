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
    /// The entry that is in use now, to compare with. For a fixed size, give that size as `min` and `max`.
    pub present: Option<Autoscaling>,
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
    /// The group as it is sized now. `null` if that is unknown, or cannot be simulated on this load.
    pub present: Option<BacktestOption>,
    /// Other settings that follow demand. None has a lower `min` or a higher `max` than `yours` or `present`.
    #[serde(default)]
    pub alternatives: Vec<BacktestOption>,
    /// The cheapest of `yours` and the alternatives that does not make jobs wait much longer. `null` if `present` is as good.
    pub recommended: Option<BacktestOption>,
    /// The node hours that the jobs' work fills. No policy changes this figure.
    #[serde(default)]
    pub work_node_hours: f64,
    pub jobs: usize,
    /// The settings that were used, with defaults filled in.
    pub settings: BacktestSettings,
    /// For recorded load, the time that `seconds` counts from.
    pub started_at: Option<Timestamp>,
    /// The simulation of `yours` over time, in at most 300 intervals.
    pub timeline: Vec<BacktestMoment>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// An entry of `autoscaling`, and how it does.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct BacktestOption {
    pub autoscaling: Autoscaling,
    /// Its `policy` is `fixed` or `yours`.
    pub result: BacktestResult,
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

impl BacktestOption {
    pub fn title(&self) -> String {
        let Autoscaling { min, max, cooldown, rules, .. } = &self.autoscaling;
        let cooldown = cooldown.map(|it| format!(", cooldown {it}")).unwrap_or_default();
        match rules.is_empty() {
            _ if min == max => format!("fixed at {max}"),
            true => format!("{min} to {max}{cooldown}"),
            false => format!("{min} to {max}, with rules"),
        }
    }
}

impl BacktestResult {
    /// This result's node hours and p95 delay, beside those of `other`, which is called `name`.
    fn beside(&self, other: &Self, name: &str) -> String {
        let hours = match 100.0 * (1.0 - self.node_hours / other.node_hours) {
            _ if other.node_hours == 0.0 => format!("{:.1} node hours, against none for", self.node_hours),
            -0.05..0.05 => "as many node hours as".into(),
            saving @ 0.0.. => format!("{saving:.1}% fewer node hours than"),
            saving => format!("{:.1}% more node hours than", -saving),
        };
        let delays = self.delay_p95_seconds.zip(other.delay_p95_seconds);
        let delay = delays.map(|(own, its)| format!(", with a p95 delay of {own:.0} s against {its:.0} s"));
        format!("{hours} {name}{}", delay.unwrap_or_default())
    }
}

impl Backtest {
    /// Each row of a table, with its title.
    pub fn rows(&self) -> Vec<(String, &BacktestResult)> {
        let is_recommended =
            |it: &BacktestOption| self.recommended.as_ref().is_some_and(|best| best.autoscaling == it.autoscaling);
        let alternatives = self.alternatives.iter().map(|it| {
            (format!("{}: {}", if is_recommended(it) { "recommended" } else { "alternative" }, it.title()), &it.result)
        });
        let present = self.present.iter().map(|it| (format!("present: {}", it.title()), &it.result));
        let mut results = self.results.iter().map(|it| (it.title(), it));
        results.next().into_iter().chain(present).chain(alternatives).chain(results).collect()
    }

    /// `None` if the load is too short to compare on, or has no demand.
    pub fn advice(&self) -> Option<String> {
        let yours = self.results.first().filter(|_| !self.is_short() && self.jobs > 0)?;
        let (other, name) =
            self.present.as_ref().map_or((yours, "your policy"), |it| (&it.result, "the present policy"));
        Some(match &self.recommended {
            Some(best) if self.present.is_some() || best.result.node_hours < yours.node_hours => {
                format!("Recommended: {}. It uses {}.", best.title(), best.result.beside(other, name))
            }
            _ => format!("No setting that was tried is clearly cheaper than {name} and as quick."),
        })
    }

    pub fn is_short(&self) -> bool {
        self.length() < 10.0 * f64::from(self.settings.start_seconds.unwrap_or(0))
    }

    fn length(&self) -> f64 {
        self.timeline.last().map_or(0.0, |end| end.seconds)
    }

    /// How `yours` compares with a baseline that its bounds do not move: the present policy, or else the work itself.
    pub fn verdict(&self) -> String {
        let Some(yours) = self.results.first() else { return String::new() };
        match &self.present {
            _ if yours.unfinished_jobs > 0 => {
                format!("Your policy leaves {} of {} jobs unfinished.", yours.unfinished_jobs, self.jobs)
            }
            _ if self.is_short() => {
                format!("The load lasts only {:.0} min, which is too short to compare on.", self.length() / 60.0)
            }
            Some(present) => format!("Your policy uses {}.", yours.beside(&present.result, "the present policy")),
            None if self.jobs == 0 => "No demand was recorded, so there is no delay to compare.".into(),
            None => format!(
                "Your policy uses {:.1} node hours for {:.1} node hours of work, with a p95 delay of {:.0} s.",
                yours.node_hours,
                self.work_node_hours,
                yours.delay_p95_seconds.unwrap_or(0.0)
            ),
        }
    }

    /// `None` where `verdict` says that there is nothing to compare.
    pub fn against_dataproc(&self) -> Option<String> {
        const RIVAL: &str = "the cheapest Dataproc setting whose p95 delay is no worse";
        self.results.first().filter(|yours| yours.unfinished_jobs == 0 && !self.is_short() && self.jobs > 0)?;
        Some(match self.saving_percent {
            Some(-0.05..0.05) => format!("Within its bounds, it uses as many node hours as {RIVAL}."),
            Some(saving @ 0.0..) => format!("Within its bounds, it uses {saving:.1}% fewer node hours than {RIVAL}."),
            Some(saving) => format!("Within its bounds, it uses {:.1}% more node hours than {RIVAL}.", -saving),
            None => "No Dataproc setting has a p95 delay as short as that of your policy.".into(),
        })
    }
}
