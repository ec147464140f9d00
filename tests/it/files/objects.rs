//! Users, teams, accounts, templates and webhooks from files.

use serde_json::{Value, json};

use super::{template_of, with_hive};
use crate::harness::{process::*, *};

async fn planned(api: &Http, items: Value) -> Vec<Value> {
    api.post("/plans/batch", json!({"items": items})).await.expect(200)["items"].as_array().unwrap().clone()
}

fn paths(item: &Value) -> Vec<&str> {
    let changes = item["object_plan"]["changes"].as_array().unwrap_or_else(|| panic!("{item}"));
    changes.iter().map(|change| text(&change["path"])).collect()
}

#[tokio::test]
async fn each_change_in_the_portal_is_found_and_put_back_and_nothing_is_deleted() {
    let shell = Shell { muster: Muster::start_with(Receiver::allow).await, home: tempfile::TempDir::new().unwrap() };
    let (muster, api, receiver) = (&shell.muster, &shell.muster.api, Receiver::start().await);
    let files = [
        json!({"object": "webhook", "name": "alerts", "team": "data", "type": "webhook", "url": receiver.url("/planted")}),
        with(&template_of(&emr(), json!([])), json!({"object": "template", "team": "data"})),
        with(&muster.account("prod", "gcp-dataproc"), json!({"object": "account", "teams": ["data"]})),
        json!({"object": "team", "name": "data", "members": {"ada": "member"}, "policy": {"max_nodes": 9}, "secrets": {"hive": "planted"}}),
        json!({"object": "user", "name": "ada"}),
    ];
    shell.write("all.yaml", files.iter().map(|file| format!("---\n{file}\n")).collect::<String>());
    let saved = shell.run("plan -f all.yaml --out plan.json").await.exits(0).out;
    let applied = shell.run("apply --plan plan.json --yes").await.exits(0).out;
    let plan_file = std::fs::read_to_string(shell.home.path().join("plan.json")).unwrap();
    assert!(
        [saved, applied, plan_file]
            .iter()
            .all(|it| ["planted", "PRIVATE", "token=", "whsec"].iter().all(|secret| !it.contains(secret)))
    );
    assert_says(shell.run("apply --plan plan.json --yes").await.exits(1).err, "The plan is stale");
    shell.run("plan -f all.yaml --check").await.exits(0);

    api.patch("/webhooks/alerts", json!({"url": receiver.url("/other"), "events": ["*"], "enabled": false}))
        .await
        .expect(200);
    api.put(
        "/templates/spark?team=data",
        with(&files[1], json!({"object": null, "document": {"spec": {"log_uri": "s3://a/"}}})),
    )
    .await
    .expect(200);
    muster.set_account("prod", json!({"discount_percent": 5, "teams": ["data", "default"]})).await;
    muster.person("bob", "data", "viewer").await;
    muster.person("eve", "data", "viewer").await;
    muster.database.run("UPDATE memberships SET by_groups = true FROM users WHERE id = user_id AND name = 'eve'").await;
    api.put("/teams/data/policy", json!({"max_nodes": 10})).await.expect(200);
    for name in ["hive", "other"] {
        api.put(&format!("/teams/data/secrets/{name}"), json!({"value": "by hand"})).await.expect(200);
    }
    api.patch("/users/ada", json!({"admin": true, "email": "ada@example.com"})).await.expect(200);
    let found = planned(api, json!(files)).await;
    let expected: [&[&str]; 5] = [
        &["events", "enabled", "url"],
        &["document.spec.log_uri"],
        &["discount_percent", "teams"],
        &["members.bob", "policy.max_nodes", "secrets.hive"],
        &["admin"],
    ];
    assert_eq!(found.iter().map(paths).collect::<Vec<_>>(), expected);
    assert_says(shell.run("apply -f all.yaml --yes").await.exits(0).out, "5 changed.");
    shell.run("plan -f all.yaml --check").await.exits(0);
    let counts = [("/teams/data/members", 2), ("/teams/data/secrets", 2), ("/users", 4), ("/teams", 2)];
    for (list, count) in counts {
        assert_eq!(api.items(list).await.len(), count, "{list}");
    }
    api.post("/webhooks/alerts/test", "").await.expect(202);
    eventually("the test", async || receiver.at("/planted").pop()).await;

    shell.run("export --out folder").await.exits(0);
    shell.run("plan -f folder --keep-secrets --check").await.exits(0);
    assert_says(shell.run("plan -f folder").await.exits(1).err, "WEBHOOK_DATA_ALERTS is not set");
}

#[tokio::test]
async fn a_cluster_is_planned_against_the_policy_and_secrets_of_the_same_batch_which_saves_nothing() {
    let muster = Muster::start().await;
    muster.api.put("/teams/default/secrets/hive", json!({"value": "old"})).await.expect(200);
    let document = with_hive(json!({"a.password": "${secret.hive}"}));
    muster.running(&document).await;
    let rules = json!([{"path": "labels.env", "required": true}]);
    let team = json!({"object": "team", "name": "default", "policy": {"rules": rules}, "secrets": {"hive": "new"}});
    let items = planned(&muster.api, json!([document, team])).await;
    assert_eq!(
        (&items[0]["plan"]["action"], &items[0]["plan"]["violations"][0]["path"]),
        (&json!("replace"), &json!("labels[\"env\"]"))
    );
    assert_eq!(items[1]["object_plan"]["refusals"][0]["name"], "etl");
    assert_says(&items[1]["object_plan"]["warnings"], "the cluster `etl`");
    assert_eq!(muster.api.post("/plans", &document).await.expect(200)["action"], "none");
    assert_eq!(muster.api.get("/teams/default/policy").await.expect(200), json!({"rules": []}));

    let apply = || {
        let request = muster.api.request(reqwest::Method::POST, "/objects/apply").header("idempotency-key", "k");
        Reply::to(request.json(&items[1]["object_plan"]))
    };
    assert_eq!(apply().await.expect(200), apply().await.expect(200));
    muster.api.post("/objects/apply", &items[1]["object_plan"]).await.refused(412, "stale_revision");
    assert_says(
        muster.api.post("/plans/batch", json!({"items": vec![1; 1001]})).await.expect(422),
        "the limit is 1000",
    );
}

