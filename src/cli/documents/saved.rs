//! The file that `plan --out` writes and `apply --plan` reads.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::planning::{Input, Plans, plan_inputs};
use crate::cli::{
    client::Client,
    files::{self, Origin, PLAN_FORMAT},
};

const ONLY_CLUSTERS: u64 = 1;
/// Release 0.1.0 refuses this format. It would otherwise apply the clusters and skip the objects.
const WITH_OBJECTS: u64 = 2;
/// `uploads` has a list of files for each of the objects, and then for each of the clusters.
const WITH_UPLOADS: u64 = 3;

pub fn refuse_to_overwrite(file: &Path) -> Result<()> {
    if fs::metadata(file).is_ok_and(|it| it.is_file() && it.len() > 0) {
        let is_plan = files::read_json(file)?.get(PLAN_FORMAT).is_some();
        ensure!(is_plan, "{} exists, and is not a saved plan; choose another name for --out", file.display());
    }
    Ok(())
}

pub fn write(file: &Path, plans: &Plans) -> Result<()> {
    let clusters: Vec<&Value> = plans.clusters.iter().map(|planned| &planned.answer.0).collect();
    let objects: Vec<&Value> = plans.objects.iter().map(|planned| &planned.answer.0).collect();
    let origins = plans.objects.iter().map(|it| &it.origin).chain(plans.clusters.iter().map(|it| &it.origin));
    let uploads: Vec<_> = origins.map(|origin| &origin.local_files).collect();
    let saved = match objects.is_empty() {
        _ if uploads.iter().any(|files| !files.is_empty()) => {
            json!({PLAN_FORMAT: WITH_UPLOADS, "objects": objects, "plans": clusters, "uploads": uploads})
        }
        true => json!({PLAN_FORMAT: ONLY_CLUSTERS, "plans": clusters}),
        false => json!({PLAN_FORMAT: WITH_OBJECTS, "objects": objects, "plans": clusters}),
    };
    fs::write(file, format!("{saved:#}\n")).with_context(|| format!("cannot write {}", file.display()))
}

/// Checks that no plan is stale before any is applied.
pub async fn read(client: &Client, file: &Path) -> Result<Plans> {
    let saved = files::read_json(file)?;
    let clusters = match (saved[PLAN_FORMAT].as_u64(), saved["plans"].as_array()) {
        (Some(ONLY_CLUSTERS | WITH_OBJECTS | WITH_UPLOADS), Some(plans)) => plans,
        (Some(_), _) => bail!("{} is a plan file that this version of Muster cannot read", file.display()),
        (None, _) => bail!("{} was not written by `muster plan --out`; for a document, use -f", file.display()),
    };
    let objects = saved["objects"].as_array().into_iter().flatten().map(|plan| ("object_plan", plan));
    let input = |(key, plan): (&str, &Value)| Input {
        origin: Origin::named(file.display().to_string()),
        object: serde_json::from_value(plan["object"].clone()).ok(),
        item: json!({key: plan}).to_string(),
        saved: Some(plan.clone()),
    };
    let mut inputs: Vec<Input> = objects.chain(clusters.iter().map(|plan| ("plan", plan))).map(input).collect();
    for (input, files) in inputs.iter_mut().zip(saved["uploads"].as_array().into_iter().flatten()) {
        input.origin.local_files =
            serde_json::from_value(files.clone()).with_context(|| format!("{} is damaged", file.display()))?;
        input.origin.local_files.iter().try_for_each(|it| it.refuse_if_changed()).context("nothing was changed")?;
    }
    plan_inputs(client, inputs, false).await.context("nothing was changed")
}
