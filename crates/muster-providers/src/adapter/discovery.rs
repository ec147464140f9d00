//! Listing clusters, and reading a cluster back as a spec, for drift and adoption.

use async_trait::async_trait;
use muster_core::model::{Fault, Timestamp};

use super::{Adapter, Handle};
use crate::{ActualSpec, DesiredSpec, RateLimiter};

#[async_trait]
pub trait Discovery: Adapter {
    /// `live` as a spec. `declared` is the user's document, if there is one.
    fn read(
        live: &Self::Live,
        adapter_state: &Self::AdapterState,
        declared: Option<&DesiredSpec<Self::Spec>>,
    ) -> ActualSpec;

    /// Completes the state of an inspected cluster, as if Muster had created the cluster from `spec`.
    fn adopt(_spec: &Self::Spec, _live: &Self::Live, _state: &mut Self::AdapterState) {}

    /// A cheap list of the region's clusters. The sync uses it to see what has changed, and what can be adopted.
    async fn list(&self, limiter: &dyn RateLimiter) -> Result<Vec<Listed>, Fault>;

    /// The Muster installation that a cluster's tags name. A kind whose list has no tags must ask the provider.
    async fn installation_of(&self, _limiter: &dyn RateLimiter, listed: &Listed) -> Result<Option<String>, Fault> {
        Ok(listed.installation.clone())
    }

    /// Reads everything about a cluster that Muster has no handle on. `provider_id` is a user's input. If it names no
    /// cluster, the fault's class is `Gone`.
    async fn inspect(
        &self,
        limiter: &dyn RateLimiter,
        provider_id: &str,
    ) -> Result<(Handle<Self::AdapterState>, Self::Live), Fault>;
}

/// A cluster that has not ended, in a provider's list.
#[derive(Debug, Clone, Default)]
pub struct Listed {
    pub provider_id: String,
    pub name: String,
    /// `None` where the list has no states.
    pub provider_state: Option<String>,
    pub created_at: Option<Timestamp>,
    /// The Muster installation that the cluster's tags name, where the list has tags.
    pub installation: Option<String>,
}
