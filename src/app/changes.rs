//! Creating, updating, scaling and terminating clusters.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    Actor, App, Error, Result, Transaction,
    clusters::{Target, find, with_document},
    documents::{self, Cause},
    jobs::enqueue,
    kinds,
    plans::{self, Draft, Purpose},
};
use crate::{
    model::*,
    providers::Kind,
    schema::{Tree, read},
    store::{
        self, accounts, audit,
        clusters::{self, ClusterRow, NewCluster},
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
    let job = match under_way {
        Some(job) if !draft.comparison.is_news_to_provider => Some(job.id),
        _ if draft.comparison.needs_call() => Some(enqueue(&mut tx, actor, cluster.id, JobType::Update, None).await?),
        _ => {
            resources::carry_applied(&mut tx, cluster.id, cluster.revision).await?;
            None
        }
    };
    accept(app, tx, actor, "cluster.update", cluster.id, job, json!({"changes": draft.plan.changes})).await
}

pub async fn scale(app: &App, actor: &Actor, target: &Target, request: &ScaleRequest) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    refuse_if_over(&cluster)?;
    refuse_if_stopped(&cluster)?;
    let kind = kinds::stored(&cluster.kind)?;
    let counts = counts_for(&cluster.groups, request)?;
    if counts.iter().any(|(count, to)| count.value != *to) {
        let stored = documents::history(app, &mut tx, &cluster).await?.current;
        let document = with_counts(kind, &stored, &cluster.region, &counts)?;
        let groups = kind.outline(&documents::resolved(kind, &document, &cluster.region)?.spec)?.groups;
        let cause = Cause::Scale { group: &request.group };
        let revision = documents::write(app, &mut tx, actor, cluster.id, &document, &groups, cause).await?;
        let spot = request.spot_count.map(|spot| format!(" on-demand and {spot} spot")).unwrap_or_default();
        tx.emit(
            cluster.id,
            None,
            "cluster.revised",
            format!("Revision {revision}: {} to {}{spot}", request.group, request.count),
        );
    }
    let job = enqueue(&mut tx, actor, cluster.id, JobType::Scale, Some(&request.group)).await?;
    let detail = json!({"group": request.group, "count": request.count, "spot_count": request.spot_count});
    accept(app, tx, actor, "cluster.scale", cluster.id, Some(job), detail).await
}

/// Also succeeds on a cluster that has already ended, so that clean-up scripts need not check first.
pub async fn terminate(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    let job = match jobs::unfinished(&mut tx, cluster.id).await? {
        Some(job) if job.job_type == JobType::Terminate && !job.stopping => job.id,
        _ => {
            refuse_if_protected(app, &mut tx, &cluster).await?;
            enqueue(&mut tx, actor, cluster.id, JobType::Terminate, None).await?
        }
    };
    accept(app, tx, actor, "cluster.terminate", cluster.id, Some(job), json!({})).await
}

/// Starts or stops the machines, keeping their disks.
pub async fn power(app: &App, actor: &Actor, target: &Target, on: bool) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    let kind = kinds::stored(&cluster.kind)?;
    if !kind.about().can_stop {
        return Err(Error::refused(
            Code::Unsupported,
            format!("{} cannot stop or start a cluster.", kind.about().title),
        ));
    }
    refuse_if_over(&cluster)?;
    if cluster.state != ClusterState::Running && !cluster.state.is_powered_down() {
        return Err(Error::refused(
            Code::Conflict,
            format!("`{}` is {}. Wait for that to finish.", cluster.name, cluster.state),
        ));
    }
    let document = documents::history(app, &mut tx, &cluster).await?.current;
    if let Some(obstacle) = kind.outline(&document.spec)?.stop_obstacle.filter(|_| !on) {
        return Err(Problem::of_fields(Code::Unsupported, vec![obstacle]).into());
    }
    let (job_type, action) = if on { (JobType::Start, "cluster.start") } else { (JobType::Stop, "cluster.stop") };
    let job = enqueue(&mut tx, actor, cluster.id, job_type, None).await?;
    accept(app, tx, actor, action, cluster.id, Some(job), json!({})).await
}

/// Reads the cluster from its provider now. A job that is under way does that anyway, and is the answer.
pub async fn refresh(app: &App, actor: &Actor, target: &Target) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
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
        state if state.has_ended() => "has ended. Apply its document for a new one",
        _ => return Ok(()),
    };
    Err(Error::refused(Code::Conflict, format!("`{}` {detail}.", cluster.name)))
}

