//! `muster account verify`, and the replay of what it records.

mod replay;

use std::path::Path;

use muster_core::model::Recording;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{
    process::{Running, Shell, run},
    *,
};

/// The probes whose calls are all in a recording.
const RECORDED: [&str; 7] = ["create", "read_back", "scale", "nodes", "tag", "step", "terminate"];

fn read(folder: &Path, name: &str) -> String {
    std::fs::read_to_string(folder.join(name)).unwrap()
}

fn results(report: &str) -> Vec<(Value, Value)> {
    let report: Value = serde_json::from_str(report).unwrap();
    let recorded = report["probes"].as_array().unwrap().iter().filter(|probe| RECORDED.contains(&text(&probe["name"])));
    recorded.map(|probe| (probe["name"].clone(), probe["result"].clone())).collect()
}

/// Verifies an account against the recording. The same writes must come in the same order, and every probe must pass
/// that the recording has the calls for.
async fn replay(shell: &Shell, folder: &Path) {
    let (recorded, (endpoint, script)) = (read(folder, "recording.json"), replay::serve().await);
    let kind = serde_json::from_str::<Recording>(&recorded).unwrap().kind;
    let name = format!("replay-{}", &uuid::Uuid::new_v4().to_string()[..6]);
    let settings = with(&shell.muster.account(&name, &kind), json!({"endpoint": endpoint}));
    let account = shell.muster.api.post("/accounts?verify=true", settings).await.expect(201);
    let placeholders = [
        ("{account}", text(&account["status"]["identity"])),
        ("{region}", text(&account["region"])),
        ("{owner}", "admin"),
        ("{team}", "default"),
    ];
    let filled = placeholders.iter().fold(recorded, |all, (placeholder, value)| all.replace(placeholder, value));
    let recording: Recording = serde_json::from_str(&filled).unwrap();
    replay::load(&script, recording.exchanges);

    let document = recording.document.to_string().replace("[redacted]", "Replayed-secret-1");
    let line = format!("account verify {name} --yes --wait 0s -f - -o json");
    let ran = run(&mut shell.command(&line), &document).await;
    let results = results(&ran.out);
    assert_eq!(results.len(), RECORDED.len(), "{}: {}", folder.display(), ran.err);
    assert!(results.iter().all(|(_, result)| result != "failed"), "{}: {}", folder.display(), ran.err);
    let script = script.lock().unwrap();
    assert_eq!((&script.unexpected, &script.missing()), (&vec![], &vec![]), "{}", folder.display());
}

#[tokio::test]
async fn verify_passes_for_every_kind_and_its_recording_replays() {
    let (shell, elsewhere) = (Shell::new().await, Shell::new().await);
    let verify = async |kind: &str| {
        let ran = shell.run(&format!("account verify {kind} --yes --record {kind}")).await.exits(0);
        assert_says(&ran.err, "nothing is left running. The account is simulated");
        assert_says(&ran.out, "passed   An unchanged cluster reads back with no drift");
        let folder = shell.home.path().join(kind);
        let has_steps = muster_providers::kind_named(kind).unwrap().about().steps.is_ok();
        let expected =
            RECORDED.map(|name| (json!(name), json!(if name == "step" && !has_steps { "skipped" } else { "passed" })));
        assert_eq!(results(&read(&folder, "report.json")), expected);

        let account = shell.muster.api.get(&format!("/accounts/{kind}")).await.expect(200);
        let recorded = read(&folder, "recording.json");
        for private in [text(&account["status"]["identity"]), "sandbox-secret", "Bearer", "Signature", "PRIVATE KEY"] {
            assert!(!recorded.contains(private), "{kind} has {private}");
        }
        replay(&elsewhere, &folder).await;
    };
    futures::future::join_all(all_cloud_kinds().map(|kind| verify(kind.about().name))).await;
    let counts = (shell.muster.cloud.inventory().await.len(), shell.muster.cloud.live().await.len());
    assert_eq!(counts, (all_cloud_kinds().count(), 0));
}

/// A user's folder from `muster account verify --record` becomes a test by being put into `tests/recordings`.
#[tokio::test]
async fn every_kept_recording_replays() {
    let shell = Shell::new().await;
    let folders: Vec<_> = files_in("tests/recordings").into_iter().filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        replay(&shell, &folder).await;
    }
}

