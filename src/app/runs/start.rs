//! Starts a run from a document, or from an earlier run. A run's cluster is admitted like any other.

use std::collections::BTreeMap;

use muster_core::{
    model::{
        ClusterState, Code, Document, Issue, JobState, Origin, REDACTED, RetryRequest, Run, RunAccepted, StepState,
        path,
    },
    schema::{Shape, Tree, read_as, references, variables},
};
use serde_json::Value;

use super::{accept, find};
use crate::{
    app::{
        Actor, App, Error, Result, Transaction,
        clusters::changes,
        documents::{self, validation::invalid},
        plans::{self, Draft, Purpose},
        policies::admission::is_limited_to_templates,
    },
    store::{
        self, Db,
        clusters::{self, ClusterRow},
        runs::{NewRun, RETRY_INDEX},
    },
};

/// The limit on a cluster's name.
const LONGEST_NAME: usize = 50;

pub async fn start(app: &App, actor: &Actor, input: &Tree) -> Result<RunAccepted> {
    actor.may_write()?;
    let mut document = documents::without_variables(input)?.into_owned();
    let name = document.text_of("name").unwrap_or_default().to_owned();
    imply_after_steps(&mut document).map_err(|issue| invalid(vec![issue]))?;
    let (tx, draft) = draft(app, actor, document, &name).await?;
    let protection = draft.document.is_protected().then_some("protected");
    if let Some(lock) = protection.or(draft.outline.termination_lock.as_ref().map(|lock| &*lock.path)) {
        return Err(invalid(vec![Issue::new(lock, "must be off, or the run could not end its cluster")]));
    }
    let variables = used_variables(draft.kind.document_shape(), input, &draft.plan.document.to_value());
    let (tx, id) = changes::start_uncommitted(tx, actor, &draft, &NewRun { name, variables, retry_of: None }).await?;
    accept(tx, actor, "run.create", id).await
}

/// Starts a new run with the document that a failed or cancelled run was started with.
pub async fn retry(app: &App, actor: &Actor, id: &str, request: &RetryRequest) -> Result<RunAccepted> {
    let mut db = app.db().await?;
    let run = find(app, &mut db, actor, id).await?;
    let cluster = clusters::get(&mut db, run.cluster_id).await?;
    actor.may_change(&cluster)?;
    refuse_unless_retriable(&run, cluster.state)?;
    let first = documents::load(app, &mut db, cluster.id, 1).await?;
    let mut first = Document { team: Some(cluster.team.clone()), account: Some(cluster.account.clone()), ..first };
    let left_out = request.from_step.as_deref().map_or(Ok(0), |wanted| place_of(&run, &first, wanted))?;
    first.steps.drain(..left_out);
    // Without a step that has not succeeded, the document is no longer the template's.
    let is_whole = run.own_steps().take(left_out).all(|step| step.state == StepState::Succeeded);
    let origin = current_origin(&mut db, &cluster).await?.filter(|_| is_whole);
    drop(db);

    let (tx, draft) = draft(app, actor, Tree::from(&references::unpinned(first.to_value())), &run.name).await?;
    let new = NewRun { name: run.name, variables: run.variables, retry_of: Some(run.id) };
    match changes::start_uncommitted(tx, actor, &Draft { origin, ..draft }, &new).await {
        Err(Error::Database(error)) if store::violates(&error, RETRY_INDEX) => {
            Err(Error::refused(Code::Conflict, "The run has already been retried."))
        }
        Err(error) => Err(error),
        Ok((tx, id)) => accept(tx, actor, "run.retry", id).await,
    }
}

/// Refuses an actor who lacks the right to retry the run, so that a page need not offer it.
pub async fn may_retry(app: &App, actor: &Actor, run: &Run) -> Result<()> {
    let mut db = app.db().await?;
    let cluster = clusters::get(&mut db, run.cluster_id).await?;
    actor.may_change(&cluster)?;
    let policy = store::policies::of(&mut db, cluster.team_id).await?;
    if is_limited_to_templates(actor, &cluster.team, &policy) && current_origin(&mut db, &cluster).await?.is_none() {
        let detail = "The team's members may only launch the newest version of a template, and this run is not of one.";
        return Err(Error::refused(Code::Forbidden, detail));
    }
    Ok(())
}

