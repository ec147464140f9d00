//! Shares out the eight tags that a pool can have.

use crate::model::{RESERVED_TAG_PREFIX, Tags};

/// Holds the token of the call that made the pool.
pub const TOKEN: &str = "muster-intent";
/// CCE takes eight, and the token needs one.
pub const ROOM: usize = 7;
pub const MAX_KEY: usize = 36;
pub const MAX_VALUE: usize = 43;

/// Whether CCE keeps the key to itself. It shows such tags, and refuses a request that has one.
pub fn belongs_to_cce(key: &str) -> bool {
    key.starts_with("CCE-") || key.starts_with("__type_baremetal")
}

/// The nearest thing to a tag that ECS is known to take.
pub fn adapted(key: &str, value: &str) -> (String, String) {
    let fit = |text: &str, signs: &str, length| {
        text.chars().map(|c| if c.is_alphanumeric() || signs.contains(c) { c } else { '-' }).take(length).collect()
    };
    (fit(key, "_-@", MAX_KEY), fit(value, "_-@.", MAX_VALUE))
}

/// The spec's tags as they are. Then, for as long as there is room, the document's labels and Muster's own tags.
pub fn chosen(of_spec: &Tags, beside: &Tags) -> Tags {
    let (own, labels): (Vec<_>, Vec<_>) = beside.iter().partition(|(key, _)| key.starts_with(RESERVED_TAG_PREFIX));
    let (installation, own): (Vec<_>, Vec<_>) = own.into_iter().partition(|(key, _)| key.ends_with(":installation"));
    let mut tags = of_spec.clone();
    for (key, value) in [labels, own, installation].concat().into_iter().map(|(key, value)| adapted(key, value)) {
        if tags.len() < ROOM && !belongs_to_cce(&key) {
            tags.entry(key).or_insert(value);
        }
    }
    tags
}
