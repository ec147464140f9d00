//! Uploads.

use axum::{
    Extension,
    extract::{Request, State},
    http::{Method, StatusCode},
};
use muster_core::model::{Upload, UploadQuery};

use super::{
    Route,
    extract::*,
    guard::{announced_size, discard},
    reply::{Reply, with_status},
    route::Body,
};
use crate::app::{Actor, App, uploads};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/files", upload)
            .named("file_upload", "Store a file for steps in an account's staging folder")
            .details("The body is the file, up to 256 MiB. The same content and name always get the same `uri`.")
            .query::<UploadQuery>()
            .takes(Body::File)
            .gives::<Upload>(StatusCode::CREATED),
    ]
}

async fn upload(
    State(app): AppState,
    Extension(actor): Caller,
    Query(query): Query<UploadQuery>,
    request: Request,
) -> Reply {
    receive(&app, &actor, &query, request).await
}

/// Also for the step form.
pub async fn receive(app: &App, actor: &Actor, query: &UploadQuery, request: Request) -> Reply {
    let (parts, body) = request.into_parts();
    let mut chunks = body.into_data_stream();
    let upload = uploads::receive(app, actor, query, announced_size(&parts.headers), &mut chunks).await;
    discard(&parts.headers, chunks);
    Ok(with_status(StatusCode::CREATED, upload?))
}
