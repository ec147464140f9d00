//! Findings appear where they were planted and nowhere else, and save what they promise.

use super::*;
use crate::harness::process::Shell;

/// Each finding in the account `aws-estate` of `sandbox seed`: its type, and the cluster's name at the provider.
const PLANTED: [(&str, &str); 8] = [
    ("cheaper_disks", "log-archive"),
    ("cheaper_instance_type", "données-clients"),
    ("end_of_support", "legacy-hive"),
    ("idle", "Ad hoc (do not delete!)"),
    ("no_idle_timeout", "Ad hoc (do not delete!)"),
    ("no_idle_timeout", "shared notebooks"),
    ("on_demand_tasks", "feature-store"),
    ("oversized", "reporting"),
];

/// The findings of watched clusters, once there are `count`.
async fn of_watched(muster: &Muster, count: usize) -> Vec<Value> {
    let mut all = eventually("the findings", async || {
        let mut all = muster.api.items("/findings").await;
        all.retain(|it| !it["at_provider"].is_null());
        (all.len() >= count).then_some(all)
    })
    .await;
    all.sort_by_key(|it| format!("{} {}", text(&it["type"]), text(&it["provider_name"])));
    all
}

async fn seeded() -> (Shell, Vec<Value>) {
    let (shell, _) = Shell::seeded().await;
    shell.muster.has_watched("aws-estate").await;
    let found = of_watched(&shell.muster, PLANTED.len()).await;
    (shell, found)
}

#[tokio::test]
async fn each_type_is_where_it_was_planted_and_its_document_saves_what_it_promised() {
    let (Shell { muster, .. }, found) = seeded().await;
    assert_eq!(Vec::from_iter(found.iter().map(|it| (text(&it["type"]), text(&it["provider_name"])))), PLANTED);
    muster.set_account("aws-estate", json!({"read_only": false})).await;
    for team in ["analytics", "data-platform"] {
        muster.api.put(&format!("/teams/{team}/policy"), json!({})).await.expect(200);
    }
    for planted in found.iter().filter(|it| it["provider_name"] != "Ad hoc (do not delete!)" || it["type"] == "idle") {
        let (id, sort) = (text(&planted["cluster_id"]), text(&planted["type"]));
        if sort == "no_idle_timeout" {
            let plan = muster.api.post("/plans", &planted["document"]).await.expect(200);
            assert_eq!(Vec::from_iter(plan["changes"].as_array().unwrap().iter().map(|it| &it["path"])), ["lifetime"]);
        }
        let before = muster.api.patch(&format!("/clusters/{id}"), json!({"observe_only": false})).await.expect(200);
        let query = format!("/findings?cluster={id}&type={sort}");
        let finding =
            eventually(&format!("{sort} after the adoption"), async || muster.api.items(&query).await.pop()).await;
        assert_eq!(
            (&finding["monthly_saving"], &finding["at_provider"]),
            (&planted["monthly_saving"], &Value::Null),
            "{sort}"
        );

        let applied = muster.api.put(&format!("/clusters/{id}?replace=true"), &finding["document"]).await;
        if applied.status != 200 {
            muster.succeeds(applied).await;
        }
        if sort == "idle" {
            assert_eq!(muster.cluster(id).await["document"]["lifetime"]["idle"], "1h");
            assert_near(730.0 * number(&before["hourly_cost"]), number(&finding["monthly_saving"]), 1e-4);
        } else if let Some(promised) = finding["monthly_saving"].as_f64() {
            let saved = 730.0 * (number(&before["hourly_cost"]) - number(&muster.cluster(id).await["hourly_cost"]));
            println!("{sort}: promised ${promised:.2}, saved ${saved:.2}");
            assert_near(saved, promised, 1e-3);
        }
        // Autoscaling can still save a little on a group of the right size.
        let is_smaller = |it: &Value| sort == "oversized" && it["document"]["autoscaling"].is_array();
        assert!(muster.api.items(&query).await.iter().all(is_smaller), "{sort}");
    }
}

#[tokio::test]
async fn the_total_counts_a_nodes_saving_once_and_a_dismissal_takes_its_finding_out() {
    let shell = Shell::new().await;
    let muster = &shell.muster;
    let tasks =
        json!({"task_instance_groups": [{"name": "tasks", "instance_type": "m5.xlarge", "instance_count": 10}]});
    let before = number(&muster.running(&with_spec(&emr(), tasks)).await["hourly_cost"]);
    let report = async || muster.api.get("/findings").await.expect(200);
    let first = report().await;
    let savings: Vec<f64> =
        first["items"].as_array().unwrap().iter().filter_map(|it| it["monthly_saving"].as_f64()).collect();
    assert!(savings.len() == 3 && savings.is_sorted_by(|a, b| a >= b), "{first}");
    let total = number(&first["total_monthly_saving"]);
    assert!(savings[0] < total && total < savings.iter().sum::<f64>() - 1.0, "{first}");

    shell.run("findings dismiss etl on_demand_tasks --reason ' '").await.exits(1);
    shell.run("findings dismiss etl idle --reason none").await.exits(1);
    for _ in 0..2 {
        shell.run("findings dismiss etl on_demand_tasks --reason 'Jobs must not restart'").await.exits(0);
    }
    assert_near(number(&report().await["total_monthly_saving"]), savings[1] + savings[2], 1e-4);
    assert_says(shell.run("findings --dismissed").await.exits(0).out, "Dismissed by admin: Jobs must not restart");
    shell.run("findings restore etl on_demand_tasks").await.exits(0);
    assert_eq!(report().await, first);

    for sort in ["on_demand_tasks", "cheaper_instance_type", "cheaper_disks"] {
        shell.run(&format!("findings document etl {sort} > etl.yaml")).await.exits(0);
        shell.run("apply -f etl.yaml --replace --yes").await.exits(0);
    }
    assert_near(730.0 * (before - number(&muster.cluster("etl").await["hourly_cost"])), total, 1e-3);
    assert_eq!(report().await["total_monthly_saving"], 0.0);
}

