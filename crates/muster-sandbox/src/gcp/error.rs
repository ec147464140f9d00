//! Errors in the form that Google's APIs share.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::json;

use crate::cloud::Refusal;

#[derive(Debug)]
pub struct Error {
    http: StatusCode,
    status: String,
    pub message: String,
}

impl Error {
    pub fn new(http: StatusCode, status: &str, message: impl Into<String>) -> Self {
        Self { http, status: status.into(), message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "INVALID_ARGUMENT", message)
    }

    pub fn precondition(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "FAILED_PRECONDITION", message)
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "NOT_FOUND", format!("Not found: {what}"))
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "PERMISSION_DENIED", message)
    }

    pub fn unauthenticated() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "UNAUTHENTICATED", "Request had invalid authentication credentials.")
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Throttled => Self::new(StatusCode::TOO_MANY_REQUESTS, "RESOURCE_EXHAUSTED", "Quota exceeded."),
            Refusal::ServerError => Self::new(StatusCode::INTERNAL_SERVER_ERROR, "INTERNAL", "Internal error."),
            Refusal::ExpiredCredentials => Self::unauthenticated(),
            Refusal::Rejected { code, message } => Self::new(StatusCode::BAD_REQUEST, &code, message),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let error = json!({"code": self.http.as_u16(), "message": self.message, "status": self.status});
        (self.http, Json(json!({"error": error}))).into_response()
    }
}
