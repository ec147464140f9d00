//! Costs, counts and states follow what really runs.

use super::*;
use crate::harness::process::Shell;

/// Checks that the API, the list, the rows, the overview and the ledger agree, and returns the nodes and the cost.
pub async fn figures(muster: &Muster, name: &str) -> (u64, f64) {
    let (app, cluster) = (muster.server().app(), muster.cluster(name).await);
    let (id, cost) = (text(&cluster["id"]), cluster["hourly_cost"].as_f64().unwrap());
    let nodes: u64 = cluster["groups"].as_array().unwrap().iter().map(|it| it["running"].as_u64().unwrap()).sum();

    let listed = muster.api.items(&format!("/clusters?q={id}")).await;
    assert_eq!((&listed[0]["hourly_cost"], &listed[0]["groups"]), (&cluster["hourly_cost"], &cluster["groups"]));
    let rows = muster::app::costs::parts(app, &mut app.db().await.unwrap(), id.parse().unwrap()).await.unwrap().groups;
    assert_eq!(muster_core::model::rounded(rows.iter().map(|row| row.hourly.unwrap()).sum()), cost, "{rows:?}");
    let open = format!(
        "SELECT concat(coalesce(sum(priced_nodes), 0), ' ', coalesce(sum(hourly_cost), 0)) FROM usage_spans
         WHERE cluster_id = '{id}' AND ended_at = 'infinity'"
    );
    assert_eq!(muster.database.texts(&open).await, [format!("{nodes} {cost}")]);
    let overview = muster::app::operations::overview::view(app, &muster::app::Actor::system()).await.unwrap();
    let fleet = overview.totals.fleets.iter().find(|fleet| cluster["kind"] == fleet.kind).unwrap();
    assert_eq!((fleet.nodes as u64, fleet.hourly_cost), (nodes, Some(cost)));
    (nodes, cost)
}

#[tokio::test]
async fn a_shrink_that_stops_halfway_and_a_refused_scale_cost_what_runs() {
    let muster = Muster::with_policy(json!({})).await;
    muster.running(&emr_of("etl", 10)).await;
    muster.fails(muster.scale("etl", "core", 1).await).await;
    assert_eq!(figures(&muster, "etl").await, (4, 4.0));

    muster.cloud.fail_once("ModifyInstanceGroups", refusal()).await;
    muster.fails(muster.scale("etl", "core", 20).await).await;
    assert_eq!(figures(&muster, "etl").await, (4, 4.0));
    let cost = muster.plan_of(&emr_of("etl", 5)).await["hourly_cost"].clone();
    assert_eq!((&cost["from"], &cost["to"]), (&json!(4.0), &json!(6.0)));
    assert_eq!(muster.api.items("/clusters").await[0]["failure"]["type"], "scale");
    assert_says(muster.worries().await.concat(), "etl change_failed");

    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    assert_eq!((muster.cluster("etl").await["failure"].clone(), muster.worries().await), (Value::Null, vec![]));
}

#[tokio::test]
async fn a_group_from_the_console_is_shown_priced_and_counted_against_the_quota() {
    let muster = Muster::with_policy(json!({"max_hourly_cost": 45})).await;
    let cluster = muster.running(&emr()).await;
    Console::of(&muster.cloud).add_task_group(&cluster, "extra", "r5.xlarge", 20).await;
    let is_up = async || Some(muster.refreshed("etl").await).filter(|it| it["groups"][2]["running"] == 20);
    let extra = group(&eventually("the group", is_up).await, "extra").clone();
    assert_eq!(
        [&extra["in_document"], &extra["scalable"], &extra["instance_types"]],
        [&json!(false), &json!(false), &json!(["r5.xlarge"])]
    );
    assert_eq!(figures(&muster, "etl").await, (23, 43.0));
    let replacement = muster.plan_of(&with_spec(&emr(), json!({"release_label": "emr-7.6.0"}))).await;
    assert_says(&replacement["warnings"], "has no group `extra`, which runs 20 nodes now");

    assert_eq!(muster.scale("etl", "core", 5).await.against_policy(), ["policy.max_hourly_cost"]);
    assert_eq!(muster.api.post("/clusters", emr_of("other", 2)).await.against_policy(), ["policy.max_hourly_cost"]);
    assert_eq!(muster.succeeds(muster.scale("etl", "core", 4).await).await["hourly_cost"], 45.0);
}

