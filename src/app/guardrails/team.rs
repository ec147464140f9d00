//! What a team's clusters take up together, and the checks that need no more than that.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::refuse;
use crate::{
    app::{
        Actor, Result, Transaction, costs, documents,
        history::{History, with_fallback},
        prices,
    },
    cost::Rates,
    model::*,
    policy::{self, Footprint, Growth, Others},
    store::{
        Db,
        clusters::{self, ClusterRow},
        policies::{self, Holding},
    },
};

pub struct Holdings(Vec<Holding>);

impl Holdings {
    pub async fn of(db: &mut Db, team: Uuid, except: Option<Uuid>) -> Result<Self> {
        Ok(Self(policies::holdings(db, team).await?.into_iter().filter(|it| Some(it.id) != except).collect()))
    }

    pub fn clusters(&self) -> usize {
        self.0.len()
    }

    pub fn owned_by(&self, user: Uuid) -> usize {
        self.0.iter().filter(|holding| holding.owner_id == user).count()
    }

    pub async fn footprint(&self, db: &mut Db) -> Result<Footprint> {
        let mut places: BTreeMap<_, Vec<&Holding>> = BTreeMap::new();
        for holding in self.0.iter().filter(|holding| holding.state != ClusterState::Stopped) {
            places.entry((holding.account_id, &holding.region)).or_default().push(holding);
        }
        let mut total = Footprint::default();
        for ((account, region), holdings) in places {
            let groups: Vec<GroupSpec> = holdings.iter().flat_map(|holding| holding.groups.clone()).collect();
            let rates = prices::rates(db, account, region, &groups).await?;
            total = total + holdings.into_iter().map(|holding| footprint_of(holding, &rates)).sum();
        }
        Ok(total)
    }
}

/// A group that is shrinking counts in full until the provider has been told.
fn footprint_of(holding: &Holding, rates: &Rates) -> Footprint {
    let of_resource = |observed: &[ObservedGroup], least: fn(&GroupSpec) -> u32| {
        let requested =
            |group: &GroupSpec| observed.iter().find(|it| it.name == group.name).map_or(0, |it| it.requested);
        let unnamed = observed.iter().filter(|seen| holding.groups.iter().all(|group| group.name != seen.name));
        let nodes = unnamed.map(|seen| u64::from(seen.requested)).sum();
        Footprint::of(&holding.groups, rates, |group| least(group).max(requested(group)))
            + Footprint { nodes, unpriced_nodes: nodes, ..Footprint::default() }
    };
    let extra = holding.extra.iter().map(|observed| of_resource(observed, |_| 0));
    of_resource(&holding.observed, GroupSpec::largest) + extra.sum()
}

/// A cluster that is forgotten or only watched runs on outside the team's limits.
pub async fn may_let_go(db: &mut Db, actor: &Actor, cluster: &ClusterRow) -> Result<()> {
    let escapes = !actor.maintains(cluster.team_id) && !cluster.observe_only && !cluster.state.has_ended();
    let escapes = escapes && policies::of(db, cluster.team_id).await?.has_limits();
    let why = "it would run on outside the team's limits, so only a maintainer may let go of it";
    refuse(&cluster.team, escapes.then(|| Issue::new("policy", why)).into_iter().collect())
}

pub async fn may_take_over(db: &mut Db, cluster: &ClusterRow, owner: &User) -> Result<()> {
    let policy = policies::lock(db, cluster.team_id).await?;
    let owned = Holdings::of(db, cluster.team_id, Some(cluster.id)).await?.owned_by(owner.id);
    refuse(&cluster.team, policy::cluster_quota(&policy, &owner.name, owned).into_iter().collect())
}

/// What the team's limits have against a fallback by now. It had room when it was asked for, but held none.
pub async fn against_fallback(tx: &mut Transaction<'_>, cluster: Uuid, index: i32) -> Result<Vec<Issue>> {
    let cluster = clusters::get(tx, cluster).await?;
    if !policies::of(tx, cluster.team_id).await?.has_limits() {
        return Ok(Vec::new());
    }
    let policy = policies::lock(tx, cluster.team_id).await?;
    let history = History::of(tx.app(), tx, &cluster).await?;
    let (kind, document, region) = (history.kind, history.newest(), &cluster.region);
    let spec = with_fallback(kind, document, index, region)?.unwrap_or_else(|| document.spec.clone());
    let written = documents::outline(kind, document, region)?.groups;
    let taken = documents::outline(kind, &Document { spec, ..document.clone() }, region)?.groups;
    let rates = prices::rates(tx, cluster.account_id, region, &[&written[..], &taken].concat()).await?;
    let [before, after] = [written, taken].map(|groups| Footprint::of(&groups, &rates, GroupSpec::largest));

    let footprint = Holdings::of(tx, cluster.team_id, Some(cluster.id)).await?.footprint(tx).await?;
    let spent = Some(costs::spent_this_month(tx, cluster.team_id).await?);
    Ok(policy::limit_violations(&policy, &Growth { before, after }, &Others { footprint, spent }))
}
