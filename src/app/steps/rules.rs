//! Validates a step, whether it is submitted separately or in a document.

use muster_core::model::{Issue, Issues, StepSpec, StepType, path};
use muster_providers::{Kind, StepAbilities};
use serde_json::Value;

use crate::app::Result;

/// The kind's step abilities, or why it cannot run a step of this type.
pub fn abilities(kind: &dyn Kind, step_type: StepType) -> Result<StepAbilities, Issue> {
    let about = kind.about();
    let abilities = about.steps.map_err(|why| Issue::new("", why))?;
    if abilities.types.contains(&step_type) {
        return Ok(abilities);
    }
    let types = abilities.types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    Err(Issue::new("type", format!("{} runs no `{step_type}` step; its types are {types}", about.title)))
}

/// Validates a step for a cluster with the resolved `spec`. The kind must support the step's type.
pub fn check(kind: &dyn Kind, spec: &Value, step: &StepSpec) -> Result<Issues> {
    let mut issues = on_every_kind(step);
    issues.follow_with(kind.check_step(spec, step)?);
    Ok(issues)
}

fn on_every_kind(step: &StepSpec) -> Issues {
    use StepType::*;
    let mut issues = Issues::default();
    let fields: [(&str, bool, &[StepType]); 6] = [
        ("main_class", step.main_class.is_some(), &[Spark, Jar]),
        ("py_files", !step.py_files.is_empty(), &[Pyspark]),
        ("files", !step.files.is_empty(), &[Spark, Pyspark, Jar]),
        ("archives", !step.archives.is_empty(), &[Spark, Pyspark, Jar]),
        ("jars", !step.jars.is_empty(), &[Spark, Pyspark, Jar, Hive, SparkSql]),
        ("properties", !step.properties.is_empty(), &[Spark, Pyspark, Jar, Hive, SparkSql]),
    ];
    for (field, _, _) in fields.iter().filter(|(_, is_set, types)| *is_set && !types.contains(&step.step_type)) {
        issues.error(*field, format!("means nothing to a `{}` step", step.step_type));
    }
    if step.name.trim().is_empty() || step.name.contains(char::is_control) {
        issues.error("name", "must be one line of text");
    }
    let listed = |field, all: &[String]| -> Vec<(String, String)> {
        all.iter().enumerate().map(|(index, text)| (path::item(field, index), text.clone())).collect()
    };
    let single = [("file", Some(&step.file)), ("main_class", step.main_class.as_ref())];
    let single = single.into_iter().filter_map(|(field, text)| Some((field.to_owned(), text?.clone())));
    for (at, text) in single.chain(step.file_lists().into_iter().flat_map(|(field, all)| listed(field, all))) {
        if text.trim().is_empty() || text.contains(char::is_control) {
            issues.error(at, "must be one line of text");
        } else if text.starts_with('-') {
            issues.error(at, "must not start with `-`, which would make it an option");
        }
    }
    issues
}
