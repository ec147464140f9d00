//! The client commands, run as the real binary.

use muster_providers::Kind;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    every_kind::{group_to_scale, minimal},
    harness::{process::*, *},
};

struct Shell {
    muster: Muster,
    home: TempDir,
}

impl Shell {
    async fn logged_in() -> Self {
        let shell = Self { muster: Muster::start().await, home: TempDir::new().unwrap() };
        assert_says(shell.run("list").await.exits(1).err, "muster login");
        let login = format!("login {}/clusters", shell.muster.server().url);
        assert_says(shell.answer(&login, "not-a-token\n").await.exits(1).err, "token");
        assert_says(shell.answer(&login, shell.muster.api.token.as_ref().unwrap()).await.exits(0).out, "as admin");
        shell
    }

    async fn run(&self, line: &str) -> Ran {
        self.answer(line, "").await
    }

    async fn answer(&self, line: &str, input: &str) -> Ran {
        run(isolated(MUSTER, self.home.path()).args(line.split(' ')), input).await
    }

    fn write(&self, name: &str, content: impl ToString) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content.to_string()).unwrap();
    }
}

#[tokio::test]
async fn a_plan_shows_cost_and_policy_and_a_maintainer_approves() {
    let shell = Shell::logged_in().await;
    shell.muster.set_prices("aws-emr", &[("m5.xlarge", 1.0)]).await;
    shell.muster.set_policy(json!({"max_nodes": 10, "approval_above_hourly_cost": 4})).await;
    shell.write("huge.json", emr_of("etl", 20));
    assert_says(shell.run("plan -f huge.json").await.exits(1).out, "against policy: policy.max_nodes");
    shell.run("apply -f huge.json --yes").await.exits(1);
    shell.write("large.json", emr_of("mine", 4));
    assert_says(shell.run("plan -f large.json").await.exits(0).out, "needs approval: It can cost $5.00 an hour");

    let ada = shell.muster.person("ada", "default", "member").await;
    let job = ada.post("/clusters", emr_of("etl", 5)).await.expect(202)["job"].take();
    assert_says(shell.run("approval list").await.exits(0).out, "$6.00 an hour");
    assert_says(shell.run(&format!("approval approve {} --yes", text(&job["id"]))).await.exits(0).out, "etl: approved");
    assert_eq!(shell.muster.ended(&job).await["state"], "succeeded");
}

#[tokio::test]
async fn a_cluster_is_planned_applied_scaled_and_terminated() {
    let shell = Shell::logged_in().await;
    shell.write("etl.json", emr());
    assert_says(shell.run("plan -f etl.json").await.exits(0).out, "+ spec.core_instance_group.instance_count: 2");
    assert_says(shell.run("apply -f etl.json").await.exits(1).err, "pass --yes");
    assert_says(shell.answer("apply -f etl.json", "n\n").await.exits(1).err, "nothing was changed");
    assert!(shell.muster.api.items("/clusters").await.is_empty());

    assert_says(shell.answer("apply -f etl.json", "y\n").await.exits(0).out, "etl is running");
    assert_says(shell.run("apply -f etl.json").await.exits(0).out, "no changes");
    assert_says(shell.run("scale etl core 5 --yes").await.exits(0).out, "core: 2 → 5");
    let plan = shell.run("plan -f etl.json").await.exits(0).out;
    assert_says(&plan, "~ spec.core_instance_group.instance_count: 5 → 2");
    assert_says(&plan, "this undoes that");
    assert_says(shell.run("list").await.exits(0).out, "etl   running  6/6    aws-emr  aws-emr, simulated");
    assert_says(shell.run("show etl").await.exits(0).out, "core    ready  5/5");
    assert_says(shell.run("events etl").await.exits(0).out, "resize core to 5");
    let document = shell.run("show etl --document").await.exits(0).out;
    assert_says(shell.answer("plan -f -", &document).await.exits(0).out, "no changes");

    let outside = json!({"action": "resize", "group": "core", "count": 8});
    shell.muster.cloud.meddle(&shell.muster.cluster("etl").await, outside).await;
    shell.muster.succeeds(shell.muster.api.post("/clusters/etl/refresh", "").await).await;
    assert_says(shell.run("scale etl core 5").await.exits(1).out, "core: 8 → 5");

    let ended: Value = serde_json::from_str(&shell.run("terminate etl -y -o json").await.exits(0).out).unwrap();
    assert_eq!((&ended["cluster"]["state"], &ended["job"]["state"]), (&json!("terminated"), &json!("succeeded")));
    assert_says(shell.run("list").await.exits(0).out, "No clusters");
    assert!(shell.muster.cloud.live().await.is_empty());
}

