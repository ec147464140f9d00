//! Keeps each watched cluster with the team and the owner that its tags name.

use muster_core::model::{Account, EventType, GrantedTeam, Placement, Tags};
use sha2::{Digest, Sha256};

use crate::{
    app::{App, LockedCluster, Result, costs},
    store::{
        clusters, placements,
        watches::{self, Placed},
    },
};

/// Calls no provider. Tags, the account's settings and the members of a team can each change the result.
/// First lets go of the clusters whose machines another record counts.
pub async fn place_all(app: &App, account: &Account) -> Result<()> {
    let mut tx = app.begin().await?;
    watches::release_doubles(&mut tx).await?;
    tx.commit().await?;
    let mut db = app.db().await?;
    let (teams, all) =
        (watches::granted_teams(&mut db, account.id).await?, watches::placed_by_tags(&mut db, account.id, None).await?);
    drop(db);
    for placed in all.iter().filter(|placed| moved(account, placed, &teams).is_some()) {
        let mut tx = app.lock_cluster(placed.id).await?;
        place(&mut tx, account).await?;
        tx.commit().await?;
    }
    place_past(app, account, &teams).await
}

/// Teams and people are often added after the first look, or a tag's key is corrected. Each time of the past then goes
/// to whom its own tags name. What they do not name stays where it is, so a team that leaves keeps its past.
async fn place_past(app: &App, account: &Account, teams: &[GrantedTeam]) -> Result<()> {
    let Some(watch) = &account.watch else { return Ok(()) };
    let (mut db, digest) = (app.db().await?, Sha256::digest(format!("{watch:?}{teams:?}")));
    if placements::basis(&mut db, account.id).await?.as_deref() == Some(&digest[..]) {
        return Ok(());
    }
    let (all, untagged) = (placements::past_labels(&mut db, account.id).await?, watch.place(&Tags::new(), teams));
    let placed = all.iter().filter_map(|labels| Some((&labels.0, watch.place(labels, teams)?)));
    let named: Vec<_> = placed.filter(|(_, placement)| Some(*placement) != untagged).collect();
    placements::place_past(&mut db, account.id, &named).await?;
    Ok(placements::set_basis(&mut db, account.id, &digest).await?)
}

pub async fn place(tx: &mut LockedCluster<'_>, account: &Account) -> Result<()> {
    let (id, teams) = (tx.id(), watches::granted_teams(tx, account.id).await?);
    let placed = watches::placed_by_tags(tx, account.id, Some(id)).await?.pop();
    let Some(placement) = placed.and_then(|placed| moved(account, &placed, &teams)) else { return Ok(()) };
    if watches::has_namesake_in(tx, id, placement.team_id).await? {
        return Ok(());
    }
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
