//! Rules on what documents may say.

use serde_json::{Value, json};

use crate::{harness::*, pages::Browser};

const CORE_SIZE: &str = "spec.core_instance_group.instance_count";

async fn violations(muster: &Muster, rule: Value, patch: Value) -> Vec<String> {
    muster.set_policy(json!({"rules": [rule]})).await;
    let plan = muster.api.post("/plans", with(&emr(), patch)).await.expect(200);
    plan["violations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{} {}", text(&it["path"]), text(&it["message"])))
        .collect()
}

#[tokio::test]
async fn each_sort_of_rule_names_the_place_that_breaks_it() {
    let muster = Muster::start().await;
    let tasks = json!({"spec": {"task_instance_groups": [
        {"name": "a", "instance_type": "m5.xlarge", "instance_count": 1, "market": "spot"},
        {"name": "b", "instance_type": "p4d.24xlarge", "instance_count": 9},
    ]}});
    let fallback = json!({"provisioning": {"fallbacks": [{}, {"ec2_attributes": {"subnet_id": "subnet-public"}}]}});
    let (none, task) = (json!({}), |field: &str| format!("spec.task_instance_groups[*].{field}"));
    let cases = [
        (
            json!({"path": "spec.releaseLabel", "fixed": "emr-7.6.0"}),
            &none,
            "spec.release_label is fixed at `emr-7.6.0`",
        ),
        (
            json!({"path": "spec.ec2_attributes.subnet_id", "forbidden": true}),
            &none,
            "spec.ec2_attributes.subnet_id must not be set",
        ),
        (
            json!({"path": "labels.cost_centre", "required": true, "message": "Ask finance"}),
            &none,
            r#"labels["cost_centre"] must be set. Ask finance"#,
        ),
        (
            json!({"path": task("market"), "one_of": ["on-demand"]}),
            &tasks,
            "spec.task_instance_groups[0].market must be one of ON_DEMAND",
        ),
        (
            json!({"path": "spec.step_concurrency_level", "min": 2}),
            &none,
            "spec.step_concurrency_level must be at least 2",
        ),
        (
            json!({"path": task("instance_type"), "none_of": ["p4d.24xlarge"]}),
            &tasks,
            "spec.task_instance_groups[1].instance_type must be none of p4d.24xlarge",
        ),
        (
            json!({"path": task("instance_count"), "min": 1, "max": "8"}),
            &tasks,
            "spec.task_instance_groups[1].instance_count must be from 1 to 8",
        ),
        (json!({"path": "name", "pattern": "et|data-.*"}), &none, "name must match `et|data-.*`"),
        (
            json!({"path": "spec.applications", "kind": "aws-emr", "one_of": ["Hive"]}),
            &none,
            "spec.applications[0] must be one of Hive",
        ),
        (json!({"path": "spec.region", "one_of": ["eu-west-1"]}), &none, "spec.region must be one of eu-west-1"),
        (
            json!({"path": "spec.ec2_attributes.subnet_id", "pattern": "subnet-[0-9a-f]+"}),
            &fallback,
            "provisioning.fallbacks[1].ec2_attributes.subnet_id must match `subnet-[0-9a-f]+`",
        ),
    ];
    for (rule, patch, expected) in cases {
        assert_eq!(violations(&muster, rule, patch.clone()).await, [expected]);
    }
    let harmless = [
        json!({"path": "spec.region", "forbidden": true}),
        json!({"path": task("instance_count"), "max": 0}),
        json!({"path": "name", "kind": "gcp-dataproc", "pattern": "x"}),
        json!({"path": "spec.kerberos_attributes.realm", "fixed": "CORP"}),
    ];
    for rule in harmless {
        assert_eq!(violations(&muster, rule.clone(), json!({})).await, [""; 0], "{rule}");
    }
}

