//! Who owns a cluster, and whether Muster manages it, only observes it, or forgets it.

use muster_core::{
    model::{Accepted, Cluster, ClusterPatch, ClusterState, Code, EventType, Issue, JobType, Placement},
    schema::Tree,
};
use serde_json::json;

use super::moving;
use crate::{
    app::{
        Actor, App, Error, LockedCluster, Result,
        clusters::adoption,
        context::{
            lookup::{Target, lock_cluster},
            notice::give_notice,
            preconditions::{refuse_if_over, refuse_if_read_only},
        },
        costs,
        documents::{history::History, with_document},
        jobs::queue::{self, accept, enqueue},
        policies::admission::{self, AdmissionRequest},
    },
    store::{
        audit,
        clusters::{self, ClusterRow},
        jobs, watches,
    },
};

/// Stops managing the cluster and leaves it running. The job first cleans up Muster's other resources for it.
pub async fn forget(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock_cluster(app, actor, target).await?;
    if cluster.found_by_watch {
        let detail =
            format!("The `watch` of `{}` would bring the cluster in again. Turn that off instead.", cluster.account);
        return Err(Error::refused(Code::Conflict, detail));
    }
    admission::may_stop_managing(&mut tx, actor, &cluster).await?;
    let job = enqueue(&mut tx, actor, JobType::Forget, None).await?;
    accept(app, tx, actor, "cluster.forget", Some(job), json!({"provider_id": cluster.provider_id})).await
}

pub async fn patch(app: &App, actor: &Actor, target: &Target, patch: &ClusterPatch) -> Result<Cluster> {
    let (mut tx, mut cluster) = lock_cluster(app, actor, target).await?;
    if cluster.found_by_watch && patch.observe_only == Some(false) {
        drop(tx);
        return adopt_watched(app, actor, &cluster, patch).await;
    }
    let mut detail =
        json!({"id": cluster.id, "team": patch.team, "owner": patch.owner, "observe_only": patch.observe_only});
    let mut job_type = None;
    let [team, owner] = [(&patch.team, &cluster.team), (&patch.owner, &cluster.owner)]
        .map(|(wanted, present)| wanted.as_deref().map(str::trim).filter(|wanted| wanted != present));
    if team.or(owner).is_some() {
        match team {
            Some(team) => {
                moving::to_team(&mut tx, actor, &cluster, team, patch.owner.as_deref().map(str::trim)).await?
            }
            None => hand_over(&mut tx, &cluster, owner.unwrap_or_default()).await?,
        }
        watches::pin(&mut tx, cluster.id).await?;
        (detail["former_team"], detail["former_owner"]) = (json!(cluster.team), json!(cluster.owner));
        cluster = clusters::get(&mut tx, cluster.id).await?;
        let can_retag = cluster.state == ClusterState::Running && cluster.ban_on_changes().is_none();
        job_type = can_retag.then_some(JobType::Retag);
    }
    if let Some(observe_only) = patch.observe_only.filter(|wanted| *wanted != cluster.observe_only) {
        set_management(&mut tx, actor, &cluster, observe_only).await?;
        job_type = (!observe_only).then_some(JobType::Adopt);
    }
    // If a job is already under way, the tags are written with the next change instead.
    if let Some(job_type) = job_type
        && jobs::unfinished(&mut tx, cluster.id).await?.is_none()
    {
        enqueue(&mut tx, actor, job_type, None).await?;
        queue::withdraw_outdated_approval(&mut tx).await?;
    }
    let row = clusters::get(&mut tx, cluster.id).await?;
    let reply = with_document(app, &mut tx, row).await?;
    let entry = audit::Entry { action: "cluster.patch", team: Some(&cluster.team), target: &cluster.name, detail };
    tx.commit_for(actor, entry, reply).await
}

/// The same as any adoption, with its rights and its checks. The cluster keeps its name.
async fn adopt_watched(app: &App, actor: &Actor, cluster: &ClusterRow, patch: &ClusterPatch) -> Result<Cluster> {
    refuse_if_over(cluster)?;
    if patch.owner.as_ref().is_some_and(|owner| owner.trim() != actor.me.name) {
        return Err(Issue::new("owner", "whoever adopts a cluster becomes its owner; hand it over afterwards").into());
    }
    let request = json!({
        "account": cluster.account, "region": cluster.region, "provider_id": cluster.provider_id, "name": cluster.name,
        "team": patch.team.as_ref().unwrap_or(&cluster.team),
    });
    // The stored answer to a repeated request must have the shape of this route's, and not of an adoption's.
    adoption::adopt(app, &Actor { repeatable: None, ..actor.clone() }, &Tree::from(&request)).await?;
    crate::app::clusters::view(app, actor, &Target::new(cluster.id)).await
}

async fn hand_over(tx: &mut LockedCluster<'_>, cluster: &ClusterRow, name: &str) -> Result<()> {
    refuse_if_over(cluster)?;
    let owner = moving::owner_in(tx, (cluster.team_id, &cluster.team), name).await?;
    if !cluster.found_by_watch {
        admission::may_take_over(tx, cluster, &owner).await?;
    }
    clusters::place(tx, cluster.id, Placement { team_id: cluster.team_id, owner_id: Some(owner.id) }).await?;
    costs::meter(tx).await?;
    tx.emit(None, EventType::ClusterHandedOver, format!("Handed over from {} to {}.", cluster.owner, owner.name));
    Ok(())
}

async fn set_management(
    tx: &mut LockedCluster<'_>,
    actor: &Actor,
    cluster: &ClusterRow,
    observe_only: bool,
) -> Result<()> {
    refuse_if_over(cluster)?;
    if cluster.provider_id.is_none() {
        return Err(Error::refused(Code::Conflict, "There is nothing to observe yet."));
    }
    if observe_only {
        admission::may_stop_managing(tx, actor, cluster).await?;
    } else {
        refuse_if_read_only(&cluster.account, cluster.read_only)?;
        let history = History::of(tx.app(), tx, cluster).await?;
        let adoption =
            AdmissionRequest { live: None, ..AdmissionRequest::of(tx.app(), cluster, &history, JobType::Adopt) };
        adoption.admit_in_place_of(tx, actor, Some(cluster)).await?;
        give_notice(tx, cluster.id).await?;
    }
    clusters::set_observe_only(tx, cluster.id, observe_only).await?;
    let message = if observe_only { "Muster only watches from now on" } else { "Muster manages it from now on" };
    tx.emit(None, EventType::ClusterCustody, message);
    Ok(())
}
