//! What Spark would refuse, ignore or wait for without end.

use muster_core::model::{Issues, StepSpec, StepType, Tags, path};
use url::Url;

use super::{
    conf,
    spec::{Spec, mebibytes},
};

/// Spark starts no executor with less than 450m.
const LEAST_MEMORY: u64 = 512;

pub fn check(spec: &Spec, issues: &mut Issues) {
    if mebibytes(spec.memory()).is_some_and(|memory| memory < LEAST_MEMORY) {
        issues.error("spec.worker_memory", format!("must be {LEAST_MEMORY}m or more, or no executor fits"));
    }
    check_properties(spec, "spec.properties", &spec.properties, issues);
}

pub fn check_step(spec: &Spec, step: &StepSpec, issues: &mut Issues) {
    check_properties(spec, "properties", &step.properties, issues);
    let (takes_url, is_python) = (step.step_type != StepType::Script, step.file.ends_with(".py"));
    check_location("file", &step.file, takes_url, issues);
    match step.step_type {
        StepType::Script => return,
        StepType::Pyspark if !is_python => issues.error("file", "must end in .py, or Spark takes it for a JAR"),
        StepType::Spark if is_python => issues.error("type", "must be `pyspark` for a Python file"),
        _ => {}
    }
    for (field, files) in step.file_lists() {
        for (index, file) in files.iter().enumerate() {
            check_location(&path::item(field, index), file, true, issues);
            if file.contains(',') {
                issues.error(path::item(field, index), "must not hold a comma, at which Spark would split it");
            }
        }
    }
    for (index, _) in step.args.iter().enumerate().filter(|(_, argument)| argument.contains('\r')) {
        issues.error(path::item("args", index), "must not hold a carriage return, which spark-submit would drop");
    }
    if spec.worker_count == 0 {
        issues.warn("type", "the cluster has no worker, and the step's tasks wait until it gets one");
    }
}

fn check_location(at: &str, file: &str, takes_url: bool, issues: &mut Issues) {
    let is_url = takes_url && Url::parse(file).is_ok();
    if !file.starts_with('/') && !is_url {
        let or_url = if takes_url { ", or a URL that Spark can read" } else { "" };
        let message = format!("must be an absolute path on Muster's host{or_url}: a step starts in an empty folder");
        issues.error(at, message);
    }
}

fn check_properties(spec: &Spec, at: &str, properties: &Tags, issues: &mut Issues) {
    for (key, value) in properties {
        if let Some(fault) = fault_of_property(spec, key, value) {
            issues.error(path::key(at, key), fault);
        }
    }
}

fn fault_of_property(spec: &Spec, key: &str, value: &str) -> Option<String> {
    let too_large = |limit: &str| format!("is more than `{limit}`, so no worker could run the executor");
    match key {
        _ if !key.starts_with("spark.") => Some(
            "Spark ignores what does not start with `spark.`; put `spark.hadoop.` before Hadoop's or Hive's".into(),
        ),
        "spark.executor.memory" => (mebibytes(value) > mebibytes(spec.memory())).then(|| too_large("worker_memory")),
        "spark.executor.cores" => (value.trim().parse().ok() > Some(spec.cores())).then(|| too_large("worker_cores")),
        _ => conf::reserved_for(key).map(|why| format!("is left to Muster, so that {why}")),
    }
}
