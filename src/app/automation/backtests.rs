//! Backtests on a trace, or on what a cluster has recorded. They change nothing.

use muster_core::{
    automation::{
        Point,
        backtest::{self, Load, SIMULATED},
        timestamp,
    },
    model::{
        Autoscaling, Backtest, BacktestSettings, ClusterBacktest, Code, GroupSpec, Issue, NODES_BUSY, NODES_PENDING,
        TraceBacktest, rounded,
    },
};

use super::metrics;
use crate::{
    app::{
        Actor, App, Error, Result,
        context::{
            kinds,
            lookup::{Target, find_cluster},
        },
        costs::prices,
        documents::{history::History, sizes, validation},
    },
    store::{Db, clusters::ClusterRow},
};

/// In search of the least size that a provider allows.
const SIZES_TRIED: usize = 10;

pub async fn on_trace(
    app: &App,
    TraceBacktest { policy, trace, present, settings }: TraceBacktest,
) -> Result<Backtest> {
    simulate(app, move || {
        let in_trace =
            |faults: Vec<String>| faults.into_iter().map(|fault| Issue::new("trace", fault)).collect::<Vec<_>>();
        let load = Load::of_jobs(backtest::read_trace(trace.as_bytes()).map_err(in_trace)?);
        let outcome = backtest::run(&policy, present.as_ref(), &load, &settings)?;
        match present.is_some() && outcome.present.is_none() {
            true => Err(vec![Issue::new("present", "is not valid, or needs a metric that a trace does not give")]),
            false => Ok(outcome),
        }
    })
    .await
}

/// A trace, on a group of a cluster: with that group's price, its least size and its present policy.
pub async fn on_trace_for(app: &App, actor: &Actor, target: &Target, request: TraceBacktest) -> Result<Backtest> {
    let mut db = app.db().await?;
    let cluster = find_cluster(&mut db, actor, target).await?;
    let Subject { policy, present, node_hourly_cost, .. } =
        Subject::of(app, &mut db, &cluster, Some(request.policy)).await?;
    drop(db);
    // A trace has none of the metrics that a team pushes.
    let present = present.filter(|it| it.rules.iter().all(|rule| SIMULATED.contains(&&*rule.condition.metric)));
    let settings = BacktestSettings {
        node_hourly_cost: request.settings.node_hourly_cost.or(node_hourly_cost),
        ..request.settings
    };
    on_trace(app, TraceBacktest { policy, present, settings, trace: request.trace }).await
}

/// The group that a policy is tried on.
struct Subject<'a> {
    group: &'a GroupSpec,
    policy: Autoscaling,
    /// `None` if the provider's autoscaler sizes the group, which Muster cannot simulate.
    present: Option<Autoscaling>,
    node_hourly_cost: Option<f64>,
}

impl<'a> Subject<'a> {
    async fn of(app: &App, db: &mut Db, cluster: &'a ClusterRow, policy: Option<Autoscaling>) -> Result<Self> {
        let history = History::of(app, db, cluster).await?;
        let entries = &history.newest().autoscaling;
        let policy = policy
            .or(entries.first().cloned())
            .ok_or_else(|| Issue::new("policy", "is required, since the document has no `autoscaling`"))?;
        let workers = || cluster.groups.iter().filter(|group| group.is_worker());
        let Some(group) = workers().find(|group| group.name == policy.group) else {
            let names = workers().map(|group| &*group.name).collect::<Vec<_>>().join(", ");
            return Err(Issue::new("policy.group", format!("is none of the groups that can be scaled: {names}")).into());
        };
        let fixed = || Autoscaling::following_demand(&group.name, group.total(), group.total());
        let own = entries.iter().find(|entry| entry.group == group.name).cloned();
        let present = own.or_else(|| group.scaled_by.is_none().then(fixed));

        // The autoscaler never gets a size that the provider refuses, so the simulation must not have one either.
        let is_allowed = |size: &u32| {
            let resized = sizes::resized(&history, &group.name, *size);
            let faults =
                resized.and_then(|it| validation::new_faults(history.kind, &history.current, &it, &cluster.region));
            faults.is_ok_and(|faults| faults.is_empty())
        };
        let raised = |entry: Autoscaling| {
            let min = (entry.min..=entry.max).take(SIZES_TRIED).find(is_allowed).unwrap_or(entry.min);
            Autoscaling { min, ..entry }
        };
        let (rates, size) =
            (prices::rates(db, cluster.account_id, &cluster.region, &cluster.groups).await?, policy.max.max(1));
        let node_hourly_cost = rates.hourly(group, size).map(|all| rounded(all / f64::from(size)));
        Ok(Self { group, policy: raised(policy), present: present.map(raised), node_hourly_cost })
    }
}

pub async fn on_cluster(app: &App, actor: &Actor, target: &Target, request: ClusterBacktest) -> Result<Backtest> {
    let mut db = app.db().await?;
    let cluster = find_cluster(&mut db, actor, target).await?;
    let Subject { group, policy, present, node_hourly_cost } =
        Subject::of(app, &mut db, &cluster, request.policy).await?;
    let rules = policy.rules.iter().chain(present.iter().flat_map(|it| &it.rules));
    let own_metric = policy.rules.first().map_or(NODES_BUSY, |rule| &rule.condition.metric);
    let names: Vec<&str> = rules.map(|rule| &*rule.condition.metric).chain([NODES_BUSY, NODES_PENDING]).collect();
    let mut recorded = metrics::recent(&mut db, &cluster, &names, request.since).await?;
    // A fleet is sized in units, so its simulated node is one unit.
    let units_per_node = f64::from(group.billing.weight(0));
    for name in [NODES_BUSY, NODES_PENDING] {
        recorded.0.get_mut(name).into_iter().flatten().for_each(|point| point.value *= units_per_node);
    }
    drop(db);

    let (cadence, given) = (kinds::stored(&cluster.kind)?.about().cadence, request.settings);
    let settings = BacktestSettings {
        start_seconds: given.start_seconds.or(Some(cadence.node_start.as_secs() as u32)),
        metrics_seconds: given.metrics_seconds.or(usual_gap(recorded.of(own_metric))),
        node_hourly_cost: given.node_hourly_cost.or(node_hourly_cost),
        ..given
    };
    let others =
        cluster.groups.iter().filter(|other| other.is_worker() && other.name != group.name).map(GroupSpec::total).sum();
    let cores = settings.cores_per_node.unwrap_or(backtest::CORES_PER_NODE).into();
    if recorded.0.values().all(Vec::is_empty) {
        let detail = format!("`{}` has recorded no such metrics in this time.", cluster.name);
        return Err(Error::refused(Code::Conflict, detail));
    }
    simulate(app, move || {
        let (load, start) =
            Load::of_metrics(recorded, cores, others, cadence.fresh_for.as_secs_f64()).unwrap_or_default();
        Ok(Backtest {
            started_at: Some(timestamp(start)),
            ..backtest::run(&policy, present.as_ref(), &load, &settings)?
        })
    })
    .await
}

fn usual_gap(points: &[Point]) -> Option<u32> {
    let mut gaps: Vec<u32> =
        points.array_windows().map(|[a, b]| (b.at - a.at).round().clamp(5.0, 3600.0) as u32).collect();
    gaps.sort_unstable();
    gaps.get(gaps.len() / 2).copied()
}

async fn simulate(app: &App, run: impl FnOnce() -> Result<Backtest, Vec<Issue>> + Send + 'static) -> Result<Backtest> {
    Ok(app.compute(run).await??)
}
