//! Saves, pauses and deletes pipelines. A save plans one run, so that a mistake shows now and not at night.

use anyhow::anyhow;
use muster_core::{
    model::{Code, Issue, Issues, Pipeline, PipelineDefinition, Problem, REDACTED, StepSpec, path},
    schema::{Tree, read, references, shape_of, written_secrets},
};
use serde_json::json;
use uuid::Uuid;

use super::{
    entry, find, lock, may_change,
    recipe::{self, Recipe, Values},
    schedule, shown,
    start::may_pass,
};
use crate::{
    app::{
        Actor, App, Error, Result,
        context::lookup::team_to_work_in,
        documents,
        policies::ceilings,
        runs::{Prepared, check_account_of_pipeline},
        secrets::IfTaken,
        templates::Address,
        uploads,
    },
    store::{
        self, Db,
        pipelines::{self, PipelineRow, Saved},
    },
};

/// A pipeline as it would be saved.
pub(in crate::app) struct Drafted {
    pub old: Option<PipelineRow>,
    /// Without secrets.
    pub definition: PipelineDefinition,
    pub account: String,
    /// Whether the document differs from the stored one, if only in a secret.
    pub has_new_document: bool,
    pub warnings: Vec<Issue>,
    run: Prepared,
    team_id: Uuid,
    account_id: Uuid,
    document: Option<Tree>,
    secrets: Vec<String>,
}

/// Creates or replaces the pipeline that `address` names, or else the one that the input names.
pub async fn save(
    app: &App,
    actor: &Actor,
    address: Option<&Address>,
    input: &Tree,
    if_taken: IfTaken,
) -> Result<Pipeline> {
    actor.may_write()?;
    let mut db = app.db().await?;
    let input = addressed(&mut db, actor, address, input).await?;
    let mut drafted = draft(app, &mut db, actor, &input).await?;
    drop(db);
    if drafted.warnings.iter().any(|it| it.message.contains(ceilings::UNREAD)) {
        drafted.run.read_policies(app, actor).await?;
        drafted = draft(app, &mut *app.db().await?, actor, &input).await?;
    }
    let Drafted { definition, team_id, account_id, secrets, .. } = &drafted;
    let taken =
        || Error::of_field(Code::NameTaken, "name", format!("the team already has a pipeline `{}`", definition.name));

    let mut tx = app.begin().await?;
    let id = drafted.old.as_ref().map_or_else(Uuid::now_v7, |old| old.id);
    match (&drafted.old, pipelines::lock(&mut tx, id).await?) {
        (Some(_), _) if if_taken == IfTaken::Refuse => return Err(taken()),
        (Some(old), Some(now)) if old.version == now.version => {
            actor.check_revision(&shown(&now))?;
            schedule::advance(&mut tx, &now).await?;
        }
        (None, _) if actor.if_match.is_none() => {}
        _ => return Err(actor.lost_race::<Pipeline>().into()),
    }
    let sealed = drafted.document.as_ref().map(|it| app.key.seal(&recipe::place(id), &it.to_string())).transpose()?;
    let saved = Saved {
        id,
        team_id: *team_id,
        owner_id: actor.me.id,
        account_id: *account_id,
        shown: definition,
        sealed,
        secrets,
    };
    match pipelines::save(&mut tx, saved).await {
        Err(error) if store::violates(&error, pipelines::NAME_INDEX) => return Err(taken()),
        result => result?,
    }
    let row = schedule::restart(&mut tx, actor, id, drafted.old.as_ref()).await?;
    let detail =
        json!({"cron": definition.cron, "paused": definition.paused, "former_owner": drafted.old.map(|old| old.owner)});
    tx.commit_for(actor, entry("pipeline.save", &row, detail), Pipeline { warnings: drafted.warnings, ..shown(&row) })
        .await
}

/// The owner stays. Backfills go on, and the pipeline can still be started by hand.
pub async fn set_paused(app: &App, actor: &Actor, address: &Address, paused: bool) -> Result<Pipeline> {
    let (mut tx, old) = lock(app, actor, address).await?;
    actor.check_revision(&shown(&old))?;
    schedule::advance(&mut tx, &old).await?;
    pipelines::set_paused(&mut tx, old.id, paused).await?;
    let row = schedule::restart(&mut tx, actor, old.id, Some(&old)).await?;
    tx.commit_for(actor, entry(if paused { "pipeline.pause" } else { "pipeline.resume" }, &row, json!({})), shown(&row))
        .await
}

