//! What needs no Spark: the flag, who may use the host, which worker may act for it, and what is refused.

use super::*;

const NEVER_ANSWERS: &str = "exec sleep 3600";

fn paths_in(problem: &Value) -> Vec<&str> {
    problem["errors"].as_array().unwrap().iter().map(|error| text(&error["path"])).collect()
}

fn account(name: &str) -> Value {
    json!({"name": name, "kind": "local-spark", "region": "local", "credentials": {"type": "local"}})
}

#[tokio::test]
async fn what_is_missing_is_named_with_the_way_to_get_it() {
    let hosts = Hosts::with_fake_spark(NEVER_ANSWERS).await;
    for (path, body) in [("/accounts", account("mine")), ("/plans", spark()), ("/clusters", spark())] {
        assert_says(&hosts.elsewhere.post(path, body).await.expect(422)["errors"][0], "--local-spark");
    }
    let refusal = async |command: &mut Command| run(command.env("PATH", hosts.file("empty")), "").await.exits(1).err;
    assert_says(refusal(hosts.command(&SERVE).env_remove("JAVA_HOME")).await, "apt-get install default-jre-headless");
    assert_says(refusal(hosts.command(&SERVE).env_remove("SPARK_HOME")).await, "pip install pyspark");
    let mut worker = hosts.command(&["worker", "--local-spark"]);
    assert_says(refusal(worker.env("SPARK_HOME", "/usr")).await, "SPARK_HOME is /usr, where there is no Spark");
}

#[tokio::test]
async fn what_spark_would_ignore_or_open_up_is_refused_and_a_dead_master_says_why() {
    let mut hosts = Hosts::with_fake_spark("echo 'java.lang.UnsupportedClassVersionError: too old'; echo bye").await;
    hosts.serve().await;
    let (muster, api) = (&hosts.muster, &hosts.muster.api);
    muster.set_policy(json!({"max_hourly_cost": 0.01})).await;
    for example in files_in("examples/local-spark").iter().filter(|file| file.extension().unwrap() == "yaml") {
        let plan = api.post("/plans", fs::read_to_string(example).unwrap()).await.expect(200);
        let said = [&plan["hourly_cost"]["to"], &plan["warnings"], &plan["violations"], &plan["simulated"]];
        assert_eq!(json!(said), json!([0.0, [], [], false]));
    }

    for (field, value) in
        [("worker_count", json!(10_000)), ("worker_memory", json!("256m")), ("worker_memory", json!(4))]
    {
        let problem = api.post("/plans", with_spec(&spark(), json!({field: value}))).await.expect(422);
        assert_eq!(paths_in(&problem), [format!("spec.{field}")]);
    }
    let keys = ["spark.driver.bindAddress", "spark.master.rest.enabled", "spark.authenticate", "spark.master"];
    for key in keys.into_iter().chain(["spark.executor.memory", "spark.executor.cores", "fs.defaultFS"]) {
        let problem = api.post("/plans", with_spec(&spark(), json!({"properties": {key: "1000"}}))).await.expect(422);
        assert_eq!(paths_in(&problem), [format!("spec.properties[\"{key}\"]")]);
    }
    let bad_steps = [
        (json!({"file": "job.py"}), "file"),
        (json!({"file": "/job"}), "file"),
        (json!({"type": "script", "file": "file:///job.sh"}), "file"),
        (json!({"type": "jar"}), "type"),
        (json!({"py_files": ["/a,b.py"]}), "py_files[0]"),
        (json!({"args": ["", "a\r"]}), "args[1]"),
        (json!({"properties": {"spark.driver.host": "a"}}), "properties[\"spark.driver.host\"]"),
    ];
    for (change, path) in bad_steps {
        let document = with(&spark(), json!({"steps": [with(&step("job", "pyspark", "/job.py", &[]), change)]}));
        assert_eq!(paths_in(&api.post("/plans", document).await.expect(422)), [format!("steps[0].{path}")]);
    }

    let error = muster.fails(api.post("/clusters", spark()).await).await;
    assert_says(&error["message"], "UnsupportedClassVersionError: too old");
    muster.reaches("etl", "failed").await;
}

