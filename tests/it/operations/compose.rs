//! `docker-compose.yml` without Docker: its commands, settings and health checks as plain processes.

use nix::sys::signal::Signal;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::harness::{
    process::{MUSTER, Running, isolated, run},
    *,
};

struct Stack {
    services: Value,
    database: Database,
    home: tempfile::TempDir,
    key: String,
    address: String,
}

impl Stack {
    async fn new() -> Self {
        let mut database = Database::create().await;
        database.swap_for_an_empty_one().await;
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let (services, home) =
            (document_in(&file("docker-compose.yml"))["services"].take(), tempfile::TempDir::new().unwrap());
        Self { services, database, home, key: muster::crypto::SecretKey::generate().to_base64(), address }
    }

    /// Only the database, the folder and the address differ from a container's.
    fn command(&self, service: &str, program: &str, arguments: &[Value]) -> Command {
        let (variable, address) =
            (Regex::new(r"\$\{(\w+):[-?](.*)\}").unwrap(), Regex::new(r"(0\.0\.0\.0|127\.0\.0\.1):808\d").unwrap());
        let here = |text: &str| address.replace(text, &self.address).into_owned();
        let mut command = isolated(if program == "muster" { MUSTER } else { program }, self.home.path());
        for (name, value) in self.services[service]["environment"].as_object().unwrap() {
            let filled =
                |found: &Captures| if &found[1] == "MUSTER_SECRET_KEY" { self.key.clone() } else { found[2].into() };
            value.as_str().into_iter().for_each(|text| _ = command.env(name, here(&variable.replace(text, filled))));
        }
        command.env("DATABASE_URL", &self.database.url).args(arguments.iter().map(|it| here(text(it))));
        command
    }

    async fn up(&self, service: &str) -> Running {
        let running =
            Running::start(&mut self.command(service, "muster", self.services[service]["command"].as_array().unwrap()));
        eventually(service, async || self.is_healthy(service).await.then_some(())).await;
        running
    }

    async fn is_healthy(&self, service: &str) -> bool {
        let check = self.services[service]["healthcheck"]["test"].as_array().unwrap();
        run(&mut self.command(service, text(&check[1]), &check[2..]), "").await.code == 0
    }

    async fn api(&self, service: &str) -> Http {
        let token = run(&mut self.command(service, "muster", &[json!("admin"), json!("token")]), "").await.exits(0).out;
        Http::new(&format!("http://{}/api/v1", self.address), Some(token.trim()))
    }
}

async fn creates_a_cluster(api: &Http) {
    let job = api.post("/clusters", emr()).await.expect(202)["job"].take();
    let ended = async || {
        Some(api.get(&format!("/jobs/{}?wait=10", text(&job["id"]))).await.expect(200))
            .filter(|it| it["ended_at"].is_string())
    };
    assert_eq!(eventually("the create", ended).await["state"], "succeeded");
}

#[tokio::test]
async fn a_server_and_two_workers_come_up_healthy_and_run_a_job() {
    let (stack, cloud) = (Stack::new().await, Cloud::start().await);
    assert!(!stack.is_healthy("server").await && !stack.is_healthy("worker").await);
    let all = [stack.up("server").await, stack.up("worker").await, stack.up("worker").await];
    let (api, demo) = (stack.api("server").await, muster_sandbox::demo_accounts().remove(0));
    let account = json!({"name": "aws", "kind": demo.kind, "region": demo.region, "endpoint": cloud.url(), "credentials": demo.credentials});
    api.post("/accounts?verify=true", account).await.expect(201);
    creates_a_cluster(&api).await;
    for process in all {
        assert_eq!(process.end(Signal::SIGTERM).await, Some(0));
    }
}

#[tokio::test]
async fn the_sandbox_profile_runs_a_job_by_itself() {
    let stack = Stack::new().await;
    let _sandbox = stack.up("sandbox").await;
    creates_a_cluster(&stack.api("sandbox").await).await;
}
