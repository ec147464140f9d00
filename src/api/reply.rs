//! From results to HTTP.

use axum::{
    Extension, Json,
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use muster_core::model::{Accepted, Code};
use serde::Serialize;
use serde_json::{Value, json};

use super::PREFIX;
use crate::app::{Error, context::idempotency::Revisioned};

pub type Reply = crate::app::Result<Response>;

pub fn ok(body: impl Serialize) -> Reply {
    Ok(Json(body).into_response())
}

/// With its revision as `ETag`.
pub fn tagged(body: impl Serialize + Revisioned) -> Reply {
    Ok((etag(&body), Json(body)).into_response())
}

pub fn etag(of: &impl Revisioned) -> [(header::HeaderName, String); 1] {
    [(header::ETAG, format!("\"{}\"", of.revision()))]
}

/// 202 with a job to wait for, and 200 without.
pub fn accepted(reply: Accepted) -> Reply {
    Ok(with_status(if reply.job.is_some() { StatusCode::ACCEPTED } else { StatusCode::OK }, reply))
}

/// A download. `name` is one of Muster's own words, never a user's.
pub fn csv_file(name: &'static str, lines: impl Into<Body>) -> Response {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8"), (header::CONTENT_DISPOSITION, &disposition)], lines.into())
        .into_response()
}

/// Adds `ETag` and `Location` by what the body holds, so that a replayed answer gets them too.
pub fn with_status(status: StatusCode, body: impl Serialize) -> Response {
    if status == StatusCode::NO_CONTENT {
        return status.into_response();
    }
    let body = json!(body);
    let part = |name: &str| body.get(name).filter(|part| part.is_object()).unwrap_or(&body);
    // A run has the id of its job.
    let (cluster, job) = (part("cluster"), body.get("run").unwrap_or(part("job")));
    let etag = cluster.get("groups").map(|_| format!("\"{}\"", cluster["revision"]));
    let job_id = job.get("id").and_then(Value::as_str).filter(|_| status == StatusCode::ACCEPTED);
    let headers = [(header::ETAG, etag), (header::LOCATION, job_id.map(|id| format!("{PREFIX}/jobs/{id}")))];

    let mut response = (status, Json(&body)).into_response();
    let present = headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::try_from(value?).ok()?)));
    response.headers_mut().extend(present);
    response
}

pub const CONFLICTING_CLUSTER: &str = "muster-cluster";

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let problem = self.into_problem();
        let status = StatusCode::from_u16(problem.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge = (problem.code == Code::Unauthenticated).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let cluster = problem.conflicting_cluster.clone().map(|name| [(CONFLICTING_CLUSTER, name)]);
        // The guard looks for the extension, to audit refusals.
        (status, challenge, cluster, content_type, Extension(problem.clone()), Json(problem)).into_response()
    }
}
