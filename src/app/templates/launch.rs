//! Planning and launching a cluster from a template.

use std::collections::BTreeMap;

use muster_core::{
    model::{
        Accepted, Action, Code, Count, DATE_VARIABLE, GroupSpec, Issue, LaunchRequest, Origin, ParameterValue, Plan,
        Problem, TemplateDefinition, TemplateUse, path,
    },
    schema::{Tree, read, variables},
    templating::Blueprint,
};
use muster_providers::Kind;
use uuid::Uuid;

use super::{Address, earlier, find};
use crate::{
    app::{
        Actor, App, Error, Result,
        clusters::changes,
        context::kinds,
        documents::{
            self,
            templates::{self, open},
        },
        plans,
    },
    store::{
        Db,
        clusters::{self, ClusterRow},
        templates::TemplateRow,
    },
};

/// The reason that is shown when a launch would need a replacement.
const NO_REPLACEMENT: &str =
    "These values take a new cluster. Launch one under another name, or terminate this one first.";

pub async fn plan(app: &App, actor: &Actor, address: &Address, request: &LaunchRequest) -> Result<Plan> {
    let launch = Launch::prepare(app, &mut *app.db().await?, actor, address, request).await?;
    let blueprint = launch.blueprint()?;
    let (document, origin) = launch.render(&blueprint)?;
    let planned = plans::plan_launch(app, actor, &document, origin, request.update).await;
    let mut plan = planned.map_err(|error| reworded(error, &blueprint))?;
    blueprint.attribute(&mut plan.warnings);
    blueprint.attribute(&mut plan.violations);
    if plan.action == Action::Replace {
        plan.obstacle.get_or_insert(NO_REPLACEMENT.into());
    }
    Ok(plan)
}

pub async fn launch(app: &App, actor: &Actor, address: &Address, request: &LaunchRequest) -> Result<Accepted> {
    let launch = Launch::prepare(app, &mut *app.db().await?, actor, address, request).await?;
    let blueprint = launch.blueprint()?;
    let (document, origin) = launch.render(&blueprint)?;
    changes::launch(app, actor, &document, origin, request.update).await.map_err(|error| reworded(error, &blueprint))
}

/// The document that the template gives a pipeline's run. `date` goes to the parameter and the variable of that name.
pub(in crate::app) async fn for_pipeline(
    app: &App,
    db: &mut Db,
    actor: &Actor,
    (name, request): (&str, &LaunchRequest),
    date: &str,
) -> Result<(Tree, Origin)> {
    let mut launch = Launch::prepare(app, db, actor, &Address::new(name), request).await?;
    let variable = path::field(variables::KEY, DATE_VARIABLE);
    for parameter in
        launch.definition.parameters.iter().filter(|it| it.name == DATE_VARIABLE || it.paths.contains(&variable))
    {
        launch.request.parameters.entry(parameter.name.clone()).or_insert(ParameterValue(date.into()));
    }
    if let Some(declared) =
        launch.definition.document.get_mut(variables::KEY).and_then(|all| all.get_mut(DATE_VARIABLE))
    {
        *declared = date.into();
    }
    launch.render(&launch.blueprint()?)
}

/// One version of a template, and the request to launch that version.
struct Launch {
    kind: &'static dyn Kind,
    definition: TemplateDefinition,
    id: Uuid,
    version: i32,
    /// The request with its team resolved where possible. In an update, omitted values are the cluster's.
    request: LaunchRequest,
}

impl Launch {
    async fn prepare(
        app: &App,
        db: &mut Db,
        actor: &Actor,
        address: &Address,
        request: &LaunchRequest,
    ) -> Result<Self> {
        let mut newest = find(db, actor, &address.or_team(request.team.as_deref())).await?;
        let team = team_to_launch_in(actor, &newest, address, request)?;
        let live = if request.update { live_cluster(db, actor, &request.name, team.as_deref()).await? } else { None };
        // The name means the cluster's own template, even if the team has saved another with that name since.
        if let Some(cluster) = &live
            && let Some(own) = templates::newest(db, cluster).await?.filter(|own| own.name == address.name_or_id)
        {
            newest = own;
        }
        let row = match request.version {
            Some(seen) if seen != newest.version && request.allow_old => earlier(db, actor, &newest, seen).await?,
            Some(seen) if seen != newest.version => return Err(stale(&newest)),
            None if request.allow_old => return Err(Issue::new("version", "is required with `allow_old`").into()),
            _ => newest,
        };
        let definition = open(app, &row)?;
        let mut request = LaunchRequest { team, ..request.clone() };
        if let Some(cluster) = live {
            let mut kept = values_in_use(cluster, &definition);
            kept.append(&mut request.parameters);
            request.parameters = kept;
        }
        Ok(Self { kind: kinds::stored(definition.kind())?, definition, id: row.id, version: row.version, request })
    }

