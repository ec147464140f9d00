//! A team's secrets.

use askama::Template;
use axum::extract::State;
use muster_core::model::{Paging, Problem, Secret, TeamSecret};

use super::{
    Site,
    confirm::{self, Question},
    form::with_plain_line_ends,
    page::{Frame, Outcome, go_to, link, show_with},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    context::idempotency::Revisioned,
    identity::teams,
    secrets::{self, IfTaken},
};

pub fn routes() -> Vec<Route> {
    vec![get("/teams/{team}/secrets", list), post("/teams/{team}/secrets", change)]
}

#[derive(Template)]
#[template(path = "secrets.html")]
struct SecretsPage<'a> {
    frame: Frame,
    team: String,
    secrets: Vec<TeamSecret>,
    fields: &'a Fields,
    problem: Option<&'a Problem>,
}

impl SecretsPage<'_> {
    fn just_saved(&self) -> Option<&TeamSecret> {
        self.secrets.iter().find(|secret| self.fields.is("saved", &secret.name))
    }
}

async fn list(State(site): State<Site>, visitor: Visitor, Named(team): Named, query: Fields) -> Outcome {
    page(&site, &visitor, &team, &query, None).await
}

async fn change(State(site): State<Site>, Named(team): Named, Posted(visitor, fields): Posted) -> Outcome {
    let (app, actor, name) = (&site.app, &visitor.actor, fields.raw("name").trim());
    let team = teams::view(app, actor, &team).await?.name;
    let (address, deletes) = (format!("/teams/{team}/secrets"), fields.get("delete").is_some());
    let outcome = if !deletes {
        let value = Secret::as_typed(&with_plain_line_ends(fields.raw("value")));
        let if_taken = if fields.get("add").is_some() { IfTaken::Refuse } else { IfTaken::Overwrite };
        secrets::set(app, actor, (&team, name), &value, if_taken).await.map(drop)
    } else if confirm::is_given(&fields) {
        secrets::delete(app, actor, (&team, name), false).await
    } else {
        secrets::view(app, actor, &team, name).await?;
        let consequence = "A document that refers to it can no longer be applied. That cannot be undone.".into();
        return confirm::ask(
            &visitor,
            &fields,
            Question { title: format!("Delete {name}?"), consequence, button: "Delete" },
        );
    };
    match outcome {
        Ok(()) => go_to(link(&address, &[("saved", (!deletes).then_some(name))])),
        Err(error) => page(&site, &visitor, &team, &fields, Some(&error.into_problem())).await,
    }
}

async fn page(site: &Site, visitor: &Visitor, team: &str, fields: &Fields, problem: Option<&Problem>) -> Outcome {
    let team = teams::view(&site.app, &visitor.actor, team).await?.name;
    let secrets = secrets::list(&site.app, &visitor.actor, &team, &Paging::all()).await?.items;
    show_with(problem, SecretsPage { frame: visitor.frame(), team, secrets, fields, problem })
}