pub async fn delete(app: &App, actor: &Actor, address: &Address) -> Result<()> {
    let (mut tx, row) = lock(app, actor, address).await?;
    actor.check_revision(&shown(&row))?;
    pipelines::delete(&mut tx, row.id).await?;
    tx.commit_for(actor, entry("pipeline.delete", &row, json!({})), ()).await
}

/// The input, with the name and the team that the request's address gives.
async fn addressed(db: &mut Db, actor: &Actor, address: Option<&Address>, input: &Tree) -> Result<Tree> {
    let (Some(address), mut input) = (address, input.clone()) else { return Ok(input.clone()) };
    let (mut name, mut team) = (address.name_or_id.clone(), address.team.clone());
    if Uuid::try_parse(&name).is_ok() {
        let row = find(db, actor, address).await?;
        (name, team) = (row.name, Some(row.team));
    }
    for (field, addressed) in [("name", Some(name)), ("team", team)] {
        match (input.text_of(field), addressed) {
            (Some(given), Some(addressed)) if given != addressed => {
                let message = format!("must stay `{addressed}`. For `{given}`, save a new pipeline");
                return Err(Issue::new(field, message).into());
            }
            (_, addressed) => addressed.into_iter().for_each(|text| input.set(field, Tree::text(text))),
        }
    }
    Ok(input)
}

/// Reads and checks a pipeline without saving it.
pub(in crate::app) async fn draft(app: &App, db: &mut Db, actor: &Actor, input: &Tree) -> Result<Drafted> {
    let (mut definition, written, mut warnings) = read_definition(input)?;
    let named = definition.team.as_deref().or(written.as_ref().and_then(|it| it.text_of("team")));
    let team = team_to_work_in(db, actor, named.filter(|name| !name.contains('\0'))).await?;
    let old = pipelines::find(db, &definition.name, Some(&[team.id])).await?.pop();
    old.iter().try_for_each(|old| may_change(actor, &shown(old)))?;
    let team_name = team.name;
    definition.team = Some(team_name.clone());
    definition.paused = Some(definition.paused.or(old.as_ref().and_then(|old| old.definition().paused)) == Some(true));

    let stored = old.as_ref().map(|old| Recipe::of(app, old)).transpose()?.and_then(|recipe| recipe.document);
    let mut recipe = Recipe { definition: &definition, document: written.clone(), account: None };
    if let (Some(written), Some(document)) = (&written, &mut recipe.document) {
        written_secrets::restore(document, stored.as_ref().unwrap_or(&Tree::Null));
        refuse(written_secrets::unkept(written, document, "document", &|kept| kept.as_text() != Some(REDACTED)))?;
        refuse(written_secrets::moved_variables(written, stored.as_ref().unwrap_or(&Tree::Null), "document"))?;
        warnings.extend(check_name_and_team(&definition, document)?);
    }
    let today = definition.times()?.day_of(store::now(db).await?);
    let mut planned = recipe.draft(app, db, actor, today).await;
    // A second account of the team must not make the choice unclear.
    if let (Err(_), Some(account)) = (&planned, old.as_ref().and_then(|old| old.account.as_deref())) {
        recipe.account = Some(account);
        planned = recipe.draft(app, db, actor, today).await.or(planned);
    }
    let (prepared, run) = planned?;
    let account = &run.account.account;
    check_account_of_pipeline(&run, account.id).map_err(|issue| recipe.located(issue))?;
    let plan = run.shown(app, db, actor).await?;
    if let Some(obstacle) = plan.obstacle {
        return Err(Error::refused(Code::ReadOnly, obstacle));
    }
    // What the team runs at this moment says nothing about a due time.
    let (passing, lasting): (Vec<_>, Vec<_>) =
        plan.violations.into_iter().partition(|it| may_pass(it) || it.path == "policy.monthly_budget");
    if !lasting.is_empty() {
        return Err(
            recipe.reworded(Problem::of_fields(Code::PolicyViolation, lasting).in_team(definition.team_name()).into())
        );
    }
    let of_plan = plan.warnings.into_iter().chain(passing);
    warnings.extend(of_plan.map(|issue| recipe.located(issue)));
    warnings.extend(plan.approval.map(|why| Issue::new("", format!("Each run will wait for approval. {why}"))));

    warnings.extend(dates_of_other_tools(&run.document.steps).map(|issue| recipe.located(issue)));

    let (shape, mut document) = (run.kind.document_shape(), recipe.document);
    // With their URIs, the files stay in reach when the account gets another `staging_uri`.
    if let Some((steps, staging)) =
        document.as_mut().and_then(|it| it.get_mut("steps")).zip(uploads::staging_of(app, account).ok())
    {
        uploads::references::resolve_as_written(steps, &staging, &team_name);
    }
    if let Some((written, document)) = written.as_ref().zip(document.as_ref()) {
        let dated = recipe::with_variables(document.clone(), today, &Values::new())?;
        let mut hidden = written_secrets::hidden(shape, (document, &dated), &*documents::without_variables(&dated)?);
        // A kept value must stay hidden, or `[redacted]` would be a way to read it.
        refuse(written_secrets::unkept(written, &hidden, "document", &|it| it.as_text() == Some(REDACTED)))?;
        hidden.keep_spelling();
        definition.document = Some(serde_json::from_str(&hidden.to_string()).map_err(anyhow::Error::from)?);
    }
    let secrets = references::find(shape, &run.document.to_value()).into_iter().map(|it| it.name);
    Ok(Drafted {
        has_new_document: document.as_ref().map(Tree::to_string) != stored.as_ref().map(Tree::to_string),
        secrets: secrets.filter(|_| document.is_some()).collect(),
        account: run.account.account.name,
        account_id: run.account.account.id,
        run: prepared,
        team_id: team.id,
        old,
        definition,
        document,
        warnings,
    })
}

