//! Teams: their members, their policy and their usage.

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{
        BudgetState, Issue, Member, MemberRequest, Paging, Policy, Preview, Problem, Role, Rule, Team, TeamUsage,
        dollars,
    },
    policy::{Rulebook, budget_message},
    schema::{read_as, shape_of},
};
use muster_providers::KINDS;

use super::{
    Site,
    confirm::{self, Question},
    form::{self, Form},
    page::{Frame, Outcome, go_to, show_with},
    route::{Route, get, post},
    submission::REVISION,
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{Result, context::idempotency::Revisioned, identity::teams, policies, previews};

pub fn routes() -> Vec<Route> {
    vec![
        get("/teams", list),
        post("/teams", create),
        get("/teams/{team}", view),
        post("/teams/{team}/members", set_member),
        get("/teams/{team}/policy", edit_policy),
        post("/teams/{team}/policy", set_policy),
    ]
}

#[derive(Template)]
#[template(path = "teams.html")]
struct ListPage<'a> {
    frame: Frame,
    /// Each with the visitor's role in it.
    teams: Vec<(Team, Option<Role>)>,
    fields: &'a Fields,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "team.html")]
struct TeamPage<'a> {
    frame: Frame,
    team: Team,
    is_maintainer: bool,
    members: Vec<Member>,
    policy: Policy,
    /// A description of each rule, and the cluster kind that the rule is limited to, if any.
    rules: Vec<(Issue, Option<String>)>,
    usage: TeamUsage,
    fields: &'a Fields,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "policy.html")]
struct PolicyPage<'a> {
    frame: Frame,
    team: Team,
    revision: String,
    form: Form,
    preview: Option<Preview>,
    problem: Option<&'a Problem>,
}

/// A figure beside its limit, if it has one.
struct Gauge {
    label: &'static str,
    figure: String,
    /// The formatted limit, and the fraction that is used.
    limit: Option<(String, f64)>,
}

impl TeamPage<'_> {
    fn gauges(&self) -> [Gauge; 3] {
        let gauge = |label, used: f64, limit: Option<f64>, spell: fn(f64) -> String| Gauge {
            label,
            figure: spell(used),
            limit: limit.map(|limit| (spell(limit), if used < limit { used / limit } else { 1.0 })),
        };
        let Self { usage, policy, .. } = self;
        [
            gauge("Spent this month", usage.spent_this_month, policy.monthly_budget, dollars),
            gauge("Hourly cost reserved", usage.hourly_cost, policy.max_hourly_cost, dollars),
            gauge("Nodes reserved", usage.nodes as f64, policy.max_nodes.map(f64::from), |nodes| nodes.to_string()),
        ]
    }

    fn budget_message(&self) -> Option<String> {
        budget_message(self.usage.spent_this_month, self.policy.monthly_budget?)
    }
}

async fn list(State(site): State<Site>, visitor: Visitor) -> Outcome {
    list_page(&site, &visitor, &Fields::default(), None).await
}

async fn create(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    match async { teams::create(&site.app, &visitor.actor, &read_as(&fields.tree(&["name"]))?).await }.await {
        Ok(team) => go_to(format!("/teams/{}", team.name)),
        Err(error) => list_page(&site, &visitor, &fields, Some(&error.into_problem())).await,
    }
}

async fn view(State(site): State<Site>, visitor: Visitor, Named(team): Named) -> Outcome {
    team_page(&site, &visitor, &team, &Fields::default(), None).await
}

async fn set_member(State(site): State<Site>, Named(team): Named, Posted(visitor, fields): Posted) -> Outcome {
    let (app, actor, user) = (&site.app, &visitor.actor, fields.raw("user").trim().to_lowercase());
    let removes = fields.get("remove").is_some();
    if removes && !confirm::is_given(&fields) {
        let team = teams::view(app, actor, &team).await?;
        actor.may_maintain(team.id)?;
        let consequence =
            "They can no longer see or change the team's clusters. Their own clusters keep running.".into();
        let title = format!("Remove {user} from {}?", team.name);
        return confirm::ask(&visitor, &fields, Question { title, consequence, button: "Remove" });
    }
    let change = async {
        if removes {
            return teams::remove_member(app, actor, &team, &user).await;
        }
        let MemberRequest { role } = read_as(&fields.tree(&["role"]))?;
        match fields.get("add") {
            Some(_) => teams::add_member(app, actor, &team, &user, role).await.map(drop),
            None => teams::set_member(app, actor, &team, &user, role).await.map(drop),
        }
    };
    match change.await {
        Ok(()) if user == actor.me.name => go_to("/teams"),
        Ok(()) => go_to(format!("/teams/{team}")),
        Err(error) => team_page(&site, &visitor, &team, &fields, Some(&error.into_problem())).await,
    }
}

