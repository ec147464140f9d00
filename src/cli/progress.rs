//! Waits for jobs, and shows how they are getting on.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use serde_json::json;

use super::{
    client::{Answer, Client},
    render,
};
use crate::model::{Accepted, Cluster, JobState, Problem};

/// A job goes on while its server restarts, so the wait does too, for about a minute.
const LOST_POLLS: u32 = 60;

/// Takes the answers to requests that changed clusters. Fails if any job does not succeed.
pub async fn follow(client: &Client, answers: Vec<Answer>, no_wait: bool) -> Result<()> {
    let bars = MultiProgress::new();
    let finals = answers
        .into_iter()
        .map(|answer| async { if no_wait { Ok(answer) } else { wait(client, &bars, answer).await } });
    let mut failures = Vec::new();
    for answer in futures::future::try_join_all(finals).await? {
        let Accepted { cluster, job } = answer.read()?;
        match &job {
            Some(job) if job.state.has_ended() && job.state != JobState::Succeeded => {
                failures.push(render::failure(job))
            }
            Some(job) if job.state == JobState::AwaitingApproval => {
                client.tell(&format!("{}: {}", cluster.name, render::status(job)))
            }
            Some(job) if !job.state.has_ended() => {
                client.tell(&format!("{}: {} accepted as job {}", cluster.name, job.job_type, job.id))
            }
            _ => client.tell(&render::outcome(&cluster)),
        }
        if client.prints_json {
            answer.print();
        }
    }
    if failures.is_empty() { Ok(()) } else { bail!("{}", failures.join("\n")) }
}

/// The cluster once the job has succeeded. Nothing is printed on standard output.
pub async fn outcome(client: &Client, answer: Answer) -> Result<Cluster> {
    match wait(client, &MultiProgress::new(), answer).await?.read()? {
        Accepted { job: Some(job), .. } if job.state != JobState::Succeeded => bail!("{}", render::failure(&job)),
        Accepted { cluster, .. } => Ok(cluster),
    }
}

/// The same answer, with the cluster and the job as they are once the job has ended.
async fn wait(client: &Client, bars: &MultiProgress, answer: Answer) -> Result<Answer> {
    let Accepted { cluster, job: Some(mut job) } = answer.read()? else { return Ok(answer) };
    let bar = bars
        .add(ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}")?));
    bar.enable_steady_tick(Duration::from_millis(100));

    let mut lost = 0;
    let ended = loop {
        let line = format!("{}: {}", cluster.name, render::status(&job));
        // Without a terminal, as in a CI log, each change gets a line.
        if bar.is_hidden() && bar.message() != line && job.state != JobState::Running {
            eprintln!("{line}");
        }
        if job.state != JobState::Running || bar.message().is_empty() {
            bar.set_message(line);
        }
        match client.send(client.get(&["jobs", &job.id.to_string()]).query(&[("wait", 1)])).await {
            Ok(answer) => {
                (job, lost) = (answer.read()?, 0);
                if job.state.has_ended() {
                    break answer;
                }
            }
            Err(error) if lost == LOST_POLLS || error.downcast_ref::<Problem>().is_some_and(|it| it.status < 429) => {
                return Err(error).context(format!("lost sight of job {}, which goes on", job.id));
            }
            Err(_) => {
                lost += 1;
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    };
    bar.finish_and_clear();
    let cluster = client.send(client.get(&["clusters", &cluster.id.to_string()])).await?;
    Ok(Answer(json!({"cluster": cluster.0, "job": ended.0})))
}
