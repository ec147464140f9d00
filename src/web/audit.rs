//! The audit log.

use askama::Template;
use axum::{body::Body, extract::State};
use muster_core::{
    model::{AuditEntry, AuditFilter, AuditOutcome},
    schema::read_as,
};

use super::{
    Site,
    page::{Frame, Outcome, link, show},
    route::{Route, get},
    visitor::{Fields, Visitor},
};
use crate::{api::csv_file, app::operations::audit};

const FILTERS: [&str; 7] = ["q", "actor", "action", "team", "outcome", "from", "to"];

pub fn routes() -> Vec<Route> {
    vec![get("/audit", list)]
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage<'a> {
    frame: Frame,
    entries: Vec<AuditEntry>,
    query: &'a Fields,
    csv: String,
    older: Option<String>,
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    let filter = AuditFilter { paging: query.paging(), ..read_as(&query.tree(&FILTERS))? };
    if query.get("format") == Some("csv") {
        return Ok(csv_file("audit", Body::from_stream(audit::export(site.app, visitor.actor, filter).await?)));
    }
    let page = audit::list(&site.app, &visitor.actor, &filter).await?;
    let with = |name, value| {
        link("/audit", &[&FILTERS.map(|name| (name, query.get(name)))[..], &[(name, Some(value))]].concat())
    };
    let (csv, older) = (with("format", "csv"), page.next_cursor.as_deref().map(|cursor| with("cursor", cursor)));
    show(AuditPage { frame: visitor.frame(), entries: page.items, query: &query, csv, older })
}
