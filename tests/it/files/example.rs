//! `examples/gitops`, from an empty installation to its export.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::json;

use crate::harness::{process::*, *};

const PASSWORD: &str = r#"pl"an\ted ${var.env} $1"#;

async fn empty() -> Shell {
    let shell = Shell::new().await;
    shell.muster.remove_accounts().await;
    shell
}

/// Runs a command with the example's environment, and with that of its export.
async fn with_secrets(shell: &Shell, line: &str) -> Ran {
    let values = [
        ("SANDBOX123456789012", ["MUSTER_AWS_KEY_ID", "ACCOUNT_AWS_ACCESS_KEY_ID"]),
        ("sandbox-secret", ["MUSTER_AWS_KEY", "ACCOUNT_AWS_SECRET_ACCESS_KEY"]),
        (PASSWORD, ["HIVE_PASSWORD_DEV", "TEAM_DATA_DEV_HIVE"]),
        ("planted-in-prod", ["HIVE_PASSWORD_PROD", "TEAM_DATA_PROD_HIVE"]),
    ];
    let environment = values.iter().flat_map(|(value, names)| names.map(|name| (name, value)));
    run(shell.command(line).envs(environment), "").await
}

fn contents(folder: &Path) -> BTreeMap<String, String> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
    files.map(|it| (it.file_name().into_string().unwrap(), fs::read_to_string(it.path()).unwrap())).collect()
}

#[tokio::test]
async fn one_apply_builds_the_example_a_second_plans_nothing_and_its_export_builds_the_same() {
    let mut shell = empty().await;
    let files = format!("-R -f {} --var endpoint={}", file("examples/gitops").display(), shell.muster.cloud.url());
    assert_says(
        shell.run(&format!("plan {files}")).await.exits(1).err,
        "aws.yaml:8: credentials.access_key_id: the environment variable MUSTER_AWS_KEY_ID is not set",
    );

    shell.muster.cloud.forget_calls().await;
    let planned = with_secrets(&shell, &format!("plan {files} --check")).await.exits(3).out;
    assert_says(&planned, "9 to create, 0 to update, 0 to replace, 0 unchanged.");
    assert_eq!((shell.muster.api.items("/teams").await.len(), shell.muster.cloud.calls().await.len()), (1, 0));

    let applied = with_secrets(&shell, &format!("apply {files} --yes")).await.exits(0);
    assert_says(&applied.out, "9 changed.");
    let (muster, api) = (&shell.muster, &shell.muster.api);
    assert_eq!(api.get("/teams/data-prod/policy").await.expect(200)["max_hourly_cost"], 50.0);
    assert_eq!(api.get("/teams/data-dev").await.expect(200)["accounts"], json!(["aws"]));
    assert_eq!((api.items("/templates").await.len(), muster.cloud.live().await.len()), (2, 3));
    let prod = muster.cluster("etl-prod").await;
    assert_eq!(
        (&prod["state"], &prod["labels"], &group(&prod, "core")["running"]),
        (&json!("running"), &json!({"env": "prod"}), &json!(4))
    );
    let created = muster.cloud.take_writes().await.1.into_iter().find(|it| it["Name"] == "etl-dev").unwrap();
    let properties = &created["Configurations"][0]["Properties"];
    assert_eq!(properties["javax.jdo.option.ConnectionPassword"], PASSWORD);
    assert_eq!(properties["hive.exec.scratchdir"], "/tmp/hive-${user.name}");

    let audited = api.items("/audit?limit=500").await.len();
    assert_says(with_secrets(&shell, &format!("plan {files} --check")).await.exits(0).out, "9 unchanged.");
    assert_says(with_secrets(&shell, &format!("apply {files}")).await.exits(0).out, "9 unchanged.");
    assert_eq!((api.items("/audit?limit=500").await.len(), muster.cloud.take_writes().await.0.len()), (audited, 0));

    // As the example's pull request does it.
    let reader = shell.run("token create plan --user ci --read-only").await.exits(0).out;
    let check = async || {
        run(shell.command(&format!("plan {files} --keep-secrets --check")).env("MUSTER_TOKEN", &reader), "").await
    };
    check().await.exits(0);
    api.put("/teams/data-dev/members/admin", json!({"role": "viewer"})).await.expect(200);
    assert_says(check().await.exits(3).out, r#"- members.admin: "viewer""#);
    api.delete("/teams/data-dev/members/admin").await.expect(204);

    shell.run("export --out first").await.exits(0);
    assert_says(shell.run("export --out first").await.exits(1).err, "is not empty");
    let first = contents(&shell.home.path().join("first"));
    assert_eq!(first.len(), 11, "{:?}", first.keys());
    shell.run("plan -f first --keep-secrets --check").await.exits(0);
    for text in first.values().chain([&planned, &applied.out, &applied.err]) {
        assert!(["an\\ted", "planted-in", "sandbox-secret", "SANDBOX1"].iter().all(|it| !text.contains(it)), "{text}");
    }

    let old = muster.cloud.live().await;
    shell.muster.lose_database().await;
    shell.muster.restart().await;
    shell.muster.api.token = Some(shell.muster.operate("admin token").await.exits(0).out.trim().into());
    with_secrets(&shell, "apply -f first --yes").await.exits(0);
    shell.run("export --out second").await.exits(0);
    assert_eq!(contents(&shell.home.path().join("second")), first);
    assert_eq!(shell.muster.cloud.live().await.len(), 2 * old.len());

    shell.run("schema --out schemas").await.exits(0);
    let mut validate = python("valid_files.py", shell.home.path());
    run(validate.args(["schemas".into(), "first".into(), file("examples")]), "").await.exits(0);
}
