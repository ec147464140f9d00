//! From a document as someone wrote it to a plan. Applying a document starts here too.

mod compare;
mod placement;

pub(super) use self::{compare::resized, placement::name_taken};

use uuid::Uuid;

use super::{
    Actor, App, Error, Result,
    documents::{self, History},
    kinds,
};
use crate::{
    model::*,
    providers::Outline,
    schema::{Tree, leaves, read, restore, shape_of},
    store::{Db, accounts::AccountRow, clusters::ClusterRow, revisions},
};

/// A valid document, where it would go, and what applying it would do.
pub(super) struct Draft {
    /// With its secrets, its team and its account.
    pub document: Document,
    pub outline: Outline,
    pub team_id: Uuid,
    pub account: AccountRow,
    pub cluster: Option<ClusterRow>,
    pub plan: Plan,
    pub comparison: compare::Comparison,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Plan,
    /// Like `Plan`, and locks the cluster if there is one.
    Apply,
    /// Refuses a name that is taken.
    Create,
}

pub async fn plan(app: &App, actor: &Actor, input: &Tree) -> Result<Plan> {
    Ok(draft(app, &mut *app.db().await?, actor, input, Purpose::Plan).await?.plan)
}

pub fn invalid(errors: Vec<Issue>) -> Error {
    Problem::of_fields(Code::InvalidDocument, errors).into()
}

pub(super) async fn draft(app: &App, db: &mut Db, actor: &Actor, input: &Tree, purpose: Purpose) -> Result<Draft> {
    let kind = kinds::named_in(input, shape_of::<Document>()).map_err(invalid)?;
    let shape = kind.document_shape();
    let (mut value, mut findings) = read(shape, input);
    value["kind"] = kind.about().name.into();

    let mut rules = Findings::default();
    let place = placement::place(db, actor, &documents::from_value(value.clone())?, purpose, &mut rules).await?;
    let history = match &place.cluster {
        Some(cluster) => Some(documents::history(app, db, cluster).await?),
        None => None,
    };
    let stored = history.as_ref().map(|history| history.current.to_value()).unwrap_or_default();
    rules.errors.extend(restore(shape, &mut value, &stored));

    let mut document = documents::from_value(value)?;
    document.team = place.team.as_ref().map(|(_, name)| name.clone());
    document.account = place.account.as_ref().map(|row| row.account.name.clone());
    let region = place.region();
    let resolved = documents::resolved(kind, &document, region)?;
    let outline = kind.outline(&resolved.spec)?;
    check_labels(&document, &mut rules);
    if place.cluster.is_some() && outline.region != region {
        rules.error("spec.region", format!("the cluster runs in {region}, and cannot move"));
    }
    findings.follow_with(rules);
    findings.follow_with(kind.check(&resolved.spec, &documents::surroundings(&document, region))?);

    let mut comparison = compare::Comparison::default();
    if let (Some(cluster), Some(History { earlier, current }), []) = (&place.cluster, &history, &*findings.errors) {
        let resolve = |document| documents::resolved(kind, document, region);
        let (earlier, current) = (earlier.iter().map(resolve).collect::<Result<Vec<_>>>()?, resolve(current)?);
        comparison = compare::compare(shape, &earlier, &current, &resolved, &outline.groups, &mut findings);
        if !comparison.needs_replacement() {
            findings.follow_with(kind.check_change(&earlier.first().unwrap_or(&current).spec, &resolved.spec)?);
            if resolved.labels != current.labels {
                findings.follow_with(kind.check_relabel(&resolved.spec)?);
            }
        }
        let scaled = revisions::scaled_by_hand(db, cluster.id).await?;
        compare::warn_of_undone_scaling(&scaled, &cluster.groups, &outline.groups, &mut findings);
    }

    let (Some((team_id, _)), Some(account), []) = (place.team, place.account, &*findings.errors) else {
        return Err(invalid(findings.errors));
    };
    let (action, changes) = match &place.cluster {
        None => (Action::Create, leaves(shape, &document.to_value())),
        Some(_) if comparison.differences.is_empty() => (Action::None, Vec::new()),
        Some(_) if comparison.needs_replacement() => (Action::Replace, comparison.differences.clone()),
        Some(_) => (Action::Update, comparison.differences.clone()),
    };
    let plan = Plan {
        action,
        cluster_id: place.cluster.as_ref().map(|cluster| cluster.id),
        base_revision: place.cluster.as_ref().map(|cluster| cluster.revision),
        changes: changes.into_iter().map(Change::from).collect(),
        hourly_cost: CostChange::default(),
        warnings: findings.warnings,
        violations: Vec::new(),
        simulated: account.account.simulated,
        document: documents::redacted(kind, &document)?,
    };
    Ok(Draft { document, outline, team_id, account, cluster: place.cluster, plan, comparison })
}

fn check_labels(document: &Document, findings: &mut Findings) {
    for key in document.labels.keys() {
        if let Some(fault) = reserved_key_fault(key) {
            findings.error(path::key("labels", key), fault);
        }
    }
}
