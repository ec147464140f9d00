//! Starts a run from a document that is typed or pasted, after a look at its plan.

use askama::Template;
use axum::extract::State;
use muster_core::model::{Action, Plan, Problem};

use crate::{
    app::{Error, runs},
    web::{
        Site, confirm,
        page::{Frame, Outcome, go_to, show, show_with},
        visitor::{Posted, Visitor},
    },
};

#[derive(Template)]
#[template(path = "run_editor.html")]
struct EditorPage<'a> {
    frame: Frame,
    yaml: &'a str,
    plan: Option<Plan>,
    problem: Option<&'a Problem>,
}

pub async fn blank(visitor: Visitor) -> Outcome {
    show(EditorPage { frame: visitor.frame(), yaml: "", plan: None, problem: None })
}

pub async fn plan_or_start(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    let (app, actor, yaml) = (&site.app, &visitor.actor, fields.raw("yaml"));
    let outcome = async {
        let input = fields.yaml()?;
        if confirm::is_given(&fields) {
            return Ok(go_to(format!("/runs/{}", runs::start(app, actor, &input).await?.run.id)));
        }
        let plan = Some(runs::plan(app, actor, &input).await?);
        Ok(show(EditorPage { frame: visitor.frame(), yaml, plan, problem: None }))
    };
    outcome.await.unwrap_or_else(|error: Error| {
        let problem = Some(&error.into_problem());
        show_with(problem, EditorPage { frame: visitor.frame(), yaml, plan: None, problem })
    })
}
