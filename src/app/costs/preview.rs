//! What resizing one group would do to a cluster's cost.

use muster_core::{
    cost::{Machines, Sizing},
    model::{CostChange, ScaleRequest, rounded},
};

use super::prices;
use crate::app::{
    Actor, App, Error, Result,
    context::lookup::{Target, find_cluster},
};

/// The whole cluster's hourly cost before and after the resize. `from` is the cluster's `hourly_cost`.
pub async fn of_scaling(app: &App, actor: &Actor, target: &Target, request: &ScaleRequest) -> Result<CostChange> {
    let mut db = app.db().await?;
    let cluster = find_cluster(&mut db, actor, target).await?;
    let mut groups = cluster.groups.clone();
    let found = groups.iter_mut().find(|group| group.name == request.group);
    let resized = found.ok_or_else(|| Error::not_found("group", &request.group))?;
    resized.count.value = request.count;
    resized.spot_count.iter_mut().zip(request.spot_count).for_each(|(spot, to)| spot.value = to);

    let machines = Machines { groups: &groups, observed: cluster.observed.as_ref() };
    let rates = prices::rates_named(&mut db, cluster.account_id, &cluster.region, machines.priced_names()).await?;
    let of_group =
        |costs: Vec<muster_core::cost::GroupCost>| costs.into_iter().find(|it| it.group == request.group)?.hourly;
    let now = of_group(super::parts(app, &mut db, cluster.id).await?.groups);
    let then = of_group(machines.costs(&rates, |_| Sizing::Asked));
    let to = cluster.hourly_cost.zip(now.zip(then)).map(|(total, (now, then))| rounded(total - now + then));
    Ok(CostChange { from: cluster.hourly_cost, to, at_most: None })
}
