//! What a team has that a policy would refuse.

use std::collections::BTreeMap;

use muster_core::{
    model::{
        BudgetState, Issue, JobType, Paging, Policy, Preview, Refusal, RefusedType, Schedule, ScheduledAction, Team,
    },
    policy::{budget_message, cluster_quota, exceeded_limits},
    schema::Tree,
};

use super::{Refused, compared, template};
use crate::{
    app::{
        Actor, App, Error, Result,
        context::lookup,
        costs,
        documents::{self, history::History},
        policies::{
            self,
            admission::{AdmissionRequest, Reservations, Room},
        },
        templates::verdict,
    },
    store::{
        self, Db, accounts,
        clusters::ClusterRow,
        snapshots::{self, Revised},
    },
};

pub async fn of_policy(app: &App, actor: &Actor, team: &str, input: &Tree) -> Result<Preview> {
    let mut db = app.db().await?;
    let team = lookup::find_team(&mut db, actor, team).await?;
    actor.for_planning().may_maintain(team.id)?;
    Ok(Preview { items: under_policy(app, &mut db, &team, &policies::read_policy(input)?).await? })
}

pub(in crate::app) async fn under_policy(app: &App, db: &mut Db, team: &Team, policy: &Policy) -> Result<Vec<Refusal>> {
    let mut clusters = Vec::new();
    for Revised { cluster, revisions } in snapshots::of_team(db, team.id).await? {
        match History::with_revisions(app, db, &cluster, &revisions).await {
            Ok(history) => clusters.push((cluster, history)),
            Err(error @ Error::Database(_)) => return Err(error),
            // No policy applies to a document that cannot be read: its cluster can only be terminated.
            Err(_) => {}
        }
    }
    let (subject, present) = (Subject { app, team, clusters }, store::policies::of(db, team.id).await?);
    let then = subject.refused_by(db, policy).await?;
    let is_clear = then.iter().all(|it| it.violations.is_empty());
    let now = if is_clear { Vec::new() } else { subject.refused_by(db, &present).await? };
    Ok(compared(&now, then))
}

struct Subject<'a> {
    app: &'a App,
    team: &'a Team,
    clusters: Vec<(ClusterRow, History)>,
}

impl Subject<'_> {
    async fn refused_by(&self, db: &mut Db, policy: &Policy) -> Result<Vec<Refused>> {
        let (app, team) = (self.app, self.team);
        if *policy == Policy::default() {
            return Ok(Vec::new());
        }
        let over_limits = self.over_limits(db, policy).await?;
        let is_over = !over_limits.is_empty();
        let effect = "The team's clusters keep running, but none can be added or grow.";
        let mut all = vec![self.refused(RefusedType::Team, &team.name, effect, over_limits)];
        let effect = "These people keep their clusters, but cannot add one.";
        all.push(self.refused(RefusedType::Team, &team.name, effect, self.over_quota(policy)));
        for (cluster, history) in &self.clusters {
            // The maximum age does not apply to a cluster from before it was set.
            let job_type = if cluster.policy_at.is_some() { JobType::Create } else { JobType::Adopt };
            let as_new = AdmissionRequest { live: None, ..AdmissionRequest::of(app, cluster, history, job_type) };
            let settings = Policy { max_hourly_cost: None, ..policy.clone() };
            let effect = "It keeps running, but cannot grow or be replaced until its document complies.";
            all.push(self.refused(RefusedType::Cluster, &cluster.name, effect, as_new.alone(db, &settings).await?.0));
            // A running cluster reserves its largest size, so within the limits its schedules have room.
            if is_over || (policy.has_limits() && cluster.state.is_powered_down()) {
                all.extend(self.schedules(db, policy, cluster, &history.newest().schedules).await?);
            }
        }
        let accounts = accounts::all(db).await?;
        for row in store::templates::list(db, Some(&[team.id]), &Paging::all().window()?).await? {
            let definition = documents::templates::open(app, &row)?;
            if row.team.is_some() || accounts.iter().any(|account| verdict::fits(account, &definition, team)) {
                all.extend(template::launches(app, db, (team, policy), &definition).await?);
            }
        }
        Ok(all)
    }

    async fn over_limits(&self, db: &mut Db, policy: &Policy) -> Result<Vec<Issue>> {
        let footprint = Reservations::of(db, self.team.id, None).await?.footprint(self.app, db).await?;
        let mut found = exceeded_limits(policy, &footprint, "its clusters take");
        if let Some(budget) = policy.monthly_budget {
            let spent = costs::spent_this_month(db, self.team.id).await?;
            let message =
                budget_message(spent, budget).filter(|_| BudgetState::of(spent, budget) == BudgetState::Exceeded);
            found.extend(message.map(|message| Issue::new("policy.monthly_budget", message)));
        }
        Ok(found)
    }

    fn over_quota(&self, policy: &Policy) -> Vec<Issue> {
        let mut owned = BTreeMap::<&str, usize>::new();
        self.clusters.iter().for_each(|(cluster, _)| *owned.entry(&cluster.owner).or_default() += 1);
        owned.into_iter().filter_map(|(owner, count)| cluster_quota(policy, owner, count)).collect()
    }

    async fn schedules(
        &self,
        db: &mut Db,
        policy: &Policy,
        cluster: &ClusterRow,
        schedules: &[Schedule],
    ) -> Result<Vec<Refused>> {
        if schedules.is_empty() {
            return Ok(Vec::new());
        }
        let room = Room::under(self.app, db, cluster, policy.clone()).await?;
        let size_of = |schedule: &Schedule| schedule.count.or(schedule.min);
        let judge = |schedule: &Schedule| {
            let violations = match (schedule.action, &schedule.group, size_of(schedule)) {
                (ScheduledAction::Start, ..) => room.against_start(&cluster.groups),
                (ScheduledAction::Scale, Some(name), Some(to)) => {
                    let others = schedules.iter().filter(|it| it.group == schedule.group).filter_map(size_of);
                    let present = cluster.groups.iter().filter(|it| it.name == *name).map(|it| it.total());
                    room.violations(&cluster.groups, name, others.chain(present).min().unwrap_or(to), to)
                }
                _ => Vec::new(),
            };
            let effect = format!("The schedule `{}` could not {schedule}.", schedule.cron);
            self.refused(RefusedType::Schedule, &cluster.name, &effect, violations)
        };
        Ok(schedules.iter().map(judge).collect())
    }

    fn refused(&self, refused_type: RefusedType, name: &str, effect: &str, violations: Vec<Issue>) -> Refused {
        Refused { refused_type, team: self.team.name.clone(), name: name.into(), effect: effect.into(), violations }
    }
}
