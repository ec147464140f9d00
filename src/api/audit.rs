//! The audit log.

use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{AuditEntry, AuditFilter, Format, Page};

use super::{
    Route,
    extract::*,
    reply::{Reply, csv_file, ok},
};
use crate::app::operations::audit;

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/audit", list)
            .named("audit_list", "Search or export the audit log, newest first")
            .details("Admins see all entries. Maintainers see the entries of their teams.")
            .query::<AuditFilter>()
            .gives::<Page<AuditEntry>>(StatusCode::OK)
            .or_csv(),
    ]
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(filter): Query<AuditFilter>) -> Reply {
    match filter.format {
        Some(Format::Csv) => Ok(csv_file("audit", Body::from_stream(audit::export(app, actor, filter).await?))),
        _ => ok(audit::list(&app, &actor, &filter).await?),
    }
}
