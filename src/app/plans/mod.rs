//! Turns a user's document into a plan. Applying a document starts here too.

mod automation;
mod catalog;
mod compare;
pub(super) mod course;
pub(super) mod fallbacks;
mod placement;
mod replacement;
mod rotation;
mod steps;
mod surprises;

use base64::{Engine, prelude::BASE64_STANDARD};
use muster_core::{
    model::{Action, Change, Code, Document, Issues, JobType, Origin, Plan, Problem, path, reserved_key_fault},
    schema::{
        Tree, Update, keep_spelling, leaves, read,
        references::{Literals, unpinned},
        restore, shape_of,
    },
};
use muster_providers::{Kind, Outline};
use serde_json::Value;
use uuid::Uuid;

use self::placement::Place;
pub(super) use self::{
    catalog::today,
    compare::{Comparison, resized},
    placement::name_taken,
};
use super::{
    Actor, App, Priority, Result,
    context::{kinds, preconditions::refuse_if_read_only},
    documents::{
        self, drift,
        history::{History, spec_shape},
        validation::invalid,
    },
    policies::{admission::AdmissionRequest, ceilings},
    uploads,
};
use crate::store::{Db, accounts::AccountRow, clusters::ClusterRow, jobs, resources, revisions};

/// The place for which a plan's document is encrypted. Decryption needs the same text.
pub(super) const SEAL: &str = "the document of a plan";

/// A valid document, where it would go, and what applying it would do.
pub(super) struct Draft {
    pub kind: &'static dyn Kind,
    /// The document with its secrets, and with its team and account filled in.
    pub document: Document,
    pub outline: Outline,
    pub team_id: Uuid,
    pub account: AccountRow,
    pub live: Option<(ClusterRow, History)>,
    pub plan: Plan,
    pub comparison: compare::Comparison,
    /// Set when a template made the document.
    pub origin: Option<Origin>,
    pub is_recorded: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Plan,
    /// Like `Plan`, but also locks the cluster if it exists.
    Apply,
    /// Refuses a name that is taken.
    Create,
    /// Like `Create`, for a cluster that already runs at the provider. Its secrets may be unknown.
    Adopt,
}

impl Draft {
    /// Describes the draft for admission. `job_type` is the job that is needed to apply the draft.
    pub fn admission_request<'a>(&'a self, app: &'a App, job_type: Option<JobType>) -> AdmissionRequest<'a> {
        AdmissionRequest {
            app,
            kind: self.kind,
            team_id: self.team_id,
            team: self.document.team.as_deref().unwrap_or_default(),
            account_id: self.account.account.id,
            region: &self.outline.region,
            live: self.live.as_ref().map(|(cluster, history)| (cluster, history)),
            document: &self.document,
            job_type,
            resize: None,
            origin: self.origin.as_ref(),
        }
    }

    /// The plan, with its cost and the verdict of the team's policy.
    pub async fn shown(&self, app: &App, db: &mut Db, actor: &Actor) -> Result<Plan> {
        let mut plan = self.plan.clone();
        self.admission_request(app, course::course_of(db, self, true).await?.job_type())
            .annotate(db, actor, &mut plan)
            .await?;
        Ok(plan)
    }
}

/// Reads the autoscaling policies that a document refers to, before a transaction opens and rules out provider calls.
/// Returns `false` if the document has errors, which are left for the plan to report.
pub(super) async fn read_policies(app: &App, actor: &Actor, input: &Tree) -> Result<bool> {
    if !kinds::named_in(input, shape_of::<Document>()).is_ok_and(|kind| kind.has_separate_policies()) {
        return Ok(true);
    }
    let drafted = draft(app, &mut *app.db().await?, actor, input, Purpose::Plan).await;
    let Ok(Draft { account, outline, .. }) = drafted else { return Ok(false) };
    ceilings::read(app, account.account.id, &outline.region, &outline.groups, Priority::Asked).await.map(|()| true)
}

pub async fn plan(app: &App, actor: &Actor, input: &Tree) -> Result<Plan> {
    plan_and_seal(app, actor, input, false).await
}