#[tokio::test]
async fn a_rule_that_could_never_hold_is_refused_with_the_cause() {
    let muster = Muster::start().await;
    let cases = [
        (json!({"path": "spec.core_instance_group.instance_cont", "max": 3}), ".path", "did you mean `instance_count`"),
        (json!({"path": "spec.task_instance_groups.market", "fixed": "SPOT"}), ".path", "needs `[*]`"),
        (json!({"path": "spec..x[", "required": true}), ".path", "is not a path"),
        (json!({"path": "name", "kind": "emr", "required": true}), ".kind", "aws-emr"),
        (json!({"path": CORE_SIZE}), "", "needs one of"),
        (json!({"path": "spec.applications", "one_of": ["Hive"]}), ".one_of[0]", "give the rule a `kind`"),
        (json!({"path": CORE_SIZE, "max": 3, "one_of": [1]}), "", "a rule for each"),
        (json!({"path": CORE_SIZE, "one_of": [1, "many"]}), ".one_of[1]", "a whole number"),
        (json!({"path": CORE_SIZE, "max": 3, "default": 4}), ".default", "at most 3"),
        (json!({"path": CORE_SIZE, "min": 3, "max": 2}), ".max", "below `min`"),
        (json!({"path": CORE_SIZE, "maximum": 3}), ".maximum", "unknown field"),
        (json!({"path": "name", "pattern": "a)|(b"}), ".pattern", "not a regular expression"),
        (json!({"path": "team", "fixed": "other"}), ".path", "cannot be filled in"),
        (json!({"path": "spec.kerberos_attributes.kdc_admin_password", "fixed": "hunter2"}), ".fixed", "secret"),
    ];
    let rules: Vec<&Value> = cases.iter().map(|(rule, ..)| rule).collect();
    let problem =
        muster.api.put("/teams/default/policy", json!({"rules": rules})).await.refused(422, "invalid_request");
    let errors = problem["errors"].as_array().unwrap();
    assert_eq!(errors.len(), cases.len(), "{problem}");
    for (index, (_, field, cause)) in cases.iter().enumerate() {
        let error = errors.iter().find(|error| error["path"] == format!("rules[{index}]{field}"));
        assert_says(error.unwrap_or_else(|| panic!("nothing about rule {index} in {problem}")), cause);
    }
    let saved =
        muster.api.put("/teams/default/policy", "rules: [{path: labels.version, fixed: 2.10}]").await.expect(200);
    assert_eq!(saved["rules"][0]["fixed"], "2.10");
}

