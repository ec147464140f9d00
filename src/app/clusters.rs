//! Reading clusters. `changes` has what alters them.

use muster_core::{
    model::{
        Change, Cluster, ClusterFilter, Code, Document, Event, EventOrder, Issue, Job, JobFilter, JobState, JobType,
        Node, Page, Paging, Plan, Revision, Scaling, Spending, Step, UNREADABLE,
    },
    schema::diff,
};

use super::{Actor, App, Error, Priority, Result, automation, cloud::Cloud, costs, documents, kinds, steps};
use crate::store::{
    self, Db,
    clusters::{self, ClusterRow},
    drifts, events, jobs,
    resources::{self, ResourceRole},
    revisions, usage,
};

/// How a request names a cluster.
#[derive(Debug, Clone)]
pub struct Target {
    pub name_or_id: String,
    /// Settles a name that two of the caller's teams use.
    pub team: Option<String>,
    /// The revisions that the caller has seen. With any other, a change is refused.
    pub if_revision: Option<Vec<i32>>,
}

impl Target {
    pub fn new(name_or_id: impl ToString) -> Self {
        Self { name_or_id: name_or_id.to_string(), team: None, if_revision: None }
    }

    /// The cluster to which a list is narrowed, if any.
    pub fn of_filter(cluster: Option<&str>, team: Option<&str>) -> Result<Option<Self>> {
        if cluster.is_none() && team.is_some() {
            return Err(Issue::new("team", "only settles the name in `cluster`, which is not given").into());
        }
        Ok(cluster.map(|name| Self { team: team.map(Into::into), ..Self::new(name) }))
    }

    pub(super) fn check_revision(&self, revision: Option<i32>) -> Result<()> {
        match (&self.if_revision, revision) {
            (Some(seen), Some(revision)) if !seen.contains(&revision) => Err(Error::refused(
                Code::StaleRevision,
                format!("The cluster is at revision {revision} now. Plan again."),
            )),
            (Some(_), None) => Err(Error::refused(Code::StaleRevision, "No cluster of this name is live. Plan again.")),
            _ => Ok(()),
        }
    }
}

pub(super) async fn find(db: &mut Db, actor: &Actor, target: &Target) -> Result<ClusterRow> {
    let teams = actor.visible_teams();
    let mut found = match clusters::find(db, &target.name_or_id, target.team.as_deref(), teams.as_deref()).await {
        Err(error @ sqlx::Error::ColumnDecode { .. }) => {
            tracing::error!(%error, cluster = target.name_or_id, "cannot read a cluster's record");
            return Err(Error::refused(Code::Internal, format!("`{}`: {UNREADABLE}", target.name_or_id)));
        }
        found => found?.into_iter(),
    };
    match (found.next(), found.next()) {
        (None, _) => Err(Error::not_found("cluster", &target.name_or_id)),
        (Some(first), Some(second)) if !second.state.has_ended() => {
            let message = format!("is required: teams `{}` and `{}` both use this name", first.team, second.team);
            Err(Issue::new("team", message).into())
        }
        (Some(first), _) => Ok(first),
    }
}

pub async fn list(app: &App, actor: &Actor, filter: &ClusterFilter) -> Result<Page<Cluster>> {
    let window = filter.paging.window()?;
    let rows = clusters::list(&mut *app.db().await?, actor.visible_teams().as_deref(), filter, &window).await?;
    Ok(window.page(rows, |cluster| cluster.id))
}

pub async fn count(app: &App, actor: &Actor, filter: &ClusterFilter) -> Result<i64> {
    Ok(clusters::count(&mut *app.db().await?, actor.visible_teams().as_deref(), filter).await?)
}

pub async fn view(app: &App, actor: &Actor, target: &Target) -> Result<Cluster> {
    let mut db = app.db().await?;
    let row = find(&mut db, actor, target).await?;
    with_document(app, &mut db, row).await
}

const STEPS_SHOWN: u16 = 5;

/// All that a cluster's page shows.
pub struct Overview {
    pub cluster: Cluster,
    /// The job that is under way, or else one that waits for approval, or else the last change if it did not succeed.
    pub newest_job: Option<Job>,
    /// What Muster keeps failing to do for the cluster in the background.
    pub blocked: Vec<String>,
    /// Whether that job is the last change that was asked for and let through, and did not succeed.
    pub can_retry: bool,
    /// Newest first.
    pub events: Vec<Event>,
    pub drift: Vec<Change>,
    /// The newest few, as last seen.
    pub steps: Vec<Step>,
    pub scaling: Scaling,
    /// Since it was created or adopted.
    pub spent: Spending,
    pub costs: costs::Parts,
}

