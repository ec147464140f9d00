//! What a provider's description of a cluster says in the words of a document.

use muster_core::model::{Issue, Tags};
use serde_json::Value;

/// Laid over a document to find drift, and taken whole to adopt a cluster that comes without one.
#[derive(Debug, Clone, Default)]
pub struct ActualSpec {
    /// In the form of a resolved spec. A field that is absent is one the provider does not tell. One that is `null`,
    /// or an empty list or map, is unset there. Where the provider has only reworded a declared value, the declared
    /// wording stands. A secret is left out, or is `[redacted]` where no valid spec can do without it.
    pub spec: Value,
    /// The declared [`DesiredSpec::tags`](super::Wish) as they are at the provider. `None` where Muster cannot change them.
    pub tags: Option<Tags>,
    /// The Muster installation that its tags name.
    pub installation: Option<String>,
    /// What someone who adopts the cluster should know that `spec` leaves out.
    pub gaps: Vec<Issue>,
}

/// Those of `declared` that `live` still has, with its value where that is another.
///
/// `sent` gives a tag as the provider got it, or `None` if it never did: such a tag cannot have drifted.
pub fn tags_as_found(declared: &Tags, live: &Tags, sent: impl Fn(&str, &str) -> Option<(String, String)>) -> Tags {
    let found = |(key, value): (&String, &String)| match sent(key, value) {
        Some((sent_key, sent_value)) if live.get(&sent_key) != Some(&sent_value) => {
            Some((key.clone(), live.get(&sent_key)?.clone()))
        }
        _ => Some((key.clone(), value.clone())),
    };
    declared.iter().filter_map(found).collect()
}

/// `declared` if `found` is the provider's way of writing it, and otherwise `found`.
pub fn as_declared<'a>(
    declared: Option<&'a str>,
    found: Option<&'a str>,
    same: impl Fn(&str, &str) -> bool,
) -> Option<&'a str> {
    declared.filter(|declared| found.is_some_and(|found| same(declared, found))).or(found)
}