    fn blueprint(&self) -> Result<Blueprint<'_>> {
        templates::blueprint(&self.definition)
    }

    fn render(&self, blueprint: &Blueprint<'_>) -> Result<(Tree, Origin)> {
        let LaunchRequest { name, team, account, parameters, .. } = &self.request;
        let parameters = blueprint.values(parameters)?;
        let mut document = blueprint.render(&parameters).map_err(|mut faults| {
            blueprint.attribute(&mut faults);
            faults
        })?;
        if let Some((fixed, _)) =
            document.text_of("account").zip(account.as_ref()).filter(|(fixed, asked)| fixed != asked)
        {
            return Err(Issue::new("account", format!("the template launches in `{fixed}`")).into());
        }
        for (field, text) in [("name", Some(name)), ("team", team.as_ref()), ("account", account.as_ref())] {
            if let Some(text) = text {
                document.set(field, Tree::text(text));
            }
        }
        let as_read = documents::from_value(read(self.kind.document_shape(), &document).0)?;
        let groups = documents::outline(self.kind, &as_read, "")?.groups;
        let most = |count: &Count| (count.path.clone(), blueprint.most_at(&count.path).unwrap_or(count.value));
        let template = TemplateUse { name: self.definition.name.clone(), version: self.version, parameters };
        Ok((
            document,
            Origin {
                template,
                template_id: Some(self.id),
                largest: groups.iter().flat_map(GroupSpec::counts).map(most).collect(),
            },
        ))
    }
}

fn team_to_launch_in(
    actor: &Actor,
    row: &TemplateRow,
    address: &Address,
    request: &LaunchRequest,
) -> Result<Option<String>> {
    match (&row.team, request.team.as_ref().or(address.team.as_ref()), actor.me.teams.as_slice()) {
        (Some(own), Some(asked), _) if own != asked => {
            Err(Issue::new("team", format!("the template is for the team `{own}` alone")).into())
        }
        (Some(team), ..) | (None, Some(team), _) => Ok(Some(team.clone())),
        (None, None, [only]) => Ok(Some(only.name.clone())),
        (None, None, _) => Ok(None),
    }
}

async fn live_cluster(db: &mut Db, actor: &Actor, name: &str, team: Option<&str>) -> Result<Option<ClusterRow>> {
    let found = clusters::find(db, name, team, actor.visible_teams().as_deref()).await?;
    Ok(found.into_iter().find(|cluster| !cluster.state.has_ended()))
}

/// The parameter values that the cluster was launched with, if it came from a template of this name.
pub(in crate::app) fn values_in_use(
    cluster: ClusterRow,
    definition: &TemplateDefinition,
) -> BTreeMap<String, ParameterValue> {
    let used = cluster.origin.map(|origin| origin.template).filter(|used| used.name == definition.name);
    let values = used.into_iter().flat_map(|used| used.parameters);
    let known = values.filter(|(name, _)| definition.parameters.iter().any(|parameter| parameter.name == *name));
    known.map(|(name, value)| (name, ParameterValue(value))).collect()
}

fn stale(newest: &TemplateRow) -> Error {
    let detail = format!("The template is at version {} now. Plan again.", newest.version);
    Problem { title: "The template has changed meanwhile".into(), ..Problem::new(Code::StaleRevision, detail) }.into()
}

/// Rewords errors in terms of parameters, since the user never saw the document.
fn reworded(error: Error, blueprint: &Blueprint<'_>) -> Error {
    let Error::Refused(mut problem) = error else { return error };
    let has_own_detail = problem.has_own_detail();
    blueprint.attribute(&mut problem.errors);
    if problem.code == Code::ReplacementRequired {
        problem.detail = NO_REPLACEMENT.into();
    } else if !has_own_detail {
        problem.detail = Problem::of_fields(problem.code, problem.errors.clone()).detail;
    }
    Error::Refused(problem)
}