pub async fn overview(app: &App, actor: &Actor, target: &Target, events_shown: u16) -> Result<Overview> {
    let mut db = app.db().await?;
    let row = find(&mut db, actor, target).await?;
    let (id, window) = (Some(row.id), Paging::first(2 * events_shown).window()?);
    let mut newest_job = jobs::headline(&mut db, row.id).await?;
    if newest_job.as_ref().is_some_and(|job| job.job_type.is_upkeep() && job.state.has_ended()) {
        let awaiting = JobFilter { state: Some(JobState::AwaitingApproval), ..JobFilter::default() };
        newest_job =
            match (jobs::list(&mut db, None, id, &awaiting, &Paging::first(1).window()?).await?.pop(), &row.failure) {
                (Some(awaiting), _) => Some(awaiting),
                (None, Some(failure)) => Some(jobs::get(&mut db, failure.job_id).await?),
                (None, None) => Some(jobs::last_user_job(&mut db, row.id).await?),
            };
    }
    newest_job.take_if(|job| job.job_type == JobType::Revert && job.state.has_ended() && !row.drifted);
    let few = Paging::first(STEPS_SHOWN).window()?;
    let steps = few.page(store::steps::list(&mut db, row.id, None, &few).await?, |step| step.id).items;
    let events = events::list(&mut db, None, id, EventOrder::Newest, &window).await?;
    let drift = if row.drifted { drifts::of(&mut db, row.id).await? } else { None };
    let can_retry = match newest_job.as_ref().filter(|job| matches!(job.state, JobState::Failed | JobState::Cancelled))
    {
        Some(job) => jobs::last_user_job(&mut db, row.id).await?.id == job.id,
        None => false,
    };
    Ok(Overview {
        can_retry,
        steps: steps::all_shown(app, &row, steps)?,
        scaling: automation::outlook(&mut db, row.id).await?,
        spent: usage::of_cluster(&mut db, row.id).await?.into(),
        costs: costs::parts(app, &mut db, row.id).await?,
        blocked: store::backoffs::reported_of(&mut db, row.id).await?,
        cluster: with_document(app, &mut db, row).await?,
        newest_job,
        events: Event::without_repeats(&events).into_iter().take(events_shown.into()).collect(),
        drift: drift.map(|drift| drift.changes).unwrap_or_default(),
    })
}

/// A document that cannot be read is left out, so that the cluster can still be seen and terminated.
pub(super) async fn with_document(app: &App, db: &mut Db, row: ClusterRow) -> Result<Cluster> {
    let document = shown_document(app, db, &row, row.revision).await?;
    let applied_document = match row.lineage.applied_revision.filter(|it| *it != row.revision && !row.state.has_ended())
    {
        Some(applied) => shown_document(app, db, &row, applied).await?,
        None => None,
    };
    let outline =
        document.as_ref().and_then(|it| documents::outline(kinds::stored(&row.kind).ok()?, it, &row.region).ok());
    Ok(Cluster { document, applied_document, loss: outline.map(|outline| outline.loss), ..row.into() })
}

async fn shown_document(app: &App, db: &mut Db, cluster: &ClusterRow, revision: i32) -> Result<Option<Document>> {
    let stored = revisions::range(db, cluster.id, revision..=revision).await?.pop();
    let shown =
        stored.map(|stored| documents::redacted(kinds::stored(&cluster.kind)?, &documents::open(app, &stored)?));
    Ok(shown.and_then(|shown| shown.inspect_err(|error| tracing::error!(%error, "unreadable document")).ok()))
}

pub async fn revisions(app: &App, actor: &Actor, target: &Target, paging: &Paging) -> Result<Page<Revision>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let cluster = find(&mut db, actor, target).await?;
    let page = window.page(revisions::list(&mut db, cluster.id, &window).await?, |row| row.revision);
    let before = match page.items.last().filter(|oldest| oldest.revision > 1) {
        Some(oldest) => Some(documents::load(app, &mut db, cluster.id, oldest.revision - 1).await?),
        None => None,
    };
    let stored = page.items.iter().map(|row| documents::open(app, row)).chain(before.map(Ok));
    let (stored, kind) = (stored.collect::<anyhow::Result<Vec<_>>>()?, kinds::stored(&cluster.kind)?);
    let mut items = Vec::new();
    for (index, row) in page.items.into_iter().enumerate() {
        let revisions::RevisionRow { cluster_id, revision, cause, author, created_at, .. } = row;
        let resolved = |document| documents::resolved(kind, document, &cluster.region).map(|it| it.to_value());
        let differences = match stored.get(index + 1) {
            Some(before) => diff(kind.document_shape(), &resolved(before)?, &resolved(&stored[index])?),
            None => Vec::new(),
        };
        let (changes, document) =
            (differences.into_iter().map(Change::from).collect(), documents::redacted(kind, &stored[index])?);
        items.push(Revision { cluster_id, revision, cause, author, created_at, changes, document });
    }
    Ok(Page { items, next_cursor: page.next_cursor })
}

pub async fn revision(app: &App, actor: &Actor, target: &Target, number: i32) -> Result<Revision> {
    let paging = Paging { limit: Some(1), cursor: Some(number.saturating_add(1).to_string()) };
    let found = revisions(app, actor, target, &paging).await?.items.pop();
    found.filter(|it| it.revision == number).ok_or_else(|| Error::not_found("revision", number))
}

/// Asks the provider: nodes come and go too quickly to be worth storing.
pub async fn nodes(app: &App, actor: &Actor, target: &Target, paging: &Paging) -> Result<Page<Node>> {
    let (mut db, window) = (app.db().await?, paging.window()?);
    let cluster = find(&mut db, actor, target).await?;
    let resources = resources::of_cluster(&mut db, cluster.id).await?;
    drop(db);

    let mut nodes = Vec::new();
    if let Some(resource) = resources
        .iter()
        .find(|it| it.role == ResourceRole::Current && it.provider_id.is_some() && it.ended_at.is_none())
    {
        let cloud = Cloud::open(app, cluster.account_id, &resource.region).await?;
        let listed = cloud.connection.nodes(&cloud.limiter(Priority::Asked), &resource.handle()).await;
        nodes = listed.map_err(|fault| fault.scrubbed(&cloud.scrubber))?;
    }
    Ok(window.page_of_all(nodes, |node| format!("{}/{}", node.group, node.id)))
}
