//! Findings: changes to a live cluster that would save money or trouble.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::{Document, Paging, Timestamp, dollars};
use crate::word_enum;

word_enum! {
    pub enum FindingType { Idle, Oversized, NoIdleTimeout, OnDemandTasks, CheaperInstanceType, CheaperDisks, EndOfSupport }
}

impl FindingType {
    pub fn title(self) -> &'static str {
        match self {
            Self::Idle => "Idle",
            Self::Oversized => "Oversized",
            Self::NoIdleTimeout => "No idle timeout",
            Self::OnDemandTasks => "On-demand tasks",
            Self::CheaperInstanceType => "Cheaper instance type",
            Self::CheaperDisks => "Cheaper disks",
            Self::EndOfSupport => "End of support",
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, sqlx::FromRow)]
pub struct Finding {
    #[serde(rename = "type")]
    #[sqlx(rename = "type")]
    pub finding_type: FindingType,
    pub cluster_id: Uuid,
    /// The cluster's name.
    pub cluster: String,
    pub team: String,
    pub owner: String,
    pub provider_name: Option<String>,
    /// Whether the account is a simulation, so that nobody is billed.
    pub simulated: bool,
    pub summary: String,
    /// The figures behind the summary. The keys depend on the type.
    #[sqlx(json)]
    pub evidence: Map<String, Value>,
    /// US dollars in 730 hours, or up to the cluster's maximum age if that is sooner. `null` where it cannot be known.
    pub monthly_saving: Option<f64>,
    /// For a cluster that Muster only watches: what to change at the provider.
    pub at_provider: Option<String>,
    /// The cluster's document with the change made, and with secrets redacted. `null` if no document would help, or
    /// if you are not in the cluster's team.
    #[sqlx(skip)]
    pub document: Option<Document>,
    #[sqlx(json(nullable))]
    pub dismissal: Option<Dismissal>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Dismissal {
    pub reason: String,
    pub dismissed_by: String,
    pub dismissed_at: Timestamp,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct DismissalRequest {
    /// Why the cluster should stay as it is.
    #[schemars(length(max = 500))]
    pub reason: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct FindingFilter {
    pub team: Option<String>,
    /// A cluster's name, its id, or its name at the provider.
    pub cluster: Option<String>,
    #[serde(rename = "type")]
    pub finding_type: Option<FindingType>,
    /// Lists the dismissed findings, and not the others.
    #[schemars(extend("default" = false))]
    pub dismissed: Option<bool>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct FindingReport {
    /// US dollars, if all matching findings on all pages were followed. Two findings about the same nodes together save
    /// less than their sum, and this counts each saving once. A dismissed finding adds nothing.
    pub total_monthly_saving: f64,
    /// The matching findings on all pages.
    pub count: i64,
    /// Sentences on the watched clusters that these figures lack.
    pub leaves_out: Vec<String>,
    /// The largest saving first.
    pub items: Vec<Finding>,
    /// Send this value as `cursor` to get the next page. `null` on the last page.
    pub next_cursor: Option<String>,
}

impl Finding {
    /// Each figure of the evidence, with its name in words.
    pub fn facts(&self) -> Vec<(String, String)> {
        let text = |name: &str, value: &Value| match value.as_f64() {
            Some(amount) if name.starts_with("hourly_") => dollars(amount),
            Some(number) => number.to_string(),
            None => value.as_str().map_or_else(|| value.to_string(), Into::into),
        };
        self.evidence.iter().map(|(name, value)| (name.replace('_', " "), text(name, value))).collect()
    }

    pub fn cursor(&self) -> FindingCursor {
        FindingCursor {
            saving: self.monthly_saving.unwrap_or(-1.0),
            cluster: self.cluster_id,
            finding_type: self.finding_type.to_string(),
        }
    }
}

pub struct FindingCursor {
    pub saving: f64,
    pub cluster: Uuid,
    pub finding_type: String,
}

impl fmt::Display for FindingCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}~{}~{}", self.saving, self.cluster, self.finding_type)
    }
}

impl FromStr for FindingCursor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let [saving, cluster, finding_type] = text.split('~').collect::<Vec<_>>()[..] else {
            anyhow::bail!("not three parts")
        };
        Ok(Self { saving: saving.parse()?, cluster: cluster.parse()?, finding_type: finding_type.into() })
    }
}
