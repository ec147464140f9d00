//! How much say Muster has over a cluster: all, none but to watch it, or none at all.

use serde_json::json;

use super::{accept, lock, refuse_if_over};
use crate::{
    app::{
        Actor, App, Error, Result,
        clusters::{Target, with_document},
        jobs::enqueue,
    },
    model::*,
    store::{audit, clusters, jobs},
};

/// Lets go of the cluster, and leaves it as it is. The job first sees to whatever else Muster has made for it.
pub async fn forget(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    let job = enqueue(&mut tx, actor, cluster.id, JobType::Forget, None).await?;
    accept(app, tx, actor, "cluster.forget", cluster.id, Some(job), json!({"provider_id": cluster.provider_id})).await
}

pub async fn patch(app: &App, actor: &Actor, target: &Target, patch: &ClusterPatch) -> Result<Cluster> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    if let Some(observe_only) = patch.observe_only.filter(|wanted| *wanted != cluster.observe_only) {
        refuse_if_over(&cluster)?;
        if cluster.provider_id.is_none() {
            return Err(Error::refused(Code::Conflict, "There is nothing to observe yet."));
        }
        clusters::set_observe_only(&mut tx, cluster.id, observe_only).await?;
        let message = if observe_only { "Muster only watches from now on" } else { "Muster manages it from now on" };
        tx.emit(cluster.id, None, "cluster.custody", message);
        // Failing this, the next change brings the tags along.
        if !observe_only && jobs::unfinished(&mut tx, cluster.id).await?.is_none() {
            enqueue(&mut tx, actor, cluster.id, JobType::Adopt, None).await?;
        }
    }
    let row = clusters::get(&mut tx, cluster.id).await?;
    let reply = with_document(app, &mut tx, row).await?;
    let detail = json!({"id": cluster.id, "observe_only": patch.observe_only});
    let entry = audit::Entry { action: "cluster.patch", team: Some(&cluster.team), target: &cluster.name, detail };
    tx.commit_for(actor, entry, reply).await
}
