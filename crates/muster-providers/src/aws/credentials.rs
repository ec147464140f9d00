//! How an account signs in to AWS.

use aws_config::{
    BehaviorVersion, Region, SdkConfig, default_provider::credentials::DefaultCredentialsChain, retry::RetryConfig,
    sts::AssumeRoleProvider, timeout::TimeoutConfig,
};
use aws_credential_types::provider::SharedCredentialsProvider;
use muster_core::model::{Issues, Secret, annotations::basic};
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use super::partition::Partition;
use crate::{
    Access,
    http::{CALL_TIMEOUT, CONNECT_TIMEOUT},
};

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
        #[serde(flatten)]
        role: Role,
    },
    /// The identity that the Muster server itself has, from its environment, container or instance, or from its profile,
    /// which may use SSO, a process or `aws login`.
    Ambient {
        #[serde(flatten)]
        role: Role,
    },
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Role {
    /// A role to assume, and to act as from then on.
    #[schemars(transform = role_arn)]
    role_arn: Option<String>,
    /// The external id that the role's trust policy asks for.
    external_id: Option<Secret>,
}

pub fn role_arn(schema: &mut Schema) {
    schema.insert("pattern".into(), "^arn:[a-z-]+:iam::[0-9]{12}:role/.+$".into());
    schema.insert("x-expected".into(), "a role's ARN such as arn:aws:iam::123456789012:role/muster".into());
}

impl Credentials {
    pub fn check(&self, at: &str, region: &str, issues: &mut Issues) {
        let (Self::Keys { role, .. } | Self::Ambient { role }) = self;
        if role.external_id.is_some() && role.role_arn.is_none() {
            issues.error(format!("{at}.external_id"), "counts only together with `role_arn`");
        }
        Partition::check_arn(&format!("{at}.role_arn"), role.role_arn.as_deref(), region, issues);
    }
}

/// Built by hand, not loaded: nothing in the server's environment may affect an account that brought its own keys.
pub async fn sdk_config(access: Access<Credentials>) -> SdkConfig {
    let region = Region::new(access.region);
    let mut config = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(region.clone())
        .http_client(super::reply_limit::client())
        .time_source(aws_smithy_async::time::SystemTimeSource::new())
        .sleep_impl(aws_smithy_async::rt::sleep::TokioSleep::new())
        // A retry inside the SDK is how one lost reply becomes two clusters.
        .retry_config(RetryConfig::disabled())
        .timeout_config(
            TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).operation_timeout(CALL_TIMEOUT).build(),
        );
    config.set_endpoint_url(access.endpoint);

    let (own, role) = match access.credentials {
        Credentials::Keys { access_key_id, secret_access_key, session_token, role } => {
            // Pasted keys often bring a line end along.
            let (secret, token) =
                (secret_access_key.expose().trim(), session_token.map(|token| token.expose().trim().into()));
            let keys = aws_credential_types::Credentials::new(access_key_id, secret, token, None, "muster");
            (SharedCredentialsProvider::new(keys), role)
        }
        // A profile can name a command to run, so an account cannot supply or choose one.
        Credentials::Ambient { role } => {
            (SharedCredentialsProvider::new(DefaultCredentialsChain::builder().region(region).build().await), role)
        }
    };
    let as_self = config.credentials_provider(own).build();
    let Some(role_arn) = role.role_arn else { return as_self };

    let mut assume = AssumeRoleProvider::builder(role_arn).session_name("muster").configure(&as_self);
    if let Some(external_id) = &role.external_id {
        assume = assume.external_id(external_id.expose().trim());
    }
    as_self.into_builder().credentials_provider(SharedCredentialsProvider::new(assume.build().await)).build()
}
