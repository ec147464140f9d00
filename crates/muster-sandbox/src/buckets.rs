//! Token buckets for the clouds' request limits. They refill in real time, since that is what clients pace by.

use std::collections::HashMap;

use anyhow::ensure;

/// A documented request limit, under the name of the bucket that enforces it.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    pub bucket: &'static str,
    pub burst: f64,
    pub per_second: f64,
}

/// Tracks what was spent rather than what is left, so that a bucket never used is a full one.
#[derive(Default, Clone, Copy)]
struct Bucket {
    spent: f64,
    as_of: f64,
}

pub struct Buckets {
    factor: f64,
    buckets: HashMap<(String, &'static str), Bucket>,
}

impl Buckets {
    /// Full buckets, whose size and refill are the documented ones times `factor`.
    pub fn new(factor: f64) -> anyhow::Result<Self> {
        ensure!(factor.is_finite() && factor > 0.0, "the rate factor must be above 0, not {factor}");
        Ok(Self { factor, buckets: HashMap::new() })
    }

    pub fn factor(&self) -> f64 {
        self.factor
    }

    /// Takes a token from each of `owner`'s buckets for these limits, or from none if one is empty.
    pub fn take(&mut self, owner: &str, limits: &[Limit], wall: f64) -> bool {
        let mut drawn = Vec::new();
        for limit in limits {
            let key = (owner.to_owned(), limit.bucket);
            let bucket = self.buckets.get(&key).copied().unwrap_or_default();
            let refill = (wall - bucket.as_of).max(0.0) * limit.per_second * self.factor;
            let spent = (bucket.spent - refill).max(0.0) + 1.0;
            if spent > (limit.burst * self.factor).max(1.0) {
                return false;
            }
            drawn.push((key, Bucket { spent, as_of: wall }));
        }
        self.buckets.extend(drawn);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WIDE: Limit = Limit { bucket: "wide", burst: 5.0, per_second: 1.0 };
    const NARROW: Limit = Limit { bucket: "narrow", burst: 2.0, per_second: 0.5 };

    fn granted(buckets: &mut Buckets, owner: &str, limits: &[Limit], wall: f64) -> usize {
        (0..100).filter(|_| buckets.take(owner, limits, wall)).count()
    }

    #[test]
    fn a_bucket_refills_at_its_rate_up_to_its_size() {
        let mut buckets = Buckets::new(1.0).unwrap();
        let taken = [0.0, 3.0, 1000.0].map(|wall| granted(&mut buckets, "a", &[WIDE], wall));
        assert_eq!(taken, [5, 3, 5]);
    }

    #[test]
    fn a_refused_call_costs_nothing() {
        let mut buckets = Buckets::new(1.0).unwrap();
        assert_eq!(granted(&mut buckets, "a", &[WIDE, NARROW], 0.0), 2);
        assert_eq!(granted(&mut buckets, "a", &[WIDE], 0.0), 3);
    }

    #[test]
    fn owners_do_not_share_buckets() {
        let mut buckets = Buckets::new(1.0).unwrap();
        assert_eq!(["a", "b"].map(|owner| granted(&mut buckets, owner, &[WIDE], 0.0)), [5, 5]);
    }

    #[test]
    fn the_factor_scales_size_and_refill_but_always_admits_one_call() {
        let mut buckets = Buckets::new(4.0).unwrap();
        assert_eq!([0.0, 1.0].map(|wall| granted(&mut buckets, "a", &[NARROW], wall)), [8, 2]);
        assert_eq!(granted(&mut Buckets::new(0.01).unwrap(), "a", &[NARROW], 0.0), 1);
    }
}
