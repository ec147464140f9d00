//! The settings of a cluster that can be changed while it lives.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, require_alive};
use crate::aws::{
    emr::model::cluster::Cluster,
    error::{Error, Result, require},
};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ModifyInput {
    cluster_id: String,
    step_concurrency_level: Option<i64>,
    extended_support: Option<bool>,
}

pub fn modify_cluster(call: &mut Call) -> Result<Value> {
    let input: ModifyInput = call.input()?;
    call.change(&input.cluster_id, |cluster| {
        require_alive(cluster)?;
        if let Some(level) = input.step_concurrency_level {
            set_step_concurrency(cluster, level)?;
        }
        let extended_support = &mut cluster.setup.verbatim.extended_support;
        *extended_support = input.extended_support.or(*extended_support);
        Ok(json!({"StepConcurrencyLevel": cluster.step_concurrency, "ExtendedSupport": extended_support}))
    })
}

pub fn set_step_concurrency(cluster: &mut Cluster, level: i64) -> Result<()> {
    require!((1..=256).contains(&level), "StepConcurrencyLevel must be between 1 and 256.");
    cluster.step_concurrency = level as usize;
    Ok(())
}

pub fn set_termination_protection(call: &mut Call) -> Result<Value> {
    set_flag(call, "TerminationProtected", |cluster, on| cluster.protected = on)
}

pub fn set_keep_alive(call: &mut Call) -> Result<Value> {
    set_flag(call, "KeepJobFlowAliveWhenNoSteps", |cluster, on| cluster.keep_alive = on)
}

pub fn set_unhealthy_node_replacement(call: &mut Call) -> Result<Value> {
    set_flag(call, "UnhealthyNodeReplacement", |cluster, on| cluster.replaces_unhealthy_nodes = on)
}

/// EMR still accepts this call, but every cluster stays visible.
pub fn set_visible_to_all_users(call: &mut Call) -> Result<Value> {
    set_flag(call, "VisibleToAllUsers", |_, _| {})
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct FlagInput {
    job_flow_ids: Vec<String>,
    #[serde(flatten)]
    rest: Value,
}

fn set_flag(call: &mut Call, flag: &str, set: fn(&mut Cluster, bool)) -> Result<Value> {
    let FlagInput { job_flow_ids, rest } = call.input()?;
    let on = rest[flag].as_bool().ok_or_else(|| Error::validation(format!("{flag} must be true or false.")))?;
    call.change_all(&job_flow_ids, |cluster| require_alive(cluster).map(|()| set(cluster, on)))
}