/// The definition without its document, that document as it was written, and the warnings.
fn read_definition(input: &Tree) -> Result<(PipelineDefinition, Option<Tree>, Vec<Issue>)> {
    let mut input = input.clone();
    // The editor takes a file as it is.
    if input.text_of("object") == Some("pipeline") {
        input.remove("object");
    }
    // Only the shape of its kind can read the document.
    let document = input.remove("document").filter(|it| *it != Tree::Null);
    let (value, Issues { mut errors, warnings }) = read(shape_of::<PipelineDefinition>(), &input);
    let definition: PipelineDefinition =
        serde_json::from_value(value).map_err(|_| anyhow!("a pipeline does not fit its own shape"))?;
    match definition.times() {
        Ok(times) if times.after(chrono::Utc::now()).next().is_none() => {
            errors.push(Issue::new("cron", "is never due"))
        }
        Ok(_) => {}
        Err(faults) => errors.extend(faults),
    }
    let only_for_templates =
        [("parameters", !definition.parameters.is_empty()), ("account", definition.account.is_some())];
    match (&document, &definition.template) {
        (None, None) => errors.push(Issue::new("document", "is required, unless there is a `template`")),
        (Some(_), Some(_)) => errors.push(Issue::new("template", "cannot go together with `document`")),
        (Some(Tree::Map(_)), None) => errors.extend(
            only_for_templates
                .iter()
                .filter(|(_, is_set)| *is_set)
                .map(|(field, _)| Issue::new(*field, "is for a `template`. A `document` has its own")),
        ),
        (Some(_), None) => {
            errors.push(Issue::new("document", "expected the fields of a run's document, such as `kind` and `steps`"))
        }
        (None, Some(_)) => {}
    }
    refuse(errors).map(|()| (definition, document, warnings))
}

/// Returns a warning if the document has a name of its own.
fn check_name_and_team(definition: &PipelineDefinition, document: &Tree) -> Result<Option<Issue>, Issue> {
    if let Some(team) = document.text_of("team").filter(|team| *team != definition.team_name()) {
        return Err(Issue::new(
            "document.team",
            format!("is `{team}`, but the pipeline's team is `{}`", definition.team_name()),
        ));
    }
    let message = format!("is not used: the runs have the pipeline's name, `{}`", definition.name);
    Ok(document
        .text_of("name")
        .filter(|name| *name != definition.name)
        .map(|_| Issue::new(path::field("document", "name"), message)))
}

/// Such an argument would be the same text on every day.
fn dates_of_other_tools(steps: &[StepSpec]) -> impl Iterator<Item = Issue> {
    let has_one = |arg: &String| ["${date}", "{{ds", "{{ ds", "{{date", "{{ date"].iter().any(|it| arg.contains(it));
    let message = "has a placeholder that Muster leaves as it is. For the day of the due time, write `${var.date}`";
    let found = steps.iter().enumerate().filter(move |(_, step)| step.args.iter().any(has_one));
    found.map(move |(index, _)| Issue::new(format!("steps[{index}].args"), message))
}

fn refuse(errors: Vec<Issue>) -> Result<()> {
    if errors.is_empty() { Ok(()) } else { Err(errors.into()) }
}
