//! Writes a program as Pulumi YAML.

use std::collections::BTreeSet;

use muster_core::{model::REDACTED, schema::Shape};
use serde_json::{Map, Value, json};

use super::{Program, free_name};
use crate::dialect::pulumi_name;

/// The configuration that has been declared: for secrets, and for ids that Muster lacks.
#[derive(Default)]
struct Writer {
    names: BTreeSet<String>,
    config: Map<String, Value>,
}

pub fn pulumi(program: &Program) -> Result<String, impl std::error::Error + use<>> {
    let (mut writer, cluster, mut resources) = (Writer::default(), &program.resources[0], Map::new());
    writer.names.extend(program.resources.iter().map(|it| it.name.clone()));
    let package = cluster.resource.package();
    writer
        .config
        .extend(program.provider_settings.iter().map(|(name, it)| (format!("{package}:{name}"), json!({"value": it}))));
    for planned in &program.resources {
        let (mut properties, mut options) = (writer.value(planned.shape, &planned.values, &planned.name), Map::new());
        if planned.resource.part.is_some() {
            properties["clusterId"] = format!("${{{}.id}}", cluster.name).into();
        } else if program.is_protected {
            options.insert("protect".into(), true.into());
        }
        let ignored: Vec<String> = planned.unreadable().into_iter().map(pulumi_name).collect();
        options.extend((!ignored.is_empty()).then(|| ("ignoreChanges".into(), ignored.into())));
        if let Some(limits) = properties.get_mut("computeLimits") {
            *limits = json!([limits.take()]);
        }
        if let Some(id) = &planned.import_id {
            let id = id
                .as_deref()
                .map_or_else(|| writer.setting(&format!("{}_import_id", planned.name), false), |id| literal(id).into());
            options.insert("import".into(), id);
        }
        let mut resource = json!({"type": planned.resource.pulumi, "properties": properties});
        if !options.is_empty() {
            resource["options"] = options.into();
        }
        resources.insert(planned.name.clone(), resource);
    }
    let labels = (!program.labels.is_empty())
        .then(|| muster_core::model::comment("Left out, since only Muster has it: `labels`."));
    let all = json!({"name": program.name, "runtime": "yaml", "config": writer.config, "resources": resources});
    serde_saphyr::to_string(&all)
        .map(|text| format!("{}{}{text}", program.heading("Pulumi"), labels.unwrap_or_default()))
}

impl Writer {
    /// `at` names the configuration setting that replaces a secret.
    fn value(&mut self, shape: &Shape, value: &Value, at: &str) -> Value {
        match (shape, value) {
            (Shape::Json(_), _) => json!({"fn::toJSON": self.value(&Shape::Any, value, at)}),
            (_, Value::String(text)) if text == REDACTED => self.setting(at, true),
            (_, Value::String(text)) => literal(text).into(),
            (Shape::List { item, .. }, Value::Array(items)) => {
                items.iter().map(|it| self.value(item, it, at)).collect()
            }
            (_, Value::Array(items)) => items.iter().map(|it| self.value(&Shape::Any, it, at)).collect(),
            (_, Value::Object(entries)) => {
                let entry = |(key, value): (&String, _)| match shape.field(key) {
                    Some(field) => (pulumi_name(key), self.value(&field.shape, value, key)),
                    None => (literal(key), self.value(&Shape::Any, value, key)),
                };
                entries.iter().map(entry).collect()
            }
            _ => value.clone(),
        }
    }

    fn setting(&mut self, desired: &str, is_secret: bool) -> Value {
        let name = free_name(desired, &mut self.names);
        self.config.insert(name.clone(), json!({"type": "string", "secret": is_secret}));
        format!("${{{name}}}").into()
    }
}

/// Pulumi reads `$$` as `$`, and `${` as the start of a reference.
fn literal(text: &str) -> String {
    let next = text.chars().skip(1).map(Some).chain([None]);
    let each = |(it, next)| std::iter::repeat_n(it, if it == '$' && matches!(next, Some('$' | '{')) { 2 } else { 1 });
    text.chars().zip(next).flat_map(each).collect()
}