#[tokio::test]
async fn the_host_is_for_admins_until_its_account_is_granted() {
    let mut hosts = Hosts::with_fake_spark(NEVER_ANSWERS).await;
    hosts.serve().await;
    let muster = &hosts.muster;
    let ada = muster.person("ada", "default", "maintainer").await;
    muster.api.post("/clusters", spark()).await.expect(202);

    // Neither a second account nor an edit grants it by default.
    let own = muster.set_account("local-spark", json!({"teams": null})).await;
    let second = muster.api.post("/accounts", account("second")).await.expect(201);
    assert_eq!(json!([own["teams"], second["teams"], second["host"]]), json!([[], [], text(&own["host"])]));
    let disguised = with(&account("third"), json!({"endpoint": "http://127.0.0.1:1", "region": "us-east-1"}));
    assert_eq!(paths_in(&muster.api.post("/accounts", disguised).await.expect(422)), ["region", "endpoint"]);

    let (hers, script) = (with(&spark(), json!({"name": "hers"})), step("id", "script", "/bin/true", &[]));
    let problem = ada.post("/clusters", with(&hers, json!({"account": "local-spark"}))).await.expect(422);
    assert_says(&problem["errors"][0], "an admin has to grant");
    let attempts = [
        ada.post("/clusters/etl/steps", &script).await,
        ada.put("/clusters/etl", with(&spark(), json!({"labels": {"a": "b"}}))).await,
        ada.post("/clusters/etl/scale", json!({"group": "worker", "count": 2})).await,
        ada.patch("/clusters/etl", json!({"owner": "ada"})).await,
        ada.delete("/clusters/etl").await,
    ];
    attempts.iter().for_each(|reply| assert_says(reply.refused(403, "forbidden"), "only an admin"));

    hosts.elsewhere.patch("/accounts/local-spark", json!({"teams": ["default"]})).await.expect(200);
    ada.post("/plans", hers).await.expect(200);
    ada.post("/clusters/etl/steps", &script).await.expect(202);
    assert_eq!(muster.succeeds(ada.delete("/clusters/etl").await).await["state"], "terminated");
}

#[tokio::test]
async fn only_a_worker_on_the_host_takes_its_jobs_and_syncs_it() {
    let (mut hosts, other_data) = (Hosts::with_fake_spark(NEVER_ANSWERS).await, "another host");
    hosts.serve_with(&["--no-worker"]).await;
    let mut other = Running::start(hosts.command(&SERVE).env("MUSTER_DATA_DIR", hosts.file(other_data)));
    assert_says(other.says("Local Spark:").await, "`local-spark-");
    hosts.muster.set_account("local-spark", json!({"refresh_seconds": 3600})).await;

    let created = hosts.muster.api.post("/clusters", spark()).await.expect(202);
    assert_eq!(created["cluster"]["account"], "local-spark");
    let look = async || Some(hosts.muster.job(&created["job"]).await).filter(|job| job["progress"].is_string());
    let job = eventually("the job saying why it waits", look).await;
    assert_eq!(job["state"], "queued");
    assert_says(&job["progress"], "--local-spark");
    let is_due = "SELECT (next_sync_at <= now())::text FROM accounts WHERE name = 'local-spark'";
    assert_eq!(hosts.muster.database.texts(is_due).await, ["true"]);

    let _worker = Running::start(&mut hosts.command(&["worker", "--local-spark"]));
    hosts.muster.has_event("etl", "call.sent").await;
    assert_eq!(
        [hosts.playground.processes_in("its data").len(), hosts.playground.processes_in(other_data).len()],
        [1, 0]
    );
    let refusal = hosts.elsewhere.get("/clusters/etl/nodes").await.refused(502, "provider_error");
    assert_says(refusal, "on the host of the account `local-spark`");
    hosts.elsewhere.post("/accounts/local-spark/check", "").await.expect(502);

    hosts.crash().await;
    hosts.serve_with(&["--no-worker"]).await;
    assert_eq!(hosts.muster.api.items("/clusters/etl/nodes").await[0]["state"], "starting");
    let accounts = hosts.muster.api.items("/accounts").await;
    assert_eq!(accounts.iter().filter(|account| account["kind"] == "local-spark").count(), 2);
    hosts.muster.succeeds(hosts.elsewhere.delete("/clusters/etl").await).await;
    assert_eq!(hosts.playground.commands_in(""), [""; 0]);
}

#[tokio::test]
async fn a_pipeline_needs_the_grant_even_for_an_admin() {
    let mut hosts = Hosts::with_fake_spark("exit 1").await;
    hosts.serve().await;
    let pipeline = json!({"document": with(&spark(), json!({"steps": [step("a", "script", "/bin/true", &[])]}))});
    assert_says(hosts.muster.api.put("/pipelines/etl", &pipeline).await.expect(422), "An admin can grant");
    hosts.muster.set_account("local-spark", json!({"teams": ["default"]})).await;
    hosts.muster.api.put("/pipelines/etl", &pipeline).await.expect(200);
    hosts.muster.set_account("local-spark", json!({"teams": []})).await;
    assert_says(hosts.muster.api.post("/pipelines/etl/runs", "").await.expect(422), "An admin can grant");
}
