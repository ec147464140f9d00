//! Facts that take a request to learn, kept for as long as the connection is.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

/// Past this, all are forgotten and learnt anew. Most are of clusters that have long ended by then.
const MAX_FACTS: usize = 10_000;

pub struct Known<T>(Mutex<HashMap<String, T>>);

impl<T: Clone> Known<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, subject: &str) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(subject).cloned()
    }

    pub fn put(&self, subject: &str, fact: T) {
        let mut facts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if facts.len() >= MAX_FACTS {
            facts.clear();
        }
        facts.insert(subject.into(), fact);
    }
}
