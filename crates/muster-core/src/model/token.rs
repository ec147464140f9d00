//! API tokens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{HumanDuration, Timestamp, annotations::basic};

/// An API token, without its secret.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Token {
    pub id: Uuid,
    pub name: String,
    pub user: String,
    pub read_only: bool,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// Accurate to the minute. `null` if the token has never been used.
    pub last_used_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct TokenRequest {
    /// What the token is for.
    #[schemars(length(max = 100), transform = basic, extend("examples" = ["laptop"]))]
    pub name: String,
    /// How long the token is valid.
    #[schemars(transform = basic, extend("default" = "90d"))]
    pub expires_in: Option<HumanDuration>,
    /// Limits the token to reading and planning.
    #[schemars(transform = basic, extend("default" = false))]
    pub read_only: Option<bool>,
    /// The user that the token acts as. Defaults to the caller. An admin may name a service user.
    pub user: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub about: Token,
    /// The secret. Send it as `Authorization: Bearer …`. It is shown only once.
    pub token: String,
}

impl TokenRequest {
    pub const DEFAULT_LIFE: HumanDuration = HumanDuration::days(90);

    pub fn named(name: &str) -> Self {
        Self { name: name.into(), expires_in: None, read_only: None, user: None }
    }
}
