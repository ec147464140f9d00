//! List prices from the provider. Without them, a kind has only the prices that users upload.

use async_trait::async_trait;
use muster_core::model::{Fault, ListPrice};

use super::Adapter;
use crate::RateLimiter;

#[async_trait]
pub trait ReadsPrices: Adapter {
    /// The service's fee in US dollars an hour, if the provider charges by the vCPU.
    const FEE_PER_VCPU: Option<f64> = None;
    /// A sentence on what this kind's estimates leave out, beyond what all estimates do.
    const CAVEAT: Option<&'static str> = None;

    /// All list prices of the region, one for each instance type.
    async fn prices(&self, limiter: &dyn RateLimiter) -> Result<Vec<ListPrice>, Fault>;
}