#[tokio::test]
async fn what_is_fixed_or_has_a_default_is_filled_in_and_a_new_default_changes_no_cluster() {
    let rules = |idle: u32| {
        json!({"rules": [
            {"path": "spec.ec2_attributes.subnet_id", "fixed": "subnet-0aa"},
            {"path": "spec.service_role", "kind": "aws-emr", "fixed": "Platform"},
            {"path": "spec.auto_termination_policy.idle_timeout", "max": 7200, "default": idle},
            {"path": "spec.core_instance_group.instance_type", "one_of": ["m5.xlarge", "r5.xlarge"]},
            {"path": "spec.custom_ami_id", "forbidden": true},
            {"path": "labels.tier", "default": "bronze"},
        ]})
    };
    let muster = Muster::with_policy(rules(3600)).await;
    let document = with_spec(&emr(), json!({"service_role": null, "ec2_attributes": {"subnet_id": null}}));
    let stored = muster.running(&document).await["document"].take();
    let filled = json!({"labels": {"tier": "bronze"}, "spec": {
        "service_role": "Platform", "ec2_attributes": {"subnet_id": "subnet-0aa"}, "auto_termination_policy": {"idle_timeout": 3600},
    }});
    assert_eq!(with(&stored, filled), stored);
    muster.set_policy(rules(600)).await;
    assert_eq!(muster.api.post("/plans", &document).await.expect(200)["action"], "none");

    let form = Browser::signed_in(&muster).await.get("/new/aws-emr").await.text;
    let control = |name: &str| form.split('<').find(|tag| tag.contains(&format!(r#" name="{name}""#))).unwrap_or("");
    assert_says(control("spec.service_role"), r#"disabled spellcheck="false" value="Platform""#);
    assert_says(control("spec.auto_termination_policy.idle_timeout"), r#"placeholder="600""#);
    assert!(control("spec.core_instance_group.instance_type").starts_with("select"));
    assert_eq!(control("spec.custom_ami_id"), "");
}

#[tokio::test]
async fn a_cluster_from_before_a_rule_can_shrink_and_be_edited_but_not_grow() {
    let muster = Muster::with_policy(json!({})).await;
    muster.running(&emr_of("etl", 8)).await;
    let rules = json!([{"path": CORE_SIZE, "min": 4, "max": 5}, {"path": "spec.release_label", "fixed": "emr-7.6.0"}]);
    muster.set_policy(json!({"rules": rules})).await;
    muster.succeeds(muster.put(&with(&emr_of("etl", 8), json!({"labels": {"a": "b"}}))).await).await;
    for size in [7, 2] {
        muster.succeeds(muster.scale("etl", "core", size).await).await;
    }
    assert_eq!(muster.scale("etl", "core", 6).await.against_policy(), [CORE_SIZE, "spec.release_label"]);
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
}

#[tokio::test]
async fn members_of_a_team_limited_to_templates_stay_within_their_bounds() {
    let muster = Muster::with_policy(json!({"templates_only": true})).await;
    let ada = muster.person("ada", "default", "member").await;
    let size = json!({"name": "size", "type": "integer", "min": 1, "max": 4, "default": 2, "paths": [CORE_SIZE]});
    let template = json!({"name": "adhoc", "parameters": [size], "document": with(&emr(), json!({"name": null}))});
    muster.api.post("/templates", template).await.expect(201);
    let only_templates = ["policy.templates_only"];
    assert_eq!(ada.post("/clusters", emr()).await.against_policy(), only_templates);

    let cluster = muster.succeeds(ada.post("/templates/adhoc/launch", json!({"name": "etl"})).await).await;
    ada.delete("/clusters/etl?forget=true").await.against_policy();
    let scale = |count: u32| ada.post("/clusters/etl/scale", json!({"group": "core", "count": count}));
    assert_eq!(scale(5).await.against_policy(), [CORE_SIZE]);
    let edited = with_spec(&cluster["document"], json!({"step_concurrency_level": 4}));
    assert_eq!(ada.put("/clusters/etl", &edited).await.against_policy(), only_templates);
    muster.succeeds(scale(4).await).await;
    muster.succeeds(muster.put(&edited).await).await;
    muster.succeeds(ada.delete("/clusters/etl").await).await;
}

#[tokio::test]
async fn a_team_limited_to_templates_can_still_lower_a_maximum_and_unlock_a_cluster() {
    let muster = Muster::with_policy(json!({})).await;
    let ada = muster.person("ada", "default", "member").await;
    let document = |most: u32, is_locked: bool| {
        let limits = json!({"unit_type": "Instances", "minimum_capacity_units": 2, "maximum_capacity_units": most});
        with_spec(
            &emr(),
            json!({"managed_scaling_policy": {"compute_limits": limits}, "termination_protection": is_locked}),
        )
    };
    muster.succeeds(ada.post("/clusters", document(9, true)).await).await;
    muster.set_policy(json!({"templates_only": true})).await;
    assert_eq!(ada.put("/clusters/etl", document(10, true)).await.against_policy(), ["policy.templates_only"]);
    muster.succeeds(ada.put("/clusters/etl", document(4, false)).await).await;
    muster.succeeds(ada.delete("/clusters/etl").await).await;
}

#[tokio::test]
async fn a_group_keeps_its_values_and_its_excuse_when_one_before_it_goes() {
    let muster = Muster::with_policy(json!({})).await;
    let group = |name: &str, market: Value| json!({"name": name, "instance_type": "r5.xlarge", "instance_count": 1, "market": market});
    let (first, second) =
        (with(&group("a", "SPOT".into()), json!({"instance_type": "m5.xlarge"})), group("b", Value::Null));
    muster.running(&with_spec(&emr(), json!({"task_instance_groups": [first, second]}))).await;
    let at = |field: &str| format!("spec.task_instance_groups[*].{field}");
    muster.set_policy(json!({"rules": [{"path": at("market"), "default": "SPOT"}, {"path": at("instance_type"), "one_of": ["m5.xlarge"]}]})).await;
    let cluster =
        muster.succeeds(muster.put(&with_spec(&emr(), json!({"task_instance_groups": [second]}))).await).await;
    assert_eq!(cluster["document"]["spec"]["task_instance_groups"][0]["market"], Value::Null);
}
