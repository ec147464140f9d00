//! Finds the team, the account and the live cluster that a document means.

use uuid::Uuid;

use super::Purpose;
use crate::{
    app::{Actor, Error, Result},
    model::{Account, AccountState, ClusterState, Code, Document, Findings, Issue},
    store::{
        Db,
        accounts::{self, AccountRow},
        clusters::{self, ClusterRow},
        teams,
    },
};

/// Whatever is `None` here, the cluster aside, has an error among the findings.
#[derive(Default)]
pub struct Place {
    pub team: Option<(Uuid, String)>,
    pub account: Option<AccountRow>,
    pub cluster: Option<ClusterRow>,
}

impl Place {
    /// The region that holds unless the spec names one. A cluster stays put when its account's default changes.
    pub fn region(&self) -> &str {
        let of_account = self.account.as_ref().map(|row| &row.account.region);
        self.cluster.as_ref().map(|cluster| &cluster.region).or(of_account).map_or("", String::as_str)
    }
}

pub async fn place(
    db: &mut Db,
    actor: &Actor,
    document: &Document,
    purpose: Purpose,
    findings: &mut Findings,
) -> Result<Place> {
    let Some((team_id, team)) = team(db, actor, document, findings).await? else { return Ok(Place::default()) };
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
        findings.warnings.extend((purpose != Purpose::Adopt).then(|| Issue::new("name", warning)));
    }
    if namesake.is_some() && matches!(purpose, Purpose::Create | Purpose::Adopt) {
        return Err(name_taken(&document.name));
    }

    let account = match &namesake {
        Some(cluster) => Some(account_of(db, cluster, document, findings).await?),
        None => account_for(db, &team, document, findings).await?,
    };
    if let Some(Account { name, status, .. }) = account.as_ref().map(|row| &row.account)
        && status.state == AccountState::Error
    {
        let error = status.error.as_deref().unwrap_or_default();
        findings.warn("account", format!("`{name}` does not work at present, and jobs wait until it does: {error}"));
    }
    Ok(Place {
        team: Some((team_id, team)),
        account,
        cluster: namesake.filter(|cluster| cluster.kind == document.kind),
    })
}

pub fn name_taken(name: &str) -> Error {
    Error::of_field(Code::NameTaken, "name", format!("the team already has a live cluster called `{name}`"))
}

async fn team(
    db: &mut Db,
    actor: &Actor,
    document: &Document,
    findings: &mut Findings,
) -> Result<Option<(Uuid, String)>> {
    let Some(name) = &document.team else {
        if let [only] = actor.me.teams.as_slice() {
            return Ok(Some((only.id, only.name.clone())));
        }
        findings.error("team", "is required, since you are not in exactly one team");
        return Ok(None);
    };
    let id = teams::id_of(db, name).await?.filter(|_| actor.is_in_any(std::slice::from_ref(name)));
    if id.is_none() {
        findings.error("team", format!("there is no team `{name}`"));
    }
    Ok(id.map(|id| (id, name.clone())))
}

async fn account_of(
    db: &mut Db,
    cluster: &ClusterRow,
    document: &Document,
    findings: &mut Findings,
) -> Result<AccountRow> {
    if document.kind != cluster.kind {
        findings
            .error("kind", format!("the live cluster of this name is of kind {}, which cannot change", cluster.kind));
    }
    if document.account.as_ref().is_some_and(|name| *name != cluster.account) {
        findings.error("account", format!("the cluster runs in `{}`, and cannot move", cluster.account));
    }
    Ok(accounts::get(db, cluster.account_id).await?)
}

async fn account_for(
    db: &mut Db,
    team: &str,
    document: &Document,
    findings: &mut Findings,
) -> Result<Option<AccountRow>> {
    let mut usable = accounts::all(db).await?;
    usable.retain(|account| account.kind == document.kind && account.teams.iter().any(|name| name == team));
    let mut matching =
        usable.iter().filter(|account| document.account.as_ref().is_none_or(|name| *name == account.name));
    if let (Some(only), None) = (matching.next(), matching.next()) {
        return Ok(Some(accounts::get(db, only.id).await?));
    }
    let (kind, names) = (&document.kind, usable.iter().map(|account| &*account.name).collect::<Vec<_>>().join(", "));
    let message = match &document.account {
        _ if usable.is_empty() => format!("the team has no {kind} account; an admin has to connect one first"),
        Some(name) => format!("the team has no {kind} account `{name}`; it has {names}"),
        None => format!("is required, since the team has several of this kind: {names}"),
    };
    findings.error("account", message);
    Ok(None)
}
