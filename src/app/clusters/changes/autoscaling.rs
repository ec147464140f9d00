//! Changing one entry of `autoscaling`, as a backtest recommends.

use muster_core::{
    model::{Accepted, Autoscaling, Code},
    schema::Tree,
};
use serde_json::json;

use crate::app::{Actor, App, Error, Result, clusters, context::lookup::Target};

/// Gives the group this `entry` in the place of any other. Refused if the cluster is no longer at `revision`.
pub async fn set_autoscaling(
    app: &App,
    actor: &Actor,
    cluster: &str,
    revision: i32,
    entry: Autoscaling,
) -> Result<Accepted> {
    let cluster = clusters::view(app, actor, &Target::new(cluster)).await?;
    let mut document =
        cluster.document.ok_or_else(|| Error::refused(Code::Conflict, "The cluster has no document."))?;
    match document.autoscaling.iter_mut().find(|it| it.group == entry.group) {
        Some(own) => *own = entry,
        None => document.autoscaling.push(entry),
    }
    let target = Target { if_revision: Some(vec![revision]), ..Target::new(cluster.id) };
    match super::apply(app, actor, &target, &Tree::from(&json!(document)), false).await {
        Err(Error::Refused(problem)) if problem.code == Code::StaleRevision => {
            let detail = "The cluster has got a new revision since this backtest. Run the backtest again.";
            Err(Error::refused(Code::StaleRevision, detail))
        }
        result => result,
    }
}
