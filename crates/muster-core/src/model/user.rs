//! Users: people and service users.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Membership, Timestamp,
    annotations::{email, user_name},
};

/// The user that every installation starts with.
pub const FIRST_ADMIN: &str = "admin";
/// The actor's name when Muster acts by itself.
pub const SYSTEM: &str = "muster";
/// The actor's name for an unauthenticated request.
pub const UNKNOWN_USER: &str = "unknown";
pub const RESERVED_NAMES: [&str; 2] = [SYSTEM, UNKNOWN_USER];

/// The caller.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Me {
    pub id: Uuid,
    pub name: String,
    pub admin: bool,
    #[serde(default)]
    pub reads_costs: bool,
    /// Whether the token in use may only read and plan.
    pub read_only: bool,
    #[sqlx(json)]
    pub teams: Vec<Membership>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct User {
    pub id: Uuid,
    pub name: String,
    pub email: Option<String>,
    pub admin: bool,
    /// Whether the user sees the costs and findings of every team.
    #[serde(default)]
    pub reads_costs: bool,
    pub service: bool,
    pub disabled: bool,
    #[sqlx(json)]
    pub teams: Vec<Membership>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct UserRequest {
    /// The name that the user signs in with. It is added to their clusters as a tag, and cannot change.
    #[schemars(transform = user_name)]
    pub name: String,
    /// Where their invitation and their notifications go.
    #[schemars(transform = email)]
    pub email: Option<String>,
    /// Whether the user is a program, such as a scheduler. A service user has tokens, and cannot sign in.
    #[schemars(extend("default" = false))]
    pub service: Option<bool>,
    /// Manages accounts, users and policies, and is a maintainer of every team.
    #[schemars(extend("default" = false))]
    pub admin: Option<bool>,
    /// Sees the costs and findings of every team. It gives no right to change anything.
    #[schemars(extend("default" = false))]
    pub reads_costs: Option<bool>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UserPatch {
    /// Disabling ends their tokens and sign-ins at once. Their clusters go on running.
    pub disabled: Option<bool>,
    pub admin: Option<bool>,
    pub reads_costs: Option<bool>,
    /// `null` removes the address.
    #[schemars(transform = email)]
    pub email: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct InvitedUser {
    #[serde(flatten)]
    pub user: User,
    /// A link that signs the user in once, within 7 days, to set a password. Shown only once. `null` for a service
    /// user.
    pub invite_url: Option<String>,
    /// Whether the link was also queued as an email. That needs the user's `email` and a mail server.
    pub mailed: bool,
}

impl From<User> for Me {
    fn from(User { id, name, admin, reads_costs, teams, .. }: User) -> Self {
        Self { id, name, admin, reads_costs, teams, read_only: false }
    }
}
