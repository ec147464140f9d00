//! A cloud's records by id, remembering which have changed so that only those are saved.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// State that the frame can save piece by piece without knowing its type.
pub trait Durable {
    /// The records changed since the last call, by id. A removed record is `null`.
    fn take_changes(&mut self) -> serde_json::Result<Vec<(String, Value)>>;

    fn restore(&mut self, id: String, record: Value) -> serde_json::Result<()>;
}

pub struct Table<T> {
    rows: BTreeMap<String, T>,
    changed: BTreeSet<String>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), changed: BTreeSet::new() }
    }
}

impl<T> Table<T> {
    pub fn get(&self, id: &str) -> Option<&T> {
        self.rows.get(id)
    }

    /// The rows whose ids sort after `id`, in that order.
    pub fn after(&self, id: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.rows.range::<str, _>((Bound::Excluded(id), Bound::Unbounded)).map(|(_, row)| row)
    }

    pub fn rows(&self) -> impl Iterator<Item = &T> {
        self.rows.values()
    }

    pub fn put(&mut self, id: &str, row: T) {
        self.rows.insert(id.to_owned(), row);
        self.changed.insert(id.to_owned());
    }

    /// Edits a row in place. `edit` answers whether it changed anything worth saving.
    pub fn update(&mut self, id: &str, edit: impl FnOnce(&mut T) -> bool) {
        if self.rows.get_mut(id).is_some_and(edit) {
            self.changed.insert(id.to_owned());
        }
    }

    pub fn remove(&mut self, id: &str) {
        self.rows.remove(id);
        self.changed.insert(id.to_owned());
    }
}

impl<T: Serialize + DeserializeOwned> Durable for Table<T> {
    fn take_changes(&mut self) -> serde_json::Result<Vec<(String, Value)>> {
        let ids = std::mem::take(&mut self.changed);
        ids.into_iter().map(|id| serde_json::to_value(self.rows.get(&id)).map(|record| (id, record))).collect()
    }

    fn restore(&mut self, id: String, record: Value) -> serde_json::Result<()> {
        self.rows.insert(id, serde_json::from_value(record)?);
        Ok(())
    }
}