fn refuse_if_stopped(cluster: &ClusterRow) -> Result<()> {
    let detail = format!("`{}` is {}, and can be changed only while it runs.", cluster.name, cluster.state);
    if cluster.state.is_powered_down() { Err(Error::refused(Code::Conflict, detail)) } else { Ok(()) }
}

pub(super) async fn refuse_if_protected(app: &App, tx: &mut Transaction<'_>, cluster: &ClusterRow) -> Result<()> {
    // A document that cannot be read must not keep a cluster alive. The provider then has the last word.
    let document = documents::history(app, tx, cluster).await.map(|history| history.current);
    let outline = document.and_then(|document| Ok(kinds::stored(&cluster.kind)?.outline(&document.spec)?));
    let own = cluster.protected.then(|| Issue::new("protected", "is on; apply the document with it off first"));
    let locks: Vec<Issue> = own.into_iter().chain(outline.ok().and_then(|outline| outline.termination_lock)).collect();
    if locks.is_empty() || cluster.state.has_ended() {
        Ok(())
    } else {
        Err(Problem::of_fields(Code::Protected, locks).into())
    }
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

async fn accept(
    app: &App,
    mut tx: Transaction<'_>,
    actor: &Actor,
    action: &'static str,
    cluster: Uuid,
    job: Option<Uuid>,
    mut detail: Value,
) -> Result<Accepted> {
    let row = clusters::get(&mut tx, cluster).await?;
    let (team, name) = (row.team.clone(), row.name.clone());
    (detail["id"], detail["revision"], detail["job"]) = (json!(cluster), json!(row.revision), json!(job));
    let job = match job {
        Some(job) => Some(jobs::get(&mut tx, job).await?),
        None => None,
    };
    let reply = Accepted { cluster: with_document(app, &mut tx, row).await?, job };
    tx.commit_for(actor, audit::Entry { action, team: Some(&team), target: &name, detail }, reply).await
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

/// The counts in the document that the request is about, each with its new value.
fn counts_for<'a>(groups: &'a [GroupSpec], request: &ScaleRequest) -> Result<Vec<(&'a Count, u32)>> {
    let Some(group) = groups.iter().find(|group| group.name == request.group) else {
        let names = groups.iter().map(|group| &*group.name).collect::<Vec<_>>().join(", ");
        return Err(
            Issue::new("group", format!("there is no group `{}`; the groups are {names}", request.group)).into()
        );
    };
    if let Some(reason) = &group.fixed_because {
        return Err(Error::of_field(Code::Unsupported, "group", reason));
    }
    if let Some(autoscaler) = &group.scaled_by {
        let message =
            format!("{autoscaler} owns the size of `{}`; change its limits in the document instead", group.name);
        return Err(Error::of_field(Code::Autoscaled, "group", message));
    }
    if request.hold.is_some() {
        return Err(Error::of_field(Code::Unsupported, "hold", "this version of Muster has no autoscaler to pause"));
    }
    match (&group.spot_count, request.spot_count) {
        (None, Some(_)) => {
            Err(Error::of_field(Code::Unsupported, "spot_count", "only a fleet counts spot capacity apart"))
        }
        (Some(spot), Some(to)) => Ok(vec![(&group.count, request.count), (spot, to)]),
        (_, None) => Ok(vec![(&group.count, request.count)]),
    }
}

/// Refuses only faults that the new counts bring, not those that rules added since would find in the old document.
fn with_counts(kind: &dyn Kind, stored: &Document, region: &str, counts: &[(&Count, u32)]) -> Result<Document> {
    let mut value = stored.to_value();
    for (count, to) in counts {
        path::set(&mut value, &count.path, json!(to)).ok_or_else(|| anyhow::anyhow!("no place for {}", count.path))?;
    }
    let document = documents::from_value(value)?;
    let faults = |document: &Document| -> Result<Vec<Issue>> {
        let mut findings = read(kind.document_shape(), &Tree::from(&document.to_value())).1;
        let resolved = documents::resolved(kind, document, region)?;
        findings.follow_with(kind.check(&resolved.spec, &documents::surroundings(document, region))?);
        Ok(findings.errors)
    };
    let (old_faults, mut new_faults) = (faults(stored)?, faults(&document)?);
    new_faults.retain(|fault| !old_faults.contains(fault));
    let about_count = |fault: &Issue| Issue::new("count", format!("{} ({})", fault.message, fault.path));
    if new_faults.is_empty() {
        Ok(document)
    } else {
        Err(new_faults.iter().map(about_count).collect::<Vec<_>>().into())
    }
}
