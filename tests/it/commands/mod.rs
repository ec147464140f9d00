//! The command line covers the API. `routes.txt` has the command for each route.

mod login;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{process::*, *};

#[tokio::test]
async fn each_route_has_a_command_or_a_reason_to_lack_one() {
    let lines = include_str!("routes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let table: Vec<_> =
        lines.map(|line| line.split_once(' ').map_or((line, ""), |(id, rest)| (id, rest.trim()))).collect();
    let served: BTreeSet<_> = muster::api::routes().iter().map(|route| route.id).collect();
    let listed: BTreeSet<_> = table.iter().filter(|(_, rest)| !["", "-"].contains(rest)).map(|(id, _)| *id).collect();
    assert_eq!(served.symmetric_difference(&listed).collect::<Vec<_>>(), [&""; 0]);

    let home = tempfile::TempDir::new().unwrap();
    for command in table.iter().map(|(_, rest)| *rest).filter(|rest| !rest.starts_with('-')).collect::<BTreeSet<_>>() {
        let (words, flag) = command.split_once(" --").unwrap_or((command, "help"));
        let help = run(isolated(MUSTER, home.path()).args(words.split(' ')).arg("--help"), "").await.exits(0).out;
        assert_says(&help, &format!("Usage: muster {words}"));
        assert_says(&help, &format!("--{flag}"));
    }
}

/// Each step is a command, and words of its output. `$ID` is the `id` in the JSON of the last step that had `-o json`.
async fn follow(shell: &Shell, steps: &[(&str, &str)]) {
    let mut id = String::new();
    for (line, words) in steps {
        let ran = shell.run(&line.replace("$ID", &id)).await;
        assert_eq!(ran.code, i32::from(words.starts_with('!')), "{line}: {}{}", ran.out, ran.err);
        let said = if ran.code == 0 { &ran.out } else { &ran.err };
        assert_says(said.split_whitespace().collect::<Vec<_>>().join(" "), words.trim_start_matches('!'));
        if line.ends_with("-o json") {
            let answer: Value = serde_json::from_str(&ran.out).unwrap();
            id = answer["id"].as_str().or(answer["items"][0]["id"].as_str()).unwrap_or_default().into();
        }
    }
}

#[tokio::test]
async fn people_teams_policies_and_secrets_are_managed_from_the_command_line() {
    let shell = Shell::new().await;
    shell.muster.running(&emr()).await;
    shell.write("policy.yaml", "max_nodes: 2");
    shell.write("value.txt", "\u{feff}planted\r\n");
    shell.write("team.yaml", "{object: team, name: default, secrets: {hive: planted}}");
    let steps = [
        ("whoami", "name admin teams default (maintainer) notes admin"),
        ("team create data", "Added the team data"),
        ("user create ada --email ada@example.com", "/invitation?token="),
        ("user create ci --service", "muster token create NAME --user ci"),
        ("user update ada --reads-costs true --email ''", "name ada notes reads_costs"),
        ("user invite ada", "/invitation?token="),
        ("user disable ada", "!pass --yes"),
        ("user disable ada -y", "disabled"),
        ("user enable ada -o json", r#""disabled": false"#),
        ("member set ada member --team data", "ada is a member of data."),
        ("member set ada boss --team data", "!expected one of viewer"),
        ("user list", "ada data (member) reads_costs admin"),
        ("user show ci", "notes service"),
        ("members --team data list", "USER ROLE NOTES ada member"),
        ("team list", "data 1 default 1 aws-emr"),
        ("member remove ada --team data -y", "Removed ada from data."),
        ("team show default", "clusters 1 nodes reserved 3"),
        ("policy preview -f policy.yaml", "its clusters take 3"),
        ("policy set -f policy.yaml", "!pass --yes"),
        ("policy show -o json", r#"{ "rules": [] }"#),
        ("policy set -f policy.yaml -y", "+ max_nodes: "),
        ("policy set -f policy.yaml -y", "Saved the policy of default."),
        ("policy show", "max_nodes: 2"),
        ("secret set hive < value.txt", "Saved hive for default."),
        ("plan -f team.yaml --check", "no changes"),
        ("secret list", "UTC admin"),
        ("secret delete hive -y", "Deleted hive."),
        ("secret list -o json", r#""items": []"#),
        ("token create deploy --user ci --read-only -o json", r#""read_only": true"#),
        ("token list", "deploy ci yes"),
        ("token revoke $ID -y", "Revoked."),
        ("audit --action token -n 1", "admin token.revoke done deploy There are older ones"),
        ("audit hive --csv", "secret.delete"),
    ];
    follow(&shell, &steps).await;
}

#[tokio::test]
async fn jobs_webhooks_prices_and_any_route_are_reached_from_the_command_line() {
    let shell = Shell { muster: Muster::start_with(Receiver::allow).await, home: tempfile::TempDir::new().unwrap() };
    let (muster, receiver) = (&shell.muster, Receiver::start().await);
    muster.running(&emr()).await;
    muster
        .cloud
        .fail_once("ModifyInstanceGroups", json!({"reject": {"code": "ValidationException", "message": "No."}}))
        .await;
    receiver.answer_once(axum::http::StatusCode::SERVICE_UNAVAILABLE);
    shell.write("hook.json", json!({"object": "webhook", "name": "alerts", "type": "webhook", "url": receiver.url("/"), "events": ["drift.*"]}));
    shell.write("prices.csv", "instance_type,price\nm5.xlarge,7\n");
    shell.write("spark.json", crate::templates::spark());
    let steps = [
        ("scale etl core 3 -y", "!No."),
        ("job list --state failed -o json", r#""type": "scale""#),
        ("job show $ID", "error ValidationException: No."),
        ("job wait $ID", "!scale failed"),
        ("job retry $ID -y", "etl: scale succeeded"),
        ("jobs list --cluster etl --type scale", "etl, simulated scale succeeded admin"),
        ("nodes etl", "master m5.xlarge"),
        ("refresh etl", "etl is running"),
        ("webhook create -f hook.json", "shown once whsec_"),
        ("webhook update alerts -f hook.json", "events drift.*"),
        ("webhook test alerts", "on its way"),
        ("webhook list", "alerts all teams webhook 127.0.0.1 yes"),
        ("webhook deliveries alerts -o json", "webhook.test"),
        ("webhook redeliver $ID", "event webhook.test"),
        ("webhook rotate alerts -y", "whsec_"),
        ("webhook show alerts -o json", "drift.*"),
        ("webhook delete alerts -y", "Deleted alerts."),
        ("price upload aws-emr -f prices.csv -y", "The file has 1 price"),
        ("price list m5.xlarge --account aws-emr", "uploaded"),
        ("price remove aws-emr -y", "Removed."),
        ("price refresh aws-emr", "fetched aws-emr us-east-1"),
        ("price sources", "gcp-dataproc"),
        ("template preview -f spark.json", "Nothing that exists would be refused."),
        ("template save -f spark.json -o json", r#""version": 1"#),
        ("template versions $ID", "UTC admin"),
        ("api PUT /teams/default/policy -d 'approval_above_hourly_cost: 0'", "approval_above_hourly_cost"),
        ("scale etl core 5 -y --no-wait", "waiting for a maintainer"),
        ("approval list --team default -o json", "pending"),
        ("approval show $ID", "state pending team default"),
        ("job cancel $ID -y", "etl: scale cancelled"),
        ("approvals list --state withdrawn", "scale etl"),
        ("api get 'api/v1/clusters?q=etl' -o json", r#""name": "etl""#),
        ("api /jobs?limit=1 --paginate", r#""next_cursor": null"#),
        ("api GET /clusters/etl/export", "kind: aws-emr"),
        ("api PUT teams/default/policy -H 'If-Match: old' -d @hook.json", "!unknown field"),
        ("api PUT teams/default/policy -H 'If-Match: old' -d {}", "!Somebody has saved the policy"),
        ("api GET https://example.com/api/v1/me", "!give only the path"),
        ("job list --team default", "etl"),
        ("job list --team nobody", "!nobody"),
        ("costs --team nobody", "!nobody"),
        ("api GET /nothing", "!There is no route"),
        ("schema team", "Muster file: team"),
        ("schema nothing", "!The schemas are any, user"),
    ];
    follow(&shell, &steps).await;
}
