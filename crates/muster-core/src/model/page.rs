//! Keyset pagination.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Issue;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}List")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Send this value as `cursor` to get the next page. `null` on the last page.
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Paging {
    /// The most items to return.
    #[schemars(range(min = 1, max = 500), extend("default" = 50))]
    pub limit: Option<u16>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

/// A request for one page, with the cursor read as the list's key.
#[derive(Debug, Clone)]
pub struct Window<Key> {
    pub after: Option<Key>,
    limit: u16,
}

impl Paging {
    pub fn first(limit: u16) -> Self {
        Self { limit: Some(limit), cursor: None }
    }

    /// Everything at once, for a web page that shows a short list in full.
    pub fn all() -> Self {
        Self::first(u16::MAX)
    }

    pub fn window<Key: FromStr>(&self) -> Result<Window<Key>, Issue> {
        let after = self.cursor.as_deref().map(str::parse).transpose();
        let after = after.map_err(|_| Issue::new("cursor", "is not a `next_cursor` of this list"))?;
        Ok(Window { after, limit: self.limit.unwrap_or(50) })
    }
}

impl<Key: ToString> Window<Key> {
    /// How many rows to fetch: one more than the page holds, to find out whether another page follows.
    pub fn rows(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    /// Cuts rows that start after the cursor down to a page.
    pub fn page<T>(&self, mut rows: Vec<T>, key: impl Fn(&T) -> Key) -> Page<T> {
        let more = rows.len() > self.limit.into();
        rows.truncate(self.limit.into());
        Page { next_cursor: rows.last().filter(|_| more).map(|last| key(last).to_string()), items: rows }
    }

    /// Pages a list that is already in memory, in the order of its keys.
    pub fn page_of_all<T>(&self, mut all: Vec<T>, key: impl Fn(&T) -> Key) -> Page<T>
    where
        Key: Ord,
    {
        all.retain(|item| self.after.as_ref().is_none_or(|after| key(item) > *after));
        all.sort_by_key(&key);
        self.page(all, key)
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}
