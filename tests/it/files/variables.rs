//! Variables and `extends`.

use serde_json::{Value, json};

use super::{errors, template_of, with_hive};
use crate::{
    harness::{process::Shell, *},
    pages::Browser,
};

#[tokio::test]
async fn the_stored_document_is_the_resolved_one_and_one_without_variables_is_left_alone() {
    let muster = Muster::start().await;
    let properties = json!({"a": "${var.env}/${user.name}/$${var.env}"});
    let patch = json!({
        "variables": {"env": "prod", "size": "3", "kind": "aws-emr"}, "name": "etl-${var.env}", "kind": "${var.kind}",
        "spec": {"core_instance_group": {"instance_count": "${var.size}"}},
    });
    let document = with(&with_hive(properties.clone()), patch);
    let stored = muster.succeeds(muster.api.put("/clusters/etl-prod", &document).await).await["document"].take();
    assert_eq!(stored["spec"]["configurations_json"][0]["Properties"]["a"], "prod/${user.name}/${var.env}");
    assert_eq!(
        (&stored["variables"], &stored["spec"]["core_instance_group"]["instance_count"]),
        (&Value::Null, &json!(3))
    );
    for same in [&document, &stored] {
        assert_eq!(muster.api.post("/plans", same).await.expect(200)["action"], "none");
    }
    let edit = with(&document, json!({"variables": {"size": 4}})).to_string();
    assert_says(Browser::signed_in(&muster).await.plan_edit("etl-prod", &edit).await.text, "<ins>4</ins>");

    let plan = muster.api.post("/plans", with_hive(properties.clone())).await.expect(200);
    assert_eq!(plan["document"]["spec"]["configurations_json"][0]["Properties"], properties);
}

