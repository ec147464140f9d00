//! All that the first page shows.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use muster_core::model::{
    Account, BudgetState, CostFilter, Event, EventType, Pipeline, RegionProgress, Spending, Timestamp,
};

pub use crate::store::overview::{Concern, Fleet, OwnWork, Worry};
use crate::{
    app::{Actor, App, Result, accounts::progress, context::lookup, costs, findings, pipelines},
    store::{self, events, overview, sightings},
};

const WORRIES_SHOWN: i64 = 12;
const OWN_WORK_SHOWN: i64 = 4;
const EVENTS_SHOWN: i64 = 10;
const EVENTS_SEARCHED: i64 = 20_000;
/// The time to add the totals up grows with the clusters too, so open tabs take the same small share at any size.
const SHARED_FOR_EACH_CLUSTER: Duration = Duration::from_millis(1);
const SHARED_AT_MOST: Duration = Duration::from_secs(10);
const NOTABLE: [EventType; 17] = [
    EventType::ClusterRunning,
    EventType::ClusterFailed,
    EventType::PipelineMissed,
    EventType::ClusterTerminated,
    EventType::ClusterStopped,
    EventType::ClusterRevised,
    EventType::ClusterReplaced,
    EventType::ClusterAdopted,
    EventType::ClusterHandedOver,
    EventType::ApprovalRequested,
    EventType::ApprovalApproved,
    EventType::ApprovalRejected,
    EventType::DriftFound,
    EventType::ScalingDecided,
    EventType::StepFailed,
    EventType::BudgetWarning,
    EventType::BudgetExceeded,
];

pub struct Overview {
    pub worries: Vec<Worry>,
    pub own_work: Vec<OwnWork>,
    pub stopped_pipelines: Vec<Pipeline>,
    pub accounts: Vec<Account>,
    pub totals: Arc<Totals>,
    pub events: Vec<Event>,
    pub unsettled: Vec<(String, RegionProgress)>,
}

/// The figures that read every live cluster. Visitors who see the same teams share them for a short time.
pub struct Totals {
    pub fleets: Vec<Fleet>,
    pub month: Month,
    pub monthly_saving: f64,
    /// 0 unless the visitor sees every team.
    pub strays: usize,
}

/// This calendar month in UTC, up to now.
pub struct Month {
    pub start: Timestamp,
    pub now: Timestamp,
    pub total: Spending,
    pub by_day: Vec<f64>,
    /// The teams that have spent something or have a budget, the most expensive first.
    pub teams: Vec<TeamSpend>,
}

#[derive(Default)]
pub struct TeamSpend {
    pub team: String,
    /// What counts towards the budget.
    pub spent: f64,
    /// What the clusters that `watch` brought in have cost.
    pub watched: f64,
    pub budget: Option<f64>,
}

impl TeamSpend {
    pub fn state(&self) -> BudgetState {
        self.budget.map_or(BudgetState::Within, |budget| BudgetState::of(self.spent, budget))
    }
}

impl Month {
    /// The sum of the teams' budgets. `None` if a listed team has no budget, or has costs that no budget covers.
    pub fn budget(&self) -> Option<f64> {
        self.teams
            .iter()
            .map(|team| team.budget.filter(|_| team.watched == 0.0))
            .sum::<Option<f64>>()
            .filter(|_| !self.teams.is_empty())
    }
}

pub async fn view(app: &App, actor: &Actor) -> Result<Overview> {
    let (accounts, unsettled) = (lookup::visible_accounts(app, actor).await?, progress::unsettled(app, actor).await?);
    let totals = app.totals.get([actor.visible_teams(), actor.teams_with_visible_costs()], totals(app, actor)).await?;
    let (mut db, teams) = (app.db().await?, actor.visible_teams());
    Ok(Overview {
        worries: overview::worries(&mut db, teams.as_deref(), WORRIES_SHOWN).await?,
        own_work: overview::own_work(&mut db, actor.me.id, teams.as_deref(), OWN_WORK_SHOWN).await?,
        stopped_pipelines: store::pipelines::stopped(&mut db, teams.as_deref(), WORRIES_SHOWN)
            .await?
            .iter()
            .map(pipelines::shown)
            .collect(),
        events: events::notable(&mut db, teams.as_deref(), &NOTABLE, EVENTS_SEARCHED, EVENTS_SHOWN).await?,
        accounts,
        totals,
        unsettled,
    })
}

/// Also says for how long they may be shared.
async fn totals(app: &App, actor: &Actor) -> Result<(Totals, Duration)> {
    let (month, monthly_saving) = tokio::try_join!(month(app, actor), findings::monthly_saving(app, actor))?;
    let fleets = overview::fleets(&mut *app.db().await?, actor.visible_teams().as_deref()).await?;
    let strays =
        if actor.visible_teams().is_none() { sightings::strays(&mut *app.db().await?).await?.len() } else { 0 };
    let clusters = u32::try_from(fleets.iter().map(|fleet| fleet.clusters).sum::<i64>()).unwrap_or(u32::MAX);
    Ok((Totals { fleets, month, monthly_saving, strays }, SHARED_AT_MOST.min(SHARED_FOR_EACH_CLUSTER * clusters)))
}

async fn month(app: &App, actor: &Actor) -> Result<Month> {
    let report =
        costs::report(app, actor, &CostFilter { group_by: Some("team,day".into()), ..CostFilter::default() }).await?;
    let mut db = app.db().await?;
    let (mut teams, mut days) = (BTreeMap::<String, TeamSpend>::new(), BTreeMap::<String, f64>::new());
    for line in &report.lines {
        let [team, day] = [0, 1].map(|column| line.key[column].clone().unwrap_or_default());
        let spend = teams.entry(team).or_default();
        spend.spent += line.sums.cost - line.sums.watched_cost;
        spend.watched += line.sums.watched_cost;
        *days.entry(day).or_default() += line.sums.cost;
    }
    for (team, budget) in overview::budgets(&mut db, actor.teams_with_visible_costs().as_deref()).await? {
        teams.entry(team).or_default().budget = Some(budget);
    }
    let mut teams: Vec<_> = teams.into_iter().map(|(team, spend)| TeamSpend { team, ..spend }).collect();
    teams.sort_by(|a, b| (b.spent + b.watched).total_cmp(&(a.spent + a.watched)));
    Ok(Month {
        start: report.period.from,
        now: store::now(&mut db).await?,
        total: report.total().into(),
        by_day: report.period.days().map(|day| days.get(&day.to_string()).copied().unwrap_or_default()).collect(),
        teams,
    })
}
