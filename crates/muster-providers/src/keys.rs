//! The credentials of providers that take an access key and nothing else.

use muster_core::model::{Secret, annotations::basic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Credentials {
    /// An access key.
    Keys {
        /// The key's id.
        #[schemars(pattern("^[A-Za-z0-9_-]{1,128}$"), extend("x-expected" = "an access key id of letters and digits"))]
        #[schemars(transform = basic)]
        access_key_id: String,
        /// The key's secret.
        #[schemars(transform = basic)]
        secret_access_key: Secret,
        /// Comes with temporary keys.
        session_token: Option<Secret>,
    },
}
