//! What alters a cluster. The changes that need no new revision are here, with the steps that all of them share.

mod apply;
mod drift;
pub mod expiry;
mod ownership;
mod permissions;

mod proposal;
mod reviewed;
mod scale;

use muster_core::model::{Accepted, ClusterState, Code, Document, Issue, JobState, JobType, Problem};
use serde_json::{Value, json};
use uuid::Uuid;

pub use self::{
    apply::{apply, create, launch},
    drift::{accept_drift, revert_drift},
    ownership::{forget, patch},
    permissions::{Refusals, refusals},
    reviewed::{apply_plan, check_plan},
    scale::scale,
};
pub(super) use self::{
    apply::{course_of, insert_cluster},
    proposal::Proposal,
};
use super::{
    Actor, App, Error, Result, Transaction, approvals,
    clusters::{Target, find, with_document},
    documents,
    guardrails::AdmissionRequest,
    history::History,
    jobs::enqueue,
    kinds,
    plans::Comparison,
};
use crate::store::{
    self, Db, audit,
    clusters::{self, ClusterRow},
    jobs,
};

/// Also succeeds on a cluster that has already ended, so that clean-up scripts need not check first.
pub async fn terminate(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    let job = match jobs::unfinished(&mut tx, cluster.id).await? {
        Some(job) if job.job_type == JobType::Terminate && !job.stopping => job.id,
        _ => {
            refuse_unless_endable(&mut tx, &cluster).await?;
            enqueue(&mut tx, actor, cluster.id, JobType::Terminate, None).await?
        }
    };
    accept(app, tx, actor, "cluster.terminate", cluster.id, Some(job), json!({})).await
}

/// Starts or stops the machines, keeping their disks.
pub async fn power(app: &App, actor: &Actor, target: &Target, on: bool) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    let job = queue_power(&mut tx, actor, &cluster, on).await?;
    accept(app, tx, actor, if on { "cluster.start" } else { "cluster.stop" }, cluster.id, Some(job), json!({})).await
}

pub(super) async fn queue_power(
    tx: &mut Transaction<'_>,
    actor: &Actor,
    cluster: &ClusterRow,
    on: bool,
) -> Result<Uuid> {
    let history = refuse_unless_switchable(tx, cluster, on).await?;
    let job_type = if on { JobType::Start } else { JobType::Stop };
    if on {
        AdmissionRequest::of(tx.app(), cluster, &history, job_type).admit(tx, actor).await?;
    }
    enqueue(tx, actor, cluster.id, job_type, None).await
}

async fn refuse_unless_switchable(tx: &mut Transaction<'_>, cluster: &ClusterRow, on: bool) -> Result<History> {
    let kind = kinds::stored(&cluster.kind)?;
    if !kind.about().can_stop {
        return Err(Error::refused(
            Code::Unsupported,
            format!("{} cannot stop or start a cluster.", kind.about().title),
        ));
    }
    refuse_if_over(cluster)?;
    refuse_if_watched(cluster)?;
    if cluster.state != ClusterState::Running && !cluster.state.is_powered_down() {
        return Err(Error::refused(
            Code::Conflict,
            format!("`{}` is {}. Wait for that to finish.", cluster.name, cluster.state),
        ));
    }
    let history = History::of(tx.app(), tx, cluster).await?;
    if let Some(obstacle) = history.outline(&history.current)?.stop_obstacle.filter(|_| !on) {
        return Err(Problem::of_fields(Code::Unsupported, vec![obstacle]).into());
    }
    Ok(history)
}

/// Reads the cluster from its provider now. A job that is under way does that anyway, and is the answer.
pub async fn refresh(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    if store::installation::get(&mut tx).await?.pause_reason.is_some() {
        let detail = "Muster is paused, and runs no job. It still reads every cluster by itself.";
        return Err(Error::refused(Code::Conflict, detail));
    }
    let job = match jobs::unfinished(&mut tx, cluster.id).await?.filter(|job| !job.stopping) {
        Some(job) => job.id,
        None => enqueue(&mut tx, actor, cluster.id, JobType::Refresh, None).await?,
    };
    accept(app, tx, actor, "cluster.refresh", cluster.id, Some(job), json!({})).await
}

pub(super) async fn lock<'a>(app: &'a App, actor: &Actor, target: &Target) -> Result<(Transaction<'a>, ClusterRow)> {
    let mut tx = app.begin().await?;
    let id = find(&mut tx, actor, target).await?.id;
    clusters::lock(&mut tx, id).await?;
    let cluster = clusters::get(&mut tx, id).await?;
    actor.may_change(&cluster)?;
    target.check_revision(Some(cluster.revision))?;
    Ok((tx, cluster))
}

pub(super) fn refuse_if_over(cluster: &ClusterRow) -> Result<()> {
    let detail = match cluster.state {
        ClusterState::Terminating => "is terminating, and can no longer be changed",
        ClusterState::Forgotten => "was forgotten. Adopt it again first",
        state if state.has_ended() => "has ended. Apply its document for a new one",
        _ => return Ok(()),
    };
    Err(Error::refused(Code::Conflict, format!("`{}` {detail}.", cluster.name)))
}

