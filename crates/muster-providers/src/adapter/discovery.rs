//! Listing clusters, and reading a cluster back as a spec, for drift, adoption and `watch`.

use async_trait::async_trait;
use muster_core::model::{Fault, NodeLife, Tags, Timestamp};

use super::{Adapter, Handle};
use crate::{ActualSpec, DesiredSpec, RateLimiter};

#[async_trait]
pub trait Discovery: Adapter {
    /// Whether the provider also lists the clusters that have ended.
    const LISTS_ENDED: bool = false;

    fn profile(live: &Self::Live) -> Profile;

    /// `live` as a spec. `declared` is the user's document, if there is one.
    fn read(
        live: &Self::Live,
        adapter_state: &Self::AdapterState,
        declared: Option<&DesiredSpec<Self::Spec>>,
    ) -> ActualSpec;

    /// Completes the state of an inspected cluster, as if Muster had created the cluster from `spec`.
    fn adopt(_spec: &Self::Spec, _live: &Self::Live, _state: &mut Self::AdapterState) {}

    /// The one call that gives a cluster that was just adopted its tags. Only for a provider whose answer to that call
    /// means that it is done, since the job then reads the cluster neither before nor after.
    fn tag_adopted(_desired: &DesiredSpec<Self::Spec>) -> Option<Self::Call> {
        None
    }

    /// A page of the region's clusters. The sync uses it to see what has changed, and what can be adopted.
    async fn list(&self, limiter: &dyn RateLimiter, query: &ListQuery) -> Result<ListPage, Fault>;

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

    /// Like `inspect`, for a cluster that `watch` follows. What cannot be read should be a gap of the profile, and not a
    /// fault. `with_past` asks for [`Profile::past`].
    async fn inspect_listed(
        &self,
        limiter: &dyn RateLimiter,
        listed: &Listed,
        _with_past: bool,
    ) -> Result<(Handle<Self::AdapterState>, Self::Live), Fault> {
        self.inspect(limiter, &listed.provider_id).await
    }
}

#[derive(Debug, Clone, Default)]
pub struct ListQuery {
    /// Lists the clusters that have ended, and not the others.
    pub of_ended: bool,
    pub created_after: Option<Timestamp>,
    /// The `next` of the page before. It may be some minutes old.
    pub cursor: Option<String>,
}

#[derive(Debug, Default)]
pub struct ListPage {
    pub items: Vec<Listed>,
    pub next: Option<String>,
}

/// A whole list as its only page.
impl FromIterator<Listed> for ListPage {
    fn from_iter<I: IntoIterator<Item = Listed>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), next: None }
    }
}

/// What a provider says about a cluster, besides its state and its settings.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub name: Option<String>,
    pub release: Option<String>,
    pub tags: Tags,
    /// The field of a spec that has the same tags as the document's labels, if the kind has one.
    pub tags_field: Option<&'static str>,
    pub created_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    /// The token of the create, where that is the only sign that Muster made the cluster.
    pub token: Option<uuid::Uuid>,
    /// The id of another kind's cluster that has the same machines.
    pub inner_id: Option<String>,
    /// This cluster has only some of that cluster's machines.
    pub is_inner_part: bool,
    /// `None` if the provider does not list the nodes that have run, or was not asked.
    pub past: Option<Past>,
    /// What could not be read, in sentences.
    pub gaps: Vec<String>,
    /// Only for a kind whose protocol Muster serves.
    pub replies: Option<crate::Replies>,
}

#[derive(Debug, Clone)]
pub struct Past {
    pub lives: Vec<NodeLife>,
    /// Before this time, `lives` may lack nodes or assume some.
    pub exact_from: Timestamp,
}

/// A cluster in a provider's list.
#[derive(Debug, Clone, Default)]
pub struct Listed {
    pub provider_id: String,
    pub name: String,
    /// `None` where the list has no states.
    pub provider_state: Option<String>,
    pub created_at: Option<Timestamp>,
    /// Only in a list of ended clusters.
    pub ended_at: Option<Timestamp>,
    /// Higher for a cluster that probably costs more. 0 where the list gives no hint.
    pub weight: f64,
    /// The Muster installation that the cluster's tags name, where the list has tags.
    pub installation: Option<String>,
}
