//! Findings: what would save money on each live cluster. This file lists and dismisses them.

mod assess;
mod by_load;
mod by_settings;
mod subject;

use std::collections::{HashMap, hash_map::Entry};

use muster_core::model::{
    DismissalRequest, Document, Finding, FindingFilter, FindingReport, FindingType, Issue, Page, rounded,
};
use serde_json::json;
use strum::VariantArray;
use uuid::Uuid;

pub use self::assess::assess_due;
use super::{
    Actor, App, Error, Result,
    context::{
        kinds,
        lookup::{Target, find_cluster, lock_cluster},
        preconditions::refuse_if_over,
    },
    costs, documents,
};
use crate::store::{
    audit,
    findings::{self, FindingRow},
};

/// A list first brings this many outdated clusters up to date. More are left to the workers.
const ASSESSED_WHILE_ASKED: usize = 10;

pub async fn list(app: &App, actor: &Actor, filter: &FindingFilter) -> Result<FindingReport> {
    let (window, teams) = (filter.paging.window()?, actor.teams_with_visible_costs());
    let outdated =
        findings::outdated(&mut *app.db().await?, teams.as_deref(), filter, ASSESSED_WHILE_ASKED + 1).await?;
    if outdated.len() <= ASSESSED_WHILE_ASKED {
        assess::assess_all(app, &outdated).await?;
    }
    let mut db = app.db().await?;
    let (count, total) = findings::total(&mut db, teams.as_deref(), filter).await?;
    let rows = findings::list(&mut db, teams.as_deref(), filter, &window).await?;
    let (Page { items: rows, next_cursor }, mut items, mut loaded) =
        (window.page(rows, |row| row.finding.cursor()), Vec::new(), HashMap::new());
    for FindingRow { finding, team_id, kind, account, revision, edits } in rows {
        let mut document = None;
        if let Some(edits) = edits.filter(|_| actor.role_in(team_id).is_some()) {
            let stored = match loaded.entry(finding.cluster_id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(slot) => slot.insert(documents::load(app, &mut db, finding.cluster_id, revision).await?),
            };
            let changed = Document {
                team: Some(finding.team.clone()),
                account: Some(account),
                ..subject::edited(stored, &edits)?
            };
            document = Some(documents::redacted(kinds::stored(&kind)?, &changed)?);
        }
        items.push(Finding { document, ..finding });
    }
    let leaves_out = costs::unread(&mut db, teams.as_deref()).await?;
    Ok(FindingReport { total_monthly_saving: rounded(total), count, leaves_out, items, next_cursor })
}

/// Of all open findings, as last worked out.
pub async fn monthly_saving(app: &App, actor: &Actor) -> Result<f64> {
    let teams = actor.teams_with_visible_costs();
    Ok(findings::total(&mut *app.db().await?, teams.as_deref(), &FindingFilter::default()).await?.1)
}

/// Fails unless the actor may dismiss and restore the findings of `cluster`.
pub async fn may_dismiss(app: &App, actor: &Actor, cluster: Uuid) -> Result<()> {
    actor.may_change(&find_cluster(&mut *app.db().await?, actor, &Target::new(cluster)).await?)
}

pub fn type_named(name: &str) -> Result<FindingType> {
    let found = FindingType::VARIANTS.iter().find(|it| it.to_string() == name);
    found.copied().ok_or_else(|| Error::not_found("type of finding", name))
}

/// With a `request`, hides the finding for as long as the cluster lives. Without one, shows the finding again.
pub async fn set_dismissal(
    app: &App,
    actor: &Actor,
    target: &Target,
    finding_type: &str,
    request: Option<&DismissalRequest>,
) -> Result<()> {
    let reason = request.map(|request| request.reason.trim());
    let (mut tx, cluster) = lock_cluster(app, actor, target).await?;
    let finding_type = type_named(finding_type)?;
    refuse_if_over(&cluster)?;
    match reason {
        Some("") => return Err(Issue::new("reason", "is required").into()),
        Some(reason) if !findings::dismiss(&mut tx, cluster.id, finding_type, reason, &actor.me.name).await? => {
            return Err(Error::not_found("such finding on the cluster", &cluster.name));
        }
        Some(_) => {}
        None => findings::restore(&mut tx, cluster.id, finding_type).await?,
    }
    // The cluster's other findings may now add more to the total, or less.
    findings::outdate(&mut tx, cluster.id).await?;
    let action = if reason.is_some() { "finding.dismiss" } else { "finding.restore" };
    let detail = json!({"id": cluster.id, "type": finding_type, "reason": reason});
    tx.commit_for(actor, audit::Entry { action, team: Some(&cluster.team), target: &cluster.name, detail }, ()).await?;
    assess::assess_all(app, &[cluster.id]).await
}