pub(super) fn refuse_if_watched(cluster: &ClusterRow) -> Result<()> {
    let detail = format!("Muster only watches `{}`. Have it manage the cluster first, or forget it.", cluster.name);
    if cluster.observe_only { Err(Error::refused(Code::ObserveOnly, detail)) } else { Ok(()) }
}

/// For whatever has to call the provider about a running cluster.
pub(super) fn refuse_unless_changeable(cluster: &ClusterRow) -> Result<()> {
    refuse_if_over(cluster)?;
    refuse_if_watched(cluster)?;
    let detail =
        format!("`{}` is {}, and can be changed only while it runs. Start it first.", cluster.name, cluster.state);
    if cluster.state.is_powered_down() { Err(Error::refused(Code::Conflict, detail)) } else { Ok(()) }
}

pub(super) async fn refuse_unless_endable(tx: &mut Transaction<'_>, cluster: &ClusterRow) -> Result<()> {
    match cluster.state {
        // To answer that it is terminated would be a lie.
        ClusterState::Forgotten => return refuse_if_over(cluster),
        state if state.has_ended() => return Ok(()),
        _ => refuse_if_watched(cluster)?,
    }
    // A document that cannot be read must not keep a cluster alive. The provider then has the last word.
    let locks = History::of(tx.app(), tx, cluster).await.and_then(|it| documents::locks(&it, it.newest()));
    refuse_over(locks.unwrap_or_else(|_| cluster.protected.then(documents::protection).into_iter().collect()))
}

/// Why Muster may not end the cluster by itself, if it may not.
pub async fn obstacle_to_end(tx: &mut Transaction<'_>, cluster: &ClusterRow) -> Result<Option<String>> {
    match refuse_unless_endable(tx, cluster).await {
        Err(Error::Refused(problem)) => Ok(Some(match problem.errors.first() {
            Some(lock) => format!("`{}` {}.", lock.path, lock.message),
            None => problem.detail,
        })),
        result => result.map(|()| {
            let is_protected = cluster.observed.as_ref().is_some_and(|observed| observed.is_protected);
            is_protected.then(|| "Termination protection was turned on at the provider. Turn it off there.".into())
        }),
    }
}

/// What would make `apply` refuse this change, whoever asked for it and with any consent.
pub(super) async fn obstacle(
    db: &mut Db,
    cluster: &ClusterRow,
    history: &History,
    new: &Document,
    change: &Comparison,
) -> Result<Option<Problem>> {
    let check = async {
        // Told that it is terminating, a client would try again later, and so run the steps a second time.
        if !change.is_new_revision && jobs::run_of(db, cluster.id).await?.is_some() {
            return Ok(());
        }
        refuse_if_over(cluster)?;
        if change.is_new_revision {
            refuse_if_unapproved(db, cluster).await?;
        }
        if change.needs_call() {
            refuse_unless_changeable(cluster)?;
        }
        if change.needs_replacement() && change.is_news_to_provider {
            refuse_over(documents::locks(history, new)?)?;
        }
        Ok(())
    };
    match check.await {
        Err(Error::Refused(problem)) => Ok(Some(*problem)),
        result => result.map(|()| None),
    }
}

/// Any other job would create the cluster in place of the one that waits.
pub(super) async fn refuse_if_unapproved(db: &mut Db, cluster: &ClusterRow) -> Result<()> {
    if cluster.state == ClusterState::Pending && store::approvals::lacks_one(db, cluster.id).await? {
        let detail =
            format!("`{}` awaits approval as it is. To ask for something else, terminate it first.", cluster.name);
        return Err(Error::refused(Code::Conflict, detail));
    }
    Ok(())
}

fn refuse_over(locks: Vec<Issue>) -> Result<()> {
    if locks.is_empty() { Ok(()) } else { Err(Problem::of_fields(Code::Protected, locks).into()) }
}

pub(super) async fn accept(
    app: &App,
    mut tx: Transaction<'_>,
    actor: &Actor,
    action: &'static str,
    cluster: Uuid,
    job: Option<Uuid>,
    mut detail: Value,
) -> Result<Accepted> {
    approvals::withdraw_outdated(&mut tx, cluster).await?;
    let row = clusters::get(&mut tx, cluster).await?;
    let (team, name) = (row.team.clone(), row.name.clone());
    (detail["id"], detail["revision"], detail["job"]) = (json!(cluster), json!(row.revision), json!(job));
    let job = match job {
        Some(job) => Some(jobs::get(&mut tx, job).await?),
        None => None,
    };
    if job.as_ref().is_some_and(|job| job.state == JobState::AwaitingApproval) {
        detail["awaits_approval"] = true.into();
    }
    let reply = Accepted { cluster: with_document(app, &mut tx, row).await?, job };
    tx.commit_for(actor, audit::Entry { action, team: Some(&team), target: &name, detail }, reply).await
}
