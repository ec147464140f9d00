//! `approval`: seeing and deciding what waits for a maintainer.

use anyhow::Result;
use muster_core::model::{Approval, Page};
use reqwest::Method;
use serde_json::json;

use super::{client::Client, confirm, render};

#[derive(clap::Args)]
pub struct Approvals {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the requests that are pending
    List {
        /// pending, approved, rejected or withdrawn
        #[arg(long, default_value = "pending")]
        state: String,
        /// Only this team's requests
        #[arg(long)]
        team: Option<String>,
    },
    /// Show a request and its plan
    Show { id: String },
    /// Show a request's plan, and approve the request
    Approve(Decide),
    /// Show a request's plan, and reject the request
    Reject(Decide),
}

#[derive(clap::Args)]
struct Decide {
    id: String,
    /// A comment for the requester
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Approvals {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self.command {
            Command::List { state, team } => list(client, &state, team).await,
            Command::Show { id } => client.show(&client.send(client.get(&["approvals", &id])).await?, describe),
            Command::Approve(decide) => decide.run(client, "approve").await,
            Command::Reject(decide) => decide.run(client, "reject").await,
        }
    }
}

fn describe(approval: Approval) -> String {
    let facts = render::facts([
        ("state", Some(approval.state.to_string())),
        ("team", Some(approval.team)),
        ("asked by", Some(format!("{}, {}", approval.requested_by, render::ago(approval.created_at)))),
        ("decided by", approval.decided_by),
        ("comment", approval.comment),
    ]);
    format!("{}\n{facts}", render::plan(&approval.plan))
}

async fn list(client: &Client, state: &str, team: Option<String>) -> Result<()> {
    let row = |it: Approval| {
        let (what, cost) = (format!("{} {}", it.job_type, it.cluster_name), it.plan.hourly_cost.to_string());
        vec![it.id.to_string(), what, cost, it.team, it.requested_by, render::ago(it.created_at)]
    };
    let found =
        client.all(client.get(&["approvals"]).query(&[("state", Some(state)), ("team", team.as_deref())])).await?;
    client.show(&found, |page: Page<Approval>| match page.items.is_empty() {
        true if state == "pending" => "Nothing awaits approval.".into(),
        true => format!("No request is {state}."),
        false => {
            render::table(&["ID", "REQUEST", "COST", "TEAM", "ASKED BY", "ASKED"], page.items.into_iter().map(row))
        }
    })
}

impl Decide {
    async fn run(self, client: &Client, verb: &str) -> Result<()> {
        let approval: Approval = client.send(client.get(&["approvals", &self.id])).await?.read()?;
        client.tell(&render::plan(&approval.plan));
        confirm(&format!("Go ahead and {verb} this request of {}?", approval.requested_by), self.yes)?;
        let request =
            client.request(Method::POST, &["approvals", &self.id, verb]).json(&json!({"comment": self.comment}));
        client.show(&client.send(request).await?, |it: Approval| format!("{}: {}", it.cluster_name, it.state))
    }
}
