//! A template's page: the form, the confirmation with the cost, and the launch.

use axum::extract::State;
use muster_core::{
    model::{
        Account, Action, Cluster, Code, LaunchRequest, Parameter, ParameterType, ParameterValue, Plan, Problem,
        Template,
    },
    schema::{Tree, read_as},
    templating,
};
use uuid::Uuid;

use super::as_yaml;
use crate::{
    app::{
        Actor, Error, Result, clusters,
        context::lookup::{self, Target},
        identity::teams,
        policies::admission,
        templates::{self, Address},
    },
    web::{
        Site,
        commands::Commands,
        draft::Draft,
        editor,
        page::{Frame, Outcome, go_to, show, show_with, why_not},
        plans,
        visitor::{Fields, Named, Posted, Visitor},
    },
};

/// The fields of the form besides the parameters.
const FIELDS: [&str; 6] = ["name", "team", "account", "version", "allow_old", "update"];

/// In an update, the cluster and the revision that the plan was made against.
const PLANNED: &str = "planned";

#[derive(askama::Template)]
#[template(path = "template.html")]
struct FormPage<'a> {
    frame: Frame,
    template: Template,
    yaml: String,
    is_old: bool,
    manages: bool,
    teams: Vec<String>,
    accounts: Vec<Account>,
    asks_for_account: bool,
    why_not: Option<String>,
    why_no_editor: Option<String>,
    namesake: Option<Cluster>,
    fields: &'a Fields,
    problem: Option<&'a Problem>,
}

#[derive(askama::Template)]
#[template(path = "template_plan.html")]
struct PlanPage<'a> {
    frame: Frame,
    template: Template,
    plan: Plan,
    commands: Commands,
    fields: &'a Fields,
}

/// Where a visitor can launch.
pub struct Options {
    /// The visitor's own teams come first.
    teams: Vec<String>,
    accounts: Vec<Account>,
    actor: Actor,
}

impl Options {
    pub async fn of(site: &Site, Visitor { actor, .. }: &Visitor) -> Result<Self> {
        let teams = teams::open_to(&site.app, actor).await?;
        Ok(Self { teams, accounts: lookup::visible_accounts(&site.app, actor).await?, actor: actor.clone() })
    }

    /// A request for estimating the cost. It uses the first suitable team and account, and a random cluster name.
    pub fn at_defaults(&self, template: &Template) -> LaunchRequest {
        let pair = |team: String| Some((self.accounts_for(template, std::slice::from_ref(&team)).pop()?.name, team));
        let (account, team) = self.teams_for(template).into_iter().find_map(pair).unzip();
        let account = account.filter(|_| !template.definition.names_account());
        let name = format!("cost-{:08x}", Uuid::new_v4().as_fields().0);
        LaunchRequest { name, team, account, ..LaunchRequest::default() }
    }

    pub fn why_not(&self, template: &Template) -> Option<String> {
        let account = template.definition.account().map(|name| format!(" called {name}")).unwrap_or_default();
        match self.teams.iter().any(|team| is_for(template, team)) {
            false => Some("Only a team's members and maintainers can launch it.".into()),
            true if self.teams_for(template).is_empty() => Some(format!(
                "Your team has no {} account{account}. An admin has to grant it one first.",
                template.kind
            )),
            true => None,
        }
    }

    /// The teams that may use the template and have a suitable account.
    fn teams_for(&self, template: &Template) -> Vec<String> {
        let has_account = |team: &&String| !self.accounts_for(template, std::slice::from_ref(team)).is_empty();
        self.teams.iter().filter(|team| is_for(template, team)).filter(has_account).cloned().collect()
    }

    fn accounts_for(&self, template: &Template, teams: &[String]) -> Vec<Account> {
        let fits = |it: &&Account| {
            it.kind == template.kind && !it.read_only && teams.iter().any(|team| self.actor.may_use(it, team))
        };
        let is_named = |it: &&Account| template.definition.account().is_none_or(|name| name == it.name);
        self.accounts.iter().filter(fits).filter(is_named).cloned().collect()
    }
}

