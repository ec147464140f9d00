//! What a cost report can be grouped by.

use std::fmt;

use super::Issue;

const MAX_DIMENSIONS: usize = 10;
const LABEL_PREFIX: &str = "label:";

#[derive(Debug, Clone, PartialEq)]
pub enum Dimension {
    Team,
    Owner,
    Account,
    Kind,
    Cluster,
    /// The name of the run that a cluster was made for.
    Run,
    ProviderName,
    Region,
    Market,
    InstanceType,
    Day,
    Month,
    /// The value of the label with this key.
    Label(String),
}

impl Dimension {
    /// Every dimension except labels.
    pub const FIXED: [Self; 12] = [
        Self::Team,
        Self::Owner,
        Self::Account,
        Self::Kind,
        Self::Cluster,
        Self::Run,
        Self::ProviderName,
        Self::Region,
        Self::Market,
        Self::InstanceType,
        Self::Day,
        Self::Month,
    ];

    /// Parses `group_by`. An empty list means the team.
    pub fn read_list(list: &str) -> Result<Vec<Self>, Issue> {
        let mut dimensions = Vec::new();
        for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let dimension = Self::read(word).ok_or_else(|| {
                let known = Self::FIXED.map(|dimension| dimension.to_string()).join(", ");
                Issue::new("group_by", format!("cannot be `{word}`; it takes {known} and {LABEL_PREFIX}KEY"))
            })?;
            if !dimensions.contains(&dimension) {
                dimensions.push(dimension);
            }
            if dimensions.len() > MAX_DIMENSIONS {
                return Err(Issue::new("group_by", format!("takes at most {MAX_DIMENSIONS} names")));
            }
        }
        Ok(if dimensions.is_empty() { vec![Self::Team] } else { dimensions })
    }

    fn read(word: &str) -> Option<Self> {
        match word.split_at_checked(LABEL_PREFIX.len()) {
            Some((prefix, key)) if prefix.eq_ignore_ascii_case(LABEL_PREFIX) => {
                (!key.is_empty()).then(|| Self::Label(key.into()))
            }
            _ => Self::FIXED.into_iter().find(|dimension| dimension.to_string().eq_ignore_ascii_case(word)),
        }
    }

    pub fn is_time(&self) -> bool {
        matches!(self, Self::Day | Self::Month)
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Team => "team",
            Self::Owner => "owner",
            Self::Account => "account",
            Self::Kind => "kind",
            Self::Cluster => "cluster",
            Self::Run => "run",
            Self::ProviderName => "provider_name",
            Self::Region => "region",
            Self::Market => "market",
            Self::InstanceType => "instance_type",
            Self::Day => "day",
            Self::Month => "month",
            Self::Label(key) => return write!(f, "{LABEL_PREFIX}{key}"),
        })
    }
}
