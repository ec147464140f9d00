//! Creating a cluster from a document, and bringing one in line with a new document.

use serde_json::json;
use uuid::Uuid;

use super::{accept, refuse_if_over, refuse_if_stopped};
use crate::{
    app::{
        Actor, App, Error, Result, Transaction,
        clusters::{Target, find},
        documents::{self, Cause},
        jobs::enqueue,
        plans::{self, Draft, Purpose},
    },
    model::*,
    schema::Tree,
    store::{
        self, accounts,
        clusters::{self, NewCluster},
        jobs, resources, revisions,
    },
};

pub async fn create(app: &App, actor: &Actor, input: &Tree) -> Result<Accepted> {
    actor.may_write()?;
    let mut tx = app.begin().await?;
    let draft = plans::draft(app, &mut tx, actor, input, Purpose::Create).await?;
    start(app, tx, actor, draft).await
}

/// Creates the cluster, or brings it in line with the document.
pub async fn apply(app: &App, actor: &Actor, target: &Target, input: &Tree, replace: bool) -> Result<Accepted> {
    actor.may_write()?;
    let mut tx = app.begin().await?;
    let (input, meant) = addressed(&mut tx, actor, target, input).await?;
    let draft = plans::draft(app, &mut tx, actor, &input, Purpose::Apply).await?;
    target.check_revision(draft.plan.base_revision)?;
    if meant.is_some_and(|id| draft.plan.cluster_id != Some(id)) {
        return Err(Error::refused(
            Code::Conflict,
            "The cluster with this id has ended. Apply the document by name for a new one.",
        ));
    }
    let Some(cluster) = &draft.cluster else { return start(app, tx, actor, draft).await };
    actor.may_change(cluster)?;
    refuse_if_over(cluster)?;
    if draft.comparison.needs_replacement() {
        return Err(replacement_refusal(draft.plan, replace));
    }

    if draft.comparison.needs_call() {
        refuse_if_stopped(cluster)?;
    }

    let under_way =
        jobs::unfinished(&mut tx, cluster.id).await?.filter(|job| job.job_type.applies_document() && !job.stopping);
    if draft.comparison.is_new_revision {
        let groups = &draft.outline.groups;
        let revision =
            documents::write(app, &mut tx, actor, cluster.id, &draft.document, groups, Cause::Update).await?;
        let resized: Vec<String> =
            plans::resized(&cluster.groups, groups).map(|(_, group)| group.name.clone()).collect();
        revisions::forget_scaling(&mut tx, cluster.id, &resized).await?;
        tx.emit(cluster.id, None, "cluster.revised", format!("Revision {revision}: {}", changed_paths(&draft.plan)));
    }
    // A create can fail and leave the cluster there, with nothing to tell its document from what was sent.
    let last = jobs::last_wish(&mut tx, cluster.id).await?;
    let is_retry =
        last.job_type.applies_document() && last.state == JobState::Failed && !cluster.state.is_powered_down();
    let job = match under_way {
        Some(job) if !draft.comparison.is_news_to_provider => Some(job.id),
        _ if draft.comparison.needs_call() || is_retry => {
            Some(enqueue(&mut tx, actor, cluster.id, JobType::Update, None).await?)
        }
        _ => {
            resources::carry_applied(&mut tx, cluster.id, cluster.revision).await?;
            None
        }
    };
    accept(app, tx, actor, "cluster.update", cluster.id, job, json!({"changes": draft.plan.changes})).await
}

async fn start(app: &App, mut tx: Transaction<'_>, actor: &Actor, draft: Draft) -> Result<Accepted> {
    let Draft { document, outline, team_id, account, .. } = &draft;
    if accounts::hold(&mut tx, account.account.id).await? != Some(account.version) {
        return Err(Error::refused(Code::Conflict, "The account was changed meanwhile. Try again."));
    }
    let new = NewCluster {
        name: &document.name,
        kind: &document.kind,
        region: &outline.region,
        team_id: *team_id,
        owner_id: actor.me.id,
        account_id: account.account.id,
    };
    let id = match clusters::insert(&mut tx, new).await {
        Err(error) if store::violates(&error, clusters::NAME_INDEX) => return Err(plans::name_taken(&document.name)),
        result => result?,
    };
    documents::write(app, &mut tx, actor, id, document, &outline.groups, Cause::Create).await?;
    tx.emit(id, None, "cluster.pending", format!("Accepted for {} in {}", account.account.name, outline.region));
    let job = enqueue(&mut tx, actor, id, JobType::Create, None).await?;
    accept(app, tx, actor, "cluster.create", id, Some(job), json!({"account": account.account.name})).await
}

/// The document with the name and team of the address that it was sent to, and the cluster if that was an id.
async fn addressed(
    tx: &mut Transaction<'_>,
    actor: &Actor,
    target: &Target,
    input: &Tree,
) -> Result<(Tree, Option<Uuid>)> {
    let (mut name, mut team, mut id) = (target.name_or_id.clone(), target.team.clone(), None);
    if Uuid::try_parse(&name).is_ok() && input.text_of("name") != Some(&name) {
        let cluster = find(tx, actor, target).await?;
        (name, team, id) = (cluster.name, Some(cluster.team), Some(cluster.id));
    }
    let mut input = input.clone();
    for (field, addressed) in [("name", Some(name)), ("team", team)] {
        match (input.text_of(field), addressed) {
            (None, Some(addressed)) => input.set(field, Tree::text(addressed)),
            (Some(given), Some(addressed)) if given != addressed => {
                let message = format!("is `{given}`, but the request is addressed to `{addressed}`; it cannot change");
                return Err(plans::invalid(vec![Issue::new(field, message)]));
            }
            _ => {}
        }
    }
    Ok((input, id))
}

fn replacement_refusal(plan: Plan, consented: bool) -> Error {
    let forcing = plan.changes.iter().filter(|change| change.forces_replacement());
    let errors = forcing.map(|change| Issue::new(&change.path, "cannot change on a running cluster")).collect();
    let detail = "This change needs a new cluster, and this version of Muster does not replace clusters. \
                  Terminate this one and apply again, or apply under another name.";
    let code = if consented { Code::Unsupported } else { Code::ReplacementRequired };
    Problem { errors, plan: Some(plan), ..Problem::new(code, detail) }.into()
}

fn changed_paths(plan: &Plan) -> String {
    const SHOWN: usize = 3;
    let shown = plan.changes.iter().take(SHOWN).map(|change| &*change.path).collect::<Vec<_>>().join(", ");
    match plan.changes.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
