//! `step …`.

pub mod logs;
pub mod report;
mod submit;

use anyhow::{Result, ensure};
use indicatif::MultiProgress;
use muster_core::model::{Cluster, Page, Step, StepAccepted};
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use self::logs::LogOptions;
use super::{
    Changing,
    client::{Answer, Client},
    clusters::Which,
    confirm, progress,
};

#[derive(clap::Args)]
pub struct Steps {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a program on a cluster, and exit with its result
    Submit(Box<submit::Submit>),
    /// List a cluster's steps, newest first
    List {
        #[command(flatten)]
        cluster: Which,
        /// Only in this state
        #[arg(long)]
        state: Option<String>,
    },
    /// Show one step, with the end of its log if it failed
    Show(WhichStep),
    /// Stop a step
    Cancel {
        #[command(flatten)]
        which: WhichStep,
        #[command(flatten)]
        changing: Changing,
    },
    /// Print a step's log: its first stream on standard output, and the others on standard error
    Logs {
        #[command(flatten)]
        which: WhichStep,
        #[command(flatten)]
        reading: LogOptions,
    },
}

#[derive(clap::Args)]
struct WhichStep {
    #[command(flatten)]
    cluster: Which,
    /// The step's id or name; a name selects the newest step with that name
    step: String,
}

impl Steps {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self.command {
            Command::Submit(submit) => submit.run(client).await,
            Command::List { cluster, state } => {
                let all = client.all(cluster.get(client, &["steps"]).query(&[("state", state)])).await?;
                client.show(&all, |page: Page<Step>| match page.items.is_empty() {
                    true => "No steps.".into(),
                    false => report::table(&page.items),
                })
            }
            Command::Show(which) => {
                let answer = which.fetch(client).await?;
                client.show(&answer, |step| report::describe(&step) + &report::log_tail(&answer).unwrap_or_default())
            }
            Command::Cancel { which, changing } => cancel(client, &which, changing).await,
            Command::Logs { which, reading } => {
                ensure!(!client.prints_json, "a log is plain text, so -o json does not apply to it");
                reading.print(client, &which.fetch(client).await?.read()?).await.map(drop)
            }
        }
    }
}

impl WhichStep {
    async fn fetch(&self, client: &Client) -> Result<Answer> {
        client.send(self.cluster.get(client, &["steps", &self.step])).await
    }
}

/// Addresses the step by ids, because a name may meanwhile refer to another cluster or step.
fn request(client: &Client, method: Method, step: &Step, below: &[&str]) -> RequestBuilder {
    let (cluster, step) = (step.cluster_id.to_string(), step.id.to_string());
    client.request(method, &[&["clusters", &cluster, "steps", &step], below].concat())
}

async fn cancel(client: &Client, which: &WhichStep, changing: Changing) -> Result<()> {
    let step: Step = which.fetch(client).await?.read()?;
    if !step.state.has_ended() {
        let cluster: Cluster = which.cluster.fetch(client).await?.read()?;
        client.tell(&format!("{}\n  - {}\n", report::outcome(&cluster.name, &step), step.effect_of_cancel(&cluster)));
        confirm(&format!("Cancel {}?", step.name), changing.yes)?;
    }
    let mut answer = client.send(request(client, Method::POST, &step, &["cancel"])).await?;
    let StepAccepted { job, .. } = answer.read()?;
    if changing.no_wait {
        return client
            .show(&answer, |_: StepAccepted| format!("{}: step `{}` is told to stop", job.cluster_name, step.name));
    }
    let job = progress::until_ended(client, &MultiProgress::new(), job).await?;
    answer = Answer(json!({"step": client.persist(request(client, Method::GET, &step, &[])).await?.0, "job": job.0}));
    client.show(&answer, |StepAccepted { step, job, .. }| report::outcome(&job.cluster_name, &step))
}