/// With `seal`, the plan can be applied later without its document.
pub async fn plan_and_seal(app: &App, actor: &Actor, input: &Tree, seal: bool) -> Result<Plan> {
    let input = documents::without_variables(input)?;
    read_policies(app, actor, &input).await?;
    plan_in(app, &mut *app.db().await?, actor, &input, seal).await
}

/// The plan of a document without variables, against what `db` sees.
pub(super) async fn plan_in(app: &App, db: &mut Db, actor: &Actor, input: &Tree, seal: bool) -> Result<Plan> {
    let draft = draft(app, db, actor, input, Purpose::Plan).await?;
    let whole = seal.then(|| unpinned(draft.document.to_value())).filter(|it| *it != draft.plan.document.to_value());
    let sealed = whole.map(|whole| app.key.seal(SEAL, &whole)).transpose()?;
    Ok(Plan { sealed: sealed.map(|bytes| BASE64_STANDARD.encode(bytes)), ..draft.shown(app, db, actor).await? })
}

/// The plan of a document that a template made. `update` is as for [`changes::launch`].
pub async fn plan_launch(app: &App, actor: &Actor, input: &Tree, origin: Origin, update: bool) -> Result<Plan> {
    read_policies(app, actor, input).await?;
    let (mut db, purpose) = (app.db().await?, if update { Purpose::Plan } else { Purpose::Create });
    Draft { origin: Some(origin), ..draft(app, &mut db, actor, input, purpose).await? }.shown(app, &mut db, actor).await
}

pub(super) async fn draft(app: &App, db: &mut Db, actor: &Actor, input: &Tree, purpose: Purpose) -> Result<Draft> {
    draft_of(app, db, actor, input, (purpose, false)).await
}

/// For a document in which `[redacted]` and `${secret.NAME}` are plain text, and a pinned reference keeps its value.
pub(super) async fn draft_literal(
    app: &App,
    db: &mut Db,
    actor: &Actor,
    input: &Tree,
    purpose: Purpose,
) -> Result<Draft> {
    draft_of(app, db, actor, input, (purpose, true)).await
}