fn is_for(template: &Template, team: &str) -> bool {
    template.definition.team.as_ref().is_none_or(|own| own == team)
}

impl FormPage<'_> {
    fn is_update(&self) -> bool {
        self.fields.get("update").is_some()
    }

    /// Text that has a default can be left blank, and then takes the default.
    fn is_optional(&self, control: &str) -> bool {
        let mut all = self.template.definition.parameters.iter();
        all.any(|it| control_of(it) == control && it.value_type == ParameterType::String && it.default.is_some())
    }

    fn errors(&self, name: &str) -> Vec<&str> {
        let errors = self.problem.iter().flat_map(|problem| &problem.errors);
        errors.filter(|issue| issue.path == name).map(|issue| issue.message.as_str()).collect()
    }
}

impl PlanPage<'_> {
    /// What the form sent, to send it again.
    fn hidden(&self) -> Vec<(String, &str)> {
        let parameters = self.template.definition.parameters.iter().map(control_of);
        let names = FIELDS.into_iter().chain([PLANNED]).map(String::from).chain(parameters);
        names.filter_map(|name| self.fields.sent(&name).map(|value| (name, value))).collect()
    }
}

/// The launch form. `?version=` selects an earlier version, and `?name=` prefills the name.
pub async fn blank(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let mut fields = Fields::default();
    fields.set("name", query.raw("name"));
    if let Some(version) = query.get("version") {
        fields.set("version", version);
        fields.set("allow_old", true);
    }
    form(&site, &visitor, &Address::new(name), &fields, None).await
}

/// The form as an update of a cluster, filled in with its values.
pub async fn of_cluster(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(name)).await?;
    let not_launched = || Error::refused(Code::NotFound, "The cluster was not launched from a template.");
    let (used, mut fields) = (cluster.template.ok_or_else(not_launched)?, Fields::default());
    fields.set("name", &cluster.name);
    fields.set("team", &cluster.team);
    fields.set("account", &cluster.account);
    if !cluster.state.has_ended() {
        fields.set("update", true);
    }
    used.parameters.into_iter().for_each(|(name, value)| fields.set(&templating::at(&name), ParameterValue(value)));
    let template = templates::of_cluster(&site.app, &visitor.actor, cluster.id).await?;
    form(&site, &visitor, &Address::new(template.id), &fields, None).await
}

pub async fn revise(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    form(&site, &visitor, &Address::new(name), &fields, None).await
}

pub async fn plan(State(site): State<Site>, Named(name): Named, Posted(visitor, mut fields): Posted) -> Outcome {
    let (template, _) = chosen(&site, &visitor, &Address::new(name), &fields).await?;
    let address = Address::new(template.id);
    if fields.get("version").is_none() {
        fields.set("version", template.version);
    }
    match async { templates::plan(&site.app, &visitor.actor, &address, &request_in(&fields)?).await }.await {
        Ok(plan) if fields.is("_view", "form") => {
            let draft = Draft { opened: plan.cluster_id.zip(plan.base_revision), ..Draft::of_document(&plan.document) };
            editor::page(&site, &visitor, &draft, None).await
        }
        Ok(mut plan) => {
            plans::review(&site, &visitor, &mut plan).await?;
            fields.set(PLANNED, basis_of(&plan));
            let commands = Commands::to_launch(&site.url, &template, &request_in(&fields)?);
            show(PlanPage { frame: visitor.frame(), template, plan, commands, fields: &fields })
        }
        Err(error) => form(&site, &visitor, &address, &fields, Some(&error.into_problem())).await,
    }
}

