//! The first page: what needs attention, what runs, what it costs and what has happened.

use askama::Template;
use axum::extract::State;
use chrono::Months;
use muster_core::{
    automation::{Point, seconds},
    model::{self, BudgetState, EndReason, Ends, Timestamp, counted, dollars, dollars_spent, rounded},
    policy::budget_message,
};
use muster_providers::kind_named;
use strum::VariantArray;

use super::{
    Site,
    chart::{DOLLARS, Join, Line, Lines},
    page::{Frame, Outcome, show},
    route::{Route, get},
    templates::launchable,
    visitor::Visitor,
};
use crate::app::operations::overview::{self, Concern, Month, Overview, Worry};

const DAY: f64 = 86_400.0;

pub fn routes() -> Vec<Route> {
    vec![get("/", view)]
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage {
    frame: Frame,
    all: Overview,
    /// Templates to suggest if the visitor has no cluster yet.
    templates: Vec<model::Template>,
}

/// Something that needs attention.
struct Item {
    tone: &'static str,
    badge: &'static str,
    name: String,
    href: String,
    text: String,
    at: Option<Timestamp>,
}

async fn view(State(site): State<Site>, visitor: Visitor) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let all = overview::view(app, actor).await?;
    let templates = if all.totals.fleets.is_empty() { launchable(&site, &visitor).await? } else { Vec::new() };
    show(OverviewPage { frame: visitor.frame(), all, templates })
}

impl OverviewPage {
    fn attention(&self) -> Vec<Item> {
        let accounts = self.all.accounts.iter().filter_map(|account| {
            Some(Item {
                tone: "bad",
                badge: "account broken",
                name: account.name.clone(),
                href: format!("/accounts/{}", account.name),
                text: account.status.error.clone()?,
                at: Some(account.status.since),
            })
        });
        let budgets = self.all.totals.month.teams.iter().filter_map(|spend| {
            Some(Item {
                tone: if spend.state() == BudgetState::Exceeded { "bad" } else { "warn" },
                badge: "budget",
                name: spend.team.clone(),
                href: format!("/teams/{}", spend.team),
                text: budget_message(rounded(spend.spent), spend.budget?)?,
                at: None,
            })
        });
        let strays = (self.all.totals.strays > 0).then(|| Item {
            tone: "warn",
            badge: "unknown",
            name: counted(self.all.totals.strays as u64, "cluster"),
            href: "/accounts".into(),
            text: "Found with this installation's tag, but not made by it.".into(),
            at: None,
        });
        let pipelines = self.all.stopped_pipelines.iter().map(|pipeline| Item {
            tone: "bad",
            badge: "pipeline stopped",
            name: pipeline.definition.name.clone(),
            href: format!("/pipelines/{}", pipeline.id),
            text: pipeline.stopped_because.clone().unwrap_or_default(),
            at: None,
        });
        accounts.chain(pipelines).chain(self.all.worries.iter().map(Item::from)).chain(budgets).chain(strays).collect()
    }

    fn worries_left_out(&self) -> i64 {
        self.all.worries.first().map_or(0, |first| first.total - self.all.worries.len() as i64)
    }

    /// For somebody from finance, the teams are the whole page.
    fn teams_shown(&self) -> usize {
        if self.frame.has_team() { 6 } else { 50 }
    }

    fn usable_account(&self) -> Option<&model::Account> {
        self.all.accounts.iter().find(|account| !account.read_only)
    }

    fn is_new(&self) -> bool {
        self.all.totals.fleets.is_empty() && self.all.totals.month.total.node_hours == 0.0
    }

    /// Clusters, nodes, and the hourly cost of those that have a price.
    fn totals(&self) -> (i64, i64, Option<f64>) {
        let fleets = || self.all.totals.fleets.iter();
        let cost = fleets().filter_map(|it| it.hourly_cost).reduce(|a, b| a + b);
        let cost = cost.or(self.all.totals.fleets.is_empty().then_some(0.0));
        (fleets().map(|it| it.clusters).sum(), fleets().map(|it| it.nodes).sum(), cost)
    }

    fn unpriced(&self) -> i64 {
        self.all.totals.fleets.iter().map(|fleet| fleet.unpriced).sum()
    }

    fn spend_chart(&self) -> Lines {
        let Month { start, now, by_day, .. } = &self.all.totals.month;
        let (from, to) = (seconds(*start), seconds(*start + Months::new(1)));
        let mut spent = vec![Point { at: from, value: 0.0 }];
        for (day, cost) in by_day.iter().enumerate() {
            let at = (from + DAY * (day + 1) as f64).min(seconds(*now));
            spent.push(Point { at, value: spent[day].value + cost });
        }
        let budget = self.all.totals.month.budget().map(|value| [from, to].map(|at| Point { at, value }));
        let mut lines = vec![Line { name: "Spent", points: &spent, join: Join::Straight }];
        lines.extend(budget.iter().map(|points| Line { name: "Budget", points, join: Join::Straight }));
        Lines::over_days(&lines, &DOLLARS)
    }
}

impl From<&Worry> for Item {
    fn from(worry: &Worry) -> Self {
        let detail = worry.detail.clone().unwrap_or_default();
        let (tone, badge, text) = match worry.concern {
            Concern::Failed => ("bad", "failed", detail),
            Concern::RunFailed => ("bad", "run failed", detail),
            Concern::ChangeFailed => ("bad", "job failed", detail),
            Concern::Stuck => ("warn", "delayed", detail),
            Concern::Blocked => ("bad", "blocked", detail),
            Concern::AwaitingApproval => ("warn", "awaits approval", detail),
            Concern::Expiring => ("warn", "expiring", {
                let reason = EndReason::VARIANTS.iter().find(|reason| reason.to_string() == detail);
                let ends = worry.at.zip(reason).map(|(at, reason)| Ends { at, reason: *reason });
                ends.map(|ends| format!("It ends at {ends}.")).unwrap_or_default()
            }),
            Concern::Drifted => ("warn", "drifted", format!("Changed outside Muster, at `{detail}`.")),
        };
        let href = match (worry.concern, worry.job_id) {
            (Concern::AwaitingApproval, Some(job)) => format!("/approvals/{job}"),
            (Concern::RunFailed, Some(run)) => format!("/runs/{run}"),
            _ => format!("/clusters/{}", worry.cluster_id),
        };
        Self { tone, badge, name: worry.name.clone(), href, text, at: worry.at }
    }
}

fn title_of(kind: &str) -> &str {
    kind_named(kind).map_or(kind, |kind| kind.about().title)
}