async fn draft_of(
    app: &App,
    db: &mut Db,
    actor: &Actor,
    input: &Tree,
    (purpose, is_literal): (Purpose, bool),
) -> Result<Draft> {
    let kind = kinds::named_in(input, shape_of::<Document>()).map_err(invalid)?;
    let shape = kind.document_shape();
    let read_input = |input: &Tree| {
        let (mut value, issues) = read(shape, input);
        value["kind"] = kind.about().name.into();
        (value, issues)
    };
    let (mut value, mut issues) = read_input(input);

    let literal = if is_literal { value.clone() } else { Value::Null };
    let mut rules = Issues::default();
    let mut place = Place::find(db, actor, &documents::from_value(value.clone())?, purpose, &mut rules).await?;
    let mut history = match &place.cluster {
        Some(cluster) => Some(History::of(app, db, cluster).await?),
        None => None,
    };
    let stored = history.as_ref().map(|history| unpinned(history.newest().to_value())).unwrap_or_default();
    if purpose != Purpose::Adopt {
        if let Some(filled) = place.with_defaults(db, kind, input, history.is_some().then_some(&stored)).await? {
            (value, issues) = read_input(&filled);
        }
        if !is_literal {
            rules.errors.extend(restore(shape, &mut value, &stored));
        }
    }
    let mut secret_values = history.as_ref().map(|it| it.secret_values.clone()).unwrap_or_default();
    if let Some((id, team)) = &place.team {
        let literals = Literals::take(&mut value, &literal);
        if purpose != Purpose::Plan {
            documents::secrets::hold_for(db, *id, &value).await?;
        }
        let present = documents::secrets::pin(app, db, (*id, team), (shape, &mut value), &mut rules.errors).await?;
        secret_values.0.extend(present.0);
        literals.put_back(&mut value);
    }
    if let Some(history) = &mut history {
        history.secret_values = secret_values.clone();
    }
    place.find_account(app, actor, db, &documents::from_value(value.clone())?, &mut rules).await?;

    let mut document = documents::from_value(value)?;
    document.team = place.team.as_ref().map(|(_, name)| name.clone());
    document.account = place.account.as_ref().map(|row| row.account.name.clone());
    if let (Some((_, team)), Some(AccountRow { account, .. })) = (&place.team, &place.account) {
        for (index, step) in document.steps.iter_mut().enumerate() {
            rules.errors.extend(uploads::references::resolve(app, (account, team), &path::item("steps", index), step));
        }
        let mut named = document.to_value();
        // A cluster that has moved to another team keeps the steps that it has run.
        if named["steps"] == stored["steps"] {
            named["steps"].take();
        }
        rules.errors.extend(uploads::references::of_other_teams(app, db, team, named).await?);
    }
    let region = place.region();
    if let Some(history) = history.as_ref().filter(|_| issues.errors.is_empty()) {
        document = as_spelled_before(history, rotation::spare_protected(history, document, &mut rules)?);
    }
    let resolved = documents::resolved(kind, &document, region)?;
    let mut outline = documents::outline(kind, &document, region)?;
    check_labels(&document, &mut rules);
    let is_new = purpose != Purpose::Adopt && place.cluster.is_none();
    if is_new {
        surprises::refuse_strays(db, &resolved, &mut rules).await?;
        surprises::warn_of_lookalikes(app, db, actor, &document, &mut rules).await?;
    }
    let redacted = documents::redacted(kind, &document)?;
    surprises::warn_of_placeholders("", &document.to_value(), &redacted.to_value(), &mut rules);
    if place.cluster.is_some() && outline.region != region {
        rules.error("spec.region", format!("the cluster runs in {region}, and cannot move"));
    }
    issues.follow_with(rules);
    let (stored, mut added_labels) = (history.as_ref().map(History::newest), document.labels.clone());
    added_labels.retain(|key, value| stored.is_some_and(|stored| stored.labels.get(key) != Some(value)));
    let context = muster_providers::SpecContext { is_new, added_labels, ..documents::spec_context(&document, region) };
    let mut of_kind = kind.check(&secret_values.filled(resolved.spec.clone()), &context)?;
    of_kind.scrub(secret_values.texts());
    issues.follow_with(of_kind);
    let mut unsupported = steps::check(kind, (&resolved, &outline), stored, purpose, &mut issues)?;
    let account = place.account.as_ref().map(|row| &row.account);
    let automated = automation::Subject {
        kind,
        document: &document,
        outline: &outline,
        account,
        live: place.cluster.as_ref().zip(stored),
    };
    unsupported.extend(automated.check(db, &mut issues).await?);
    if !unsupported.is_empty() && issues.errors == unsupported {
        return Err(Problem::of_fields(Code::Unsupported, unsupported).into());
    }

    if issues.errors.is_empty() {
        fallbacks::check(kind, &document, region, place.cluster.is_some(), &mut issues)?;
    }

    let (mut comparison, mut replacement, mut obstacle) = (compare::Comparison::default(), None, None);
    if let (Some(cluster), Some(history), []) = (&place.cluster, &history, &*issues.errors) {
        comparison = compare::compare(history, &document, &outline, &mut issues)?;
        if comparison.needs_replacement() {
            let (has_been_ready, differences) = (cluster.ready_at.is_some(), &comparison.differences);
            replacement = Some(replacement::describe(history, has_been_ready, &document, differences, &mut issues)?);
            surprises::warn_of_lost_groups(cluster, &mut issues);
            let all = resources::of_cluster(db, cluster.id).await?;
            if let Some(old) = all.iter().find(|resource| resource.role == resources::ResourceRole::Current) {
                let running = history.as_run(&history.current)?.spec;
                issues.follow_with(kind.check_replacement(&running, &old.handle(), &resolved.spec)?);
            }
        } else {
            outline = history.outline(&document)?;
            check_change(cluster, history, &document, &mut comparison, &mut issues)?;
            if let Some((drift, actual)) = drift::found(app, db, cluster.id).await? {
                let from_there =
                    history.check_change(actual.spec, &history.as_run(&document)?.spec).unwrap_or_default();
                compare::start_from_drift(&drift.changes, from_there.warnings, &mut comparison, &mut issues);
            }
        }
        let refusal = course::obstacle(db, cluster, history, &document, &comparison).await?;
        obstacle = refusal.map(|problem| problem.detail);
        if jobs::run_of(db, cluster.id).await?.is_some() {
            issues.warn("steps", "A run of these is under way. Applying waits for that one, and starts no other.");
        }
        let scaled = revisions::scaled_by_hand(db, cluster.id).await?;
        compare::warn_of_undone_scaling(&scaled, &cluster.groups, &outline.groups, &mut issues);
    }

    let (Some((team_id, _)), Some(account), []) = (place.team, place.account, &*issues.errors) else {
        return Err(invalid(issues.errors));
    };
    if is_new {
        obstacle = refuse_if_read_only(&account.account.name, account.account.read_only)
            .err()
            .map(|it| it.into_problem().detail);
        surprises::warn_of_watched_namesake(db, &account.account, (team_id, &outline.region), &resolved, &mut issues)
            .await?;
    }
    if purpose != Purpose::Adopt {
        let running = history.as_ref().filter(|_| replacement.is_none()).map(|history| &history.current);
        catalog::warn(db, (kind, &account.account, &outline.region), (&document, running), &mut issues).await?;
    }
    let differences =
        if history.is_some() { comparison.differences.clone() } else { leaves(shape, &document.to_value()) };
    let changes: Vec<Change> = differences.into_iter().map(Change::from).collect();
    let plan = Plan {
        action: if history.is_some() { Action::of(&changes) } else { Action::Create },
        cluster_id: place.cluster.as_ref().map(|cluster| cluster.id),
        base_revision: place.cluster.as_ref().map(|cluster| cluster.revision),
        changes,
        replacement,
        obstacle,
        warnings: issues.warnings,
        ..Plan::to_create(redacted, account.account.simulated)
    };
    Ok(Draft {
        kind,
        document,
        outline,
        team_id,
        account,
        live: place.cluster.zip(history),
        plan,
        comparison,
        origin: None,
        is_recorded: false,
    })
}

