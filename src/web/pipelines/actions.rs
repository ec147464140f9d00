//! The buttons on a pipeline's page.

use axum::extract::State;
use muster_core::{
    model::{BackfillRequest, Code, DATE_VARIABLE, Issue, PipelineRunRequest},
    schema::{Tree, read_as},
};

use super::address;
use crate::{
    app::{Error, Result, pipelines, templates::Address},
    web::{
        Site,
        confirm::{self, Question},
        page::{Outcome, go_to},
        visitor::{Fields, Named, Posted},
    },
};

pub async fn run(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let request = run_request(&fields)?;
    let accepted = pipelines::start::by_hand(&site.app, &visitor.actor, &Address::new(name), &request).await?;
    go_to(format!("/runs/{}", accepted.run.id))
}

fn run_request(fields: &Fields) -> Result<PipelineRunRequest> {
    let mut variables = Tree::Map(Vec::new());
    for line in fields.raw("variables").lines().filter(|line| !line.trim().is_empty()) {
        let (name, value) = line.split_once('=').ok_or(Issue::new("variables", "expected NAME=VALUE on each line"))?;
        variables.set(name.trim(), Tree::text(value.trim()));
    }
    fields.get(DATE_VARIABLE).into_iter().for_each(|date| variables.set(DATE_VARIABLE, Tree::text(date)));
    Ok(read_as(&Tree::Map(vec![("variables".into(), variables)]))?)
}

pub async fn backfill(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let (app, actor, at) = (&site.app, &visitor.actor, &Address::new(name));
    let request = BackfillRequest { dry_run: !confirm::is_given(&fields), ..read_as(&fields.tree(&["from", "to"]))? };
    let backfill = pipelines::backfills::queue(app, actor, at, &request).await?;
    let pipeline = pipelines::view(app, actor, at).await?;
    if !request.dry_run {
        return go_to(address(&pipeline));
    }
    if backfill.queued.is_empty() {
        return Err(Error::refused(Code::Conflict, format!("These days need {}", backfill.in_words())).into());
    }
    let (name, at_once) = (&pipeline.definition.name, pipeline.definition.most_at_once());
    let title = format!("Backfill {name} from {} to {}?", request.from, request.to);
    let consequence = format!("{} Each run starts a cluster, {at_once} at a time.", backfill.in_words());
    confirm::ask(&visitor, &fields, Question { title, consequence, button: "Start the backfill" })
}

pub async fn cancel_backfill(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    let at = &Address::new(name);
    pipelines::backfills::cancel(&site.app, &visitor.actor, at).await?;
    go_to(address(&pipelines::view(&site.app, &visitor.actor, at).await?))
}

pub async fn pause(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let paused = fields.get("resume").is_none();
    go_to(address(&pipelines::set_paused(&site.app, &visitor.actor, &Address::new(name), paused).await?))
}

pub async fn delete(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let (app, actor, at) = (&site.app, &visitor.actor, &Address::new(name));
    if !confirm::is_given(&fields) {
        let pipeline = pipelines::view(app, actor, at).await?;
        pipelines::may_change(actor, &pipeline)?;
        let (title, consequence) =
            (format!("Delete {}?", pipeline.definition.name), pipeline.effect_of_delete().into());
        return confirm::ask(&visitor, &fields, Question { title, consequence, button: "Delete the pipeline" });
    }
    pipelines::delete(app, actor, at).await?;
    go_to("/pipelines")
}
