//! Plans and starts a run from a document. A run's cluster is admitted like any other.

use std::collections::BTreeMap;

use muster_core::{
    model::{
        Code, Issue, Origin, Plan, REDACTED, RunAccepted, StepSpec,
        annotations::{LONGEST_SLUG, is_slug},
        counted, is_local_path,
    },
    schema::{Tree, read_as, variables, written_secrets::secret_variables},
};
use uuid::Uuid;

use super::accept;
use crate::{
    app::{
        Actor, App, Error, LockedCluster, Result, Transaction,
        clusters::changes,
        documents::{self, validation::invalid},
        plans::{self, Draft, Purpose},
    },
    store::{Db, pipelines::PipelineRow, runs::NewRun},
};

pub async fn start(app: &App, actor: &Actor, input: &Tree) -> Result<RunAccepted> {
    actor.may_write()?;
    let prepared = Prepared::new(input.clone(), None)?;
    prepared.read_policies(app, actor).await?;
    let (tx, id) = prepared.start(app.begin().await?, actor, NewRun::default()).await?;
    accept(tx, actor, "run.create", id).await
}

/// What starting the run would do.
pub async fn plan(app: &App, actor: &Actor, input: &Tree) -> Result<Plan> {
    let prepared = Prepared::new(input.clone(), None)?;
    prepared.read_policies(app, actor).await?;
    let db = &mut *app.db().await?;
    prepared.draft(app, db, actor, Purpose::Plan).await?.shown(app, db, actor).await
}

/// A run that is ready to be planned or started.
pub(in crate::app) struct Prepared {
    name: String,
    /// With its variables still in it.
    written: Tree,
    /// The document of the run's cluster.
    document: Tree,
    origin: Option<Origin>,
    /// For a pipeline's run: the only account in which it may start.
    pub account_id: Option<Uuid>,
}

impl Prepared {
    pub fn new(written: Tree, origin: Option<Origin>) -> Result<Self> {
        let mut document = documents::without_variables(&written)?.into_owned();
        let name = document.text_of("name").unwrap_or_default().to_owned();
        imply_after_steps(&mut document).map_err(|issue| invalid(vec![issue]))?;
        Ok(Self { written, ..Self::again(document, &name, origin) })
    }

    /// For the document of an earlier run.
    pub(super) fn again(mut document: Tree, name: &str, origin: Option<Origin>) -> Self {
        // An invalid name stays as it is, so that the error shows what the user wrote.
        if is_slug(name) {
            let suffix = format!("-{:08x}", rand::random::<u32>());
            document.set("name", Tree::text(name[..name.len().min(LONGEST_SLUG - suffix.len())].to_owned() + &suffix));
        }
        Self { name: name.into(), written: Tree::Null, document, origin, account_id: None }
    }

    /// It may call the provider, so it comes before the transaction.
    pub async fn read_policies(&self, app: &App, actor: &Actor) -> Result<()> {
        plans::read_policies(app, actor, &self.document).await.map(drop)
    }

    pub async fn draft(&self, app: &App, db: &mut Db, actor: &Actor, purpose: Purpose) -> Result<Draft> {
        let draft = plans::draft(app, db, actor, &self.document, purpose).await?;
        let protection = draft.document.is_protected().then_some("protected");
        if let Some(lock) = protection.or(draft.outline.termination_lock.as_ref().map(|lock| &*lock.path)) {
            return Err(invalid(vec![Issue::new(lock, "must be off, or the run could not end its cluster")]));
        }
        if self.written != Tree::Null {
            refuse_local_paths(&draft.document.steps)?;
        }
        if let Some(id) = self.account_id {
            check_account_of_pipeline(&draft, id)?;
        }
        Ok(Draft { origin: self.origin.clone(), ..draft })
    }

    /// The run gets its name, and the variables that its document uses, beside what `new` has. The caller commits.
    pub async fn start<'a>(
        self,
        mut tx: Transaction<'a>,
        actor: &Actor,
        new: NewRun,
    ) -> Result<(LockedCluster<'a>, Uuid)> {
        let draft = self.draft(tx.app(), &mut tx, actor, Purpose::Create).await?;
        let variables = self.used_variables(&draft).into_iter().chain(new.variables).collect();
        changes::start_uncommitted(tx, actor, &draft, &NewRun { name: self.name, variables, ..new }).await
    }

    fn used_variables(&self, draft: &Draft) -> BTreeMap<String, String> {
        let (shape, mut written) = (draft.kind.document_shape(), self.written.clone());
        let secret = secret_variables(shape, &written, &draft.plan.document.to_value());
        let shown = |used: variables::Use| {
            let value =
                variables::declaration(&mut written, &used.name).and_then(|it| it.as_text()).unwrap_or_default();
            let value = if secret.contains(&used.name) && !value.is_empty() { REDACTED } else { value };
            (used.name, value.to_owned())
        };
        variables::uses(shape, &self.written).into_iter().map(shown).collect()
    }
}

/// The command line has replaced such paths, so the run would start a cluster and find no file.
fn refuse_local_paths(steps: &[StepSpec]) -> Result<()> {
    let message =
        "is a path on your machine. Send the document with the command line, which uploads the file, or give a URI";
    let mut faults = Vec::new();
    for (index, mut step) in steps.iter().cloned().enumerate() {
        let local = step.files_mut().filter(|(_, file)| is_local_path(file));
        faults.extend(local.map(|(field, _)| Issue::new(format!("steps[{index}].{field}"), message)));
    }
    if faults.is_empty() { Ok(()) } else { Err(invalid(faults)) }
}

/// A template can change after its pipeline was saved, and the team's maintainers can start an admin's pipeline. Neither
/// may lead to another account, or to one that only admins may use.
pub(in crate::app) fn check_account_of_pipeline(draft: &Draft, saved_for: Uuid) -> Result<(), Issue> {
    let (account, team) = (&draft.account.account, draft.document.team.clone().unwrap_or_default());
    let name = &account.name;
    if account.id != saved_for {
        return Err(Issue::new(
            "account",
            format!("would be `{name}`, but the pipeline was saved for another. Save it again"),
        ));
    }
    let message = || format!("a pipeline needs an account that its team has. An admin can grant `{name}` to `{team}`");
    if account.teams.contains(&team) { Ok(()) } else { Err(Issue::new("account", message())) }
}

pub(in crate::app) fn refuse_if_full(pipeline: &PipelineRow) -> Result<()> {
    let (runs, most) = (counted(pipeline.under_way.unsigned_abs(), "run"), pipeline.definition().most_at_once());
    let detail =
        format!("`{}` has {runs} under way, and its `max_concurrent` is {most}. Wait, or raise that.", pipeline.name);
    if pipeline.is_full() { Err(Error::refused(Code::Conflict, detail)) } else { Ok(()) }
}

fn imply_after_steps(document: &mut Tree) -> Result<(), Issue> {
    let has_none = |steps: &Tree| *steps == Tree::Null || *steps == Tree::List(Vec::new());
    if document.text_of("object") == Some("pipeline") {
        return Err(Issue::new(
            "object",
            "this is a pipeline. Save it with `muster apply`, and start it with `muster pipeline run`",
        ));
    }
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
