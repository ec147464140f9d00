//! `job …`.

use anyhow::{Result, ensure};
use indicatif::MultiProgress;
use muster_core::model::{Job, JobState};
use reqwest::Method;

use super::{
    Changing,
    client::{Answer, Client},
    confirm,
    listing::{self, Column, Newest, cell, time},
    progress, render,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List jobs
    List {
        /// Only this cluster's jobs
        #[arg(long)]
        cluster: Option<String>,
        /// Only this team's jobs
        #[arg(long)]
        team: Option<String>,
        /// Only in this state, such as waiting or failed
        #[arg(long)]
        state: Option<String>,
        /// Only of this type, such as create or scale
        #[arg(long = "type", value_name = "TYPE")]
        job_type: Option<String>,
        #[command(flatten)]
        newest: Newest,
    },
    /// Show one job
    Show { id: String },
    /// Wait until a job has ended; exits 1 unless it succeeded
    Wait { id: String },
    /// Stop a job; nothing that it has done is rolled back
    Cancel {
        id: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Try a failed or cancelled job again, as a new job
    Retry {
        id: String,
        #[command(flatten)]
        changing: Changing,
    },
}

const COLUMNS: &[Column] = &[
    ("ID", |it| cell(&it["id"])),
    ("CLUSTER", |it| render::labelled(&cell(&it["cluster_name"]), it["simulated"] == true)),
    ("TYPE", |it| cell(&it["type"])),
    ("STATE", |it| cell(&it["state"])),
    ("BY", |it| cell(&it["requested_by"])),
    ("CREATED", |it| time(&it["created_at"])),
    ("SUMMARY", |it| cell(&it["summary"])),
];

const DETAILS: &[Column] = &[
    ("ENDED", |it| time(&it["ended_at"])),
    ("PROGRESS", |it| cell(&it["progress"])),
    ("ATTEMPTS", |it| cell(&it["attempts"])),
    ("ERROR", |it| cell(&it["error"]["message"])),
    ("HINT", |it| cell(&it["error"]["hint"])),
    ("SUPERSEDED BY", |it| cell(&it["superseded_by"])),
];

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        let fetch = async |id: &str| client.send(client.get(&["jobs", id])).await;
        let act = async |id: &str, verb: &str, yes: bool| {
            let job: Job = fetch(id).await?.read()?;
            let summary = job.summary.map(|summary| format!(" ({summary})")).unwrap_or_default();
            // There is nothing to ask about a job that has succeeded: the server says why it refuses.
            let is_moot = job.state == JobState::Succeeded;
            confirm(
                &format!("Go ahead and {verb} the {} of {}{summary}?", job.job_type, job.cluster_name),
                yes || is_moot,
            )?;
            client.send(client.request(Method::POST, &["jobs", id, verb])).await
        };
        match self {
            Self::List { cluster, team, state, job_type, newest } => {
                let filters = [("cluster", cluster), ("team", team), ("state", state), ("type", job_type)];
                let jobs = newest.fetch(client, client.get(&["jobs"]).query(&filters)).await?;
                listing::table(client, &jobs, COLUMNS, "No job matches.")
            }
            Self::Show { id } => listing::record(client, &fetch(&id).await?, &[COLUMNS, DETAILS].concat()),
            Self::Wait { id } => wait(client, &fetch(&id).await?).await,
            Self::Cancel { id, yes } => client.show(&act(&id, "cancel", yes).await?, |job: Job| match job.state {
                JobState::Cancelled => describe(job),
                _ => format!("{}. It stops once its call to the provider is recorded.", describe(job)),
            }),
            Self::Retry { id, changing } => {
                let new = act(&id, "retry", changing.yes).await?;
                if changing.no_wait { client.show(&new, describe) } else { wait(client, &new).await }
            }
        }
    }
}

async fn wait(client: &Client, job: &Answer) -> Result<()> {
    progress::on_interrupt("The job continues.".into())?;
    let ended = progress::until_ended(client, &MultiProgress::new(), job.read()?).await?;
    client.show(&ended, describe)?;
    let job: Job = ended.read()?;
    ensure!(job.state == JobState::Succeeded, "{}", render::failure(&job));
    Ok(())
}

fn describe(job: Job) -> String {
    format!("{}: {} {} (job {})", job.cluster_name, job.job_type, job.state, job.id)
}
