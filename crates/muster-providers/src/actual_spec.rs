//! A provider's description of a cluster, converted to the form of a spec.

use muster_core::model::{Issue, Tags};
use serde_json::Value;

/// Laid over a document to find drift, and taken whole to adopt a cluster that comes without one.
#[derive(Debug, Clone, Default)]
pub struct ActualSpec {
    /// In the form of a resolved spec. An absent field is one that the provider does not report. A field that is
    /// `null`, or an empty list or map, is unset at the provider. Where the provider only spells a declared value
    /// differently, the declared spelling is kept. A secret is left out, or is `[redacted]` where a valid spec needs
    /// the field.
    pub spec: Value,
    /// The declared [`tags`](crate::DesiredSpec::tags) as the provider has them. `None` where Muster cannot change
    /// tags.
    pub tags: Option<Tags>,
    /// The Muster installation that the cluster's tags name.
    pub installation: Option<String>,
    /// What someone who adopts the cluster should know that `spec` leaves out.
    pub gaps: Vec<Issue>,
}

/// The declared tags that the cluster still has, with the cluster's values.
///
/// `sent` gives a tag as Muster sent it, or `None` for a tag that was never sent and so cannot have drifted.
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
