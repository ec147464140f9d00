//! One apply that replaces several clusters.

use serde_json::{Value, json};

use crate::harness::{process::*, *};

/// Six running clusters that extend one base.
async fn six() -> Shell {
    let shell = Shell::new().await;
    bootstrap(&shell, "good");
    (1..=6).for_each(|number| {
        shell.write(&format!("repo/c{number}.yaml"), format!("extends: _base.yaml\nname: c{number}\n"))
    });
    assert_says(shell.run("apply -f repo --yes").await.exits(0).out, "6 changed.");
    shell.muster.cloud.forget_calls().await;
    shell
}

/// The sandbox fails a script that has `fail` in its path.
fn script(name: &str) -> Value {
    json!({"bootstrap_actions": [{"name": "setup", "path": format!("s3://scripts/{name}.sh")}]})
}

fn bootstrap(shell: &Shell, name: &str) {
    shell.write("repo/_base.yaml", with_spec(&emr(), script(name)));
}

async fn live_ids(shell: &Shell) -> Vec<Value> {
    shell.muster.cloud.live().await.into_iter().map(|mut it| it["id"].take()).collect()
}

/// The names of the clusters created since the last call, with `-` for each terminate between them.
async fn calls(shell: &Shell) -> String {
    let (names, bodies) = shell.muster.cloud.take_writes().await;
    let word = |(name, body): (String, Value)| match &*name {
        "RunJobFlow" => Some(text(&body["Name"]).to_owned()),
        "TerminateJobFlows" => Some("-".into()),
        _ => None,
    };
    names.into_iter().zip(bodies).filter_map(word).collect::<Vec<_>>().join(" ")
}

fn results(out: &str) -> Vec<String> {
    let rows = out.lines().filter_map(|line| line.strip_prefix("cluster default/")).filter(|row| row.contains("  "));
    rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[tokio::test]
async fn a_broken_bootstrap_action_costs_one_create_and_no_cluster() {
    let shell = six().await;
    let old = live_ids(&shell).await;
    bootstrap(&shell, "fail");
    for flags in ["", "--no-wait"] {
        let ran = shell.run(&format!("apply -f repo --yes --replace {flags}")).await.exits(1);
        assert_eq!((&*calls(&shell).await.replace(" -", ""), live_ids(&shell).await), ("c1", old.clone()));
        assert_eq!(results(&ran.out)[..2], ["c1 replace failed", "c2 replace not tried"]);
        assert_says(ran.out, "1 failed, 5 not tried.");
        assert_says(ran.err, "bootstrap action 1");
    }
    assert!(shell.muster.api.items("/clusters").await.iter().all(|it| it["state"] == "running"));

    bootstrap(&shell, "better");
    assert_says(shell.run("apply -f repo --yes --replace").await.exits(0).out, "6 changed.");
    assert!(calls(&shell).await.starts_with("c1 - c"), "the others wait for the first");
    let new = live_ids(&shell).await;
    assert!(new.len() == 6 && new.iter().all(|id| !old.contains(id)));
}

#[tokio::test]
async fn a_later_failure_stops_the_rest_unless_told_and_the_same_command_carries_on() {
    let shell = six().await;
    bootstrap(&shell, "better");
    let broken = |name: &str| {
        shell
            .write(&format!("repo/{name}.yaml"), json!({"extends": "_base.yaml", "name": name, "spec": script("fail")}))
    };
    broken("c3");
    let apply = "apply -f repo --yes --replace --parallel 1";
    assert_says(shell.run(apply).await.exits(1).out, "2 changed, 1 failed, 3 not tried.");
    assert!(calls(&shell).await.starts_with("c1 - c2 - c3"));

    let ran = shell.run(&format!("{apply} --keep-going")).await.exits(1);
    assert_eq!(
        results(&ran.out),
        ["c3 replace failed", "c4 replace changed", "c5 replace changed", "c6 replace changed"]
    );
    assert!(calls(&shell).await.ends_with("c4 - c5 - c6 -"));

    shell.write("repo/c3.yaml", "extends: _base.yaml\nname: c3\n");
    assert_says(shell.run(apply).await.exits(0).out, "1 changed, 5 unchanged.");
    assert_eq!((&*calls(&shell).await, live_ids(&shell).await.len()), ("c3 -", 6));
}

#[tokio::test]
async fn trying_again_ends_no_further_cluster_where_the_old_one_must_end_first() {
    let shell = Shell::new().await;
    let base = |script: &str| {
        let config =
            json!({"cluster_config": {"initialization_actions": [{"script": format!("gs://sandbox/{script}.sh")}]}});
        shell.write("repo/_base.yaml", with_spec(&document_in(&file("examples/gcp-dataproc/minimal.yaml")), config));
    };
    base("good");
    (1..=3).for_each(|number| {
        let named =
            json!({"extends": "_base.yaml", "name": format!("c{number}"), "spec": {"name": format!("c{number}")}});
        shell.write(&format!("repo/c{number}.yaml"), named)
    });
    shell.run("apply -f repo --yes").await.exits(0);
    base("fail");
    for (action, flag) in [("replace", "--keep-going"), ("create", ""), ("create", "--keep-going")] {
        let ran = shell.run(&format!("apply -f repo --yes --replace {flag}")).await.exits(1);
        assert_eq!(results(&ran.out), [&format!("c1 {action} failed"), "c2 replace not tried", "c3 replace not tried"]);
        assert_eq!(shell.muster.api.items("/clusters?state=running").await.len(), 2);
    }
    base("better");
    assert_says(shell.run("apply -f repo --yes --replace").await.exits(0).out, "3 changed.");
    assert_eq!(live_ids(&shell).await.len(), 3);
}

#[tokio::test]
async fn no_wait_stops_at_a_first_cluster_that_needs_approval() {
    let shell = six().await;
    shell.muster.set_policy(json!({"approval_above_hourly_cost": 0})).await;
    let larger = with_spec(&emr(), json!({"core_instance_group": {"instance_count": 5}}));
    shell.write("repo/_base.yaml", with_spec(&larger, script("better")));
    let ran = shell.run("apply -f repo --yes --replace --no-wait").await.exits(1);
    assert_says(ran.out, "1 accepted, 5 not tried.");
    assert_says(ran.err, "awaits approval");
    assert_eq!(calls(&shell).await, "");
}

#[tokio::test]
async fn keep_going_does_not_try_a_cluster_whose_account_failed() {
    let shell = Shell::new().await;
    let account = with(&shell.muster.account("other", "aws-emr"), json!({"object": "account"}));
    shell.write("repo/account.yaml", &account);
    shell.run("apply -f repo --yes").await.exits(0);
    shell.write("repo/account.yaml", with(&account, json!({"credentials": {"secret_access_key": "wrong"}})));
    for (name, account) in [("c1", "other"), ("c2", "aws-emr")] {
        shell.write(&format!("repo/{name}.yaml"), with(&emr(), json!({"name": name, "account": account})));
    }
    let ran = shell.run("apply -f repo --yes --keep-going").await.exits(1);
    assert_eq!(results(&ran.out), ["c1 create not tried", "c2 create changed"]);
}
