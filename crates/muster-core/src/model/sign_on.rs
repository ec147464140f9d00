//! The settings of single sign-on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Role, Secret,
    annotations::{basic, slug, unordered},
};

/// An OpenID Connect provider, and what its groups mean in Muster.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-computed" = ["redirect_uri"]))]
pub struct SignOnSettings {
    /// The issuer URL, exactly as the provider writes it. Must use https, or http on loopback.
    #[schemars(length(max = 500), transform = basic, extend("examples" = ["https://login.example.com/realms/staff"]))]
    pub issuer: String,
    /// Muster's client id at the provider.
    #[schemars(length(max = 500), transform = basic)]
    pub client_id: String,
    /// Leave out for a public client. The secret is stored encrypted, and is never shown again.
    #[schemars(transform = basic)]
    pub client_secret: Option<Secret>,
    /// The text of the button on the sign-in page.
    #[serde(default = "default_label")]
    #[schemars(length(max = 60), transform = basic)]
    pub label: String,
    /// Scopes to request in addition to `openid`, `profile` and `email`. Some providers need `groups` to send groups.
    #[serde(default)]
    #[schemars(length(max = 20), inner(length(max = 200)), transform = unordered)]
    pub scopes: Vec<String>,
    /// The claim from which a new user's name is made.
    #[serde(default = "default_name_claim")]
    #[schemars(length(max = 200))]
    pub name_claim: String,
    /// The claim that holds a person's groups. It may be a path, such as `realm_access.roles`.
    #[serde(default = "default_groups_claim")]
    #[schemars(length(max = 200))]
    pub groups_claim: String,
    /// Maps groups to roles in teams. If several groups give a person a role in one team, the highest role applies.
    #[serde(default)]
    pub groups: Vec<GroupRole>,
    /// The groups whose people are admins.
    #[serde(default)]
    #[schemars(inner(length(max = 500)))]
    pub admin_groups: Vec<String>,
}

/// Gives the people in a group a role in a team.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GroupRole {
    /// The group's name, exactly as the provider writes it.
    #[schemars(length(max = 500))]
    pub group: String,
    #[schemars(transform = slug)]
    pub team: String,
    pub role: Role,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SignOn {
    #[serde(flatten)]
    pub settings: SignOnSettings,
    /// The address to register with the provider.
    pub redirect_uri: String,
}

fn default_label() -> String {
    "Use single sign-on".into()
}

fn default_name_claim() -> String {
    "preferred_username".into()
}

fn default_groups_claim() -> String {
    "groups".into()
}
