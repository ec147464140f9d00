//! Facts that take a request to learn, kept for as long as the connection is.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

/// Past this, all are forgotten and learnt again. Most are of clusters that have long ended by then.
const MAX_ENTRIES: usize = 10_000;

pub struct Cache<T>(Mutex<HashMap<String, T>>);

impl<T: Clone> Cache<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, key: &str) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    pub fn put(&self, key: &str, value: T) {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= MAX_ENTRIES {
            entries.clear();
        }
        entries.insert(key.into(), value);
    }
}