#[tokio::test]
async fn a_recording_holds_no_planted_secret() {
    const PLANTED: &str = "Pl4nted-\"secret";
    let shell = Shell::new().await;
    let hive = json!([{"Classification": "hive-site", "Properties": {"javax.jdo.option.ConnectionPassword": PLANTED}}]);
    let software = json!({"software_config": {"override_properties": {"hive:db.password": PLANTED}}});
    let verify = async |(kind, patch): (&str, Value)| {
        let document = with_spec(&document_in(&file(&format!("examples/{kind}/minimal.yaml"))), patch);
        let line = format!("account verify {kind} --yes --record {kind} -f -");
        run(&mut shell.command(&line), &document.to_string()).await.exits(0);
        let recorded = read(&shell.home.path().join(kind), "recording.json");
        // The hash of a CCE password starts with `$6$`, in base64.
        assert!(
            recorded.contains("[redacted]") && !recorded.contains("Pl4nted") && !recorded.contains("JDYk"),
            "{kind}"
        );
    };
    let cases = [
        ("aws-emr", json!({"configurations_json": hive, "log_uri": "s3://logs/emr/"})),
        ("gcp-dataproc", json!({"cluster_config": software})),
        ("huawei-cce", json!({"key_pair": null, "password": PLANTED})),
    ];
    futures::future::join_all(cases.map(verify)).await;
    let script = json!({"bootstrap_actions": [{"name": "a", "path": "s3://b/a.sh", "args": ["--password", PLANTED]}]});
    let document = with_spec(&document_in(&file("examples/aws-emr/minimal.yaml")), script).to_string();
    let refused = run(&mut shell.command("account verify aws-emr --yes --record args -f -"), &document).await.exits(1);
    assert_says(refused.err, "a recording would keep `spec.bootstrap_actions[0].args`");
    assert_says(json!(shell.muster.cloud.calls().await), "Pl4nted");
    assert!(!shell.muster.database.dump().await.contains("Pl4nted"));
}

#[tokio::test]
async fn verify_asks_first_and_leaves_nothing_running_after_a_failure_or_ctrl_c() {
    let shell = Shell::new().await;
    let cloud = &shell.muster.cloud;
    let declined = run(&mut shell.command("account verify aws-emr"), "n\n").await.exits(1);
    assert!(declined.err.contains("$0.751") && declined.err.contains("nothing was changed"), "{}", declined.err);
    std::fs::write(shell.home.path().join("kept"), "").unwrap();
    assert_says(shell.run("account verify aws-emr --yes --record .").await.exits(1).err, "is not empty");
    let steps =
        json!([{"name": "load", "action_on_failure": "CONTINUE", "hadoop_jar_step": {"jar": "s3://etl/load.jar"}}]);
    for (patch, why) in
        [(json!({"termination_protection": true}), "could not end"), (json!({"steps": steps}), "really run")]
    {
        let document = with_spec(&document_in(&file("examples/aws-emr/minimal.yaml")), patch).to_string();
        assert_says(run(&mut shell.command("account verify aws-emr --yes -f -"), &document).await.exits(1).err, why);
    }
    assert!(cloud.inventory().await.is_empty());

    cloud
        .fail_once("ModifyInstanceGroups", json!({"reject": {"code": "AccessDeniedException", "message": "No."}}))
        .await;
    cloud.fail_once("AddTags", json!({"reject": {"code": "ValidationException", "message": "No."}})).await;
    let failed = shell.run("account verify aws-emr --yes").await.exits(1);
    assert_says(&failed.err, "these failed: tag, permissions. Nothing is left running");
    assert_eq!((cloud.inventory().await.len(), cloud.live().await.len()), (1, 0));

    cloud.freeze().await;
    cloud.forget_calls().await;
    let running = Running::start(&mut shell.command("account verify aws-emr --yes --record stopped"));
    cloud.has_been_asked("RunJobFlow").await;
    let thaw = async {
        cloud.has_been_asked("TerminateJobFlows").await;
        cloud.thaw().await;
    };
    assert_eq!(tokio::join!(running.end(Signal::SIGINT), thaw).0, Some(1));
    assert_eq!((cloud.inventory().await.len(), cloud.live().await.len()), (2, 0));
    assert_says(read(&shell.home.path().join("stopped"), "recording.json"), "TerminateJobFlows");
    let report: Value = serde_json::from_str(&read(&shell.home.path().join("stopped"), "report.json")).unwrap();
    assert!(report["probes"].as_array().unwrap().contains(&json!({"name": "permissions", "result": "skipped"})));
}

#[tokio::test]
async fn a_recording_holds_nothing_of_other_clusters_even_after_a_lost_reply() {
    let shell = Shell::new().await;
    let muster = &shell.muster;
    for (kind, create) in [("huawei-cce", "cce.CreateNodePool"), ("spot-mrscaler", "spot.CreateScaler")] {
        let example = document_in(&file(&format!("examples/{kind}/minimal.yaml")));
        let other = muster.running(&with(&example, json!({"name": format!("neighbour-{kind}")}))).await;
        muster.cloud.fail_once(create, json!("drop_reply")).await;
        shell.run(&format!("account verify {kind} --yes --wait 0s --record {kind}")).await.exits(0);
        let (recorded, id) = (read(&shell.home.path().join(kind), "recording.json"), text(&other["provider_id"]));
        assert!(!recorded.contains("neighbour") && !recorded.contains(id.rsplit('/').next().unwrap()), "{kind}");
    }
}
