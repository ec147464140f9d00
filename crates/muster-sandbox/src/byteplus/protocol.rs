//! The envelope of BytePlus's APIs: an action in the query, and a result or an error beside `ResponseMetadata`.

use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cloud::{Refusal, Request};

pub const CLOUD_CONTROL: &str = "cloudcontrol";
pub const STS: &str = "sts";

pub struct Action {
    pub service: &'static str,
    pub name: String,
}

impl Action {
    /// The services share a listener, so they are told apart by their versions.
    pub fn of(request: &Request) -> Option<Self> {
        let parameter = |name: &str| query(request).into_iter().find(|(key, _)| key == name).map(|(_, value)| value);
        let service = match parameter("Version")?.as_str() {
            "2025-06-01" => CLOUD_CONTROL,
            "2018-01-01" => STS,
            _ => return None,
        };
        Some(Self { service, name: parameter("Action")? })
    }
}

pub fn query(request: &Request) -> Vec<(String, String)> {
    url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}

#[derive(Debug)]
pub struct Error {
    status: StatusCode,
    code: String,
    pub message: String,
}

impl Error {
    pub fn new(status: StatusCode, code: &str, message: impl ToString) -> Self {
        Self { status, code: code.into(), message: message.to_string() }
    }

    /// Sent with status 200, to catch a client that goes by the status.
    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::OK, "InvalidParameter", message)
    }

    pub fn missing(parameter: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "MissingParameter", format!("The request is missing {parameter}."))
    }

    pub fn not_found(what: &str) -> Self {
        Self::new(
            StatusCode::BAD_REQUEST,
            "InvalidRequest",
            format!("HandlerErrorCode: NotFound, {what} does not exist"),
        )
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let (status, code, message) = match &refusal {
            Refusal::Throttled => (StatusCode::TOO_MANY_REQUESTS, "FlowLimitExceeded", "Too many requests."),
            Refusal::ServerError => (StatusCode::INTERNAL_SERVER_ERROR, "InternalError", "The service failed."),
            Refusal::ExpiredCredentials => (StatusCode::UNAUTHORIZED, "InvalidSecretToken", "The token has expired."),
            Refusal::Rejected { code, message } => (StatusCode::BAD_REQUEST, code.as_str(), message.as_str()),
        };
        Self::new(status, code, message)
    }
}

pub fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(Error::invalid)
}

pub fn required<'a>(body: &'a Value, name: &str) -> Result<&'a str, Error> {
    body[name].as_str().filter(|text| !text.is_empty()).ok_or_else(|| Error::missing(name))
}

pub fn reply(request: &Request, outcome: Result<Value, Error>) -> Response {
    let (service, action) = Action::of(request).map(|action| (action.service, action.name)).unzip();
    let mut metadata = json!({"RequestId": new_id("request"), "Action": action, "Service": service});
    match outcome {
        Ok(result) => Json(json!({"ResponseMetadata": metadata, "Result": result})).into_response(),
        Err(Error { status, code, message }) => {
            metadata["Error"] = json!({"Code": code, "Message": message});
            (status, Json(json!({"ResponseMetadata": metadata}))).into_response()
        }
    }
}

pub fn new_id(prefix: &str) -> String {
    format!("{prefix}-{:016x}", rand::random::<u64>())
}
