//! The pages of templates: the list, and what maintainers do. `launch` has a template's own page.

mod launch;

use axum::extract::State;
use muster_core::model::{Code, Paging, Preview, Problem, Starter, Template, TemplateDefinition};

use super::{
    Site,
    page::{Frame, Outcome, PageError, go_to, link, show, show_with},
    route::{Route, get, post},
    visitor::{Fields, Named, Posted, Visitor},
};
use crate::app::{
    Error, Result,
    context::idempotency::Revisioned,
    previews,
    templates::{self, Address, starters},
};

pub fn routes() -> Vec<Route> {
    vec![
        get("/templates", list),
        get("/templates/new", blank),
        post("/templates/new", create),
        get("/templates/{template}", launch::blank),
        post("/templates/{template}", launch::revise),
        post("/templates/{template}/plan", launch::plan),
        post("/templates/{template}/launch", launch::launch),
        get("/templates/{template}/edit", edit),
        post("/templates/{template}/edit", replace),
        get("/templates/{template}/versions", versions),
        get("/templates/{template}/delete", confirm_delete),
        post("/templates/{template}/delete", delete),
        get("/clusters/{cluster}/template", launch::of_cluster),
    ]
}

#[derive(askama::Template)]
#[template(path = "templates.html")]
struct ListPage {
    frame: Frame,
    /// Each with its hourly cost at the defaults, where that is known, and why the visitor cannot launch it.
    templates: Vec<(Template, Option<f64>, Option<String>)>,
    starters: Vec<Starter>,
    more: Option<String>,
}

#[derive(askama::Template)]
#[template(path = "template_editor.html")]
struct EditorPage<'a> {
    frame: Frame,
    /// `None` for a new template.
    editing: Option<&'a Template>,
    yaml: &'a str,
    preview: Option<Preview>,
    /// The revision that the editor was opened at. A preview must not hide a save by somebody else.
    previewed_at: Option<&'a str>,
    problem: Option<&'a Problem>,
}

#[derive(askama::Template)]
#[template(path = "template_versions.html")]
struct VersionsPage {
    frame: Frame,
    template: Template,
    versions: Vec<Template>,
    older: Option<String>,
}

#[derive(askama::Template)]
#[template(path = "template_saved.html")]
struct SavedPage {
    frame: Frame,
    template: Template,
}

#[derive(askama::Template)]
#[template(path = "template_delete.html")]
struct DeletePage {
    frame: Frame,
    template: Template,
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    let (frame, page) = (visitor.frame(), templates::list(&site.app, &visitor.actor, &query.paging()).await?);
    let (options, mut templates) = (launch::Options::of(&site, &visitor).await?, Vec::new());
    for template in page.items {
        let request = options.at_defaults(&template);
        let plan = templates::plan(&site.app, &visitor.actor, &Address::new(template.id), &request).await;
        let why_not = options.why_not(&template);
        templates.push((template, plan.ok().and_then(|plan| plan.hourly_cost.to), why_not));
    }
    let starters = if frame.maintainer { starters::all()? } else { Vec::new() };
    let more = page.next_cursor.map(|cursor| link("/templates", &[("cursor", Some(&cursor))]));
    show(ListPage { frame, templates, starters, more })
}

async fn blank(visitor: Visitor, query: Fields) -> Outcome {
    let frame = visitor.frame();
    if !frame.maintainer {
        return Err(Error::refused(Code::Forbidden, "Only maintainers and admins may save templates.").into());
    }
    let yaml = query.get("starter").map(starters::named).transpose()?.map_or("", |starter| starter.yaml);
    show(EditorPage { frame, editing: None, yaml, preview: None, previewed_at: None, problem: None })
}

async fn create(State(site): State<Site>, Posted(visitor, fields): Posted) -> Outcome {
    save(&site, &visitor, None, &fields).await
}

async fn edit(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let template = managed(&site, &visitor, &name).await?;
    let from = match query.get("version").and_then(|number| number.parse().ok()) {
        Some(number) => templates::version(&site.app, &visitor.actor, &Address::new(template.id), number).await?,
        None => template.clone(),
    };
    let yaml = &as_yaml(&from.definition)?;
    show(EditorPage {
        frame: visitor.frame(),
        editing: Some(&template),
        yaml,
        preview: None,
        previewed_at: None,
        problem: None,
    })
}

async fn replace(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    let template = managed(&site, &visitor, &name).await?;
    save(&site, &visitor, Some(&template), &fields).await
}

async fn versions(State(site): State<Site>, visitor: Visitor, Named(name): Named, query: Fields) -> Outcome {
    let template = managed(&site, &visitor, &name).await?;
    let page = templates::versions(&site.app, &visitor.actor, &Address::new(template.id), &query.paging()).await?;
    let older = page
        .next_cursor
        .map(|cursor| link(&format!("/templates/{}/versions", template.id), &[("cursor", Some(&cursor))]));
    show(VersionsPage { frame: visitor.frame(), template, versions: page.items, older })
}

async fn confirm_delete(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    let template = managed(&site, &visitor, &name).await?;
    show(DeletePage { frame: visitor.frame(), template })
}

async fn delete(State(site): State<Site>, Named(name): Named, Posted(visitor, _): Posted) -> Outcome {
    templates::delete(&site.app, &visitor.actor, &Address::new(name)).await?;
    go_to("/templates")
}

async fn managed(site: &Site, visitor: &Visitor, name: &str) -> Result<Template> {
    let template = templates::view(&site.app, &visitor.actor, &Address::new(name)).await?;
    templates::may_manage_those_of(&visitor.actor, template.definition.team.as_deref()).map(|()| template)
}

/// Saves the template, or with `preview` shows what it would get refused.
async fn save(site: &Site, visitor: &Visitor, editing: Option<&Template>, fields: &Fields) -> Outcome {
    let (app, actor, yaml) = (&site.app, &visitor.actor, fields.raw("yaml"));
    let outcome = async {
        let input = fields.yaml()?;
        if fields.get("preview").is_some() {
            let own = editing.map(|it| serde_json::json!({"name": it.definition.name, "team": it.definition.team}));
            let preview =
                Some(previews::of_template(app, actor, &own.map_or(input.clone(), |own| input.over(&own))).await?);
            let (frame, previewed_at) = (visitor.frame(), fields.sent(super::submission::REVISION));
            return Ok(show(EditorPage { frame, editing, yaml, preview, previewed_at, problem: None }));
        }
        let template = match editing {
            Some(template) => templates::replace(app, actor, &Address::new(template.id), &input).await?,
            None => templates::create(app, actor, &input).await?,
        };
        if template.warnings.is_empty() {
            return Ok(go_to(format!("/templates/{}", template.id)));
        }
        Ok(show(SavedPage { frame: visitor.frame(), template }))
    };
    outcome.await.unwrap_or_else(|error: Error| {
        let problem = Some(&error.into_problem());
        show_with(
            problem,
            EditorPage { frame: visitor.frame(), editing, yaml, preview: None, previewed_at: None, problem },
        )
    })
}

fn as_yaml(definition: &TemplateDefinition) -> Result<String, PageError> {
    Ok(serde_saphyr::to_string(definition).map_err(anyhow::Error::from)?)
}

/// The templates for which the visitor has a team and an account.
pub async fn launchable(site: &Site, visitor: &Visitor) -> Result<Vec<Template>> {
    let options = launch::Options::of(site, visitor).await?;
    let all = templates::list(&site.app, &visitor.actor, &Paging::default()).await?.items;
    Ok(all.into_iter().filter(|template| options.why_not(template).is_none()).collect())
}
