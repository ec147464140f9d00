//! Teams, and who is in them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Timestamp, annotations::slug};
use crate::word_enum;

/// The team that every installation starts with.
pub const DEFAULT_TEAM: &str = "default";

word_enum! {
    /// A `viewer` reads. A `member` also creates clusters, and changes their own. A `maintainer` changes any of the
    /// team's, approves, and manages members, templates and webhooks.
    #[derive(PartialOrd, Ord)]
    pub enum Role { Viewer, Member, Maintainer }
}

impl Role {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Team {
    pub id: Uuid,
    pub name: String,
    pub members: i64,
    /// The cloud accounts that the team may use.
    pub accounts: Vec<String>,
    pub created_at: Timestamp,
    /// A hash of the members and their roles, to detect changes.
    #[serde(skip)]
    pub members_digest: String,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct TeamRequest {
    #[schemars(transform = slug)]
    pub name: String,
}

/// A team that a user is in.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Membership {
    pub id: Uuid,
    pub name: String,
    pub role: Role,
}

/// A user who is in a team.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Member {
    pub user: String,
    pub role: Role,
    pub service: bool,
    pub disabled: bool,
    /// Whether the role comes from the groups of single sign-on.
    #[serde(default)]
    pub by_groups: bool,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct MemberRequest {
    pub role: Role,
}