#[tokio::test]
async fn a_folder_is_applied_only_if_every_document_in_it_is_good() {
    let shell = Shell::logged_in().await;
    let named = |name: &str, spec: Value| with(&emr(), json!({"name": name, "spec": spec}));
    shell.write("clusters/settings/spark.json", r#"[{"Classification": "spark", "Properties": {"version": 2.10}}]"#);
    shell.write(
        "clusters/a.yaml",
        format!(
            "---\n{}\n---\n{}\n",
            named("a", json!({})),
            named("b", json!({"configurations": "settings/spark.json"}))
        ),
    );
    shell.write("clusters/c.json", named("c", json!({"log_url": "x"})));
    assert_says(
        shell.run("apply -y -f clusters").await.exits(1).err,
        "clusters/c.json: The document is invalid\n  clusters/c.json:1: spec.log_url: unknown",
    );
    assert!(shell.muster.api.items("/clusters").await.is_empty());

    shell.write("clusters/c.json", named("c", json!({"ec2_attributes": {"subnet_id": "subnet-full"}})));
    let ran = shell.run("apply -y -f clusters").await.exits(1);
    assert_says(&ran.out, "b is running");
    assert_says(&ran.err, "c: create failed");
    assert_says(&ran.err, "Try another subnet");
    assert_eq!(
        shell.muster.cluster("b").await["document"]["spec"]["configurations"][0]["Properties"]["version"],
        "2.10"
    );

    shell.run("scale a core many").await.exits(2);
    assert_eq!(shell.muster.cloud.live().await.len(), 2);
}

#[tokio::test]
async fn accounts_are_added_checked_and_removed() {
    let shell = Shell::logged_in().await;
    let account = shell.muster.account("second", "aws-emr");
    let wrong = with(&account, json!({"credentials": {"secret_access_key": "wrong"}})).to_string();
    assert_says(shell.answer("account add -f -", &wrong).await.exits(1).err, "SignatureDoesNotMatch");
    shell.answer("account add --no-verify -f -", &wrong).await.exits(0);
    shell.run("account check second").await.exits(1);
    shell
        .answer("account update second -f -", &json!({"credentials": account["credentials"]}).to_string())
        .await
        .exits(0);
    assert_says(shell.run("account check second").await.exits(0).out, "123456789012");
    shell.run("account remove second --yes").await.exits(0);
    assert!(!shell.run("account list").await.exits(0).out.contains("second"));
    assert_says(shell.run("account permissions aws-emr").await.exits(0).out, "elasticmapreduce:RunJobFlow");
}

#[tokio::test]
async fn events_are_followed_and_others_text_cannot_steer_the_terminal() {
    let shell = Shell::logged_in().await;
    let mut following = Running::start(isolated(MUSTER, shell.home.path()).args(["events", "--follow"]));
    shell.muster.running(&with(&emr(), json!({"description": "\u{1b}[2Jgone"}))).await;
    following.says("Create succeeded").await;
    assert_says(shell.run("show etl").await.exits(0).out, "\u{fffd}[2Jgone");
    assert_says(shell.run("list --url http://127.0.0.1:1").await.exits(1).err, "no token is known for");
}

#[tokio::test]
async fn each_kind_is_created_scaled_and_terminated() {
    let shell = Shell::logged_in().await;
    let live_through = async |kind: &dyn Kind| {
        let name = kind.about().name;
        let document = with(&minimal(kind), json!({"name": name})).to_string();
        assert_says(shell.answer("apply -y -f -", &document).await.exits(0).out, &format!("{name} is running"));
        let cluster = shell.muster.cluster(name).await;
        let group = group_to_scale(&cluster);
        assert_says(shell.run(&format!("scale {name} {group} 5 -y")).await.exits(0).out, &format!("{group} 5"));
        if kind.about().can_stop {
            assert_says(shell.run(&format!("stop {name} -y")).await.exits(0).out, "is stopped");
            shell.run(&format!("scale {name} {group} 3 -y")).await.exits(1);
            assert_says(
                shell.run(&format!("start {name} -y")).await.exits(0).out.lines().last().unwrap(),
                "is running",
            );
        }
        assert_says(shell.run(&format!("terminate {name} -y")).await.exits(0).out, "is terminated");
    };
    futures::future::join_all(cloud_kinds().map(live_through)).await;
    assert!(shell.muster.cloud.live().await.is_empty());
}

#[tokio::test]
async fn a_reviewed_plan_is_applied_exactly_or_not_at_all() {
    let shell = Shell::logged_in().await;
    let named = |name: &str, spec: Value| with(&emr(), json!({"name": name, "spec": spec}));
    shell.write("clusters/a.json", named("a", json!({"configurations": "hive.json"})));
    shell.write("clusters/hive.json", r#"[{"Classification": "hive-site", "Properties": {"db.password": "hunter2"}}]"#);
    shell.write("clusters/team/b.json", named("b", json!({})));
    assert_says(
        shell.run("plan -R -f clusters --out plan.json --check").await.exits(3).out,
        "2 to create, 0 to update",
    );
    assert!(!std::fs::read_to_string(shell.home.path().join("plan.json")).unwrap().contains("hunter2"));
    assert_says(shell.run("apply -y --plan clusters/a.json").await.exits(1).err, "for a document, use -f");
    shell.run("apply -y --plan plan.json -f clusters").await.exits(2);
    shell.write("clusters/team/b.json", "edited after the review");
    shell.run("apply -y --plan plan.json").await.exits(0);
    assert_says(json!(shell.muster.cloud.take_writes().await.1), "hunter2");
    for _ in 0..2 {
        shell.run("plan -f clusters --check --out clusters/plan.json").await.exits(0);
    }
    assert_says(shell.run("plan -f clusters --out clusters/a.json").await.exits(1).err, "not a saved plan");

    shell.write("clusters/a.json", named("a", json!({"configurations": "hive.json", "tags": {"env": "test"}})));
    shell.write("clusters/team/b.json", named("b", json!({"release_label": "emr-7.6.0"})));
    let shown = shell.run("plan -R -f clusters --out plan.json").await.exits(0).out;
    for words in ["(needs a new cluster)", "1. Create the new cluster", "HDFS"] {
        assert_says(&shown, words);
    }
    assert_says(shell.run("apply -y --plan plan.json").await.exits(1).err, "pass --replace");
    shell.run("observe b").await.exits(0);
    assert_says(shell.run("apply -y --replace --plan plan.json").await.exits(1).out, "Muster only watches `b`");
    shell.run("manage b").await.exits(0);
    shell.run("scale b core 3 -y").await.exits(0);
    assert_says(shell.run("apply -y --replace --plan plan.json").await.exits(1).err, "`b` is at revision 2 now");
    assert_eq!(shell.muster.cluster("a").await["revision"], 1);

    shell.run("apply -y --replace -R -f clusters").await.exits(0);
    assert_says(shell.run("revisions b").await.exits(0).out, "3  replace by admin");
    assert_says(shell.run("rollback b 2 -y").await.exits(1).err, "pass --replace");
    assert_says(shell.run("rollback a 1 -y").await.exits(0).out, r#"- spec.tags["env"]"#);
}

#[tokio::test]
async fn a_cluster_is_forgotten_discovered_adopted_and_has_its_drift_settled() {
    let shell = Shell::logged_in().await;
    let cluster = shell.muster.running(&emr()).await;
    let id = text(&cluster["provider_id"]);
    assert_says(shell.run("forget etl -y").await.exits(0).out, "etl is forgotten");
    assert_says(shell.run("discover aws-emr").await.exits(0).out, id);
    assert_says(shell.run("adopt aws-emr j-NONE").await.exits(1).err, "muster discover aws-emr");
    assert_says(shell.run(&format!("adopt aws-emr {id} --dry-run")).await.exits(0).out, "release_label: emr-7.14.0");
    shell.write("etl.yaml", emr());
    shell.run(&format!("adopt aws-emr {id} -f etl.yaml --observe-only -y")).await.exits(0);
    assert_says(shell.run("list").await.exits(0).out, "running, only watched");
    assert_says(shell.run("terminate etl -y").await.exits(1).err, "only watches");
    shell.run("manage etl").await.exits(0);
    assert_says(shell.run("drift etl --check").await.exits(0).out, "no drift");

    for (count, settle, ends_at) in [(4, "--revert", "core 2"), (3, "--accept", "core 3")] {
        shell.muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": count})).await;
        let has_followed = async || (group(&shell.muster.cloud.only().await, "core")["running"] == count).then_some(());
        eventually("the resize", has_followed).await;
        eventually("drift", async || shell.muster.drift("etl").await.pop()).await;
        let shown = shell.run("drift etl --check").await.exits(3).out;
        assert_says(shown, &format!("spec.core_instance_group.instance_count  2         {count}"));
        assert_says(shell.run(&format!("drift etl {settle} -y")).await.exits(0).out, ends_at);
    }
    assert_says(shell.run("strays").await.exits(0).out, "No strays");
    assert_says(shell.run("discover aws-emr --region nope").await.exits(1).err, "region");
    shell.muster.cloud.meddle(&cluster, json!({"action": "terminate"})).await;
    shell.muster.set_account("aws-emr", json!({"refresh_seconds": 1})).await;
    shell.muster.reaches("etl", "terminated").await;
    assert_says(shell.run("drift etl --check").await.exits(3).out, "user request");
}
