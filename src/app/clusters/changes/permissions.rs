//! What an actor may do with a cluster now. Each answer comes from the check that the action itself makes.

use muster_core::model::{ClusterState, Job};
use uuid::Uuid;

use crate::{
    app::{
        Actor, App, Error, Result,
        context::{
            lookup::{self, Target, find_cluster},
            preconditions::{
                refuse_if_over, refuse_if_read_only, refuse_if_unapproved, refuse_if_watched, refuse_unless_changeable,
            },
        },
        jobs::{self, ending::obstacle_to_end, power::refuse_unless_switchable},
        policies::admission,
        steps,
    },
    store::clusters::ClusterRow,
};

/// For each action, why it would be refused. `None` means that it is allowed.
#[derive(Default)]
pub struct Refusals {
    /// Refreshing, accepting drift, and any other action that needs only the right to change the cluster.
    pub any_change: Option<String>,
    pub hand_over: Option<String>,
    /// Editing, reverting, extending and retrying.
    pub edit: Option<String>,
    pub scale: Option<String>,
    /// Stopping a running cluster, or starting a stopped cluster.
    pub power: Option<String>,
    pub terminate: Option<String>,
    pub stop_managing: Option<String>,
    /// Creating or managing a cluster of this team from its document.
    pub create: Option<String>,
    /// Starting to manage a cluster that is only watched.
    pub manage: Option<String>,
    pub move_to_team: Option<String>,
    pub adopt_again: Option<String>,

    pub submit_step: Option<String>,
    pub cancel_step: Option<String>,
    /// Cancelling the job that was passed to `refusals`.
    pub cancel_job: Option<String>,
}

pub async fn refusals(app: &App, actor: &Actor, cluster: Uuid) -> Result<Refusals> {
    let cluster = find_cluster(&mut *app.db().await?, actor, &Target::new(cluster)).await?;
    refusals_of(app, actor, &cluster, None).await
}

pub(in crate::app) async fn refusals_of(
    app: &App,
    actor: &Actor,
    cluster: &ClusterRow,
    job: Option<&Job>,
) -> Result<Refusals> {
    let create = reason(admission::teams_for_documents_among(app, actor, |team| team == cluster.team).await)?;
    let look = match cluster.state {
        ClusterState::Forgotten => {
            reason(lookup::view_account(app, actor, &cluster.account).await.and_then(|it| actor.may_look_into(&it)))?
        }
        _ => None,
    };

    let mut tx = app.begin().await?;
    let right = reason(actor.may_change(cluster))?;
    let over = reason(refuse_if_over(cluster))?;
    let watched = reason(refuse_if_watched(cluster))?;
    let first = |reasons: &[&Option<String>]| reasons.iter().find_map(|reason| (*reason).clone());
    let scale = async {
        refuse_unless_changeable(cluster)?;
        refuse_if_unapproved(&mut tx, cluster).await
    };
    let scale = reason(scale.await)?;
    let power = reason(refuse_unless_switchable(&mut tx, cluster, cluster.state.is_off()).await)?;
    let terminate = obstacle_to_end(&mut tx, cluster).await?.map(|why| why.replace('`', ""));
    let stop_managing = reason(admission::may_stop_managing(&mut tx, actor, cluster).await)?;
    let submit_step = reason(steps::refuse_unless_open(&mut tx, cluster).await)?;
    let cancel_job = match job {
        Some(job) => reason(jobs::refuse_unless_cancellable(&mut tx, actor, cluster, job).await)?,
        None => None,
    };
    tx.commit().await?;
    Ok(Refusals {
        hand_over: first(&[&over, &right]),
        edit: first(&[&over, &right, &watched]),
        scale: first(&[&over, &right, &scale]),
        power: first(&[&over, &right, &power]),
        terminate: first(&[&over, &right, &terminate]),
        stop_managing: first(&[&right, &stop_managing]),
        submit_step: first(&[&over, &right, &submit_step]),
        cancel_step: first(&[&right, &watched]),
        cancel_job: first(&[&right, &cancel_job]),
        manage: first(&[&over, &right, &reason(refuse_if_read_only(&cluster.account, cluster.read_only))?, &create]),
        move_to_team: first(&[&over, &right, &reason(actor.may_maintain(cluster.team_id))?]),
        adopt_again: first(&[&create, &look]),

        any_change: right,
        create,
    })
}

/// Only refusals and database errors count here. Other errors are ignored, so that the cluster can still be viewed.
fn reason<T>(verdict: Result<T>) -> Result<Option<String>> {
    match verdict {
        Err(Error::Refused(problem)) => Ok(Some(problem.detail.replace('`', ""))),
        Err(error @ Error::Database(_)) => Err(error),
        _ => Ok(None),
    }
}
