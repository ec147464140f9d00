//! Clusters that run at a provider, but that Muster does not manage yet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use uuid::Uuid;

use super::{Paging, Timestamp, annotations::*};

/// A cluster at a provider that has not ended.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Discovered {
    pub provider_id: String,
    /// The cluster's name at the provider.
    pub name: String,
    pub region: String,
    /// `null` if the provider's list does not include states.
    pub provider_state: Option<String>,
    pub created_at: Option<Timestamp>,
    /// When the provider listed the cluster.
    #[serde(default)]
    pub listed_at: Timestamp,
    /// Whether Muster has made or adopted this cluster. A cluster that `watch` brought in can still be adopted.
    pub managed: bool,
    /// The cluster's id in Muster, if Muster has it and you may see it.
    pub cluster_id: Option<Uuid>,
    /// A valid name for the cluster in Muster.
    pub suggested_name: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct DiscoveryFilter {
    /// Defaults to the account's region.
    #[schemars(transform = region)]
    pub region: Option<String>,
    /// How many seconds to wait for a long list. The answer is then 503 `still_listing`, and the next request carries on.
    #[schemars(range(max = 600), extend("default" = 600))]
    pub wait: Option<u16>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct AdoptionRequest {
    /// The account in which the cluster runs.
    pub account: String,
    /// The provider's id of the cluster, as listed by `GET /accounts/{account}/discover`.
    #[schemars(length(max = 300))]
    pub provider_id: String,
    /// The name to give the cluster in Muster.
    #[schemars(transform = slug)]
    pub name: String,
    /// The team that will own the cluster. Optional if you are in only one team.
    pub team: Option<String>,
    /// Defaults to the document's region, or else to the account's region.
    #[schemars(transform = region)]
    pub region: Option<String>,
    /// A cluster document, or part of one. It supplies values that the provider never returns, and says which settings
    /// to watch. Where the document differs from the cluster, the cluster's value is used.
    pub document: Option<Value>,
    /// If true, Muster only reads the cluster and never changes it, not even its tags.
    #[schemars(extend("default" = false))]
    pub observe_only: Option<bool>,
    /// If true, returns a plan and saves nothing.
    #[schemars(extend("default" = false))]
    pub dry_run: Option<bool>,
    /// Saves provider calls. If a dry run and the adoption after it both set this, the adoption may use what that dry run
    /// has read within the last 15 minutes. A change at the provider in between then shows as drift.
    #[schemars(extend("default" = false))]
    pub read_once: Option<bool>,
}

/// A resource at a provider that has this installation's tag, but belongs to no cluster in Muster.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Stray {
    pub account: String,
    pub region: String,
    pub provider_id: String,
    /// The resource's name at the provider.
    pub name: String,
    pub simulated: bool,
    pub first_seen_at: Timestamp,
}

/// Turns `text` into a valid cluster name.
pub fn suggest_name(text: &str) -> String {
    let lower = text.nfkd().filter(|c| !is_combining_mark(*c)).collect::<String>().to_lowercase();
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
        assert_eq!(suggest_name("Données clients"), "donnees-clients");
        assert_eq!(names[..3], ["nightly-etl-v2", "cluster-2024-q1", "cluster"]);
        assert!(names[3].len() <= 50 && !names[3].ends_with('-'));
    }
}
