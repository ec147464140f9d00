//! Finds the team, the account and the live cluster that a document means.

use muster_core::{
    model::{Account, AccountState, ClusterState, Code, Document, Issue, Issues},
    policy::Rulebook,
    schema::Tree,
};
use muster_providers::Kind;
use serde_json::Value;
use uuid::Uuid;

use super::Purpose;
use crate::{
    app::{
        Actor, App, Error, Result,
        context::{hosts, kinds, lookup::NEEDS_TEAM},
    },
    store::{
        Db,
        accounts::{self, AccountRow},
        clusters::{self, ClusterRow},
        policies, teams,
    },
};

/// A missing team or account has an error in the issues. A missing cluster is no error.
#[derive(Default)]
pub struct Place {
    pub team: Option<(Uuid, String)>,
    pub account: Option<AccountRow>,
    pub cluster: Option<ClusterRow>,
}

impl Place {
    /// The region to use if the spec names none. A live cluster keeps its region when the account's default changes.
    pub fn region(&self) -> &str {
        let of_account = self.account.as_ref().map(|row| &row.account.region);
        self.cluster.as_ref().map(|cluster| &cluster.region).or(of_account).map_or("", String::as_str)
    }

    /// Finds the team and the cluster. The account comes later, since the team's policy may name it.
    pub async fn find(
        db: &mut Db,
        actor: &Actor,
        document: &Document,
        purpose: Purpose,
        issues: &mut Issues,
    ) -> Result<Self> {
        let Some((team_id, team)) = team(db, actor, document, issues).await? else { return Ok(Self::default()) };
        actor.may_plan_in(team_id)?;

        let mut namesake = clusters::find(db, &document.name, Some(&team), None).await?.pop();
        if let (Some(cluster), Purpose::Apply) = (&mut namesake, purpose) {
            clusters::lock(db, cluster.id).await?;
            *cluster = clusters::get(db, cluster.id).await?;
        }
        if let Some(ended) = namesake.take_if(|cluster| cluster.state.has_ended()) {
            let warning = match ended.state {
                ClusterState::Forgotten => {
                    "the last cluster of this name was forgotten and may still run; this starts another".into()
                }
                state => format!("the last cluster of this name has ended ({state}); this starts a new one"),
            };
            issues.warnings.extend((purpose != Purpose::Adopt).then(|| Issue::new("name", warning)));
        }
        // An adoption may keep the name of the cluster's watched record. The name's index refuses that of another.
        namesake.take_if(|cluster| cluster.found_by_watch && purpose == Purpose::Adopt);
        if namesake.is_some() && matches!(purpose, Purpose::Create | Purpose::Adopt) {
            return Err(name_taken(&document.name));
        }

        if let Some(other) = namesake.as_ref().filter(|cluster| cluster.kind != document.kind) {
            issues
                .error("kind", format!("the live cluster of this name is of kind {}, which cannot change", other.kind));
        }
        let cluster = namesake.filter(|cluster| cluster.kind == document.kind);
        Ok(Self { team: Some((team_id, team)), account: None, cluster })
    }

    /// `input` with the defaults from the team's policy filled in. `None` if there is no team, or
    /// no rule for this kind.
    pub async fn with_defaults(
        &self,
        db: &mut Db,
        kind: &dyn Kind,
        input: &Tree,
        stored: Option<&Value>,
    ) -> Result<Option<Tree>> {
        let Some((team, _)) = self.team else { return Ok(None) };
        let rules = Rulebook::new(&policies::of(db, team).await?.rules, kind.about().name, kind.document_shape());
        Ok((!rules.is_empty()).then(|| {
            let mut filled = input.clone();
            rules.fill(&mut filled, stored);
            filled
        }))
    }

    pub async fn find_account(
        &mut self,
        app: &App,
        actor: &Actor,
        db: &mut Db,
        document: &Document,
        issues: &mut Issues,
    ) -> Result<()> {
        self.account = match (&self.cluster, &self.team) {
            (Some(cluster), _) => Some(account_of(db, cluster, document, issues).await?),
            (None, Some((_, team))) => account_for(app, actor, db, team, document, issues).await?,
            (None, None) => None,
        };
        if let Some(Account { name, status, .. }) = self.account.as_ref().map(|row| &row.account)
            && status.state == AccountState::Error
        {
            let error = status.error.as_deref().unwrap_or_default();
            issues.warn("account", format!("`{name}` does not work at present, and jobs wait until it does: {error}"));
        }
        Ok(())
    }
}

pub fn name_taken(name: &str) -> Error {
    Error::of_field(Code::NameTaken, "name", format!("the team already has a live cluster called `{name}`"))
}

async fn team(db: &mut Db, actor: &Actor, document: &Document, issues: &mut Issues) -> Result<Option<(Uuid, String)>> {
    let Some(name) = &document.team else {
        let only = actor.only_team().map(|team| (team.id, team.name.clone()));
        issues.errors.extend(only.is_none().then(|| Issue::new("team", NEEDS_TEAM)));
        return Ok(only);
    };
    let id = teams::id_of(db, name).await?.filter(|_| actor.is_in_any(std::slice::from_ref(name)));
    if id.is_none() {
        issues.error("team", format!("there is no team `{name}`"));
    }
    Ok(id.map(|id| (id, name.clone())))
}

async fn account_of(db: &mut Db, cluster: &ClusterRow, document: &Document, issues: &mut Issues) -> Result<AccountRow> {
    if document.account.as_ref().is_some_and(|name| *name != cluster.account) {
        issues.error("account", format!("the cluster runs in `{}`, and cannot move", cluster.account));
    }
    Ok(accounts::get(db, cluster.account_id).await?)
}

async fn account_for(
    app: &App,
    actor: &Actor,
    db: &mut Db,
    team: &str,
    document: &Document,
    issues: &mut Issues,
) -> Result<Option<AccountRow>> {
    let kind = kinds::stored(&document.kind)?;
    if let Some(obstacle) = hosts::obstacle(app, kind) {
        issues.error("kind", obstacle);
        return Ok(None);
    }
    let mut usable = accounts::all(db).await?;
    usable.retain(|account| account.kind == document.kind && actor.may_use(account, team) && app.reaches(account));
    // Connecting a read-only account must not make the choice unclear for the documents that name none.
    if document.account.is_none() && usable.iter().any(|account| !account.read_only) {
        usable.retain(|account| !account.read_only);
    }
    let mut matching =
        usable.iter().filter(|account| document.account.as_ref().is_none_or(|name| *name == account.name));
    if let (Some(only), None) = (matching.next(), matching.next()) {
        return Ok(Some(accounts::get(db, only.id).await?));
    }
    let remedy = if kind.is_local() { "grant it one" } else { "connect one" };
    let (kind, names) = (&document.kind, usable.iter().map(|account| &*account.name).collect::<Vec<_>>().join(", "));
    let message = match &document.account {
        _ if usable.is_empty() => format!("the team has no {kind} account; an admin has to {remedy} first"),
        Some(name) => format!("the team has no {kind} account `{name}`; it has {names}"),
        None => format!("is required, since the team has several of this kind: {names}"),
    };
    issues.error("account", message);
    Ok(None)
}
