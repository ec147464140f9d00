//! The engine from end to end, on a small spec of its own.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::model::{Secret, Tags, annotations::*};

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Sample {
    image_version: Option<String>,
    #[schemars(transform = in_place, extend("default" = 1))]
    count: Option<u32>,
    enabled: Option<bool>,
    #[schemars(transform = in_place, extend("x-key" = "name"))]
    users: Option<Vec<User>>,
    #[schemars(transform = properties)]
    properties: Option<Tags>,
    extra: Option<JsonField<Value>>,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct User {
    name: String,
    password: Option<Secret>,
}

fn shape() -> &'static Shape {
    shape_of::<Sample>()
}

fn value_of(text: impl AsRef<[u8]>) -> Value {
    let (value, issues) = read(shape(), &parse(text.as_ref()).unwrap());
    assert_eq!(issues.errors, []);
    value
}

#[test]
fn scalars_keep_their_spelling_until_the_shape_says_what_they_are() {
    let expected =
        json!({"image_version": "2.10", "count": 3, "enabled": false, "properties": {"no": "no", "camelCase": "010"}});
    assert_eq!(
        value_of("imageVersion: 2.10\ncount: 3.0\nenabled: No\nproperties: {no: no, camelCase: 010, gone: ~}"),
        expected
    );
    assert_eq!(
        value_of(
            r#"{"image_version": 2.10, "count": " 3", "enabled": "false", /* c */ "properties": {"no": "no", "camelCase": "010"},}"#
        ),
        expected
    );
}

#[test]
fn two_spellings_of_one_field_are_a_duplicate() {
    let issues = read(shape(), &parse(b"image_version: a\nimageVersion: b").unwrap()).1;
    assert_eq!(issues.errors[0].to_string(), "image_version: is given twice");
}

#[test]
fn merged_keys_give_way_to_own_ones() {
    let value = value_of("users:\n- &a {name: a, password: p}\n- {<<: *a, name: b}");
    assert_eq!(value["users"][1], json!({"name": "b", "password": "p"}));
}

#[test]
fn a_byte_that_is_not_utf8_is_refused_and_never_guessed() {
    let refusal = super::parse(b"a: b\r\nimage_version: caf\xe9\r\n").unwrap_err();
    assert_eq!(refusal.message, "line 2 is not valid text; save the file as UTF-8");
}

#[test]
fn json_in_a_string_equals_the_structure() {
    assert_eq!(value_of(r#"extra: '{"a": [1, "1", true]}'"#), value_of("extra: {a: [1, '1', true]}"));
}

#[test]
fn a_redacted_secret_is_restored_by_key_not_by_position() {
    let stored = json!({"users": [{"name": "a", "password": "one"}, {"name": "b", "password": "two"}]});
    let mut sent = redact(shape(), &stored);
    sent["users"].as_array_mut().unwrap().reverse();
    assert_eq!(restore(shape(), &mut sent, &stored), []);
    assert_eq!(sent["users"][0], json!({"name": "b", "password": "two"}));
    assert_eq!(diff(shape(), &stored, &sent), []);
}

#[test]
fn properties_are_secret_by_their_key() {
    let value = json!({"properties": {"jdbc.ConnectionPassword": "a", "fs.s3a.secret.key": "b", "password.file": "c"}});
    assert_eq!(secrets_in(shape(), &value), ["a", "b"]);
}

#[test]
fn a_url_with_a_password_is_a_secret_under_any_key() {
    let stored = json!({"properties": {"a": "jdbc:mysql://u:pw@db/x", "b": "jdbc:x://db;Password=pw", "c": "jdbc:x://db:3306/x"}});
    let mut shown = redact(shape(), &stored);
    assert_eq!(shown, json!({"properties": {"a": "[redacted]", "b": "[redacted]", "c": "jdbc:x://db:3306/x"}}));
    assert_eq!((restore(shape(), &mut shown, &stored), shown), (Vec::new(), stored));
}

#[test]
fn a_difference_carries_its_annotation_and_no_secret() {
    let to = json!({"image_version": "2", "count": 1, "users": [{"name": "a", "password": "one"}]});
    let found: Vec<_> = diff(shape(), &json!({}), &to).into_iter().map(|it| (it.path, it.to, it.update)).collect();
    let user = json!({"name": "a", "password": "[redacted]"});
    assert_eq!(
        found,
        [("image_version".into(), json!("2"), Update::Replace), ("users[0]".into(), user, Update::InPlace)]
    );
}

fn trees() -> impl Strategy<Value = Tree> {
    let keys = || prop_oneof!["users|name|password|count|properties|extra", "\\PC{0,6}"];
    let leaves =
        prop_oneof![Just(Tree::Null), "\\PC{0,8}".prop_map(Tree::text), "-?[1-9]\\.[0-9]0|true".prop_map(Tree::bare)];
    leaves.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Tree::List),
            prop::collection::vec((keys(), inner), 0..4).prop_map(Tree::Map),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_tree_survives_being_sent_as_json(tree in trees()) {
        let tree = Tree::List(vec![tree]);
        prop_assert_eq!(parse(tree.to_string().as_bytes()), Ok(tree));
    }

    /// Cross-field validation relies on this: it runs on the value even when reading found errors.
    #[test]
    fn whatever_is_read_fits_the_type(tree in trees()) {
        prop_assert!(Sample::deserialize(&read(shape(), &tree).0).is_ok());
    }
}
