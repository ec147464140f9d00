//! A template's parameters, placed into the document of a real kind.

use muster_core::{
    model::{Parameter, ParameterType, ParameterValue},
    schema::{Shape, Tree, parse_text, read_as},
    templating::{Blueprint, Place, Values, settle},
};
use muster_providers::kind_named;
use serde_json::{Value, json};

const DOCUMENT: &str = "
kind: aws-emr
labels: {costCentre: untouched}
spec:
  coreInstanceGroup: {instanceCount: 1}
  task_instance_groups: [{name: burst}]
";

fn shape(kind: &str) -> &'static Shape {
    kind_named(kind).unwrap().document_shape()
}

fn written(yaml: &str) -> Parameter {
    read_as(&parse_text(&format!("{{name: it, {yaml}}}")).unwrap()).unwrap()
}

fn parameter(yaml: &str) -> Parameter {
    let mut parameter = written(yaml);
    assert_eq!(settle(&mut parameter), []);
    parameter
}

fn blueprint(parameter: &Parameter) -> Blueprint<'_> {
    Blueprint::new(shape("aws-emr"), parse_text(DOCUMENT).unwrap(), vec![parameter]).unwrap()
}

fn values(blueprint: &Blueprint<'_>, text: &str) -> Result<Values, String> {
    blueprint.values(&[("it".into(), ParameterValue(text.into()))].into()).map_err(|errors| errors[0].to_string())
}

fn rendered(parameter: &Parameter, text: &str) -> Result<Value, String> {
    let blueprint = blueprint(parameter);
    Ok(serde_json::from_str(&blueprint.render(&values(&blueprint, text)?).unwrap().to_string()).unwrap())
}

#[test]
fn hostile_text_stays_one_value_or_is_refused() {
    let label = parameter("type: string, paths: [labels.cost_centre]");
    let mut expected = rendered(&label, "plain").unwrap();
    assert_eq!(expected["labels"], json!({"costCentre": "untouched", "cost_centre": "plain"}));
    for text in
        ["${HOME}", "{{ team }}", "*anchor", "&a {kind: y}", "x\", \"kind\": \"y", "null", "2.10", "a # b", "[1]"]
    {
        expected["labels"]["cost_centre"] = text.into();
        assert_eq!(rendered(&label, text).as_ref(), Ok(&expected));
    }
    for text in ["x\nkind: y", "a\u{1b}[2J", "[redacted]", " [redacted] ", "", &"x".repeat(201)] {
        assert!(rendered(&label, text).unwrap_err().starts_with("parameters.it: "), "{text}");
    }
}

#[test]
fn a_value_keeps_to_its_bounds_and_reaches_every_path() {
    let paths = "paths: [spec.core_instance_group.instance_count, 'spec.taskInstanceGroups[0].instance_count']";
    let size = parameter(&format!("type: integer, min: 1, max: 9, default: '3', {paths}"));
    let spec = json!({"coreInstanceGroup": {"instanceCount": 3}, "task_instance_groups": [{"name": "burst", "instance_count": 3}]});
    assert_eq!(rendered(&size, "").unwrap()["spec"], spec);
    assert_eq!(rendered(&size, "10"), Err("parameters.it: must be at most 9".into()));
    assert!(["0", "2.5", "NaN", "1e99"].iter().all(|text| rendered(&size, text).is_err()));

    let sizes = parameter(&format!("type: choice, choices: [2, 16, 4], {paths}"));
    let most = |parameter| blueprint(parameter).most_at("spec.task_instance_groups[0].instance_count");
    assert_eq!((most(&size), most(&sizes)), (Some(9), Some(16)));

    let release = parameter("type: choice, choices: [2.1, 2.10], default: 2.10, paths: [description]");
    assert_eq!(rendered(&release, "").unwrap()["description"], "2.10");
    let code = parameter("type: string, pattern: 'a|b+', paths: [description]");
    assert_eq!(["a", "bb", "ab", "xa"].map(|text| rendered(&code, text).is_ok()), [true, true, false, false]);
}

#[test]
fn bounds_have_to_make_sense() {
    for (yaml, expected) in [
        ("type: integer, min: 1", "max: is required"),
        ("type: integer, min: 0.5, max: 2", "min: expected a whole number"),
        ("type: number, min: 3, max: 2", "max: must not be below"),
        ("type: number, min: 1, max: 2, default: 2.5", "default: must be at most 2"),
        ("type: boolean, pattern: x", "pattern: does not apply"),
        ("type: choice", "choices: is required"),
        ("type: choice, choices: [spot, SPOT]", "choices[1]: is given twice"),
        ("type: choice, choices: ['[redacted]']", "choices[0]: cannot be"),
        ("type: string, pattern: 'a)|(b'", "pattern: is not a usable"),
    ] {
        let errors = settle(&mut written(&format!("{yaml}, paths: [description]")));
        assert!(errors[0].to_string().starts_with(expected), "{yaml}: {errors:?}");
    }
}

#[test]
fn a_parameter_reaches_only_plain_values() {
    let config = "spec.application_extras[0].application_configs[0].config_item_key";
    for (kind, path, expected) in [
        ("aws-emr", "name", "cannot be set"),
        ("aws-emr", "team", "cannot be set"),
        ("aws-emr", "Kind", "cannot be set"),
        ("aws-emr", "account", "the type choice"),
        ("aws-emr", "spec", "is a structure"),
        ("aws-emr", "spec.applications", "is a structure"),
        ("aws-emr", "spec.configurations_json", "holds JSON"),
        ("aws-emr", "provisioning.fallbacks[0].log_uri", "holds JSON"),
        ("aws-emr", "spec.kerberos_attributes.kdc_admin_password", "is a secret"),
        ("aws-emr", "spec.task_instance_groups[1].name", "does not have"),
        ("aws-emr", "spec.core_instance_group.instance_count", "the type integer or choice"),
        ("aws-emr", "spec.log_url", "did you mean `log_uri`"),
        ("aws-emr", "spec..é", "is not a path"),
        ("aws-emr", "", "is not a path"),
        ("byteplus-emr", config, "decides whether a value is a secret"),
    ] {
        let place = Place::find(shape(kind), &parse_text(DOCUMENT).unwrap(), path);
        let fault = place.and_then(|place| place.takes(ParameterType::String)).unwrap_err();
        assert!(fault.contains(expected), "{path}: {fault}");
    }
}

#[test]
fn a_value_that_would_be_a_secret_is_refused() {
    let url = parameter("type: string, paths: [spec.cluster_config.software_config.override_properties.url]");
    let blueprint = Blueprint::new(shape("gcp-dataproc"), Tree::Map(Vec::new()), vec![&url]).unwrap();
    assert!(values(&blueprint, "mysql://db/sales").is_ok());
    assert!(values(&blueprint, "mysql://me:hunter2@db/sales").unwrap_err().contains("looks like a secret"));
}
