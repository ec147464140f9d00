//! People, their teams and their API tokens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Span, Timestamp, mark::basic, word_enum};

/// The team and the user that every installation starts with.
pub const DEFAULT_TEAM: &str = "default";
pub const FIRST_ADMIN: &str = "admin";
/// Who is named when Muster acts by itself.
pub const SYSTEM: &str = "muster";

word_enum! {
    #[derive(PartialOrd, Ord)]
    pub enum Role { Viewer, Member, Maintainer }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Membership {
    pub id: Uuid,
    pub name: String,
    pub role: Role,
}

/// The caller.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Me {
    pub id: Uuid,
    pub name: String,
    pub admin: bool,
    /// Whether the token in use may only read and plan.
    pub read_only: bool,
    #[sqlx(json)]
    pub teams: Vec<Membership>,
}

/// An API token, without its secret.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Token {
    pub id: Uuid,
    pub name: String,
    pub user: String,
    pub read_only: bool,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct TokenRequest {
    /// What the token is for.
    #[schemars(length(max = 100), transform = basic, extend("examples" = ["laptop"]))]
    pub name: String,
    /// How long it works.
    #[schemars(transform = basic, extend("default" = "90d"))]
    pub expires_in: Option<Span>,
    /// Limits it to reading and planning.
    #[schemars(transform = basic, extend("default" = false))]
    pub read_only: Option<bool>,
    /// Whom it acts as. In this version, that can only be the caller.
    pub user: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct IssuedToken {
    #[serde(flatten)]
    pub about: Token,
    /// Send it as `Authorization: Bearer …`. It is shown this once.
    pub token: String,
}

impl TokenRequest {
    pub const DEFAULT_LIFE: Span = Span::days(90);

    pub fn named(name: &str) -> Self {
        Self { name: name.into(), expires_in: None, read_only: None, user: None }
    }
}