#[tokio::test]
async fn a_file_gives_no_right_that_its_route_does_not() {
    let muster = Muster::start().await;
    muster.team("web").await;
    let (mia, ada) =
        (muster.person("mia", "default", "maintainer").await, muster.person("ada", "default", "member").await);
    let team = |more: Value| with(&json!({"object": "team", "name": "default"}), more);
    let account = with(&muster.account("aws-emr", "aws-emr"), json!({"object": "account"}));
    let beyond = json!([team(json!({"policy": {"max_nodes": 1}})), team(json!({"name": "web"})), account, {"object": "user", "name": "mia", "admin": true}]);
    for item in planned(&mia, beyond).await {
        assert_eq!(item["problem"]["code"], "forbidden", "{item}");
    }
    let own = json!([team(json!({"policy": {}, "members": {"mia": "maintainer", "ada": "maintainer"}}))]);
    assert_eq!(planned(&ada, own.clone()).await[0]["problem"]["code"], "forbidden");
    let plan = planned(&mia, own).await.remove(0)["object_plan"].take();
    ada.post("/objects/apply", &plan).await.expect(403);
    mia.post("/objects/apply", &plan).await.expect(200);
    assert_eq!(mia.items("/objects").await.iter().map(|it| text(&it["name"])).collect::<Vec<_>>(), ["default"]);
}

#[tokio::test]
async fn a_mistake_in_an_object_is_named_alone_and_nothing_is_applied() {
    let shell = Shell::new().await;
    shell.write("repo/etl.json", with(&emr(), json!({"team": "data"})));
    shell.write("repo/user.yaml", "object: user\nname: ada\n");
    let cases = [
        (
            "object: team\nname: data\npolicy:\n  max_node: 3\n",
            "repo/team.yaml:4: policy.max_node: unknown field; did you mean `max_nodes`?\nFix this first. It may be the cause of the errors in 1 more file",
        ),
        (
            "object: team\nname: data\nmembers:\n  ada: member\n  bob: member\n",
            "repo/team.yaml:5: members.bob: there is no such user",
        ),
        ("object: team\nname: ${env.HOME}\n", "repo/team.yaml:2: name: `${env.NAME}` is only for"),
        (
            "object: team\nname: data\nsecrets: {a: '${env.NOT_SET}'}\n",
            "secrets.a: there is no stored secret to keep; give its value (`${env.NOT_SET}` is not set)",
        ),
        (
            "object: teem\nname: data\n",
            "repo/team.yaml:1: object: expected one of user, team, account, template, webhook",
        ),
    ];
    for (text, words) in cases {
        shell.write("repo/team.yaml", text);
        assert_says(shell.run("apply -f repo --yes --keep-secrets").await.exits(1).err, words);
    }
    assert_eq!((shell.muster.api.items("/users").await.len(), shell.muster.api.items("/teams").await.len()), (1, 1));
}

#[tokio::test]
async fn more_files_than_one_request_takes_are_planned_against_the_same_new_team() {
    let shell = Shell::new().await;
    let users = (0..520).map(|number| json!({"object": "user", "name": format!("u{number}"), "service": true}));
    let team = json!({"object": "team", "name": "data", "members": {"u0": "member", "u519": "member"}});
    shell.write("all.yaml", users.chain([team]).map(|file| format!("---\n{file}\n")).collect::<String>());
    assert_says(shell.run("plan -f all.yaml").await.exits(0).out, "521 to create");
}

#[tokio::test]
async fn an_autoscaling_policy_that_a_new_team_needs_is_checked_by_the_apply() {
    let shell = Shell::new().await;
    let uri = "projects/sandbox-project/locations/us-central1/autoscalingPolicies/batch";
    let spec = json!({"cluster_config": {"autoscaling_config": {"policy_uri": uri}}});
    let account = with(&shell.muster.account("prod", "gcp-dataproc"), json!({"object": "account", "teams": ["data"]}));
    shell.write("repo/account.yaml", account);
    shell.write("repo/team.yaml", json!({"object": "team", "name": "data", "policy": {"max_nodes": 50}}));
    shell.write(
        "repo/etl.yaml",
        with(&document_in(&file("examples/gcp-dataproc/minimal.yaml")), json!({"team": "data", "spec": spec})),
    );
    assert_says(shell.run("plan -f repo").await.exits(0).out, "reads only in the apply");
    let ran = shell.run("apply -f repo --yes").await.exits(1);
    assert_says(ran.out, "2 changed, 1 failed.");
    assert_says(ran.err, "policy.max_nodes");
}
