//! Validates a whole template when it is saved, so that the maintainer sees the errors, not the user who launches it.

use std::mem;

use anyhow::anyhow;
use muster_core::{
    model::{
        Document, Issue, Issues, Parameter, ParameterType, ParameterValue, TemplateDefinition, path, reserved_key_fault,
    },
    schema::{Shape, Tree, read, read_with_variables, references, restore, shape_of, variables},
    templating::{Blueprint, Slot, Values, extremes, sample, settle},
};
use muster_providers::Kind;
use serde_json::Value;

use crate::app::{
    Result,
    context::kinds,
    documents::{self, validation},
    plans,
};

const MAX_DOCUMENT_BYTES: usize = 64 << 10;
/// Stands in for the cluster's name, and for a string that has no default.
pub(super) const EXAMPLE: &str = "example";
/// An error counts only if it occurs in both regions. Errors that depend on the region are left to the plan.
pub(super) const REGIONS: [&str; 2] = ["north-1", "south-2"];

/// Parses and validates a template, and reports all errors at once. `[redacted]` keeps the secret from `stored`.
pub fn definition(mut input: Tree, stored: Option<&TemplateDefinition>) -> Result<TemplateDefinition> {
    // Take the document out, since it can be parsed only with the shape of its kind.
    let document = input.get_mut("document").map(|document| mem::replace(document, Tree::Map(Vec::new())));
    let (value, mut issues) = read(shape_of::<TemplateDefinition>(), &input);
    let mut definition: TemplateDefinition =
        serde_json::from_value(value).map_err(|_| anyhow!("a template does not fit its own shape"))?;
    if definition.title.is_empty() {
        definition.title = definition.name.clone();
    }
    check_parameters(&mut definition.parameters, &mut issues);
    keep_blank_defaults(&mut definition.parameters, &input);

    if let Some(mut document) = document
        && let Some(kind) = check_outside(&mut document, &mut issues)
    {
        check_paths(kind.document_shape(), &document, &mut definition.parameters, &mut issues);
        let kept = stored.filter(|stored| stored.kind() == kind.about().name).map_or(&Value::Null, |it| &it.document);
        definition.document = try_out(&Trial { kind, kept }, document, &definition.parameters, &mut issues)?;
    }
    if issues.errors.is_empty() { Ok(definition) } else { Err(validation::invalid(issues.errors)) }
}

fn check_parameters(parameters: &mut [Parameter], issues: &mut Issues) {
    for index in 0..parameters.len() {
        if !is_sound(index, issues) {
            continue;
        }
        for fault in settle(&mut parameters[index]) {
            issues.error(of_parameter(index, &fault.path), fault.message);
        }
        if parameters[..index].iter().any(|earlier| earlier.name == parameters[index].name) {
            issues.error(of_parameter(index, "name"), "is given twice");
        }
    }
}

/// The reader takes blank text for a field that is not set, but a blank default is what makes a `string` optional.
fn keep_blank_defaults(parameters: &mut [Parameter], input: &Tree) {
    let Some(Tree::List(written)) = input.get("parameters") else { return };
    for (parameter, written) in parameters.iter_mut().zip(written) {
        let is_blank = written.get("default").and_then(Tree::as_text).is_some_and(|text| text.trim().is_empty());
        if is_blank && parameter.value_type == ParameterType::String {
            parameter.default = Some(ParameterValue("".into()));
        }
    }
}

/// Checks the document's size, name, team and kind, and sets an example name. `None` if no further check can run.
fn check_outside(document: &mut Tree, issues: &mut Issues) -> Option<&'static dyn Kind> {
    if document.to_string().len() > MAX_DOCUMENT_BYTES {
        issues.error("document", format!("is over the limit of {} KiB", MAX_DOCUMENT_BYTES >> 10));
        return None;
    }
    for field in ["name", "team"].into_iter().filter(|field| document.text_of(field).is_some()) {
        issues.error(of_document(field), "is given at the launch; remove it");
    }
    for field in ["kind", "account"].into_iter().filter(|_| variables::are_declared(document)) {
        if document.text_of(field).is_some_and(|text| text.contains(variables::OPENING)) {
            issues.error(of_document(field), "cannot have a variable in a template");
            return None;
        }
    }
    document.set("name", Tree::text(EXAMPLE));
    let report = |faults: Vec<Issue>| faults.into_iter().for_each(|it| issues.error(of_document(&it.path), it.message));
    kinds::named_in(document, shape_of::<Document>()).map_err(report).ok()
}

/// Checks each parameter's paths, and rewrites them in the form that plans use.
fn check_paths(shape: &'static Shape, document: &Tree, parameters: &mut [Parameter], issues: &mut Issues) {
    let mut taken: Vec<(String, String)> = Vec::new();
    for (index, Parameter { name, value_type, paths, .. }) in parameters.iter_mut().enumerate() {
        let has_type = issues.errors.iter().all(|issue| issue.path != of_parameter(index, "type"));
        for (position, written) in paths.iter_mut().enumerate() {
            let verdict = Slot::find(shape, document, written).and_then(|place| {
                written.clone_from(&place.path);
                match taken.iter().find(|(path, _)| *path == place.path) {
                    Some((path, other)) => Err(format!("`{path}` is already set by `{other}`")),
                    None if has_type => place.takes(*value_type),
                    None => Ok(()),
                }
            });
            match verdict {
                Ok(()) => taken.push((written.clone(), name.clone())),
                Err(why) => issues.error(of_parameter(index, &path::item("paths", position)), why),
            }
        }
    }
}