#[tokio::test]
async fn missing_data_gives_no_finding() {
    let muster = Muster::start().await;
    muster.cloud.control(Method::POST, "/others", json!({})).await;
    for operation in ["GetMetricData", "GetProducts"] {
        muster.cloud.fail(operation, denied(), 100_000).await;
    }
    muster.remove_accounts().await;
    muster.watch("look", "aws-emr", json!({"credentials": {"access_key_id": "SANDBOX210987654321"}})).await;
    let types = Vec::from_iter(of_watched(&muster, 3).await.into_iter().map(|it| it["type"].clone()));
    assert_eq!(types, ["end_of_support", "no_idle_timeout", "no_idle_timeout"]);
    let both = |said: &String| said.contains("Cannot read the load") && said.contains("Cannot read the prices");
    eventually("both denials", async || Some(muster.has_watched("look").await[0]["problems"].to_string()).filter(both))
        .await;
}

#[tokio::test]
async fn dataproc_has_findings_too() {
    let muster = Muster::start().await;
    let secondary = json!({"num_instances": 4, "preemptibility": "NON_PREEMPTIBLE"});
    let document = crate::every_kind::minimal(muster_providers::kind_named("gcp-dataproc").unwrap());
    let document = with_spec(&document, json!({"cluster_config": {"preemptible_worker_config": secondary}}));
    let mut before = muster.running(&document).await;
    for sort in ["on_demand_tasks", "cheaper_instance_type"] {
        let finding = muster.api.items(&format!("/findings?type={sort}")).await.remove(0);
        let after = muster.succeeds(muster.replace(&finding["document"]).await).await;
        let saved = 730.0 * (number(&before["hourly_cost"]) - number(&after["hourly_cost"]));
        assert_near(saved, number(&finding["monthly_saving"]), 1e-3);
        before = after;
    }
}

#[tokio::test]
async fn advice_for_dataproc_names_the_project() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    let is_on_dataproc = |it: &Value| text(&it["at_provider"]).contains("gcloud");
    let all = async || muster.api.items("/findings?type=no_idle_timeout").await;
    let finding = eventually("a finding", async || all().await.into_iter().find(is_on_dataproc)).await;
    assert_says(&finding["at_provider"], " --project=sandbox-project --region=");
}

#[tokio::test]
async fn a_fleet_saves_what_was_promised_and_its_plan_shows_the_change() {
    let muster = Muster::start().await;
    let types = json!([{"instance_type": "m5.xlarge", "weighted_capacity": 4}]);
    let fleet = |units: u32| json!({"instance_type_configs": types, "target_on_demand_capacity": units});
    let master = json!({"instance_type_configs": [{"instance_type": "m5.xlarge"}], "target_on_demand_capacity": 1});
    let spec = json!({
        "master_instance_group": null, "core_instance_group": null,
        "master_instance_fleet": master, "core_instance_fleet": fleet(8), "task_instance_fleet": fleet(10),
    });
    let before = number(&muster.running(&with_spec(&emr(), spec)).await["hourly_cost"]);
    let finding = muster.api.items("/findings?type=on_demand_tasks").await.remove(0);
    let planned = number(&muster.api.post("/plans", &finding["document"]).await.expect(200)["hourly_cost"]["to"]);
    let after = number(&muster.succeeds(muster.put(&finding["document"]).await).await["hourly_cost"]);
    assert_near(730.0 * (before - after), number(&finding["monthly_saving"]), 1e-3);
    assert_near(planned, after, 1e-4);
}

#[tokio::test]
async fn a_list_has_the_findings_of_a_cluster_that_a_worker_claims_meanwhile() {
    let mut muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.settings.no_worker = true;
    muster.restart().await;
    muster.database.run("DELETE FROM findings; UPDATE assessments SET is_outdated = true").await;

    // The request has read the version of the cluster when it gets to this table.
    let mut db = muster.database.connect().await;
    sqlx::raw_sql("BEGIN; LOCK resources").execute(&mut db).await.unwrap();
    let claim = async {
        let waiting = "SELECT pid::text FROM pg_locks WHERE NOT granted AND relation = 'resources'::regclass
                       AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        eventually("the request", async || muster.database.texts(waiting).await.pop()).await;
        sqlx::raw_sql("UPDATE assessments SET due_at = now() + interval '1 minute'; COMMIT")
            .execute(&mut db)
            .await
            .unwrap();
    };
    let (found, ()) = tokio::join!(muster.api.items("/findings?type=no_idle_timeout"), claim);
    assert_eq!(found.len(), 1);
}
