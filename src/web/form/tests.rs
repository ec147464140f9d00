use muster_core::schema::{diff, parse, parse_text};
use muster_providers::kind_named;
use serde_json::json;

use super::*;

fn emr() -> &'static Shape {
    kind_named("aws-emr").unwrap().document_shape()
}

/// What a browser sends for a form that nobody has touched.
fn untouched(shape: &Shape, tree: &Tree) -> Fields {
    let mut fields = Fields::default();
    for control in Form::of_tree(shape, tree, &Fields::default(), None, &[]).controls() {
        let sent = match control.widget {
            Widget::Box => spelling::with_plain_line_ends(&control.value).replace('\n', "\r\n"),
            _ => control.value.replace(['\r', '\n'], ""),
        };
        fields.set(&control.name, sent);
    }
    fields
}

fn documents() -> Vec<Tree> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let kinds = muster_providers::KINDS.iter().map(|kind| kind.about().name);
    let folders = kinds.flat_map(|kind| ["examples", "tests/specs"].map(|folder| root.join(folder).join(kind)));
    // The kinds of one adapter share their specs.
    let files = folders
        .filter(|folder| folder.exists())
        .flat_map(|folder| folder.read_dir().unwrap())
        .map(|entry| entry.unwrap().path());
    let yaml = files.filter(|file| file.extension().is_some_and(|ending| ending == "yaml"));
    let trees = yaml.map(|file| (parse(&std::fs::read(&file).unwrap()).unwrap(), file));
    let whole = |(tree, file): (Tree, std::path::PathBuf)| match tree.get("spec") {
        Some(_) => tree,
        None => {
            let kind = file.parent().unwrap().file_name().unwrap().to_str().unwrap();
            Tree::Map(vec![("name".into(), Tree::text("a")), ("kind".into(), Tree::text(kind)), ("spec".into(), tree)])
        }
    };
    trees.map(whole).collect()
}

#[test]
fn changing_any_one_line_of_any_example_changes_that_field_alone() {
    let mut tried = 0;
    for tree in documents() {
        let shape = kind_named(tree.text_of("kind").unwrap()).unwrap().document_shape();
        let (fields, before) = (untouched(shape, &tree), muster_core::schema::read(shape, &tree).0);
        assert_eq!(edit(shape, &fields, &tree).tree, tree);

        let mut form = Form::of_tree(shape, &tree, &Fields::default(), None, &[]);
        for control in form.controls().filter(|it| matches!(it.widget, Widget::Number) && !it.value.is_empty()) {
            let mut changed = fields.clone();
            changed.set(&control.name, control.value.parse::<f64>().unwrap() + 1.0);
            let (after, issues) = muster_core::schema::read(shape, &edit(shape, &changed, &tree).tree);
            if issues.errors.is_empty() {
                let paths: Vec<_> = diff(shape, &before, &after).into_iter().map(|it| it.path).collect();
                assert!(!paths.is_empty(), "{}", control.name);
                assert!(paths.iter().all(|it| path::overlaps(it, &control.name)), "{}: {paths:?}", control.name);
                tried += 1;
            }
        }
    }
    assert!(tried > 100, "{tried}");
}

#[test]
fn values_that_no_plain_control_could_hold_survive() {
    let args = json!(["", " ", "two\nlines", "cr\r\nlf", "007", "null"]);
    let tree = Tree::from(&json!({
        "name": "etl", "description": "one\r\ntwo ", "labels": {"a=b": "c", "d": " e"}, "stranger": 1, "lifetime": {},
        "spec": {"releaseLabel": " x ", "applications": ["Two Words"], "kerberos_attributes": {"kdc_admin_password": "p"}},
        "steps": [{"name": "load", "args": args}],
    }));
    let mut fields = untouched(emr(), &tree);
    assert_eq!(fields.raw("spec.kerberos_attributes.kdc_admin_password"), "[redacted]");
    fields.set("name", "other");
    let mut expected = tree.clone();
    expected.set("name", Tree::text("other"));
    assert_eq!(edit(emr(), &fields, &tree).tree, expected);
    assert!(parse_text(&expected.to_yaml()).unwrap().reads_as(&expected));
}

#[test]
fn items_come_and_go_and_the_others_keep_their_values() {
    let groups = "spec.task_instance_groups";
    let mut tree = Tree::Null;
    for (index, name) in ["one", "two"].into_iter().enumerate() {
        tree = resize(emr(), &tree, Some(groups), None);
        let mut fields = untouched(emr(), &tree);
        fields.set(&format!("{groups}[{index}].name"), name);
        tree = edit(emr(), &fields, &tree).tree;
    }
    tree = resize(emr(), &tree, None, Some("spec.task_instance_groups[0]"));
    assert_eq!(tree.to_string(), r#"{"spec":{"task_instance_groups":[{"name":"two"}]}}"#);
    assert_eq!(resize(emr(), &tree, None, Some("spec.task_instance_groups[0]")).to_string(), "{}");
}

#[test]
fn a_box_that_cannot_be_read_is_shown_again_as_it_was_typed() {
    let (tree, mut fields) = (Tree::from(&json!({"labels": {"tier": "gold"}})), Fields::default());
    fields.set("labels", "url: https://a/?b=c\r\n\r\n env = prod ");
    assert_eq!(edit(emr(), &fields, &tree).tree.to_string(), r#"{"labels":{"url":"https://a/?b=c","env":"prod"}}"#);

    fields.set("labels", "tier=gold\r\noops");
    let Edited { tree: after, unread, errors } = edit(emr(), &fields, &tree);
    assert_eq!(errors[0].to_string(), "labels: expected `key=value` on each line, found `oops`");
    let mut form = Form::of_tree(emr(), &after, &unread, None, &[]);
    assert_eq!(form.control("labels").unwrap().value, "tier=gold\r\noops");
}
