//! The form for a new step.

use askama::Template;
use axum::{
    extract::{Request, State},
    response::IntoResponse,
};
use muster_core::{
    model::{Cluster, Code, MAX_UPLOAD_BYTES, Problem, StepSpec, UploadQuery, plain_file_name},
    schema::{Tree, read_as, shape_of},
};

use super::address;
use crate::{
    api,
    app::{
        Error, Result,
        clusters::{self, changes::Refusals},
        context::{
            kinds,
            lookup::{self, Target},
        },
        steps, uploads,
    },
    web::{
        Site,
        clusters::with_refusals,
        form::{self, Form, Widget},
        page::{Frame, Outcome, go_to, show_with},
        visitor::{Fields, Named, Posted, Visitor},
    },
};

#[derive(Template)]
#[template(path = "step_form.html")]
struct FormPage<'a> {
    frame: Frame,
    cluster: Cluster,
    form: Form,
    refusals: Refusals,
    why_no_uploads: Option<String>,
    problem: Option<&'a Problem>,
}

pub async fn blank(State(site): State<Site>, visitor: Visitor, Named(name): Named) -> Outcome {
    page(&site, &visitor, &name, &Fields::default(), None).await
}

pub async fn submit(State(site): State<Site>, Named(name): Named, Posted(visitor, fields): Posted) -> Outcome {
    match async { steps::submit(&site.app, &visitor.actor, &Target::new(&name), &spec_in(&fields)?).await }.await {
        Ok(accepted) => go_to(address(&accepted.step)),
        Err(error) => page(&site, &visitor, &name, &fields, Some(&error.into_problem())).await,
    }
}

/// Takes a file from `static/upload.js`, and answers as the API does.
pub async fn upload(
    State(site): State<Site>,
    visitor: Visitor,
    Named(name): Named,
    query: Fields,
    request: Request,
) -> Outcome {
    visitor.refuse_if_forged(request.headers())?;
    let reply = async {
        let cluster = clusters::view(&site.app, &visitor.actor, &Target::new(&name)).await?;
        let name =
            if query.is("field", "file") { plain_file_name(query.raw("name")) } else { query.raw("name").into() };
        let query = UploadQuery { account: cluster.account, name, team: Some(cluster.team) };
        api::files::receive(&site.app, &visitor.actor, &query, request).await
    };
    Ok(reply.await.into_response())
}

fn spec_in(fields: &Fields) -> Result<StepSpec> {
    fields.check_size()?;
    let mut tree = form::read(shape_of::<StepSpec>(), fields)?;
    // Read `args` verbatim, because whitespace and empty arguments are significant.
    tree.set("args", Tree::List(fields.raw("args").trim_end_matches(['\r', '\n']).lines().map(Tree::text).collect()));
    Ok(read_as(&tree)?)
}

async fn page(site: &Site, visitor: &Visitor, name: &str, fields: &Fields, problem: Option<&Problem>) -> Outcome {
    let (cluster, refusals) = with_refusals(site, visitor, name).await?;
    let abilities =
        kinds::stored(&cluster.kind)?.about().steps.map_err(|why| Error::refused(Code::Unsupported, why))?;
    let mut form = Form::new(shape_of::<StepSpec>(), fields, problem, &[]);
    if let Some(control) = form.control("type") {
        control.widget = Widget::Select(abilities.types.iter().map(|it| (it.to_string(), it.to_string())).collect());
    }
    let account = lookup::view_account(&site.app, &visitor.actor, &cluster.account).await;
    let why_no_uploads = match account {
        Ok(account) => uploads::staging_of(&site.app, &account).err(),
        Err(error) => Some(error.into_problem().detail),
    };
    show_with(problem, FormPage { frame: visitor.frame(), cluster, form, refusals, why_no_uploads, problem })
}
