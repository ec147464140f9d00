//! Adding, reading and cancelling steps.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, joined, page, passes, require_alive, require_name};
use crate::{
    aws::{
        emr::model::{
            cluster::Cluster,
            step::{OnFailure, Program, Step, StepState},
        },
        error::{Error, Result, require},
    },
    pretence::Pretence,
};

const MAX_ACTIVE_STEPS: usize = 256;
const MAX_CHARACTERS: usize = 10_240;
const MAX_LISTED_IDS: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct StepConfig {
    name: String,
    action_on_failure: Option<OnFailure>,
    hadoop_jar_step: Program,
}

/// Queues the steps and gives their ids.
pub fn enqueue(cluster: &mut Cluster, configs: Vec<StepConfig>, role: Option<String>) -> Result<Vec<String>> {
    let active = cluster.steps.iter().filter(|step| step.is_active()).count() + configs.len();
    require!(active <= MAX_ACTIVE_STEPS, "A cluster may have at most {MAX_ACTIVE_STEPS} active steps.");
    let default_action = if cluster.step_concurrency > 1 { OnFailure::Continue } else { OnFailure::TerminateCluster };
    let mut ids = Vec::new();
    for config in configs {
        require_name(&config.name)?;
        require!(
            config.hadoop_jar_step.characters() <= MAX_CHARACTERS,
            "The strings of HadoopJarStep may have at most {MAX_CHARACTERS} characters in all."
        );
        let on_failure = config.action_on_failure.unwrap_or(default_action);
        let step = Step::new(config.name, config.hadoop_jar_step, on_failure, role.clone(), cluster.now);
        ids.push(step.id.clone());
        cluster.steps.push(step);
    }
    Ok(ids)
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AddInput {
    job_flow_id: String,
    steps: Vec<StepConfig>,
    execution_role_arn: Option<String>,
}

pub fn add(call: &mut Call) -> Result<Value> {
    let AddInput { job_flow_id, steps, execution_role_arn } = call.input()?;
    require!(!steps.is_empty(), "Steps must hold at least one step.");
    let all_continue = steps.iter().filter_map(|step| step.action_on_failure).all(|it| it == OnFailure::Continue);
    call.change(&job_flow_id, |cluster| {
        require_alive(cluster)?;
        require!(
            cluster.step_concurrency == 1 || all_continue,
            "ActionOnFailure must be CONTINUE while StepConcurrencyLevel is above 1."
        );
        Ok(json!({"StepIds": enqueue(cluster, steps, execution_role_arn)?}))
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ListInput {
    cluster_id: String,
    #[serde(default)]
    step_states: Vec<StepState>,
    #[serde(default)]
    step_ids: Vec<String>,
    marker: Option<String>,
}

pub fn list(call: &mut Call) -> Result<Value> {
    let input: ListInput = call.input()?;
    require!(input.step_ids.len() <= MAX_LISTED_IDS, "StepIds may name at most {MAX_LISTED_IDS} steps.");
    let cluster = call.cluster(&input.cluster_id)?;
    let wanted = |step: &&Step| passes(&input.step_states, &step.state) && passes(&input.step_ids, &step.id);
    let (steps, marker) = page(cluster.steps.iter().rev(), input.marker.as_deref(), |step| step.id.clone(), wanted)?;
    let steps: Vec<_> = steps.into_iter().map(|step| view(cluster, step)).collect();
    Ok(json!({"Steps": steps, "Marker": marker}))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DescribeInput {
    cluster_id: String,
    step_id: String,
}

pub fn describe(call: &mut Call) -> Result<Value> {
    let DescribeInput { cluster_id, step_id } = call.input()?;
    let cluster = call.cluster(&cluster_id)?;
    let step = cluster.steps.iter().find(|step| step.id == step_id);
    let step = step.ok_or_else(|| Error::invalid_request(format!("Step id '{step_id}' is not valid.")))?;
    Ok(json!({"Step": joined(view(cluster, step), json!({"ExecutionRoleArn": step.execution_role}))}))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct CancelInput {
    cluster_id: String,
    step_ids: Vec<String>,
}

pub fn cancel(call: &mut Call) -> Result<Value> {
    let CancelInput { cluster_id, step_ids } = call.input()?;
    call.change(&cluster_id, |cluster| {
        require_alive(cluster).map_err(Error::into_invalid_request)?;
        let cancel = |id: &String| {
            let step = cluster.steps.iter_mut().find(|step| step.id == *id);
            match step.map(|step| step.cancel(cluster.now)) {
                Some(true) => json!({"StepId": id, "Status": "SUBMITTED"}),
                Some(false) => json!({"StepId": id, "Status": "FAILED", "Reason": "The step has already ended."}),
                None => json!({"StepId": id, "Status": "FAILED", "Reason": "The cluster has no such step."}),
            }
        };
        Ok(json!({"CancelStepsInfoList": step_ids.iter().map(cancel).collect::<Vec<_>>()}))
    })
}

fn view(cluster: &Cluster, step: &Step) -> Value {
    let Program { jar, main_class, args, properties } = &step.program;
    let properties: BTreeMap<_, _> = properties.iter().map(|property| (&property.key, &property.value)).collect();
    let log_file = |logs: &str| format!("{}/{}/steps/{}/stderr.gz", logs.trim_end_matches('/'), cluster.id, step.id);
    let failure = (step.state == StepState::Failed).then(|| {
        json!({
            "Reason": "Unknown Error.",
            "Message": (!step.program.is_in_cluster_mode() && step.program.pretence().is_explained()).then_some(Pretence::FAILURE),
            "LogFile": cluster.setup.log_uri.as_deref().map(log_file),
        })
    });
    json!({
        "Id": step.id,
        "Name": step.name,
        "Config": {"Jar": jar, "MainClass": main_class, "Args": args, "Properties": properties},
        "ActionOnFailure": step.on_failure,
        "Status": {
            "State": step.state,
            "StateChangeReason": {"Message": step.reason},
            "FailureDetails": failure,
            "Timeline": {"CreationDateTime": step.created, "StartDateTime": step.started, "EndDateTime": step.ended},
        },
    })
}
