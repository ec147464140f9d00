//! How adapters stay within a provider's request limits, together with every other worker.

use std::time::Duration;

use async_trait::async_trait;
use muster_core::model::Fault;

/// A token bucket of the provider's, per cloud identity and region.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limit {
    pub name: &'static str,
    pub burst: u32,
    pub per_second: f64,
}

/// An adapter passes the gate right before each request.
#[async_trait]
pub trait RateLimiter: Send + Sync {
    /// Draws one token from each bucket. A fault means that the request must not be sent.
    async fn pass(&self, limits: &[Limit]) -> Result<(), Fault>;

    /// The provider throttled a request all the same: empties the bucket for everybody, and keeps it empty for `pause`.
    async fn exhaust(&self, limit: Limit, pause: Duration);
}
