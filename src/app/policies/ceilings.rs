//! The maximum sizes in an autoscaling policy that the provider keeps apart from the cluster, as Dataproc does.
//!
//! Quotas and approvals count a group at its maximum. That is read before a change and by the sync, never inside a
//! transaction, and kept in the database.

use std::{collections::BTreeSet, time::Duration};

use muster_core::model::GroupSpec;
use uuid::Uuid;

use crate::{
    app::{App, Error, Priority, Result, context::cloud::Cloud},
    store::{Db, ceilings},
};

pub const UNREAD: &str = "Muster cannot read the maximum of this autoscaling policy, so the team's limits cannot hold. \
                          Check the policy's name, and the account's permission `dataproc.autoscalingPolicies.get`";

/// A plan and its apply share one read.
const FRESH_FOR_A_CHANGE: Duration = Duration::from_secs(10);
const FRESH_FOR_THE_SYNC: Duration = Duration::from_secs(300);
/// The timeout is short because a user may be waiting.
const PATIENCE: Duration = Duration::from_secs(8);

/// Reads and stores the maximums of the groups' policies. A policy that cannot be read keeps its stored maximums.
pub async fn read(app: &App, account: Uuid, region: &str, groups: &[GroupSpec], priority: Priority) -> Result<()> {
    let fresh_for = if matches!(priority, Priority::Background(_)) { FRESH_FOR_THE_SYNC } else { FRESH_FOR_A_CHANGE };
    for policy in groups.iter().filter_map(|group| group.billing.policy.as_deref()).collect::<BTreeSet<_>>() {
        if ceilings::was_read_within(&mut *app.db().await?, account, policy, fresh_for).await? {
            continue;
        }
        let ask = async {
            let cloud = Cloud::open(app, account, region).await?;
            let found = cloud.ceilings(priority, policy).await;
            Ok(found?)
        };
        let found = match tokio::time::timeout(PATIENCE, ask).await {
            Ok(Ok(found)) => Some(found),
            Ok(Err(Error::Provider(fault))) => {
                tracing::warn!(policy, %fault, "cannot read an autoscaling policy");
                None
            }
            Ok(Err(error)) => return Err(error),
            Err(_) => None,
        };
        ceilings::put(&mut *app.db().await?, account, policy, found.as_ref()).await?;
    }
    Ok(())
}

/// Gives each group that has such a policy the maximum that was last read.
pub async fn fill(db: &mut Db, account: Uuid, groups: &mut [GroupSpec]) -> Result<()> {
    for group in groups {
        if let Some(policy) = &group.billing.policy {
            group.billing.ceiling =
                ceilings::of(db, account, policy).await?.and_then(|all| all.get(&group.name).copied());
        }
    }
    Ok(())
}