#[tokio::test]
async fn a_value_adds_no_key_refers_to_no_secret_and_passes_no_policy() {
    let rules = json!([{"path": "spec.core_instance_group.instance_type", "one_of": ["m5.xlarge"]}]);
    let muster = Muster::with_policy(json!({"max_nodes": 5, "rules": rules})).await;
    muster.api.put("/teams/default/secrets/hive", json!({"value": "planted"})).await.expect(200);
    let using = |spec: Value, value: &str| with(&with_spec(&emr(), spec), json!({"variables": {"x": value}}));

    let as_text = json!({"configurations_json": r#"[{"Classification": "hive-site", "Properties": {"a.password": "${var.x}", "b": "${var.x}"}}]"#});
    for value in [r#"1", "c": "2"#, "1\nc: 2", r"\u0024{secret.hive}"] {
        let plan = muster.api.post("/plans", using(as_text.clone(), value)).await.expect(200);
        let properties = &plan["document"]["spec"]["configurations_json"][0]["Properties"];
        assert_eq!(*properties, json!({"a.password": "[redacted]", "b": value}));
    }
    let whole = using(json!({"configurations_json": "${var.x}"}), r#"[{"Classification": "core-site"}]"#);
    assert_says(errors(muster.api.post("/plans", whole).await), "a variable can only stand inside a quoted value");
    for (text, value) in [("${var.x}", "${secret.hive}"), ("${secret.${var.x}}", "hive"), ("${var.x}", "[redacted]")] {
        let kerberos = json!({"kerberos_attributes": {"realm": "R", "kdc_admin_password": text}});
        assert_says(errors(muster.api.post("/clusters", using(kerberos, value)).await), "cannot refer to a secret");
    }
    let cases = [
        ("instance_type", "r5.xlarge", "spec.core_instance_group.instance_type"),
        ("instance_count", "9", "policy.max_nodes"),
    ];
    for (field, value, rule) in cases {
        let document = using(json!({"core_instance_group": {field: "${var.x}"}}), value);
        assert_eq!(muster.api.post("/clusters", document).await.against_policy(), [rule]);
    }
    assert!(muster.cloud.inventory().await.is_empty());
}

#[tokio::test]
async fn a_parameter_sets_a_variable_only_where_a_parameter_could_stand() {
    let muster = Muster::with_policy(json!({"templates_only": true})).await;
    let ada = muster.person("ada", "default", "member").await;
    let parameters = json!([
        {"name": "project", "type": "string", "paths": ["variables.project"]},
        {"name": "size", "type": "integer", "min": 1, "max": 4, "default": 2, "paths": ["variables.size"]},
        {"name": "note", "type": "string", "default": "", "paths": ["description"]},
    ]);
    let mut document = with_spec(
        &with_hive(json!({"dir": "/${var.env}", "a.password": "planted"})),
        json!({"core_instance_group": {"instance_count": "${var.size}"}, "log_uri": "s3://logs/${var.env}/${var.project}/"}),
    );
    document["variables"] = json!({"env": "2.10", "project": null, "size": null});
    let mut template = template_of(&document, parameters);
    template["document"]["variables"] = document["variables"].clone();
    let saved = muster.api.post("/templates", &template).await.expect(201);
    assert_eq!(saved["document"]["spec"]["log_uri"], "s3://logs/${var.env}/${var.project}/");
    assert!(!saved.to_string().contains("planted"));
    assert_eq!(muster.api.put("/templates/spark", &saved).await.expect(200)["version"], 1);

    let launch =
        |parameters: Value| ada.post("/templates/spark/launch", json!({"name": "etl", "parameters": parameters}));
    for name in ["project", "note"] {
        let refusal = launch(with(&json!({"project": "a"}), json!({name: "${secret.hive}"}))).await.expect(422);
        assert_says(&refusal["errors"], "cannot refer to a secret");
    }
    let stored =
        muster.succeeds(launch(json!({"project": "ads", "note": "${var.env}"})).await).await["document"].take();
    assert_eq!(
        (&stored["spec"]["log_uri"], &stored["description"]),
        (&json!("s3://logs/2.10/ads/"), &json!("${var.env}"))
    );
    let scale = |count: u32| ada.post("/clusters/etl/scale", json!({"group": "core", "count": count}));
    assert_eq!(scale(5).await.against_policy(), ["spec.core_instance_group.instance_count"]);
    scale(4).await.expect(202);

    let cases = [
        (
            json!({"configurations_json": [{"Classification": "a", "Properties": {"b": "${var.project}"}}]}),
            "holds JSON",
        ),
        (json!({"kerberos_attributes": {"realm": "R", "kdc_admin_password": "${var.project}"}}), "is a secret"),
        (
            json!({"kerberos_attributes": {"realm": "R", "kdc_admin_password": "${var.env}"}}),
            "a template shows its variables",
        ),
        (json!({"core_instance_group": {"instance_count": "${var.size}0"}}), "must be the whole value"),
        (json!({"log_uri": "s3://logs/"}), "does not declare and use the variable `project`"),
    ];
    for (spec, words) in cases {
        let edited = with(&template, json!({"document": {"spec": spec}}));
        assert_says(errors(muster.api.put("/templates/spark", edited).await), words);
    }
}

const BASE: &str = "kind: aws-emr
variables:
  env: null
  size: 2
name: etl-${var.env}
spec:
  release_label: emr-7.14.0
  service_role: EMR_DefaultRole
  ec2_attributes: {instance_profile: EMR_EC2_DefaultRole, subnet_id: subnet-0a1b2c3d}
  master_instance_group: {instance_type: m5.xlarge}
  core_instance_group:
    instance_type: m5.xlarge
    instance_count: ${var.size}
";

#[tokio::test]
async fn an_error_names_the_file_and_line_and_nothing_is_applied() {
    let shell = Shell::new().await;
    shell.write("repo/base/etl.yaml", BASE);
    shell.write("repo/_unused.yaml", "not: [a document");
    shell.write("repo/envs/dev.yaml", "extends: ../base/etl.yaml\nvariables: {env: dev}\n");
    let with_prod = async |text: &str, flags: &str| {
        shell.write("repo/envs/prod.yaml", format!("extends: ../base/etl.yaml\n{text}"));
        shell.run(&format!("apply --yes -R -f repo {flags}")).await.exits(1).err
    };
    let cases = [
        ("", "", "repo/base/etl.yaml:3: variables.env: has no value"),
        (
            "variables:\n  env: prod\n  size: many\n",
            "",
            "repo/base/etl.yaml:13: spec.core_instance_group.instance_count: expected a whole number, found \"many\" (`size` is set at repo/envs/prod.yaml:4)",
        ),
        ("variables: {env: prod}\n", "--var size=-1", "(`size` is set by --var)"),
        ("variables: {env: prod}\n", "--var sise=1", "no document declares `sise`"),
        (
            "variables: {env: prod}\nspec:\n  logUri: ${var.bucket}\n",
            "",
            "repo/envs/prod.yaml:4: spec.log_uri: the variable `bucket` is not declared",
        ),
        (
            "variables: {env: prod}\nspec:\n  kerberos_attributes: {realm: R, kdc_admin_password: '${secret.kdc}'}\n",
            "",
            "prod.yaml:4: spec.kerberos_attributes.kdc_admin_password: the team `default` has no secret `kdc`",
        ),
        ("variables: {env: dev}\n", "", "`etl-dev` is also the name in repo/envs/dev.yaml"),
    ];
    for (text, flags, words) in cases {
        assert_says(with_prod(text, flags).await, words);
    }
    shell.write("cycle/a.yaml", "name: a\nextends: b.yaml\n");
    shell.write("cycle/b.yaml", "extends: ./a.yaml\n");
    assert_says(
        shell.run("apply -f cycle").await.exits(1).err,
        "cycle/b.yaml:1: extends: the files form a cycle: cycle/a.yaml → cycle/b.yaml → cycle/a.yaml",
    );
    (0..18).for_each(|number| shell.write(&format!("long/{number}.yaml"), format!("extends: {}.yaml", number + 1)));
    assert_says(shell.run("apply -f long/0.yaml").await.exits(1).err, "limit of 16");
    assert_says(
        shell.run("apply -f long/17.yaml").await.exits(1).err,
        "long/17.yaml:1: extends: there is no file long/18.yaml",
    );
    assert!(shell.muster.api.items("/clusters").await.is_empty());

    shell.write("repo/envs/prod.yaml", "extends: dev.yaml\nspec: {coreInstanceGroup: {instanceType: r5.xlarge}}\n");
    let resolved = shell.run("plan -R -f repo --resolved --var env=prod --var size=5").await.exits(0).out;
    let [document] = muster_core::schema::parse_all(&resolved).unwrap().try_into().unwrap();
    let core = document.get("spec").and_then(|spec| spec.get("core_instance_group")).unwrap();
    assert_eq!(
        (document.text_of("name"), core.to_string()),
        (Some("etl-prod"), r#"{"instance_type":"r5.xlarge","instance_count":5}"#.into())
    );
}

#[tokio::test]
async fn a_likely_mistake_in_a_folder_does_not_pass_in_silence() {
    let shell = Shell::new().await;
    shell.write("repo/etl.yaml", with(&emr(), json!({"variables": {"note": "a"}, "description": "${var.note}"})));
    shell.write("repo/empty.yaml", "# later\n");
    shell.write("repo/copy.yaml", "extends: etl.yaml\nname: copy\n");
    let notes = shell.run("plan -f repo").await.exits(0).err;
    assert_says(&notes, "repo/etl.yaml is not applied, because another file extends it");
    assert_says(&notes, "repo/empty.yaml is empty, and is skipped");
    for (text, error) in [
        (
            "extends: etl.yaml\nvariables: {noet: b}",
            "copy.yaml:2: variables.noet: is not used, and no base declares it",
        ),
        ("extends: etl.yaml\nlabels: {a: ${var.note}}", "needs quotes"),
        ("extends: empty.yaml", "repo/empty.yaml: the input is empty"),
        ("object: team\nname: data\nsecrets:\n  hive: ${HIVE}", "copy.yaml:4: secrets.hive: looks like a placeholder"),
        ("services: {}", "If this file is not for Muster"),
    ] {
        shell.write("repo/copy.yaml", text);
        assert_says(shell.run("plan -f repo").await.exits(1).err, error);
    }
}
