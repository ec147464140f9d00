//! How adapters stay within a provider's request limits, together with every other worker.

use std::time::Duration;

use async_trait::async_trait;
use muster_core::model::{Fault, FaultClass};

/// A token bucket of the provider's, per cloud identity and region.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limit {
    pub name: &'static str,
    pub burst: u32,
    pub per_second: f64,
}

/// An adapter calls [`pass`](Self::pass) right before each request.
#[async_trait]
pub trait RateLimiter: Send + Sync {
    /// Draws one token from each bucket. A fault means that the request must not be sent.
    async fn pass(&self, limits: &[Limit]) -> Result<(), Fault>;

    /// The provider throttled a request all the same: empties the bucket for everybody, and keeps it empty for `pause`.
    async fn exhaust(&self, limit: Limit, pause: Duration);
}

/// What a throttled request does to its bucket.
#[derive(Debug, Clone, Copy)]
pub enum OnThrottle {
    /// Empties the bucket, which starts to refill at once.
    Drain,
    /// Keeps the bucket empty for the fault's `retry_after`. For a provider that extends a block on an early retry.
    Block,
}

/// Runs `request` once `limits` allow it. If the provider throttles the request, every worker slows down.
///
/// The first of `limits` is the request's own bucket, and only that one is emptied. `request` must not start, or be
/// signed, before it is polled: the wait for a token can be long.
pub async fn within_limits<T>(
    limiter: &dyn RateLimiter,
    limits: &[Limit],
    on_throttle: OnThrottle,
    request: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    limiter.pass(limits).await?;
    let result = request.await;
    if let Err(Fault { class: FaultClass::Throttled { retry_after }, .. }) = result
        && let Some(own) = limits.first()
    {
        let pause = match on_throttle {
            OnThrottle::Drain => Duration::ZERO,
            OnThrottle::Block => retry_after,
        };
        limiter.exhaust(*own, pause).await;
    }
    result
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    const LIMITS: [Limit; 2] =
        [Limit { name: "own", burst: 1, per_second: 1.0 }, Limit { name: "all", burst: 1, per_second: 1.0 }];

    #[derive(Default)]
    struct Recorder {
        is_closed: bool,
        emptied: Mutex<Vec<(&'static str, u64)>>,
    }

    fn throttled() -> Fault {
        Fault::new(FaultClass::Throttled { retry_after: Duration::from_secs(7) }, "Slow down.")
    }

    #[async_trait]
    impl RateLimiter for Recorder {
        async fn pass(&self, _: &[Limit]) -> Result<(), Fault> {
            if self.is_closed { Err(throttled()) } else { Ok(()) }
        }

        async fn exhaust(&self, limit: Limit, pause: Duration) {
            self.emptied.lock().unwrap().push((limit.name, pause.as_secs()));
        }
    }

    #[tokio::test]
    async fn only_a_throttle_by_the_provider_empties_the_bucket() {
        let cases = [
            (false, OnThrottle::Drain, Err(throttled()), vec![("own", 0)]),
            (false, OnThrottle::Block, Err(throttled()), vec![("own", 7)]),
            (false, OnThrottle::Block, Err(Fault::permanent("No.")), vec![]),
            (false, OnThrottle::Block, Ok(()), vec![]),
            (true, OnThrottle::Block, Err(throttled()), vec![]),
        ];
        for (is_closed, on_throttle, answer, emptied) in cases {
            let limiter = Recorder { is_closed, ..Recorder::default() };
            let request = async {
                assert!(!is_closed, "sent without a token");
                answer.clone()
            };
            assert_eq!(within_limits(&limiter, &LIMITS, on_throttle, request).await, answer);
            assert_eq!(limiter.emptied.into_inner().unwrap(), emptied);
        }
    }
}
