//! Reads clusters. The module `changes` changes them.

pub mod adoption;
pub mod approvals;
pub mod changes;
pub mod conversions;
pub mod inventory;
pub mod observations;
pub mod revisions;
pub mod start;
pub mod watch;

use muster_core::model::{
    Change, Cluster, ClusterFilter, Event, EventOrder, HumanDuration, Job, JobFilter, JobState, JobType, Node, Page,
    Paging, Scaling, Step, Sums,
};

use super::{
    Actor, App, Priority, Result,
    automation::{
        self,
        trends::{self, Trend},
    },
    context::{
        cloud::Cloud,
        lookup::{Target, find_cluster},
    },
    costs,
    documents::with_document,
    steps,
};
use crate::store::{
    self, cluster_lists, drifts, events, jobs,
    resources::{self, ResourceRole},
};

pub async fn list(app: &App, actor: &Actor, filter: &ClusterFilter) -> Result<Page<Cluster>> {
    let window = filter.paging.window()?;
    let rows = cluster_lists::list(&mut *app.db().await?, actor.visible_teams().as_deref(), filter, &window).await?;
    Ok(window.page(rows, |cluster| cluster.id))
}

pub async fn view(app: &App, actor: &Actor, target: &Target) -> Result<Cluster> {
    let mut db = app.db().await?;
    let row = find_cluster(&mut db, actor, target).await?;
    with_document(app, &mut db, row).await
}

const STEPS_SHOWN: u16 = 5;
const EVENTS_SHOWN: u16 = 20;
const CHARTED: HumanDuration = HumanDuration::days(1);

/// All that a cluster's page shows.
pub struct Overview {
    pub cluster: Cluster,
    /// The job that is under way, or else one that waits for approval, or else the last change if it did not succeed.
    pub newest_job: Option<Job>,
    /// What Muster keeps failing to do for the cluster in the background.
    pub blocked: Vec<String>,
    /// Whether `newest_job` is the cluster's last user job, and has failed or was cancelled.
    pub can_retry: bool,
    /// Newest first.
    pub events: Vec<Event>,
    pub drift: Vec<Change>,
    /// The newest few steps, as last observed.
    pub steps: Vec<Step>,
    pub scaling: Scaling,
    /// The cluster's spending since it was created or adopted.
    pub spent: Sums,
    pub costs: costs::Parts,
    pub trend: Trend,
    pub refusals: changes::Refusals,
}

pub async fn overview(app: &App, actor: &Actor, target: &Target) -> Result<Overview> {
    let mut db = app.db().await?;
    let row = find_cluster(&mut db, actor, target).await?;
    let (id, window) = (Some(row.id), Paging::first(2 * EVENTS_SHOWN).window()?);
    let mut newest_job = jobs::headline(&mut db, row.id).await?;
    if newest_job.as_ref().is_some_and(|job| job.job_type.traits().is_maintenance && job.state.has_ended()) {
        let awaiting = JobFilter { state: Some(JobState::AwaitingApproval), ..JobFilter::default() };
        newest_job =
            match (jobs::list(&mut db, None, id, &awaiting, &Paging::first(1).window()?).await?.pop(), &row.failure) {
                (Some(awaiting), _) => Some(awaiting),
                (None, Some(failure)) => Some(jobs::get(&mut db, failure.job_id).await?),
                (None, None) => jobs::last_user_job_if_any(&mut db, row.id).await?.or(newest_job),
            };
    }
    newest_job.take_if(|job| job.job_type == JobType::Revert && job.state.has_ended() && !row.drifted);
    let few = Paging::first(STEPS_SHOWN).window()?;
    let steps = few.page(store::steps::list(&mut db, row.id, None, &few).await?, |step| step.id).items;
    let events = events::list(&mut db, None, id, EventOrder::Newest, &window).await?;
    let drift = if row.drifted { drifts::of(&mut db, row.id).await? } else { None };
    let can_retry = match newest_job.as_ref().filter(|job| matches!(job.state, JobState::Failed | JobState::Cancelled))
    {
        Some(job) => jobs::last_user_job_if_any(&mut db, row.id).await?.is_some_and(|last| last.id == job.id),
        None => false,
    };
    newest_job.take_if(|job| job.state == JobState::Succeeded);
    drop(db);
    let refusals = changes::refusals_of(app, actor, &row, newest_job.as_ref()).await?;
    let mut db = app.db().await?;
    Ok(Overview {
        can_retry,
        refusals,
        trend: trends::of(&mut db, &row, CHARTED).await?,
        steps: steps::all_shown(app, &row, steps)?,
        scaling: automation::outlook(&mut db, row.id).await?,
        spent: costs::of_cluster(&mut db, row.id).await?,
        costs: costs::parts(app, &mut db, row.id).await?,
        blocked: store::backoffs::reported_of(&mut db, row.id).await?,
        cluster: with_document(app, &mut db, row).await?,
        newest_job,
        events: Event::without_repeats(&events).into_iter().take(EVENTS_SHOWN.into()).collect(),
        drift: drift.map(|drift| drift.changes).unwrap_or_default(),
    })
}

/// Asks the provider: nodes come and go too quickly to be worth storing.
pub async fn nodes(app: &App, actor: &Actor, target: &Target, paging: &Paging) -> Result<Page<Node>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let cluster = find_cluster(&mut db, actor, target).await?;
    let resources = resources::of_cluster(&mut db, cluster.id).await?;
    drop(db);

    let mut nodes = Vec::new();
    if let Some(resource) =
        resources.iter().find(|it| it.role == ResourceRole::Current && it.provider_id.is_some() && !it.has_ended())
    {
        let cloud = Cloud::open(app, cluster.account_id, &resource.region).await?;
        let handle = resource.handle();
        let read = cloud.nodes(Priority::Asked, &handle);
        nodes = crate::app::documents::recording::during(app, cluster.id, cluster.is_recorded, read).await?;
    }
    Ok(window.page_of_all(nodes, |node| format!("{}/{}", node.group, node.id)))
}
