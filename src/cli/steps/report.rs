//! Output about steps: one step, a list, or the steps of a run.

use anyhow::Result;
use console::style;
use muster_core::model::{Cluster, Page, Step, StepSource, StepState};
use reqwest::Method;
use serde_json::json;

use super::{logs, request};
use crate::cli::{
    client::{Answer, Client},
    render::{self, labelled},
    terminal::harmless,
};

pub fn table(steps: &[Step]) -> String {
    let row = |step: &Step| {
        let (took, submitted) = (step.took().unwrap_or_default(), render::ago(step.created_at));
        vec![step.title(), labelled(&state(step), step.simulated), took, submitted, step.id.to_string()]
    };
    render::table(&["STEP", "STATE", "TOOK", "SUBMITTED", "ID"], steps.iter().map(row))
}

pub fn describe(step: &Step) -> String {
    let own = [
        ("name", Some(step.name.clone())),
        ("state", Some(labelled(&state(step), step.simulated))),
        ("reason", step.error.as_ref().map(|error| error.message.clone())),
        ("id", Some(step.id.to_string())),
        ("provider id", step.provider_id.clone()),
        ("provider state", step.provider_state.clone()),
        ("submitted", Some(render::ago(step.created_at))),
        ("by", step.requested_by.clone()),
        ("started", step.started_at.map(render::ago)),
        ("took", step.took()),
        ("log", step.log_uri.clone()),
    ];
    let spec = json!(step.spec);
    let fields = spec.as_object().into_iter().flatten().filter(|(field, _)| *field != "name");
    render::facts(own.into_iter().chain(fields.map(|(field, value)| (field.as_str(), Some(render::plain(value))))))
}

pub fn outcome(cluster: &str, step: &Step) -> String {
    let verb = match step.state {
        StepState::Pending | StepState::Running => "is ",
        StepState::Cancelled => "was ",
        StepState::Succeeded | StepState::Failed => "",
    };
    let took = step.took().map(|took| format!(" after {took}")).unwrap_or_default();
    let simulated = if step.simulated { " (simulated)" } else { "" };
    format!("{cluster}: step `{}` {verb}{}{took}{simulated}", step.name, step.state)
}

fn state(step: &Step) -> String {
    match step.state {
        _ if step.has_unknown_outcome() => style("unknown").yellow().to_string(),

        StepState::Succeeded => style(step.state).green().to_string(),
        StepState::Failed => style(step.state).red().to_string(),
        StepState::Cancelled => style(step.state).dim().to_string(),
        _ if step.cancel_requested => style("stopping").yellow().to_string(),
        _ => style(step.state).yellow().to_string(),
    }
}

pub fn command(verb: &str, cluster: &str, step: &Step) -> String {
    format!("muster step {verb} {cluster} {}", step.id)
}

/// The end of the log, to print below the step. Read from the raw reply, which still has the colour codes.
pub fn log_tail(step: &Answer) -> Option<String> {
    Some(format!("\n\nThe end of its log:\n{}", harmless(step.0["log_tail"].as_str()?.trim_end())))
}

/// Fetches a failed step and the end of its log. Waits for the complete log, since a partial log may lack the error.
pub async fn last_words(client: &Client, cluster: &str, step: &Step) -> Result<(Answer, String)> {
    let arrived = logs::explaining_delay("The step has failed", logs::has_arrived(client, step)).await;
    let answer = client.persist(request(client, Method::GET, step, &[])).await?;
    let words = match (log_tail(&answer), arrived) {
        (Some(tail), _) => format!("{tail}\n\nAll of it: {}", command("logs", cluster, step)),
        (None, Err(why)) => format!("\n  No log: {why:#}"),
        (None, Ok(())) => String::new(),
    };
    Ok((answer, words))
}

/// Prints the steps of a finished run, and returns the end of the log of the step that made the run fail.
pub async fn of_run(client: &Client, cluster: &Cluster) -> Result<String> {
    let list = client.get(&["clusters", &cluster.id.to_string(), "steps"]).query(&[("limit", 500)]);
    let mut steps = client.persist(list).await?.read::<Page<Step>>()?.items;
    steps.reverse();
    if !steps.is_empty() {
        client.tell(&table(&steps));
    }
    let failed = steps.iter().filter(|step| {
        step.state == StepState::Failed && step.source != StepSource::Request && step.retried_as.is_none()
    });
    match failed.min_by_key(|step| step.source != StepSource::Document) {
        Some(step) => Ok(last_words(client, &cluster.name, step).await?.1),
        None if steps.iter().all(|step| step.started_at.is_none()) => Ok(String::new()),
        None => {
            client.tell(&format!("To read a log: muster step logs {} STEP", cluster.name));
            Ok(String::new())
        }
    }
}

/// A hint about the steps of a newly created cluster that keeps running after its steps.
pub fn under_way(cluster: &Cluster) -> Option<String> {
    let (name, first) = (&cluster.name, &cluster.document.as_ref()?.steps.first()?.name);
    Some(format!(
        "Its steps now run in order, starting with `{first}`. This command does not wait for them.\n  \
         To see them:     muster step list {name}\n  To follow a log: muster step logs -f {name} STEP"
    ))
}
