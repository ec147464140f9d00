//! From a step to the body of a submit, and what Dataproc cannot be asked.

use std::collections::{BTreeMap, BTreeSet};

use muster_core::model::{Issues, StepSpec, StepType, path};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    gcp_dataproc::{replies::Cluster, spec::Spec, wire::pruned},
    spark_submit,
};

/// Holds the token, since jobs can be searched by label but not by a part of their id.
pub const TOKEN_LABEL: &str = "muster-step";
/// What a job's id of 100 characters leaves beside a dash and the token.
const LONGEST_NAME: usize = 63;
/// What Google's guide asks of a driver node for its examples.
const DRIVER_MB: u32 = 2048;
const DRIVER_CORES: u32 = 2;
/// What may stand before a variable, as it does on Hive's command line.
const DEFINE: [&str; 3] = ["-d", "--define", "--hivevar"];

/// The body has no `scheduling`, so that Dataproc never runs a failed job again.
pub fn body(token: Uuid, step: &StepSpec, cluster: &Cluster) -> Value {
    let has_driver_nodes = cluster.machines().is_some_and(|config| !config.auxiliary_node_groups.is_empty());
    let (sort, program) = program(step);
    pruned(json!({
        "requestId": token,
        "job": {
            "reference": {"jobId": job_id(token, &step.name)},
            "placement": {"clusterName": cluster.cluster_name},
            "labels": {TOKEN_LABEL: token},
            "driverSchedulingConfig": has_driver_nodes.then(|| driver(step)),
            sort: program,
        },
    }))
}

pub fn job_id(token: Uuid, name: &str) -> String {
    let allowed = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    format!("{}-{token}", name.chars().map(allowed).take(LONGEST_NAME).collect::<String>())
}

fn program(step: &StepSpec) -> (&'static str, Value) {
    let StepSpec { file, args, main_class, jars, py_files, .. } = step;
    let (sort, mut program) = match step.step_type {
        StepType::Spark | StepType::Jar => {
            let sort = if step.step_type == StepType::Spark { "sparkJob" } else { "hadoopJob" };
            // Dataproc takes a class or a main JAR, never both. Beside a class, the JAR goes on the class path.
            let (main_jar, on_path) = if main_class.is_some() { (None, Some(file)) } else { (Some(file), None) };
            let jars: Vec<_> = on_path.into_iter().chain(jars).collect();
            (sort, json!({"mainClass": main_class, "mainJarFileUri": main_jar, "jarFileUris": jars, "args": args}))
        }
        StepType::Pyspark => (
            "pysparkJob",
            json!({"mainPythonFileUri": file, "pythonFileUris": py_files, "jarFileUris": jars, "args": args}),
        ),
        StepType::Hive | StepType::SparkSql => {
            let sort = if step.step_type == StepType::Hive { "hiveJob" } else { "sparkSqlJob" };
            let variables: BTreeMap<_, _> = args.iter().filter_map(|argument| variable(argument)).collect();
            (sort, json!({"queryFileUri": file, "jarFileUris": jars, "scriptVariables": variables}))
        }
        StepType::Script => unreachable!("the kind offers no scripts"),
    };
    program["properties"] =
        json!(if is_spark(step) { spark_submit::properties(step) } else { step.properties.clone() });
    program["fileUris"] = json!(step.files);
    program["archiveUris"] = json!(step.archives);
    (sort, program)
}

fn is_spark(step: &StepSpec) -> bool {
    matches!(step.step_type, StepType::Spark | StepType::Pyspark)
}

fn variable(argument: &str) -> Option<(&str, &str)> {
    let is_name = |name: &str| !name.is_empty() && !name.starts_with('-') && !name.contains(char::is_whitespace);
    argument.split_once('=').filter(|(name, _)| is_name(name))
}

/// The room that a job must ask for on a cluster with driver nodes. Spark needs a tenth, or 384 MB, beside its heap.
fn driver(step: &StepSpec) -> Value {
    let heap = step.properties.get("spark.driver.memory").and_then(|size| megabytes(size));
    let cores = step.properties.get("spark.driver.cores").and_then(|cores| cores.parse().ok());
    let memory = heap.map_or(DRIVER_MB, |heap| heap.saturating_add((heap / 10).max(384)));
    json!({"memoryMb": memory, "vcores": cores.unwrap_or(DRIVER_CORES)})
}

fn megabytes(size: &str) -> Option<u32> {
    let size = size.trim().to_lowercase();
    let size = size.trim_end_matches('b');
    match size.strip_suffix('g') {
        Some(gigabytes) => gigabytes.parse::<u32>().ok()?.checked_mul(1024),
        None => size.trim_end_matches('m').parse().ok(),
    }
}

pub fn check(spec: &Spec, step: &StepSpec, issues: &mut Issues) {
    let is_on_gke = spec.virtual_cluster_config.is_some();
    if is_spark(step) {
        spark_submit::check(step, issues);
    }
    match (is_spark(step), is_on_gke) {
        (true, false) => spark_submit::check_on_yarn(step, "the driver's output is not in the step's log", issues),
        (false, true) if step.step_type != StepType::SparkSql => {
            issues.error("type", "must be `spark`, `pyspark` or `spark_sql` on GKE, which has no Hadoop or Hive")
        }
        _ => {}
    }
    if matches!(step.step_type, StepType::Hive | StepType::SparkSql) {
        check_variables(&step.args, issues);
    }
    if !step.file.contains(":/") {
        issues.warn(
            "file",
            "is not uploaded. Give a URI such as `gs://BUCKET/…`, or at the command line a path that starts with `./`",
        );
    }
}

fn check_variables(args: &[String], issues: &mut Issues) {
    let mut names = BTreeSet::new();
    for (index, argument) in args.iter().enumerate() {
        let at = path::item("args", index);
        match variable(argument) {
            None if DEFINE.contains(&argument.as_str()) && args.get(index + 1).is_some() => {}
            None => issues.error(at, "must be `NAME=VALUE`: Dataproc gives a query variables, and no other options"),
            Some((name, _)) if !names.insert(name) => issues.error(at, format!("sets `{name}` a second time")),
            Some(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_makes_an_id_that_google_takes() {
        let token = Uuid::nil();
        assert_eq!(job_id(token, "Löad day_1/2?"), format!("L-ad-day_1-2--{token}"));
        assert_eq!(job_id(token, &"é".repeat(200)).len(), 100);
    }

    #[test]
    fn sizes_are_read_as_spark_reads_them() {
        let sizes = ["4g", "4GB", "512m", "512", "much", "9999999g"].map(megabytes);
        assert_eq!(sizes, [Some(4096), Some(4096), Some(512), Some(512), None, None]);
    }
}
