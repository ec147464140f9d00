//! What an adapter implements, in the adapter's own types. [`crate::kind`] turns those types into JSON for the engine.
//!
//! Every kind implements the four base traits:
//!
//! | Trait | Job |
//! |---|---|
//! | [`Adapter`] | its types, and signing in to the provider |
//! | [`SpecRules`] | checking a spec, without calling the provider |
//! | [`Lifecycle`] | creating, changing and ending a cluster |
//! | [`Discovery`] | listing clusters, and reading one back as a spec |
//!
//! The capabilities are optional: [`RunsSteps`], [`MetricsWithCluster`] or [`MetricsApart`], [`ReadsPrices`],
//! [`ReadsCatalog`], [`SeparatePolicies`], [`SuggestsSavings`] and [`StopsAndStarts`]. A kind has a capability once [`crate::registry`]
//! registers it.

mod catalog;
mod discovery;
mod lifecycle;
mod metrics;
mod policies;
mod power;
mod prices;
mod savings;
mod spec_rules;
mod steps;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use muster_core::model::{AccountSettings, Fault, Issues};
use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub use self::{
    catalog::ReadsCatalog,
    discovery::{Discovery, ListPage, ListQuery, Listed, Past, Profile},
    lifecycle::{AdapterCall, Handle, Intent, Lifecycle, Next, Sent, Teardown},
    metrics::{METRICS_AT_ONCE, MetricsApart, MetricsWithCluster, Samples},
    policies::SeparatePolicies,
    power::StopsAndStarts,
    prices::ReadsPrices,
    savings::{Alteration, Located, SuggestsSavings},
    spec_rules::{Outline, SpecContext, SpecRules, outside_yarn},
    steps::{
        ByteStream, Log, LogPart, MAX_LISTED_STEPS, ReceivedFile, RunsSteps, SideLog, SideProgram, StepAbilities,
        StepReport, Steps,
    },
};
use crate::{Host, RateLimiter};

/// A connection to one provider, as one account in one region. In every adapter trait, functions without `self` are
/// pure.
#[async_trait]
pub trait Adapter: Sized + Send + Sync + 'static {
    const DESCRIPTION: Description;

    /// The `spec` of a document. Its schema drives parsing, diffing, redaction, forms and docs.
    type Spec: Data + JsonSchema;
    type Credentials: Data + JsonSchema;
    /// What the adapter must remember about a resource besides its id. Stored as unencrypted JSON, so a field must
    /// keep its serde name and must not hold a secret.
    type AdapterState: Data + Default;
    type Call: AdapterCall;
    /// The provider's description of a cluster. Never stored.
    type Live: Send;

    /// The least that an account must be allowed to do, in the provider's policy format.
    fn permissions(read_only: bool) -> Value;

    /// Reports the account settings that the provider is certain to refuse.
    fn check_account(account: &AccountSettings<Self::Credentials>, issues: &mut Issues);

    /// Builds the client, without sending a request.
    async fn connect(access: Access<Self::Credentials>) -> Result<Self, Fault>;

    /// Tries the credentials, and names the cloud identity that they belong to.
    async fn identify(&self, limiter: &dyn RateLimiter) -> Result<String, Fault>;
}

pub trait Data: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Data for T {}

/// The facts about a kind that do not follow from its capabilities.
pub struct Description {
    pub name: &'static str,
    pub title: &'static str,
    pub summary: &'static str,
    /// Whether the kind's accounts name a project.
    pub has_projects: bool,
    /// About how long a new node takes to be of use.
    pub node_start: Duration,
    /// An older sample of a metric, collected or pushed, says nothing about the present.
    pub metrics_fresh_for: Duration,
    /// What the adapter has been tested against.
    pub evidence: &'static str,
}

pub struct Access<Credentials> {
    pub credentials: Credentials,
    pub region: String,
    pub project: Option<String>,
    pub endpoint: Option<String>,
    /// For a local kind.
    pub host: Option<Arc<Host>>,
}
