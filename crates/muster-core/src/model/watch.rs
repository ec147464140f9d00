//! Watching an account: every cluster that Muster did not make appears by itself.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{AccountCheck, HumanDuration, Tags, Timestamp, annotations::basic, reserved_key_fault, suggest_name};

/// No provider lists ended clusters for longer.
pub const LONGEST_HISTORY: HumanDuration = HumanDuration::days(62);
const NAME_SUFFIX_CHARS: usize = 6;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Watch {
    /// The team for the clusters whose tags name none. It must have the account. Defaults to the account's only team,
    /// or else to `default`.
    #[schemars(transform = basic, extend("examples" = ["default"]))]
    pub team: Option<String>,
    /// The tag whose value is a team's name, in any letter case.
    #[schemars(length(max = 128), transform = basic, extend("examples" = ["Team"]))]
    pub team_tag: Option<String>,
    /// The tag whose value is the name or email address of a user in that team.
    #[schemars(length(max = 128), transform = basic, extend("examples" = ["Owner"]))]
    pub owner_tag: Option<String>,
    /// How far back to count costs, up to 62 days. On EMR this also brings in the clusters that have ended.
    #[schemars(transform = basic, extend("examples" = ["60d"]))]
    pub history: Option<HumanDuration>,
    /// Sends the watched clusters' events to webhooks and mail, like those of other clusters.
    #[schemars(extend("default" = false))]
    pub notify: Option<bool>,
}

/// A team that has the account, with the users who may own a cluster in it.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct GrantedTeam {
    pub id: Uuid,
    pub name: String,
    #[sqlx(json)]
    pub people: Vec<Person>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Person {
    pub id: Uuid,
    pub name: String,
    pub email: Option<String>,
}

/// Whose a watched cluster is.
#[derive(Debug, Clone, Copy, PartialEq, sqlx::FromRow)]
pub struct Placement {
    pub team_id: Uuid,
    pub owner_id: Option<Uuid>,
}

impl Watch {
    /// Anybody at the provider can set a tag, so a tag can only choose among `teams`. `None` if `team` is not one of them.
    pub fn place(&self, tags: &Tags, teams: &[GrantedTeam]) -> Option<Placement> {
        let value_of = |key: &Option<String>| {
            let key = key.as_ref()?;
            let in_any_case = || tags.iter().find(|(other, _)| other.eq_ignore_ascii_case(key)).map(|(_, value)| value);
            tags.get(key).or_else(in_any_case).map(|value| value.trim().to_lowercase())
        };
        let named = |name: &Option<String>| teams.iter().find(|team| Some(&team.name) == name.as_ref());
        let team = named(&value_of(&self.team_tag)).or_else(|| named(&self.team))?;
        let owner = value_of(&self.owner_tag).and_then(|value| {
            let has_address = |it: &&Person| it.email.as_ref().is_some_and(|email| email.to_lowercase() == value);
            team.people.iter().find(|it| it.name == value).or_else(|| team.people.iter().find(has_address))
        });
        Some(Placement { team_id: team.id, owner_id: owner.map(|person| person.id) })
    }
}

/// A name in Muster for a watched cluster. The suffix tells namesakes apart, and keeps a name that somebody chose at the
/// provider from being the name in a team's own document.
pub fn watched_name(provider_name: &str, id: Uuid) -> String {
    let stem: String = suggest_name(provider_name).chars().take(49 - NAME_SUFFIX_CHARS).collect();
    let digits = id.simple().to_string();
    format!("{}-{}", stem.trim_end_matches('-'), &digits[digits.len() - NAME_SUFFIX_CHARS..])
}

/// The tags that a document can have as labels. The others belong to Muster or to the provider.
pub fn labels_among(tags: &Tags) -> Tags {
    let is_label = |key: &str| {
        reserved_key_fault(key).is_none()
            && !["aws:", "goog-", "sys:"].iter().any(|it| key.to_lowercase().starts_with(it))
    };
    let pair = |(key, value): (&String, &String)| (key.replace('\0', ""), value.replace('\0', ""));
    tags.iter().filter(|(key, _)| is_label(key)).map(pair).collect()
}

/// How far Muster has come in one region of an account.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RegionProgress {
    pub region: String,
    /// The live clusters that the provider has listed.
    pub listed: i64,
    /// When the last whole list began. `null` until the first has finished.
    pub listed_at: Option<Timestamp>,
    /// The live clusters that `watch` has yet to bring in.
    pub waiting: i64,
    /// The ended clusters that `watch` has yet to bring in.
    pub waiting_ended: i64,
    /// Whether Muster has read the lists to their end, and brought in all that it can read.
    pub complete: bool,
    /// What Muster cannot read here, each with its fix.
    pub problems: Vec<AccountCheck>,
}

impl RegionProgress {
    pub fn in_words(&self) -> String {
        let Self { listed, waiting, waiting_ended, .. } = *self;
        let found = super::counted(listed.unsigned_abs(), "live cluster");
        match (self.listed_at, waiting, waiting_ended) {
            (None, ..) if listed == 0 && !self.problems.is_empty() => "Not listed".into(),
            (None, ..) if !self.problems.is_empty() => format!("{found} so far"),
            (None, ..) => format!("Listing: {found} so far"),
            (_, 0, 0) if self.complete => found,
            (_, 0, 0) => format!("{found}; listing those that have ended"),
            (_, 0, ended) => format!("{found}; {ended} ended still to read"),
            _ => format!("{} of {found} read", (listed - waiting).max(0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_choose_only_among_the_accounts_teams_and_their_people() {
        let person = |id, name: &str| Person {
            id: Uuid::from_u128(id),
            name: name.into(),
            email: Some(format!("{name}@Example.com")),
        };
        let team = |id, name: &str, people| GrantedTeam { id: Uuid::from_u128(id), name: name.into(), people };
        let teams = [team(1, "default", vec![person(10, "ops")]), team(2, "data", vec![person(20, "analyst")])];
        let watch = Watch {
            team: Some("default".into()),
            team_tag: Some("Team".into()),
            owner_tag: Some("Owner".into()),
            ..Watch::default()
        };
        let place = |tags: &[(&str, &str)]| {
            let placed = watch
                .place(&tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(), &teams)
                .unwrap();
            (placed.team_id.as_u128(), placed.owner_id.map(|id| id.as_u128()))
        };
        assert_eq!(place(&[("team", " DATA "), ("Owner", "Analyst@example.com")]), (2, Some(20)));
        assert_eq!(place(&[("Team", "data"), ("Owner", "ops")]), (2, None));
        assert_eq!(place(&[("Team", "finance"), ("owner", "OPS")]), (1, Some(10)));
        assert_eq!(watch.place(&Tags::new(), &teams[1..]), None);
    }

    #[test]
    fn any_text_gives_a_valid_name() {
        let name = |text: &str| watched_name(text, Uuid::from_u128(0xabcdef));
        assert_eq!(
            [name("Nightly ETL"), name("日本語"), name("7")],
            ["nightly-etl-abcdef", "cluster-abcdef", "cluster-7-abcdef"]
        );
        assert_eq!(name(&"a".repeat(300)).len(), 50);
    }
}