/// Members may launch only a template's newest version, so an older one counts as a document of their own.
async fn current_origin(db: &mut Db, cluster: &ClusterRow) -> Result<Option<Origin>> {
    let newest = documents::templates::newest(db, cluster).await?.map(|row| row.version);
    Ok(cluster.origin.clone().filter(|it| cluster.revision == 1 && Some(it.template.version) == newest))
}

async fn draft<'a>(app: &'a App, actor: &Actor, mut document: Tree, name: &str) -> Result<(Transaction<'a>, Draft)> {
    // An invalid name stays as it is, so that the error shows what the user wrote.
    let is_valid = |letter: u8| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == b'-';
    if name.starts_with(|it: char| it.is_ascii_lowercase()) && name.len() <= LONGEST_NAME && name.bytes().all(is_valid)
    {
        let suffix = format!("-{:08x}", rand::random::<u32>());
        document.set("name", Tree::text(name[..name.len().min(LONGEST_NAME - suffix.len())].to_owned() + &suffix));
    }
    plans::read_policies(app, actor, &document).await?;
    let mut tx = app.begin().await?;
    let draft = plans::draft(app, &mut tx, actor, &document, Purpose::Create).await?;
    Ok((tx, draft))
}

fn imply_after_steps(document: &mut Tree) -> Result<(), Issue> {
    let has_none = |steps: &Tree| *steps == Tree::Null || *steps == Tree::List(Vec::new());
    if matches!(document, Tree::Map(_)) && document.get("steps").is_none_or(has_none) {
        return Err(Issue::new("steps", "is required: a run needs at least one step"));
    }
    let mut lifetime = document.remove("lifetime").filter(|it| *it != Tree::Null).unwrap_or(Tree::Map(Vec::new()));
    match lifetime.get("after_steps").filter(|it| **it != Tree::Null).map(read_as::<bool>) {
        Some(Ok(false)) => return Err(Issue::new("lifetime.after_steps", "cannot be off in a run. Leave it out")),
        Some(_) => {}
        None => lifetime.set("after_steps", Tree::bare(true)),
    }
    document.set("lifetime", lifetime);
    Ok(())
}

/// A value is shown only if each place where it stands is shown too. `redacted` is the resolved document.
fn used_variables(shape: &Shape, input: &Tree, redacted: &Value) -> BTreeMap<String, String> {
    let (mut input, mut all) = (input.clone(), BTreeMap::new());
    for used in variables::uses(shape, &input) {
        let value = variables::declaration(&mut input, &used.name).and_then(|it| it.as_text()).unwrap_or_default();
        let shown = all.entry(used.name).or_insert_with(|| value.to_owned());
        if !shown.is_empty() && path::get(redacted, &used.path).is_none_or(|it| it == REDACTED) {
            *shown = REDACTED.into();
        }
    }
    all
}

fn refuse_unless_retriable(run: &Run, cluster: ClusterState) -> Result<()> {
    let detail = match (run.retried_as, run.state) {
        _ if run.can_be_retried() && cluster.has_ended() && cluster != ClusterState::Forgotten => return Ok(()),
        _ if run.can_be_retried() => {
            format!("The run's cluster `{}` is {cluster}, so its steps may still be running.", run.cluster_name)
        }
        (Some(retry), _) => format!("The run has already been retried, as {retry}."),
        (None, JobState::Succeeded) => "Only a failed or cancelled run can be retried, and this one succeeded.".into(),
        _ => "The run has not ended. Wait for it, or cancel it first.".into(),
    };
    Err(Error::refused(Code::Conflict, detail))
}

/// The index in the document of the step with this name or id.
fn place_of(run: &Run, document: &Document, wanted: &str) -> Result<usize, Issue> {
    if document.steps.is_empty() || run.own_steps().count() != document.steps.len() {
        return Err(Issue::new("from_step", "Muster has no record of some of this run's steps; retry the whole run"));
    }
    let own = run.own_steps().enumerate();
    let found: Vec<usize> =
        own.filter(|(_, it)| it.name == wanted || it.id.to_string() == wanted).map(|it| it.0).collect();
    let names = || run.own_steps().map(|step| format!("`{}`", step.name)).collect::<Vec<_>>().join(", ");
    match found[..] {
        [only] => Ok(only),
        [] => Err(Issue::new("from_step", format!("the run has no such step; its steps are {}", names()))),
        _ => Err(Issue::new("from_step", "several steps have this name; give the step's id")),
    }
}
