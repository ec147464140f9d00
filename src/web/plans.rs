//! Seeing a document's plan, and confirming it.

use askama::Template;
use axum::{extract::State, response::Redirect};
use muster_core::model::{Action, Cluster, Code, Plan, Problem};

use super::{
    Site,
    commands::Commands,
    draft::Draft,
    editor,
    page::{Frame, Outcome, go_to, show_with, why_not},
    refusals::Attempt,
    route::{Route, get, post},
    visitor::{Posted, Visitor},
};
use crate::app::{
    Error,
    clusters::{self, changes},
    context::lookup::Target,
    operations::audit,
    policies::admission,
};

pub fn routes() -> Vec<Route> {
    vec![get("/plan", Redirect::to("/new")), post("/plan", plan), post("/plan/apply", apply)]
}

#[derive(Template)]
#[template(path = "plan.html")]
struct PlanPage<'a> {
    frame: Frame,
    plan: Plan,
    commands: Commands,
    sealed: String,
    problem: Option<&'a Problem>,
}

async fn plan(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    page(&site, &visitor, Draft::posted(&site, &visitor, &fields)?, None).await
}

async fn apply(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    let draft = Draft::posted(&site, &visitor, &fields)?;
    let document = draft.whole()?;
    let [name, team] = ["name", "team"].map(|field| document.text_of(field).map(String::from));
    let attempt = Attempt {
        action: if draft.planned.is_some() { "cluster.update" } else { "cluster.create" },
        target: audit::Target {
            name: name.unwrap_or_default(),
            team: team.filter(|team| visitor.actor.is_in_any(std::slice::from_ref(team))),
        },
    };
    let result = match draft.planned {
        Some((id, revision)) => {
            let target = Target { if_revision: Some(vec![revision]), ..Target::new(id) };
            // Typing the cluster's name confirms the replacement.
            let consents = fields.get("replace").is_some_and(|typed| document.text_of("name") == Some(typed));
            changes::apply(&site.app, &visitor.actor, &target, &document, consents).await
        }
        None => changes::create(&site.app, &visitor.actor, &document).await,
    };
    let mut response = match result {
        Ok(accepted) => go_to(format!("/clusters/{}", accepted.cluster.id)),
        Err(Error::Refused(problem)) if problem.code == Code::ReplacementRequired => {
            let problem = Problem::new(problem.code, "To consent, type the cluster's name exactly.");
            page(&site, &visitor, draft, Some(&problem)).await
        }
        Err(error) => editor::page(&site, &visitor, &draft, Some(&error.into_problem())).await,
    }?;
    response.extensions_mut().insert(attempt);
    Ok(response)
}

/// Shows the plan, or the editor with the errors if planning fails.
pub async fn page(site: &Site, visitor: &Visitor, mut draft: Draft, problem: Option<&Problem>) -> Outcome {
    let planning = async {
        draft.whole()?;
        draft.catch_up(site, visitor).await?;
        draft.plan(site, visitor).await
    };
    match planning.await {
        Ok(mut plan) => {
            review(site, visitor, &mut plan).await?;
            draft.planned = plan.cluster_id.zip(plan.base_revision);
            let (commands, sealed) = (Commands::to_apply(&site.url, &plan), draft.seal(site, visitor)?);
            show_with(problem, PlanPage { frame: visitor.frame(), plan, commands, sealed, problem })
        }
        Err(error) => editor::page(site, visitor, &draft, Some(&error.into_problem())).await,
    }
}

/// Marks the plan as blocked if the visitor may not apply it, and records policy violations in the audit log.
pub async fn review(site: &Site, visitor: &Visitor, plan: &mut Plan) -> Result<(), Error> {
    if let Some(cluster) = plan.cluster_id {
        plan.obstacle =
            why_not(admission::may_change(&site.app, &visitor.actor, cluster).await)?.or(plan.obstacle.take());
    }
    audit::note_if_against_policy(&site.app, &visitor.actor, plan).await;
    Ok(())
}

/// The live cluster whose name `problem` says is taken.
pub async fn namesake(
    site: &Site,
    visitor: &Visitor,
    problem: Option<&Problem>,
    name: &str,
    team: Option<&str>,
) -> Option<Cluster> {
    problem.filter(|problem| problem.code == Code::NameTaken)?;
    let target = Target { team: team.map(Into::into), ..Target::new(name.trim()) };
    clusters::view(&site.app, &visitor.actor, &target).await.ok()
}