/// Keeps the old spelling of each value whose meaning is unchanged, so that a respelling is not a change. A new cluster
/// gets the new spelling.
fn as_spelled_before(history: &History, new: Document) -> Document {
    let (kind, mut respelled) = (history.kind, new.clone());
    let means_the_same = |field: &str, new: &str, old: &str| kind.means_the_same(field, new, old);
    keep_spelling(spec_shape(kind), &mut respelled.spec, &history.current.spec, &means_the_same);
    let stays = |document| {
        history
            .differences(&history.current, document)
            .is_ok_and(|all| all.iter().all(|it| it.update != Update::Replace))
    };
    if respelled != new && stays(&respelled) { respelled } else { new }
}

/// Adds the errors and warnings about changing the running cluster in place.
fn check_change(
    cluster: &ClusterRow,
    history: &History,
    new: &Document,
    comparison: &mut compare::Comparison,
    issues: &mut Issues,
) -> Result<()> {
    let (applied, as_run) =
        (history.as_run(history.earlier.first().unwrap_or(&history.current))?, history.as_run(new)?);
    issues.follow_with(history.check_change(applied.spec, &as_run.spec)?);
    if cluster.observe_only {
        let labels = comparison.differences.iter_mut().filter(|it| path::is_within(&it.path, "labels"));
        labels.for_each(|label| label.update = Update::Local);
    } else if new.labels != history.current.labels {
        issues.follow_with(history.kind.check_relabel(&as_run.spec)?);
    }

    Ok(())
}

fn check_labels(document: &Document, issues: &mut Issues) {
    for key in document.labels.keys() {
        if let Some(fault) = reserved_key_fault(key) {
            issues.error(path::key("labels", key), fault);
        }
    }
}