#[tokio::test]
async fn a_failed_resize_of_the_autoscaler_marks_the_cluster() {
    let muster = Muster::start().await;
    muster.running(&with(&emr(), json!({"autoscaling": [{"group": "core", "min": 2, "max": 9}]}))).await;
    muster.cloud.fail("ModifyInstanceGroups", refusal(), FOR_GOOD).await;
    muster.put(&with(&emr(), json!({"autoscaling": [{"group": "core", "min": 4, "max": 9}]}))).await.expect(200);
    muster.has_event("etl", "job.failed").await;
    assert_eq!(muster.api.items("/clusters").await[0]["failure"]["type"], "autoscale");
    assert_says(muster.worries().await.concat(), "Not today");
    assert_eq!(muster.api.items("/jobs?type=autoscale&state=failed").await[0]["summary"], "core to 4");
}

#[tokio::test]
async fn a_forgotten_cluster_is_not_shown_as_free_or_empty() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let cluster = muster.forget("etl").await;
    assert_eq!((&cluster["hourly_cost"], &group(&cluster, "core")["running"]), (&Value::Null, &json!(2)));
    assert_says(&cluster["state_reason"], "still runs at the provider, and is billed");
}

#[tokio::test]
async fn after_a_failed_replacement_what_runs_can_be_read_everywhere() {
    let shell = Shell::new().await;
    let muster = &shell.muster;
    let old = muster.running(&emr()).await;
    muster.cloud.fail_once("RunJobFlow", refusal()).await;
    let new =
        with_spec(&emr(), json!({"release_label": "emr-7.6.0", "core_instance_group": {"instance_type": "r5.xlarge"}}));
    muster.fails(muster.replace(&new).await).await;
    muster.cloud.meddle(&old, json!({"action": "resize", "group": "core", "count": 3})).await;

    let cluster = muster.refreshed("etl").await;
    assert_eq!(cluster["applied_document"], old["document"]);
    assert_eq!(group(&cluster, "core")["instance_types"], json!(["m5.xlarge"]));
    for format in ["yaml", "terraform", "pulumi"] {
        let ran = shell.run(&format!("export etl --format {format}")).await.exits(0);
        let export = ran.out;
        assert!(
            export.contains(text(&old["document"]["spec"]["release_label"])) && !export.contains("7.6.0"),
            "{export}"
        );
        assert_says(&export, "Revision 2 is not applied");
        assert_eq!(export.contains("changed outside Muster"), format != "yaml");
        assert_says(&ran.err, "Revision 2 is not applied.\nwarning: The cluster was changed outside Muster");
    }
}

#[tokio::test]
async fn apply_has_the_result_of_a_cluster_that_ends_after_the_steps_of_its_spec() {
    let shell = Shell::new().await;
    for (name, argument, on_failure, code) in
        [("a", "fail", "TERMINATE_CLUSTER", 1), ("b", "fail", "CONTINUE", 1), ("c", "work", "TERMINATE_CLUSTER", 0)]
    {
        let program = json!({"jar": "command-runner.jar", "args": [argument, "seconds=100"]});
        let steps = json!([{"name": "work", "action_on_failure": on_failure, "hadoop_jar_step": program}]);
        let document = with_spec(&emr_of(name, 1), json!({"keep_job_flow_alive_when_no_steps": false, "steps": steps}));
        std::fs::write(shell.home.path().join("run.json"), document.to_string()).unwrap();
        shell.run("apply --yes -f \"$HOME/run.json\"").await.exits(code);
        assert!(shell.muster.cluster(name).await["ended_at"].is_string());
    }
}

#[tokio::test]
async fn a_search_finds_ids_labels_several_words_and_any_letter_case() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let wanted = with(&emr(), json!({"description": "Reports for Zürich and Genève", "labels": {"env": "prod"}}));
    let id = muster.api.post("/clusters", wanted).await.expect(202)["cluster"]["id"].clone();
    muster.api.post("/clusters", emr_of("other", 1)).await.expect(202);
    let by_id = format!("q={}", text(&id));
    for query in
        [&by_id, "q=reports+etl", "q=Z%C3%9CRICH", "q=env+%3D+prod", "label=env+%3D+prod", "owner=Admin&q=GEN%C3%88VE"]
    {
        let found = muster.api.items(&format!("/clusters?{query}")).await;
        assert_eq!(found.iter().map(|cluster| &cluster["id"]).collect::<Vec<_>>(), [&id], "{query}");
    }
    assert_eq!(muster.api.items("/clusters?q=reports+other").await, [Value::Null; 0]);
}
