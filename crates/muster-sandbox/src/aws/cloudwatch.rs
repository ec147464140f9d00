//! CloudWatch's `GetMetricData`, for EMR's metrics. Each answer has one point, of that moment. Only a cluster
//! with a routine has a history too.

use std::collections::BTreeMap;

use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    error::{Error, Result},
    protocol::json_reply,
};
use crate::load::{HDFS_USED_PERCENT, Load, NODE_CONTAINERS, NODE_MEMORY_MB};

pub const OPERATION: &str = "GetMetricData";
const SAMPLE_SECONDS: f64 = 300.0;
const KEPT_SECONDS: f64 = 63.0 * 86_400.0;
const MAX_QUERIES: usize = 500;
/// Smaller than a caller may request, to force pagination when there are many clusters.
const RESULTS_IN_A_PAGE: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Input {
    metric_data_queries: Vec<Query>,
    start_time: f64,
    end_time: f64,
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Query {
    id: String,
    metric_stat: Value,
}

impl Query {
    fn cluster(&self) -> Option<&str> {
        let metric =
            Some(&self.metric_stat["Metric"]).filter(|metric| metric["Namespace"] == "AWS/ElasticMapReduce")?;
        match metric["Dimensions"].as_array()?.as_slice() {
            [only] if only["Name"] == "JobFlowId" => only["Value"].as_str(),
            _ => None,
        }
    }

    fn value(&self, load: &Load) -> Option<u32> {
        Some(match self.metric_stat["Metric"]["MetricName"].as_str()? {
            "MRActiveNodes" => load.nodes,
            "MemoryTotalMB" => load.nodes * NODE_MEMORY_MB,
            "MemoryAllocatedMB" => load.busy * NODE_MEMORY_MB,
            "ContainerAllocated" => load.busy * NODE_CONTAINERS,
            "ContainerPending" => load.pending * NODE_CONTAINERS,
            "AppsRunning" => load.apps,
            "AppsPending" => 0,
            "HDFSUtilization" => HDFS_USED_PERCENT,
            _ => return None,
        })
    }
}

pub fn clusters_in(body: &[u8]) -> Vec<String> {
    let queries = serde_json::from_slice::<Input>(body).map(|input| input.metric_data_queries).unwrap_or_default();
    let mut clusters: Vec<String> = queries.iter().filter_map(|query| Some(query.cluster()?.to_owned())).collect();
    clusters.dedup();
    clusters
}

/// Newest first, as CloudWatch gives them.
fn points(load: &Load, from: f64, now: f64) -> Vec<(f64, Load)> {
    let times = (1..).map(|back| (now / SAMPLE_SECONDS).ceil() * SAMPLE_SECONDS - f64::from(back) * SAMPLE_SECONDS);
    let past =
        times.take_while(|at| *at >= from.max(now - KEPT_SECONDS)).map_while(|at| Some((at, load.of_routine_at(at)?)));
    let present = load.of_routine_at(now).filter(|_| load.apps == 0).unwrap_or_else(|| load.clone());
    std::iter::once((now, present)).chain(past).collect()
}

pub fn serve(operation: &str, body: &[u8], loads: &BTreeMap<String, Load>, wall: f64) -> Result<Response> {
    if operation != OPERATION {
        return Err(Error::new("UnknownOperationException", format!("The sandbox does not simulate {operation}.")));
    }
    let input: Input = serde_json::from_slice(body).map_err(|error| Error::validation(error.to_string()))?;
    let (queries, at) = (&input.metric_data_queries, wall.floor());
    if queries.len() > MAX_QUERIES
        || queries.iter().any(|it| !it.id.starts_with(|first: char| first.is_ascii_lowercase()))
    {
        return Err(Error::validation(format!(
            "Give at most {MAX_QUERIES} queries, whose ids start with a small letter."
        )));
    }
    let result = |query: &Query| {
        let points =
            query.cluster().and_then(|cluster| loads.get(cluster)).map(|load| points(load, input.start_time, at));
        let asked = points.into_iter().flatten().filter(|(at, _)| (input.start_time..input.end_time).contains(at));
        let (times, values): (Vec<_>, Vec<_>) = asked.filter_map(|(at, load)| Some((at, query.value(&load)?))).unzip();
        json!({"Id": query.id, "Timestamps": times, "Values": values, "StatusCode": "Complete"})
    };
    let from = input.next_token.and_then(|token| token.parse().ok()).unwrap_or(0_usize);
    let results: Vec<Value> = queries.iter().skip(from).take(RESULTS_IN_A_PAGE).map(result).collect();
    let next = Some(from.saturating_add(RESULTS_IN_A_PAGE)).filter(|next| *next < queries.len());
    Ok(json_reply(json!({"MetricDataResults": results, "NextToken": next.map(|it| it.to_string()), "Messages": []})))
}
