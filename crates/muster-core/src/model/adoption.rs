//! Clusters that run at a provider without Muster having them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Paging, Timestamp, annotations::*};

/// A cluster at a provider that has not ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Discovered {
    pub provider_id: String,
    /// Its name at the provider.
    pub name: String,
    pub region: String,
    /// `null` where the provider's list has no states.
    pub provider_state: Option<String>,
    pub created_at: Option<Timestamp>,
    /// Whether a cluster in Muster already stands for it.
    pub managed: bool,
    /// That cluster, if you may see it.
    pub cluster_id: Option<Uuid>,
    /// A name that it could have in Muster.
    pub suggested_name: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct DiscoveryFilter {
    /// The account's unless set.
    #[schemars(transform = region)]
    pub region: Option<String>,
    #[serde(flatten)]
    pub paging: Paging,
}

/// How the refusal of a cluster that Muster has begins.
pub const ALREADY_ADOPTED: &str = "already belongs to";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct AdoptionRequest {
    /// The account in which it runs.
    pub account: String,
    /// As `GET /accounts/{account}/discover` lists it.
    #[schemars(length(max = 300))]
    pub provider_id: String,
    /// What to call it in Muster.
    #[schemars(transform = slug)]
    pub name: String,
    /// Optional when you are in just one.
    pub team: Option<String>,
    /// The document's or else the account's unless set.
    #[schemars(transform = region)]
    pub region: Option<String>,
    /// A cluster document, or part of one. It supplies what the provider never returns, and says which settings to
    /// watch. Where it differs from the cluster, the cluster wins.
    pub document: Option<Value>,
    /// Muster then only reads the cluster, and writes nothing to it, not even a tag.
    #[schemars(extend("default" = false))]
    pub observe_only: Option<bool>,
    /// Answers with a plan, and records nothing.
    #[schemars(extend("default" = false))]
    pub dry_run: Option<bool>,
}

/// Something at a provider that carries this installation's tag, though no cluster stands for it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Stray {
    pub account: String,
    pub region: String,
    pub provider_id: String,
    /// Its name at the provider.
    pub name: String,
    pub simulated: bool,
    pub first_seen_at: Timestamp,
}

/// The nearest thing to `text` that a cluster can be called.
pub fn suggest_name(text: &str) -> String {
    let lower = text.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let start = words.first().is_none_or(|word| word.starts_with(|c: char| c.is_ascii_digit())).then_some("cluster");
    let name: String = start.into_iter().chain(words).collect::<Vec<_>>().join("-").chars().take(50).collect();
    name.trim_end_matches('-').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_at_a_provider_suggests_a_valid_one() {
        let names = ["Nightly ETL (v2)", "2024_q1", "数据", &"a b".repeat(40)].map(suggest_name);
        assert_eq!(names[..3], ["nightly-etl-v2", "cluster-2024-q1", "cluster"]);
        assert!(names[3].len() <= 50 && !names[3].ends_with('-'));
    }
}
