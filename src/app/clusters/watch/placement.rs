//! Keeps each watched cluster with the team and the owner that its tags name.

use muster_core::model::{Account, EventType, GrantedTeam, Placement};

use crate::{
    app::{App, LockedCluster, Result, costs},
    store::{
        clusters,
        watches::{self, Placed},
    },
};

/// Calls no provider. Tags, the account's settings and the members of a team can each change the result.
pub async fn place_all(app: &App, account: &Account) -> Result<()> {
    let mut db = app.db().await?;
    let (teams, all) =
        (watches::granted_teams(&mut db, account.id).await?, watches::placed_by_tags(&mut db, account.id, None).await?);
    drop(db);
    for placed in all.iter().filter(|placed| moved(account, placed, &teams).is_some()) {
        let mut tx = app.lock_cluster(placed.id).await?;
        place(&mut tx, account).await?;
        tx.commit().await?;
    }
    Ok(())
}

pub async fn place(tx: &mut LockedCluster<'_>, account: &Account) -> Result<()> {
    let (id, teams) = (tx.id(), watches::granted_teams(tx, account.id).await?);
    let placed = watches::placed_by_tags(tx, account.id, Some(id)).await?.pop();
    let Some(placement) = placed.and_then(|placed| moved(account, &placed, &teams)) else { return Ok(()) };
    clusters::place(tx, id, placement).await?;
    let cluster = clusters::get(tx, id).await?;
    tx.emit(
        None,
        EventType::ClusterHandedOver,
        format!("By its tags, its team is {} and its owner is {}.", cluster.team, cluster.owner),
    );
    costs::meter(tx).await
}

fn moved(account: &Account, placed: &Placed, teams: &[GrantedTeam]) -> Option<Placement> {
    account.watch.as_ref()?.place(&placed.labels, teams).filter(|placement| *placement != placed.placement)
}