pub async fn launch(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let address = Address::new(name);
    let launch = async {
        let mut request = request_in(&fields)?;
        if let Some(planned) = fields.sent(PLANNED).filter(|_| request.update) {
            if planned != basis_of(&templates::plan(&site.app, &visitor.actor, &address, &request).await?) {
                return Err(Error::refused(
                    Code::StaleRevision,
                    "The cluster was changed or ended after you saw the plan. Plan again.",
                ));
            }
            request.update = !planned.is_empty();
        }
        templates::launch(&site.app, &visitor.actor, &address, &request).await
    };
    match launch.await {
        Ok(accepted) => go_to(format!("/clusters/{}", accepted.cluster.id)),
        Err(error) => form(&site, &visitor, &address, &fields, Some(&error.into_problem())).await,
    }
}

fn basis_of(plan: &Plan) -> String {
    plan.cluster_id.zip(plan.base_revision).map(|(id, revision)| format!("{id}.{revision}")).unwrap_or_default()
}

async fn form(
    site: &Site,
    visitor: &Visitor,
    address: &Address,
    fields: &Fields,
    problem: Option<&Problem>,
) -> Outcome {
    let (template, is_old) = chosen(site, visitor, address, fields).await?;
    let options = Options::of(site, visitor).await?;
    let teams = options.teams_for(&template);
    let has_several = |team: &String| options.accounts_for(&template, std::slice::from_ref(team)).len() > 1;
    let (app, actor, team) = (&site.app, &visitor.actor, fields.get("team"));
    let live = match fields.get("update") {
        Some(_) => {
            clusters::view(app, actor, &Target { team: team.map(Into::into), ..Target::new(fields.raw("name")) })
                .await
                .ok()
        }
        None => None,
    };
    let refusal = match &live {
        Some(cluster) => why_not(admission::may_change(app, actor, cluster.id).await)?,
        None => options.why_not(&template),
    };
    let is_offered = |name: &str| live.as_ref().map_or_else(|| teams.iter().any(|it| it == name), |it| it.team == name);
    let page = FormPage {
        why_no_editor: why_not(admission::teams_for_documents_among(app, actor, is_offered).await)?,
        why_not: refusal,
        namesake: plans::namesake(site, visitor, problem, fields.raw("name"), team).await,
        frame: visitor.frame(),
        yaml: as_yaml(&template.definition)?,
        is_old,
        manages: templates::manages(&visitor.actor, template.definition.team.as_deref()),
        accounts: options.accounts_for(&template, &teams),
        asks_for_account: !template.definition.names_account() && teams.iter().any(has_several),
        teams,
        template,
        fields,
        problem,
    };
    show_with(problem, page)
}

/// The template version that the form uses, and whether a newer version exists.
async fn chosen(site: &Site, visitor: &Visitor, address: &Address, fields: &Fields) -> Result<(Template, bool)> {
    let newest = templates::view(&site.app, &visitor.actor, address).await?;
    let asked = fields.get("allow_old").and(fields.get("version")).and_then(|number| number.parse::<i32>().ok());
    match asked.filter(|number| *number != newest.version) {
        Some(number) => Ok((templates::version(&site.app, &visitor.actor, address, number).await?, true)),
        None => Ok((newest, false)),
    }
}

fn request_in(fields: &Fields) -> Result<LaunchRequest> {
    fields.check_size()?;
    let given = |name: &str| (name.to_owned(), fields.raw(&format!("parameters.{name}")).to_owned());
    let mut request = fields.tree(&FIELDS);
    request.set("parameters", Tree::from_pairs(fields.with_prefix("parameters.").into_iter().map(given)));
    Ok(read_as(&request)?)
}

/// A control's name is the path under which errors in its value are reported.
fn control_of(parameter: &Parameter) -> String {
    templating::at(&parameter.name)
}

/// What was typed, or else the default.
fn value_of(parameter: &Parameter, fields: &Fields) -> String {
    let default = || parameter.default.as_ref().map(ToString::to_string).unwrap_or_default();
    fields.get(&control_of(parameter)).map_or_else(default, Into::into)
}
