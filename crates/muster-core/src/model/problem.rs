//! Why a request was refused.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Issue, Plan};
use crate::word_enum;

word_enum! {
    /// The machine-readable error code.
    pub enum Code {
        BadRequest,
        Unauthenticated,
        Forbidden,
        PolicyViolation,
        NotFound,
        MethodNotAllowed,
        NameTaken,
        Conflict,
        Protected,
        ObserveOnly,
        ReadOnly,
        Autoscaled,
        ReplacementRequired,
        StaleRevision,
        TooLarge,
        InvalidDocument,
        InvalidRequest,
        Unsupported,
        IdempotencyKeyReused,
        RateLimited,
        Internal,
        ProviderError,
        Unavailable,
        StillListing,
    }
}

/// An error in the format of RFC 9457. It lists all problems of the request at once.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub status: u16,
    pub code: Code,
    pub title: String,
    pub detail: String,
    pub errors: Vec<Issue>,
    /// Comes with `replacement_required`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// The team whose maintainers see the refusal in the audit log.
    #[serde(skip)]
    pub team: Option<String>,
    /// The cluster that already has what an adoption asks for. The API sends its name in a header.
    #[serde(skip)]
    pub conflicting_cluster: Option<String>,
}

impl Code {
    fn status_and_title(self) -> (u16, &'static str) {
        match self {
            Self::BadRequest => (400, "The request cannot be read"),
            Self::Unauthenticated => (401, "Not signed in"),
            Self::Forbidden => (403, "Not allowed"),
            Self::PolicyViolation => (403, "Against the team's policy"),
            Self::NotFound => (404, "Not found"),
            Self::MethodNotAllowed => (405, "Method not allowed"),
            Self::NameTaken => (409, "The name is taken"),
            Self::Conflict => (409, "Not possible in this state"),
            Self::Protected => (409, "The cluster is protected"),
            Self::ObserveOnly => (409, "Muster only watches the cluster"),
            Self::ReadOnly => (409, "The account is read-only"),
            Self::Autoscaled => (409, "An autoscaler owns the group"),
            Self::ReplacementRequired => (409, "The change needs a new cluster"),
            Self::StaleRevision => (412, "The cluster has changed meanwhile"),
            Self::TooLarge => (413, "The request is too large"),
            Self::InvalidDocument => (422, "The document is invalid"),
            Self::InvalidRequest => (422, "The request is invalid"),
            Self::Unsupported => (422, "Not supported"),
            Self::IdempotencyKeyReused => (422, "The idempotency key was used for another request"),
            Self::RateLimited => (429, "Too many requests"),
            Self::Internal => (500, "Muster failed"),
            Self::ProviderError => (502, "The provider could not be read"),
            Self::StillListing => (503, "The provider's list is not complete yet"),
            Self::Unavailable => (503, "Muster is unavailable"),
        }
    }
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        let (status, title) = code.status_and_title();
        Self {
            status,
            code,
            title: title.into(),
            detail: detail.into(),
            errors: Vec::new(),
            plan: None,
            team: None,
            conflicting_cluster: None,
        }
    }

    pub fn of_fields(code: Code, errors: Vec<Issue>) -> Self {
        let first = errors.first().map(Issue::to_string).unwrap_or_default();
        let detail = match errors.len() {
            0 | 1 => first,
            count => format!("{first} (and {} more)", count - 1),
        };
        Self { errors, ..Self::new(code, detail) }
    }

    pub fn in_team(self, team: &str) -> Self {
        Self { team: Some(team.into()), ..self }
    }

    /// Whether `detail` says more than `errors` does.
    pub fn has_own_detail(&self) -> bool {
        self.errors.first().is_none_or(|first| !self.detail.starts_with(&first.to_string()))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.has_own_detail() { &self.detail } else { &self.title })?;
        self.errors.iter().try_for_each(|issue| write!(f, "\n  {issue}"))
    }
}

impl std::error::Error for Problem {}
