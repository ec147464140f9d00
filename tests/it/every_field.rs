//! A field that is accepted and never reaches the provider is the worst bug here.
//!
//! For each kind, `tests/specs/<kind>` has documents that between them set every field. Each leaf of each is changed in
//! turn, and the requests that create the cluster must change with it. The documents need not be valid as a whole.

use std::collections::BTreeSet;

use async_trait::async_trait;
use muster_core::{
    model::{Fault, path},
    schema::{Shape, Tree, Update, read},
};
use muster_providers::{Access, Connection, DesiredSpec, Handle, Intent, Kind, Limit, RateLimiter, SpecContext};
use muster_sandbox::demo_accounts;
use serde_json::{Value, json};

use crate::harness::*;

/// Fields that act in some other way than through the create, each with the test that shows it.
const ELSEWHERE: &[(&str, &str)] = &[
    // a_region_in_the_spec_wins_over_the_account_and_cannot_change
    ("aws-emr", "spec.region"),
    // a_cluster_without_keep_alive_ends_after_its_steps_and_lists_them
    ("aws-emr", "spec.list_steps_states"),
    // todays_settings_change_in_place_drift_and_are_reverted
    ("aws-emr", "spec.core_instance_group.shrink_policy"),
    ("aws-emr", "spec.task_instance_groups[].shrink_policy"),
    // the_region_of_the_spec_wins_and_the_name_is_the_documents
    ("byteplus-emr", "spec.region"),
    // the_id_of_the_emr_cluster_is_an_output_unless_it_is_hidden
    ("spot-mrscaler", "spec.expose_cluster_id"),
    // Required, with one choice each: each_setting_changes_in_place_with_one_exact_update_and_is_cleared_with_null
    ("spot-mrscaler", "spec.scheduled_tasks[].task_type"),
    ("spot-mrscaler", "spec.scheduled_tasks[].instance_group_type"),
    // a_region_in_the_spec_gets_the_project_of_that_region
    ("flexibleengine-cce", "spec.region"),
];

struct Open;

#[async_trait]
impl RateLimiter for Open {
    async fn pass(&self, _: &[Limit]) -> Result<(), Fault> {
        Ok(())
    }

    async fn exhaust(&self, _: Limit, _: std::time::Duration) {}
}

#[tokio::test]
async fn changing_any_leaf_of_a_spec_changes_the_request() {
    let cloud = Cloud::start().await;
    for kind in cloud_kinds() {
        let name = kind.about().name;
        let demo = demo_accounts().into_iter().find(|demo| demo.kind == name).unwrap();
        let access = Access {
            credentials: demo.credentials,
            region: demo.region.into(),
            project: demo.project.map(Into::into),
            endpoint: Some(cloud.url().into()),
            host: None,
        };
        let connection = kind.connect(access).await.unwrap();
        let shape = &kind.document_shape().field("spec").unwrap().shape;
        let exempt = |field: &str| ELSEWHERE.iter().any(|(kind, known)| *kind == name && path::is_within(field, known));

        let mut untried = BTreeSet::new();
        leaves_of(shape, "spec", &mut untried);
        for file in files_in(&format!("tests/specs/{name}")) {
            let (spec, issues) = read(shape, &Tree::from(&document_in(&file)));
            assert_eq!(issues.errors, [], "{}", file.display());
            let unchanged = requests(&cloud, kind, &*connection, &spec).await;
            assert_eq!(
                requests(&cloud, kind, &*connection, &spec).await,
                unchanged,
                "the same spec, the same requests"
            );
            for (field, changed) in variations(shape, &spec, "spec").into_iter().filter(|(field, _)| !exempt(field)) {
                assert_ne!(
                    requests(&cloud, kind, &*connection, &changed).await,
                    unchanged,
                    "{name}: {field} does not reach the wire"
                );
                untried.remove(&field);
            }
        }
        untried.retain(|field| !exempt(field));
        assert_eq!(untried, BTreeSet::new(), "no document in tests/specs/{name} sets these");
    }
}

async fn requests(cloud: &Cloud, kind: &dyn Kind, connection: &dyn Connection, spec: &Value) -> Vec<Value> {
    let around = SpecContext { name: "etl".into(), region: "us-east-1".into(), ..SpecContext::default() };
    let desired = DesiredSpec { spec: kind.resolve(spec, &around).unwrap(), tags: Default::default() };
    let intent =
        Intent { call: kind.create(&desired).unwrap().call, token: uuid::Uuid::nil(), opened_at: Default::default() };
    // The sandbox may well refuse it. It has logged the request by then.
    _ = connection.send(&Open, &Handle::default(), &intent, Some(&desired)).await;
    let (_, bodies) = cloud.take_writes().await;
    assert!(!bodies.is_empty(), "nothing was sent for {spec}");
    bodies
}

/// The fields of an object that have to reach the provider. A type that contains itself is entered only once.
fn wired<'a>(shape: &'a Shape, at: &'a str) -> impl Iterator<Item = (&'a str, &'a Shape, String)> {
    let fields = shape.object_for(&Value::Null).into_iter().flat_map(|object| &object.fields);
    let fields =
        fields.filter(move |field| field.update != Some(Update::Local) && !at.ends_with(&format!(".{}[]", field.name)));
    fields.map(move |field| (field.name.as_str(), &field.shape, path::field(at, &field.name)))
}

fn leaves_of(shape: &Shape, at: &str, all: &mut BTreeSet<String>) {
    match shape {
        Shape::Object(_) => wired(shape, at).for_each(|(_, shape, at)| leaves_of(shape, &at, all)),
        Shape::List { item, .. } => leaves_of(item, &format!("{at}[]"), all),
        Shape::Json(inner) => leaves_of(inner, at, all),
        _ => _ = all.insert(at.into()),
    }
}

/// Copies of `value` that each differ in one leaf, with that leaf's path.
pub fn variations(shape: &Shape, value: &Value, at: &str) -> Vec<(String, Value)> {
    fn within(
        whole: &Value,
        index: impl serde_json::value::Index + Copy,
        parts: Vec<(String, Value)>,
    ) -> Vec<(String, Value)> {
        let put = |(field, part)| {
            let mut whole = whole.clone();
            whole[index] = part;
            (field, whole)
        };
        parts.into_iter().map(put).collect()
    }
    let other = match (shape, value) {
        (_, Value::Null) => return Vec::new(),
        (Shape::Json(inner), _) => return variations(inner, value, at),
        (Shape::Object(_), _) => {
            return wired(shape, at)
                .flat_map(|(name, shape, at)| within(value, name, variations(shape, &value[name], &at)))
                .collect();
        }
        (Shape::List { item, .. }, Value::Array(items)) => {
            let at = format!("{at}[]");
            return items
                .iter()
                .enumerate()
                .flat_map(|(index, each)| within(value, index, variations(item, each, &at)))
                .collect();
        }
        (Shape::Choice(words), _) => match words.iter().find(|word| *value != **word) {
            Some(word) => json!(word),
            None => Value::Null,
        },
        (_, Value::Bool(on)) => json!(!on),
        (Shape::Integer(_), _) => json!(value.as_i64().unwrap() + 1),
        (Shape::Number(_), _) => json!(value.as_f64().unwrap() + 1.0),
        (_, Value::String(text)) => json!(format!("{text}1")),
        _ => with(value, json!({"one-more": "key"})),
    };
    vec![(at.into(), other)]
}
