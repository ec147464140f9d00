//! What Muster leaves on a scaler to recognise it: a marker in the description, and tags.

use muster_core::model::{INSTALLATION_TAG, RESERVED_TAG_PREFIX, Tags};
use uuid::Uuid;

use super::replies::Summary;

/// Spot has no idempotency token, and a wrap has no tags, so the token of the create goes into the description.
fn marker(token: &str) -> String {
    format!("[{RESERVED_TAG_PREFIX}:{token}]")
}

/// A scaler that Muster did not make has no token, and gets no marker.
pub fn with_marker(description: Option<&str>, token: &str) -> Option<String> {
    match description {
        _ if token.is_empty() => description.map(Into::into),
        Some(text) => Some(format!("{text} {}", marker(token))),
        None => Some(marker(token)),
    }
}

/// The token in the description's last marker. Somebody may have added text after the marker.
pub fn token(scaler: &Summary) -> Option<&str> {
    let (_, rest) = scaler.description.as_deref()?.rsplit_once(&format!("[{RESERVED_TAG_PREFIX}:"))?;
    rest.split_once(']').map(|(token, _)| token).filter(|token| Uuid::try_parse(token).is_ok())
}

/// The description without its marker.
pub fn description(scaler: &Summary) -> Option<String> {
    let text = scaler.description.as_deref()?;
    let Some(marker) = token(scaler).map(marker) else { return Some(text.into()) };
    Some(text.replace(&format!(" {marker}"), "").replace(&marker, ""))
}

pub fn has_token(scaler: &Summary, token: &str) -> bool {
    scaler.description.as_deref().is_some_and(|text| text.contains(&marker(token)))
        || scaler.tags().values().any(|value| value == token)
}

/// The tags that are neither Muster's nor AWS's.
pub fn user_tags(scaler: &Summary) -> Tags {
    scaler.tags().into_iter().filter(|(key, _)| reserved_prefix(key).is_none()).collect()
}

pub fn reserved_prefix(key: &str) -> Option<&'static str> {
    [RESERVED_TAG_PREFIX, "aws:"].into_iter().find(|prefix| key.to_lowercase().starts_with(prefix))
}

pub fn installation(scaler: &Summary) -> Option<String> {
    scaler.tags().remove(INSTALLATION_TAG)
}
