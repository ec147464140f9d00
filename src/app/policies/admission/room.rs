//! Admits growth up to a group's maximum. The maximum was admitted earlier, but limits fall and budgets run out.

use muster_core::{
    cost::{Machines, Rates},
    model::{GroupSpec, Issue, Policy},
    policy::{self, Footprint, Growth, Others},
};

use super::{Reservations, refuse};
use crate::{
    app::{
        App, Result, Transaction,
        costs::{self, prices},
    },
    store::{Db, clusters::ClusterRow, policies},
};

/// What the team's limits leave to one cluster.
pub struct Room {
    policy: Policy,
    others: Others,
    rates: Rates,
}

impl Room {
    /// Returns `None` if the team has no limits. Otherwise locks the team until the commit.
    pub async fn of(tx: &mut Transaction<'_>, cluster: &ClusterRow) -> Result<Option<Self>> {
        if !policies::of(tx, cluster.team_id).await?.has_limits() {
            return Ok(None);
        }
        let policy = policies::lock(tx, cluster.team_id).await?;
        Self::under(tx.app(), tx, cluster, policy).await.map(Some)
    }

    /// What `policy` would leave, whether or not it is the team's.
    pub async fn under(app: &App, db: &mut Db, cluster: &ClusterRow, policy: Policy) -> Result<Self> {
        let footprint = Reservations::of(db, cluster.team_id, Some(cluster.id)).await?.footprint(app, db).await?;
        let spent = Some(costs::spent_this_month(db, cluster.team_id).await?);
        let machines = Machines { groups: &cluster.groups, observed: cluster.observed.as_ref() };
        let rates = prices::rates(db, cluster.account_id, &cluster.region, &machines.all_groups()).await?;
        let observed = cluster.observed.as_ref().map_or(&[][..], |observed| &observed.groups);
        let footprint = footprint + Footprint::default().with_outside(&cluster.groups, observed, &rates);
        Ok(Self { policy, others: Others { footprint, spent }, rates })
    }

    /// The limits that keep a stopped cluster with these groups from starting.
    pub fn against_start(&self, groups: &[GroupSpec]) -> Vec<Issue> {
        let growth = Growth { after: Footprint::of(groups, &self.rates, GroupSpec::largest), ..Growth::default() };
        policy::limit_violations(&self.policy, &growth, &self.others)
    }

    pub fn violations(&self, groups: &[GroupSpec], name: &str, from: u32, to: u32) -> Vec<Issue> {
        let with =
            |size| Footprint::of(groups, &self.rates, |group| if group.name == name { size } else { group.total() });
        policy::limit_violations(&self.policy, &Growth { before: with(from), after: with(to) }, &self.others)
    }

    pub fn admit(&self, cluster: &ClusterRow, name: &str, size: u32) -> Result<()> {
        let from = cluster.groups.iter().find(|group| group.name == name).map_or(0, GroupSpec::total);
        refuse(&cluster.team, self.violations(&cluster.groups, name, from, size))
    }
}
