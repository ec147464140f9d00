//! Waits for jobs, and shows their progress.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use muster_core::model::{Accepted, Cluster, Job, JobState, JobType, Page};
use serde_json::json;
use uuid::Uuid;

use super::{
    client::{Answer, Client},
    render,
    steps::report,
};

/// The exit code that a shell gives a command which Ctrl-C has ended.
const INTERRUPTED: i32 = 130;

/// Waits for the job in `answer`, the reply to a cluster change. Fails if the job does not succeed.
pub async fn follow(client: &Client, answer: Answer, no_wait: bool) -> Result<()> {
    on_interrupt("Accepted changes continue. `muster list` shows their progress.".into())?;
    let answer = if no_wait { answer } else { wait(client, &MultiProgress::new(), answer).await? };
    report(client, &answer).await?.map_or(Ok(()), |failure| bail!("{failure}"))
}

/// Prints what became of a change, and returns its failure, if any.
pub async fn report(client: &Client, answer: &Answer) -> Result<Option<String>> {
    let (Accepted { cluster, job }, mut failure) = (answer.read()?, None);
    match &job {
        Some(run) if run.job_type == JobType::Run && run.state.has_ended() => {
            client.tell(&render::outcome(&cluster));
            let last_words = report::of_run(client, &cluster).await?;
            failure = (run.state != JobState::Succeeded).then(|| render::failure(run) + &last_words);
        }
        Some(job) if job.state.has_ended() && job.state != JobState::Succeeded => failure = Some(render::failure(job)),
        Some(job) if job.state == JobState::AwaitingApproval => {
            client.tell(&format!("{}: {}", cluster.name, render::status(job)))
        }
        Some(job) if !job.state.has_ended() => {
            client.tell(&format!("{}: {} accepted as job {}", cluster.name, job.job_type, job.id))
        }
        _ => client.tell(&render::outcome(&cluster)),
    }
    let is_created = job.is_some_and(|job| job.job_type == JobType::Create && job.state == JobState::Succeeded);
    if is_created && cluster.notebook().is_some_and(|it| it.open_url.is_some()) {
        client.tell(&format!("Open its notebook with `muster open {}`.", cluster.name));
    }
    if let Some(steps) = report::under_way(&cluster).filter(|_| is_created) {
        client.tell(&steps);
    }
    if client.prints_json {
        answer.print();
    }
    Ok(failure)
}

/// The cluster once the job has succeeded. Nothing is printed on standard output.
pub async fn outcome(client: &Client, answer: Answer) -> Result<Cluster> {
    match wait(client, &MultiProgress::new(), answer).await?.read()? {
        Accepted { job: Some(job), .. } if job.state != JobState::Succeeded => bail!("{}", render::failure(&job)),
        Accepted { cluster, .. } => Ok(cluster),
    }
}

/// From now on, Ctrl-C says what is left running before it ends the command.
pub fn on_interrupt(left_running: String) -> Result<()> {
    let mut interrupts = super::interrupts::ctrl_c()?;
    tokio::spawn(async move {
        futures::StreamExt::next(&mut interrupts).await;
        eprintln!("\nStopped waiting. {left_running}");
        std::process::exit(INTERRUPTED);
    });
    Ok(())
}

/// The same answer, with the cluster and the job as they are once the job has ended.
pub async fn wait(client: &Client, bars: &MultiProgress, answer: Answer) -> Result<Answer> {
    let Accepted { cluster, job: Some(job) } = answer.read()? else { return Ok(answer) };
    let ended = until_ended(client, bars, job).await?;
    let cluster = client.persist(client.get(&["clusters", &cluster.id.to_string()])).await?;
    Ok(Answer(json!({"cluster": cluster.0, "job": ended.0})))
}

pub async fn until_ended(client: &Client, bars: &MultiProgress, mut job: Job) -> Result<Answer> {
    let bar = bars
        .add(ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}")?));
    bar.enable_steady_tick(Duration::from_millis(100));
    let lost = format!("cannot follow job {} any more, but the job continues", job.id);
    loop {
        if let Some(status) = status(client, &job).await.with_context(|| lost.clone())? {
            let line = format!("{}: {status}", job.cluster_name);
            // Without a terminal, as in a CI log, each change gets a line.
            if bar.is_hidden() && bar.message() != line {
                eprintln!("{line}");
            }
            bar.set_message(line);
        }
        let poll = client.get(&["jobs", &job.id.to_string()]).query(&[("wait", 1)]);
        let answer = client.persist(poll).await.with_context(|| lost.clone())?;
        job = answer.read()?;
        if job.state.has_ended() {
            bar.finish_and_clear();
            return Ok(answer);
        }
    }
}

/// The job's status line. For a run, it includes the current part. `None` while a worker is processing the job or that
/// part, and after the job has ended.
async fn status(client: &Client, job: &Job) -> Result<Option<String>> {
    let others = if job.job_type == JobType::Run { unfinished_jobs(client, job.cluster_id).await? } else { Vec::new() };
    let part = others.iter().rfind(|other| other.part_of == Some(job.id));
    if job.state == JobState::Running
        || job.state.has_ended()
        || part.is_some_and(|part| part.state == JobState::Running)
    {
        return Ok(None);
    }
    let detail = part.map(|part| format!(" · {}", render::status(part))).unwrap_or_default();
    Ok(Some(render::status(job) + &detail))
}

/// Newest first.
pub async fn unfinished_jobs(client: &Client, cluster: Uuid) -> Result<Vec<Job>> {
    let newest = client.get(&["jobs"]).query(&[("cluster", cluster)]).query(&[("limit", 500)]);
    let jobs = client.persist(newest).await?.read::<Page<Job>>()?.items;
    Ok(jobs.into_iter().filter(|job| !job.state.has_ended()).collect())
}
