//! The document of the cluster that a verification creates.

use anyhow::{Context, Result, ensure};
use muster_core::{
    model::{Account, Catalog, CatalogType, path},
    schema::{Tree, parse},
};
use muster_providers::{Kind, Reference, SpecContext};
use serde_json::{Value, json};

/// The server ends the cluster at this age, even if the command is killed.
pub const MAX_AGE: &str = "2h";

/// The kind's smallest example. What the example names and the account lacks is replaced by the account's own.
pub fn example(kind: &dyn Kind, account: &Account, catalog: &Catalog) -> Result<Value> {
    let text = match kind.about().name {
        "aws-emr" => include_str!("../../../examples/aws-emr/minimal.yaml"),
        "gcp-dataproc" => include_str!("../../../examples/gcp-dataproc/minimal.yaml"),
        "byteplus-emr" => include_str!("../../../examples/byteplus-emr/minimal.yaml"),
        "spot-mrscaler" => include_str!("../../../examples/spot-mrscaler/minimal.yaml"),
        "flexibleengine-cce" => include_str!("../../../examples/flexibleengine-cce/minimal.yaml"),
        "huawei-cce" => include_str!("../../../examples/huawei-cce/minimal.yaml"),
        "otc-cce" => include_str!("../../../examples/otc-cce/minimal.yaml"),
        other => anyhow::bail!("{other} has no built-in example; give a document with --file"),
    };
    let mut document = as_json(kind, &parse(text.as_bytes()).map_err(anyhow::Error::msg)?);
    for Reference { path: at, item_type, value } in kind.catalog_rules().references(kind.document_shape(), &document) {
        let Some(list) = catalog.list(item_type).filter(|list| list.error.is_none()) else { continue };
        let mut usable = list.items.iter().filter(|item| item.obstacle.is_none());
        if item_type == CatalogType::Release || usable.clone().any(|item| item.value == value) {
            continue;
        }
        // The first machine type of a list could be the most expensive one.
        let own = usable.next().filter(|_| item_type != CatalogType::MachineType).with_context(|| {
            let noun = item_type.noun();
            format!("`{}` has no usable {noun} for `{at}`; give a document of your own with --file", account.name)
        })?;
        path::set(&mut document, &at, own.value.as_str().into());
    }
    Ok(document)
}

/// Read by the kind's shape, so that a version such as `2.10` stays text. What does not fit is left for the plan to
/// report.
pub fn as_json(kind: &dyn Kind, document: &Tree) -> Value {
    let (typed, issues) = muster_core::schema::read(kind.document_shape(), document);
    if issues.errors.is_empty() { typed } else { serde_json::from_str(&document.to_string()).unwrap_or(typed) }
}

/// Only the spec and the labels are kept: an autoscaler, steps or protection would get in the way. See also
/// [`require_harmless`].
pub fn for_verification(given: &Value, account: &Account, team: Option<&str>) -> Value {
    json!({
        "name": format!("muster-verify-{:08x}", rand::random::<u32>()),
        "kind": given["kind"].as_str().unwrap_or(&account.kind),
        "account": account.name,
        "team": team.or(given["team"].as_str()).or(account.teams.first().map(String::as_str)),
        "description": "Made by `muster account verify`, which also ends it.",
        "labels": given["labels"],
        "spec": given["spec"],
        "lifetime": {"max_age": MAX_AGE},
    })
}

/// Refuses a spec that would run the user's own work, or that Muster could not end.
pub fn require_harmless(kind: &dyn Kind, document: &Value, account: &Account) -> Result<()> {
    let context = SpecContext { region: account.region.clone(), ..SpecContext::default() };
    let outline = kind.outline(&kind.resolve(&document["spec"], &context)?)?;
    if let Some(lock) = outline.termination_lock {
        anyhow::bail!("`{}` is on, so Muster could not end the cluster. Turn it off in the document", lock.path);
    }
    ensure!(!outline.has_steps, "the spec has steps, which would really run. Remove them from the document");
    ensure!(!outline.ends_by_itself, "the spec lets the cluster end by itself. Give one that keeps the cluster alive");
    Ok(())
}

/// The path of the first script, or list of arguments, in `value`. Muster cannot find a secret in such free text.
pub fn free_text(value: &Value, at: &str) -> Option<String> {
    const FIELDS: [&str; 6] = ["args", "script_args", "preinstall", "postinstall", "metadata", "additional_info"];
    match value {
        Value::Array(items) => items.iter().enumerate().find_map(|(index, it)| free_text(it, &path::item(at, index))),
        Value::Object(fields) => fields.iter().filter(|(_, it)| !it.is_null()).find_map(|(name, it)| {
            let at = path::field(at, name);
            if FIELDS.contains(&name.as_str()) { Some(at) } else { free_text(it, &at) }
        }),
        _ => None,
    }
}
