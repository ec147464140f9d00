//! What Dataproc is certain to refuse is refused first, by the name of the field.

use super::*;

fn single_node() -> Value {
    json!({
        "software_config": {"override_properties": {"dataproc:dataproc.allow.zero.workers": "true"}},
        "worker_config": null,
        "preemptible_worker_config": null,
    })
}

#[tokio::test]
async fn each_rule_names_its_field() {
    let muster = Muster::start().await;
    let machines = |patch| dataproc(json!({"gce_cluster_config": patch}));
    let workers = |patch| dataproc(json!({"worker_config": patch}));
    let timers = |patch| dataproc(json!({"lifecycle_config": patch}));
    let top = |patch| with_spec(&example("minimal"), patch);
    let alone = |patch| with_config(&dataproc(single_node()), patch);
    let auxiliary = |id: &str, role: &str| {
        dataproc(json!({"auxiliary_node_groups": [{"node_group_id": id, "node_groups": [{"roles": [role]}]}]}))
    };
    let kubernetes =
        |patch| with_spec(&example("on-gke"), json!({"virtual_cluster_config": {"kubernetes_cluster_config": patch}}));
    let pools = |pools| kubernetes(json!({"gke_cluster_config": {"node_pool_targets": pools}}));
    let pool = |config| {
        pools(
            json!([{"node_pool": "a", "roles": ["DEFAULT"], "node_pool_config": with(&json!({"locations": ["z"]}), config)}]),
        )
    };
    let many_labels: Value = (0..28).map(|index| (format!("k{index}"), "v")).collect();
    let cases = [
        (top(json!({"name": "Etl_"})), "spec.name", "start with a letter"),
        (top(json!({"region": "global"})), "gce_cluster_config.zone", "is required"),
        (top(json!({"labels": {"Team": "a"}})), "labels[\"Team\"]", "lower-case"),
        (top(json!({"labels": {"muster-team": "a"}})), "labels[\"muster-team\"]", "reserved"),
        (top(json!({"labels": many_labels})), "spec.labels", "room for 27"),
        (top(json!({"graceful_decommission_timeout": "2d"})), "graceful_decommission_timeout", "a day"),
        (top(example("on-gke")["spec"].clone()), "virtual_cluster_config", "not both"),
        (dataproc(json!({"staging_bucket": "gs://abc"})), "staging_bucket", "without gs://"),
        (dataproc(json!({"master_config": {"num_instances": 2}})), "master_config.num_instances", "1 or 3"),
        (dataproc(json!({"software_config": {"override_properties": {"a.b": "c"}}})), "[\"a.b\"]", "prefix"),
        (running_script("/opt/a.sh"), "initialization_actions[0].script", "gs://"),
        (workers(json!({"num_instances": 1})), "worker_config.num_instances", "at least 2"),
        (workers(json!({"num_instances": 0})), "worker_config.num_instances", "allow.zero.workers"),
        (workers(json!({"min_num_instances": 3})), "worker_config.num_instances", "min_num_instances"),
        (workers(json!({"machine_type": "zones/z/machineTypes/n2-standard-4"})), "machine_type", "short name"),
        (machines(json!({"zone": "europe-west1-b"})), "zone", "not in the region"),
        (machines(json!({"network": "a", "subnetwork": "b"})), "subnetwork", "not both"),
        (machines(json!({"tags": ["Web"]})), "tags[0]", "a-z"),
        (
            machines(json!({"reservation_affinity": {"consume_reservation_type": "SPECIFIC_RESERVATION"}})),
            "reservation_affinity",
            "needs",
        ),
        (timers(json!({"idle_delete_ttl": "60s"})), "idle_delete_ttl", "5 minutes"),
        (timers(json!({"auto_delete_time": "tomorrow"})), "auto_delete_time", "a time"),
        (alone(json!({"preemptible_worker_config": {"num_instances": 1}})), "num_instances", "single-node"),
        (alone(json!({"autoscaling_config": policy("a")})), "autoscaling_config", "single-node"),
        (auxiliary("worker", "DRIVER"), "node_group_id", "already called"),
        (auxiliary("drivers", "ROLE_UNSPECIFIED"), "roles", "DRIVER"),
        (kubernetes(Value::Null), "kubernetes_cluster_config", "is required"),
        (kubernetes(json!({"gke_cluster_config": {"gke_cluster_target": null}})), "gke_cluster_target", "short name"),
        (
            kubernetes(json!({"kubernetes_software_config": {"component_version": {"SPARK": null}}})),
            "component_version",
            "at least one",
        ),
        (pools(json!([{"node_pool": "a", "roles": ["SPARK_DRIVER"]}])), "node_pool_targets", "DEFAULT"),
        (
            pools(json!([{"node_pool": "a", "roles": ["DEFAULT"]}, {"node_pool": "b", "roles": ["DEFAULT"]}])),
            "[1].roles",
            "already",
        ),
        (pool(json!({"config": {"spot": true}})), "node_pool_config.config", "controller"),
        (pool(json!({"autoscaling": {"min_node_count": 3, "max_node_count": 2}})), "min_node_count", "above"),
    ];
    for (document, field, words) in cases {
        let errors = muster.api.post("/clusters", document).await.refused(422, "invalid_document")["errors"].clone();
        assert!(text(&errors[0]["path"]).ends_with(field) && errors[1].is_null(), "{field}: {errors}");
        assert_says(&errors[0]["message"], words);
    }
    assert!(muster.cloud.take_writes().await.0.is_empty());
}

#[tokio::test]
async fn a_single_node_cluster_runs_and_never_resizes() {
    let muster = Muster::start().await;
    let document = dataproc(single_node());
    muster.running(&document).await;
    assert_eq!(muster.api.items("/clusters/etl/nodes").await.len(), 1);
    muster.scale("etl", "worker", 2).await.refused(422, "unsupported");
    let grown = with_config(&document, json!({"worker_config": {"num_instances": 2}}));
    assert_says(muster.put(&grown).await.expect(422), "between single-node and standard");
}

#[tokio::test]
async fn the_doubtful_gets_a_warning_and_the_examples_get_none() {
    let muster = Muster::start().await;
    for name in ["minimal", "notebooks", "autoscaled-spot", "on-gke"] {
        assert_eq!(plan(&muster, &example(name)).await["warnings"], json!([]), "{name}");
    }
    let slips = dataproc(json!({
        "bucket": "computed",
        "software_config": {"optional_components": ["jupiter"]},
        "worker_config": {"machine_type": "e2-medium", "disk_config": {"num_local_ssds": 1}},
    }));
    let warnings = &plan(&muster, &slips).await["warnings"];
    for words in ["filled in by the provider", "did you mean `JUPYTER`?", "E2 machines"] {
        assert_says(warnings, words);
    }
}

#[tokio::test]
async fn spelling_out_the_accounts_project_takes_no_new_cluster() {
    let muster = Muster::start().await;
    let document = with(&document_in(&file("examples/gcp-dataproc/minimal.yaml")), json!({"name": "etl"}));
    muster.running(&document).await;
    let project = muster.api.get("/accounts/gcp-dataproc").await.expect(200)["status"]["identity"].clone();
    muster.put(&with_spec(&document, json!({"project": project}))).await.expect(200);
    muster.put(&with_spec(&document, json!({"project": "another-project"}))).await.refused(409, "replacement_required");
}