/// Validates the document with the defaults, then with each bound and choice. Returns the document with the defaults.
fn try_out(trial: &Trial<'_>, document: Tree, parameters: &[Parameter], issues: &mut Issues) -> Result<Value> {
    let sound: Vec<(usize, &Parameter)> = parameters.iter().enumerate().filter(|it| is_sound(it.0, issues)).collect();
    let (shape, uses) = (trial.kind.document_shape(), variables::uses(trial.kind.document_shape(), &document));
    let blueprint = Blueprint::new(shape, document, sound.iter().map(|it| it.1).collect())?;
    let usual = usual_values(sound.iter().map(|it| it.1));
    let owner = |path: &str| {
        let of_variable = blueprint.parameter_at(path).map(|it| &it.name);
        parameters.iter().position(|it| it.paths.iter().any(|own| own == path) || Some(&it.name) == of_variable)
    };
    // Ignore errors at paths whose parameter has no usable sample value.
    let unknown: Vec<usize> =
        (0..parameters.len()).filter(|&at| !is_sound(at, issues) || sample(&parameters[at]).is_none()).collect();
    let counts = |fault: &Issue| owner(&fault.path).is_none_or(|index| !unknown.contains(&index));

    for (index, path) in blueprint.secrets_among(&usual).into_iter().filter_map(|(_, at)| Some((owner(at)?, at))) {
        issues.error(of_parameter(index, "paths"), format!("`{path}` is a secret, which no parameter can set"));
    }
    let secrets = blueprint.secret_paths(&usual);
    for used in uses.iter().filter(|used| secrets.contains(&used.path) && owner(&used.path).is_none()) {
        issues.error(of_document(&used.path), "is a secret, and a template shows its variables; use `${secret.NAME}`");
    }
    let (mut document, faults) = trial.run(blueprint.render(&usual))?;
    for fault in faults.iter().filter(|fault| counts(fault)) {
        match owner(&fault.path).map(|index| (index, &parameters[index].default)) {
            Some((index, Some(_))) => issues.error(of_parameter(index, "default"), fault.to_string()),
            Some((index, None)) => issues.error(path::item("parameters", index), fault.to_string()),
            None => issues.error(of_document(&fault.path), &fault.message),
        }
    }
    for (index, parameter) in sound {
        for (bound, value) in extremes(parameter) {
            let mut values = usual.clone();
            values.insert(parameter.name.clone(), value.clone());
            let mut found = trial.run(blueprint.render(&values))?.1.into_iter();
            if let Some(fault) = found.find(|fault| counts(fault) && !faults.contains(fault)) {
                issues.error(of_parameter(index, &bound), format!("with {value}, {fault}"));
            }
        }
    }
    let filled = blueprint.filled(&usual);
    if variables::are_declared(&filled) && issues.errors.is_empty() {
        document = trial.with_variables(filled, issues);
    }
    if let Some(fields) = document.as_object_mut() {
        fields.shift_remove("name");
    }
    Ok(document)
}

/// Each parameter's default, or else a value that stands for what a user would give.
pub(super) fn usual_values<'a>(parameters: impl IntoIterator<Item = &'a Parameter>) -> Values {
    parameters.into_iter().map(|it| (it.name.clone(), sample(it).unwrap_or(EXAMPLE.into()))).collect()
}

/// Checks documents as a plan would, but with no account.
struct Trial<'a> {
    kind: &'static dyn Kind,
    /// The document whose secrets `[redacted]` stands for.
    kept: &'a Value,
}

impl Trial<'_> {
    /// The document as it is stored, with its variables still in place.
    fn with_variables(&self, mut input: Tree, issues: &mut Issues) -> Value {
        let (shape, mut declared) = (self.kind.document_shape(), input.remove(variables::KEY).unwrap_or(Tree::Null));
        declared.keep_spelling();
        let (mut value, mut found) = read_with_variables(shape, &input);
        found.errors.extend(restore(shape, &mut value, self.kept));
        found.errors.into_iter().for_each(|fault| issues.error(of_document(&fault.path), fault.message));
        value["kind"] = self.kind.about().name.into();
        value[variables::KEY] = read(&Shape::Any, &declared).0;
        value
    }

    fn run(&self, rendered: Result<Tree, Vec<Issue>>) -> Result<(Value, Vec<Issue>)> {
        let (kind, shape) = (self.kind, self.kind.document_shape());
        let (mut value, mut issues) = match rendered {
            Ok(input) => read(shape, &input),
            Err(faults) => return Ok((Value::Null, faults)),
        };
        value["kind"] = kind.about().name.into();
        let mut errors = restore(shape, &mut value, self.kept);
        errors.extend(references::faults(shape, &value));

        let document = documents::from_value(value.clone())?;
        let reserved = |key: &String| Some(Issue::new(path::key("labels", key), reserved_key_fault(key)?));
        errors.extend(document.labels.keys().filter_map(reserved));
        let [here, there] = REGIONS.map(|region| -> Result<Vec<Issue>> {
            let spec = documents::resolved(kind, &document, region)?.spec;
            let mut found = kind.check(&spec, &documents::spec_context(&document, region))?;
            if found.errors.is_empty() && issues.errors.is_empty() && errors.is_empty() {
                plans::fallbacks::check(kind, &document, region, false, &mut found)?;
            }
            Ok(found.errors)
        });
        let there = there?;
        errors.extend(here?.into_iter().filter(|fault| there.contains(fault)));
        issues.follow_with(Issues { errors, warnings: Vec::new() });
        Ok((value, issues.errors))
    }
}

fn is_sound(index: usize, issues: &Issues) -> bool {
    let at = path::item("parameters", index);
    !issues.errors.iter().any(|issue| path::is_within(&issue.path, &at))
}

pub(super) fn of_parameter(index: usize, field: &str) -> String {
    format!("parameters[{index}].{field}")
}

pub(super) fn of_document(path: &str) -> String {
    Issue::new(path, "").below("document").path
}
