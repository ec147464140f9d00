//! The two ways in which a kind can collect the common metrics. Without either, users have to push them.

use std::time::Duration;

use async_trait::async_trait;
use muster_core::model::{Fault, Timestamp};

use super::{Adapter, Handle};
use crate::{Gauge, RateLimiter};

/// The most clusters in one call of [`MetricsApart::metrics`].
pub const METRICS_AT_ONCE: usize = 50;

/// One cluster's metrics over time.
pub type Samples = Vec<(Timestamp, Gauge)>;

/// The metrics are part of the provider's description of a cluster.
pub trait MetricsWithCluster: Adapter {
    fn gauges(live: &Self::Live) -> Vec<Gauge>;
}

/// The metrics come from a separate service, such as CloudWatch.
#[async_trait]
pub trait MetricsApart: Adapter {
    /// How often the service has a new sample.
    const SAMPLE_INTERVAL: Duration;

    /// The samples of each of `handles`, in the same order.
    async fn metrics(
        &self,
        limiter: &dyn RateLimiter,
        handles: &[Handle<Self::AdapterState>],
        since: Timestamp,
    ) -> Result<Vec<Samples>, Fault>;
}