async fn edit_policy(State(site): State<Site>, visitor: Visitor, Named(team): Named) -> Outcome {
    let policy = policies::view(&site.app, &visitor.actor, &team).await?;
    visitor.actor.may_oversee()?;
    let mut fields = form::filled(shape_of::<Policy>(), &serde_json::json!(policy));
    fields.set("rules", rules_as_yaml(&policy)?);
    fields.set(REVISION, policy.revision());
    policy_page(&site, &visitor, &team, &fields, Ok(None)).await
}

async fn set_policy(State(site): State<Site>, Named(team): Named, Posted(visitor, fields): Posted) -> Outcome {
    let outcome = async {
        let (app, actor, input) = (&site.app, &visitor.actor, &form::read(shape_of::<Policy>(), &fields)?);
        match fields.get("preview") {
            Some(_) => previews::of_policy(app, actor, &team, input).await.map(Some),
            None => policies::set(app, actor, &team, input).await.map(|_| None),
        }
    };
    match outcome.await {
        Ok(None) => go_to(format!("/teams/{team}")),
        outcome => policy_page(&site, &visitor, &team, &fields, outcome).await,
    }
}

async fn list_page(site: &Site, visitor: &Visitor, fields: &Fields, problem: Option<&Problem>) -> Outcome {
    let own_role = |team: &Team| visitor.actor.me.teams.iter().find(|own| own.id == team.id).map(|own| own.role);
    let all = teams::list(&site.app, &visitor.actor, &Paging::all()).await?.items;
    let teams = all.into_iter().map(|team| (team.clone(), own_role(&team))).collect();
    show_with(problem, ListPage { frame: visitor.frame(), teams, fields, problem })
}

async fn team_page(site: &Site, visitor: &Visitor, name: &str, fields: &Fields, problem: Option<&Problem>) -> Outcome {
    let (app, actor) = (&site.app, &visitor.actor);
    let (team, policy) = (teams::view(app, actor, name).await?, policies::view(app, actor, name).await?);
    let page = TeamPage {
        frame: visitor.frame(),
        is_maintainer: actor.maintains(team.id),
        members: teams::members(app, actor, name, &Paging::all()).await?.items,
        usage: policies::usage(app, actor, name).await?,
        rules: policy.rules.iter().filter_map(|rule| Some((in_words(rule)?, rule.kind.clone()))).collect(),
        team,
        policy,
        fields,
        problem,
    };
    show_with(problem, page)
}

async fn policy_page(
    site: &Site,
    visitor: &Visitor,
    name: &str,
    fields: &Fields,
    outcome: Result<Option<Preview>>,
) -> Outcome {
    let (preview, problem) = outcome.map_or_else(|error| (None, Some(error.into_problem())), |preview| (preview, None));
    let (team, problem) = (teams::view(&site.app, &visitor.actor, name).await?, problem.as_ref());
    let form = Form::new(shape_of::<Policy>(), fields, problem, &[]);
    show_with(
        problem,
        PolicyPage { frame: visitor.frame(), team, revision: fields.raw(REVISION).into(), form, preview, problem },
    )
}

fn in_words(rule: &Rule) -> Option<Issue> {
    let alone = std::slice::from_ref(rule);
    KINDS.iter().find_map(|kind| Rulebook::new(alone, kind.about().name, kind.document_shape()).in_words().pop())
}

fn rules_as_yaml(policy: &Policy) -> Result<String> {
    let yaml = (!policy.rules.is_empty()).then(|| serde_saphyr::to_string(&policy.rules)).transpose();
    Ok(yaml.map_err(anyhow::Error::from)?.unwrap_or_default())
}
