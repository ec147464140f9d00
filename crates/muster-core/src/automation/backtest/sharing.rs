//! Fair sharing: every job gets an equal share of the cores. Cores that a job cannot use go to the other jobs.

use std::collections::BTreeMap;

use super::Job;
use crate::automation::Seconds;

#[derive(Default)]
pub struct Sharing {
    /// Jobs by `max_cores` (their width). Jobs of equal width advance together, so a step only has to visit each width.
    by_width: BTreeMap<u32, Width>,
    jobs: usize,
    demand: u64,
    admitted: usize,
}

#[derive(Default)]
struct Width {
    /// The core seconds that a job of this width would have received since this entry was created.
    served: f64,
    cores_each: f64,
    /// Keyed by the value of `served` at which each job ends. The bits of positive floats sort as the floats do.
    jobs: BTreeMap<(u64, usize), Job>,
}

impl Width {
    fn work_left(&self) -> Option<f64> {
        self.jobs.first_key_value().map(|((end, _), _)| f64::from_bits(*end) - self.served)
    }
}

impl Sharing {
    pub fn is_empty(&self) -> bool {
        self.jobs == 0
    }

    pub fn jobs(&self) -> usize {
        self.jobs
    }

    pub fn widths(&self) -> usize {
        self.by_width.len()
    }

    /// The cores that all jobs together could use.
    pub fn demand(&self) -> f64 {
        self.demand as f64
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Job> {
        self.by_width.values().flat_map(|width| width.jobs.values())
    }

    pub fn admit(&mut self, job: Job) {
        let width = self.by_width.entry(job.max_cores).or_default();
        width.jobs.insert(((width.served + job.core_seconds).to_bits(), self.admitted), job);
        self.admitted += 1;
        self.jobs += 1;
        self.demand += u64::from(job.max_cores);
    }

    /// Advances by `longest`, or until a job finishes. Returns the time that passed.
    pub fn work(&mut self, mut cores: f64, longest: Seconds) -> Seconds {
        let (mut unserved, mut time) = (self.jobs as f64, longest);
        for (max_cores, width) in &mut self.by_width {
            width.cores_each = f64::from(*max_cores).min(cores / unserved);
            cores -= width.cores_each * width.jobs.len() as f64;
            unserved -= width.jobs.len() as f64;
            if let Some(left) = width.work_left().filter(|_| width.cores_each > 0.0) {
                time = time.min(left / width.cores_each);
            }
        }
        self.by_width.values_mut().for_each(|width| width.served += width.cores_each * time);
        time
    }

    pub fn take_finished(&mut self) -> Vec<Job> {
        let mut finished = Vec::new();
        self.by_width.retain(|_, width| {
            // The tolerance keeps a rounding error from leaving a remainder too small to advance the clock.
            while width.work_left().is_some_and(|left| left <= 1e-9 + width.served * 1e-12) {
                finished.extend(width.jobs.pop_first().map(|(_, job)| job));
            }
            !width.jobs.is_empty()
        });
        self.jobs -= finished.len();
        self.demand -= finished.iter().map(|job| u64::from(job.max_cores)).sum::<u64>();
        finished
    }
}
