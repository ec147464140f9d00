//! Reading and setting a team's policy, and watching its budget.

pub(crate) mod admission;
pub(crate) mod ceilings;

use admission::Reservations;
use muster_core::{
    model::{BudgetState, EventType, Issue, Policy, TeamUsage},
    policy,
    schema::{Tree, read, shape_of},
};
use muster_providers::KINDS;
use serde_json::json;
use uuid::Uuid;

use super::{Actor, App, Result, Transaction, context::lookup, costs};
use crate::store::{audit, expiries, policies};

pub async fn view(app: &App, actor: &Actor, team: &str) -> Result<Policy> {
    let mut db = app.db().await?;
    let team = lookup::find_team(&mut db, actor, team).await?;
    Ok(policies::of(&mut db, team.id).await?)
}

/// Replaces the whole policy. Live clusters are not changed, except that a longer or removed `max_age` applies to them.
pub async fn set(app: &App, actor: &Actor, team: &str, input: &Tree) -> Result<Policy> {
    let mut tx = app.begin().await?;
    let team = lookup::find_team(&mut tx, actor, team).await?;
    actor.may_administer()?;
    let policy = read_policy(input)?;
    let old = policies::lock(&mut tx, team.id).await?;
    actor.check_revision(&old)?;
    policies::set(&mut tx, team.id, &policy).await?;
    expiries::relax(&mut tx, team.id, policy.max_age.map(|age| age.0)).await?;
    if let Some(budget) = policy.monthly_budget {
        report_budget(&mut tx, team.id, budget).await?;
    }
    let detail = json!({"from": old, "to": policy});
    let entry = audit::Entry { action: "policy.set", team: Some(&team.name), target: &team.name, detail };
    tx.commit_for(actor, entry, policy).await
}

pub async fn usage(app: &App, actor: &Actor, team: &str) -> Result<TeamUsage> {
    let mut db = app.db().await?;
    let team = lookup::find_team(&mut db, actor, team).await?;
    let reservations = Reservations::of(&mut db, team.id, None).await?;
    let (footprint, spent) =
        (reservations.footprint(app, &mut db).await?, costs::spent_this_month(&mut db, team.id).await?);
    Ok(TeamUsage {
        clusters: reservations.clusters(),
        nodes: footprint.nodes,
        hourly_cost: footprint.hourly,
        unpriced_nodes: footprint.unpriced_nodes,
        spent_this_month: spent,
        budget_state: policies::of(&mut db, team.id).await?.monthly_budget.map(|budget| BudgetState::of(spent, budget)),
    })
}

/// Tells each team that has reached 80% or 100% of its budget, once.
pub async fn report_budgets(app: &App) -> Result<()> {
    let budgets = policies::budgets(&mut *app.db().await?).await?;
    for (team, budget) in budgets {
        let report = async {
            let mut tx = app.begin().await?;
            report_budget(&mut tx, team, budget).await?;
            tx.commit().await
        };
        // A failure for one team must not stop the notices to other teams.
        if let Err(error) = super::context::backoff::without_panic(report).await {
            app.report("budgets", &error);
        }
    }
    Ok(())
}

async fn report_budget(tx: &mut Transaction<'_>, team: Uuid, budget: f64) -> Result<()> {
    let spent = costs::spent_this_month(tx, team).await?;
    let state = BudgetState::of(spent, budget);
    if let Some(message) = policy::budget_message(spent, budget)
        && policies::note_budget(tx, team, budget, state).await?
    {
        tx.emit_to_team(
            team,
            if state == BudgetState::Warning { EventType::BudgetWarning } else { EventType::BudgetExceeded },
            message,
        );
    }
    Ok(())
}

pub(super) fn read_policy(input: &Tree) -> Result<Policy> {
    let mut input = input.clone();
    input.keep_spelling();
    let (value, mut issues) = read(shape_of::<Policy>(), &input);
    let policy: Policy = serde_json::from_value(value).map_err(anyhow::Error::from)?;
    let kinds: Vec<_> = KINDS.iter().map(|kind| (kind.about().name, kind.document_shape())).collect();
    // Report no further errors for a rule that could not be parsed.
    let mut faults = policy::check_rules(&policy.rules, &kinds);
    let rule_of = |issue: &Issue| issue.path.split('.').next().map(str::to_owned);
    faults.retain(|fault| issues.errors.iter().all(|known| rule_of(known) != rule_of(fault)));
    issues.errors.extend(faults);
    if issues.errors.is_empty() { Ok(policy) } else { Err(issues.errors.into()) }
}
