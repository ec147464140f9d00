//! Creates and edits a pipeline as YAML.

use askama::Template;
use axum::extract::State;
use muster_core::model::{Pipeline, Problem};

use super::address;
use crate::{
    app::{Error, Result, context::idempotency::Revisioned, pipelines, secrets::IfTaken, templates::Address},
    web::{
        Site,
        page::{Frame, Outcome, go_to, show, show_with},
        visitor::{Fields, Named, Posted, Visitor},
    },
};

#[derive(Template)]
#[template(path = "pipeline_editor.html")]
struct EditorPage<'a> {
    frame: Frame,
    /// `None` for a new pipeline.
    editing: Option<&'a Pipeline>,
    yaml: &'a str,
    problem: Option<&'a Problem>,
}

#[derive(Template)]
#[template(path = "pipeline_saved.html")]
struct SavedPage {
    frame: Frame,
    pipeline: Pipeline,
}

pub async fn blank(visitor: Visitor) -> Outcome {
    show(EditorPage { frame: visitor.frame(), editing: None, yaml: "", problem: None })
}

pub async fn create(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    save(&site, &visitor, None, &fields).await
}

pub async fn edit(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let pipeline = changeable(&site, &visitor, &name).await?;
    let yaml = &serde_saphyr::to_string(&pipelines::file_of(&pipeline)).map_err(anyhow::Error::from)?;
    show(EditorPage { frame: visitor.frame(), editing: Some(&pipeline), yaml, problem: None })
}

pub async fn replace(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let pipeline = changeable(&site, &visitor, &name).await?;
    save(&site, &visitor, Some(&pipeline), &fields).await
}

async fn changeable(site: &Site, visitor: &Visitor, name: &str) -> Result<Pipeline> {
    let pipeline = pipelines::view(&site.app, &visitor.actor, &Address::new(name)).await?;
    pipelines::may_change(&visitor.actor, &pipeline).map(|()| pipeline)
}

async fn save(site: &Site, visitor: &Visitor, editing: Option<&Pipeline>, fields: &Fields) -> Outcome {
    let at = editing.map(|pipeline| Address::new(pipeline.id));
    let if_taken = if editing.is_some() { IfTaken::Overwrite } else { IfTaken::Refuse };
    let saved = async { pipelines::save(&site.app, &visitor.actor, at.as_ref(), &fields.yaml()?, if_taken).await };
    match saved.await.map_err(Error::into_problem) {
        Ok(pipeline) if pipeline.warnings.is_empty() => go_to(address(&pipeline)),
        Ok(pipeline) => show(SavedPage { frame: visitor.frame(), pipeline }),
        Err(problem) => {
            let (yaml, problem) = (fields.raw("yaml"), Some(&problem));
            show_with(problem, EditorPage { frame: visitor.frame(), editing, yaml, problem })
        }
    }
}
