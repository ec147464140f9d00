//! Autoscaling policies that are resources of their own.

use async_trait::async_trait;
use muster_core::model::{Ceilings, Fault};

use super::Adapter;
use crate::RateLimiter;

/// A spec only names its policy, so Muster has to ask the provider how far the policy can grow each group.
#[async_trait]
pub trait SeparatePolicies: Adapter {
    /// Reads the policy that a group's `billing.policy` names.
    async fn ceilings(&self, limiter: &dyn RateLimiter, policy: &str) -> Result<Ceilings, Fault>;
}
