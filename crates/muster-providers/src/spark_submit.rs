//! What holds for a Spark step wherever a cloud hands it to `spark-submit`.

use muster_core::model::{Issues, StepSpec, StepType, Tags, path};

pub const DEPLOY_MODE: &str = "spark.submit.deployMode";
const ATTEMPTS: &str = "spark.yarn.maxAppAttempts";
/// YARN substitutes the last four, and then starts the driver through a shell for which Spark does not escape the rest.
const REWRITTEN_BY_YARN: [&str; 6] = ["`", "\\", "{{", "}}", "<LOG_DIR>", "<CPS>"];

/// In client mode the driver writes to the step's log, ends with the step, and gets its arguments unchanged.
pub fn deploy_mode(step: &StepSpec) -> &str {
    step.properties.get(DEPLOY_MODE).map_or("client", String::as_str)
}

/// The step's own, and what keeps YARN from running a driver that fails a second time.
pub fn properties(step: &StepSpec) -> Tags {
    let mut properties = step.properties.clone();
    if deploy_mode(step) == "cluster" {
        properties.entry(ATTEMPTS.into()).or_insert("1".into());
    }
    properties
}

pub fn check(step: &StepSpec, issues: &mut Issues) {
    if step.file.ends_with(".py") != (step.step_type == StepType::Pyspark) {
        issues.error(
            "file",
            "must end in .py for `pyspark` and only then, since spark-submit decides by the file extension",
        );
    }
    for (field, files) in step.file_lists() {
        for (index, _) in files.iter().enumerate().filter(|(_, file)| file.contains(',')) {
            issues.error(path::item(field, index), "cannot contain a comma, at which spark-submit would split it");
        }
    }
    for key in step.properties.keys().filter(|key| !key.starts_with("spark.")) {
        let message = "must start with `spark.`, or Spark ignores it. Hadoop's take `spark.hadoop.`";
        issues.error(path::key("properties", key), message);
    }
    if !matches!(deploy_mode(step), "client" | "cluster") {
        issues.error(path::key("properties", DEPLOY_MODE), "must be `client` or `cluster`");
    }
}

/// `caveat` is what the kind loses when YARN runs the driver.
pub fn check_on_yarn(step: &StepSpec, caveat: &str, issues: &mut Issues) {
    if deploy_mode(step) != "cluster" {
        return;
    }
    issues.warn(path::key("properties", DEPLOY_MODE), format!("in cluster mode {caveat}"));
    for (index, argument) in step.args.iter().enumerate() {
        if let Some(found) = REWRITTEN_BY_YARN.iter().find(|it| argument.contains(**it)) {
            let message = format!("contains {found}, which YARN rewrites in cluster mode; use client mode");
            issues.error(path::item("args", index), message);
        }
    }
}
