//! How an account signs in to Google.

use std::collections::BTreeMap;

use muster_core::{
    model::{
        Issue, Issues,
        annotations::{basic, properties},
        path,
    },
    schema::JsonField,
};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::key;

const GOOGLES_TOKEN_URLS: [&str; 2] =
    ["https://oauth2.googleapis.com/token", "https://accounts.google.com/o/oauth2/token"];

/// One of Google's credentials files. A map, because Google adds fields over time.
pub type KeyFile = BTreeMap<String, Value>;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(rename = "GoogleCredentials")]
pub enum Credentials {
    /// A key of a service account.
    ServiceAccount {
        /// The contents of the key's JSON file, as Google issued it.
        // As `properties`, its `private_key` is a secret.
        #[schemars(transform = properties, transform = basic)]
        key: JsonField<KeyFile>,
        /// Another service account to act as, by its email address.
        #[schemars(transform = service_account)]
        impersonate: Option<String>,
    },
    /// The identity that the Muster server itself has, from its environment, gcloud or its machine. That includes
    /// workload identity federation.
    Ambient {
        /// Another service account to act as, by its email address.
        #[schemars(transform = service_account)]
        impersonate: Option<String>,
    },
}

fn service_account(schema: &mut Schema) {
    schema.insert("pattern".into(), r"^[A-Za-z0-9._-]+@[a-z0-9.-]+\.gserviceaccount\.com$".into());
    schema.insert("x-expected".into(), "an address such as muster@PROJECT.iam.gserviceaccount.com".into());
}

pub fn text<'a>(file: &'a KeyFile, field: &str) -> Option<&'a str> {
    file.get(field)?.as_str().map(str::trim).filter(|text| !text.is_empty())
}

impl Credentials {
    pub fn project(&self) -> Option<&str> {
        match self {
            Self::ServiceAccount { key, .. } => text(key, "project_id"),
            Self::Ambient { .. } => None,
        }
    }

    pub fn check(&self, endpoint: Option<&str>, issues: &mut Issues) {
        let Self::ServiceAccount { key, .. } = self else { return };
        if let Err(Issue { path: field, message }) = key::for_signing(key) {
            return issues.error(path::field("credentials.key", &field), message);
        }
        // Muster never calls the `token_uri` of a key. A key with another address is forged or meant for another
        // endpoint, so it is refused.
        let own = endpoint.map(|endpoint| format!("{}/token", endpoint.trim_end_matches('/')));
        if text(key, "token_uri").is_some_and(|uri| !GOOGLES_TOKEN_URLS.contains(&uri) && own.as_deref() != Some(uri)) {
            issues.error("credentials.key.token_uri", "must be Google's, or `/token` at the account's endpoint");
        }
    }
}
