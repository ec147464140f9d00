//! `step submit`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::{MultiProgress, ProgressDrawTarget};
use muster_core::{
    model::{Cluster, Job, Step, StepAccepted, StepState, StepType},
    schema::Tree,
};
use reqwest::Method;
use serde_json::json;
use tokio::sync::Notify;

use super::{
    logs::{LogOptions, explaining_delay},
    report, request,
};
use crate::cli::{
    assignment,
    client::{Answer, Client},
    clusters::Which,
    files::{folder_of, local::Finder, read_one},
    progress, render,
    uploads::Uploads,
};

#[derive(clap::Args)]
pub struct Submit {
    #[command(flatten)]
    cluster: Which,
    #[command(flatten)]
    fields: Fields,
    /// The whole step as JSON or YAML instead, or - for standard input
    #[arg(long = "from", value_name = "PATH", conflicts_with = "Fields")]
    document: Option<PathBuf>,
    /// Print its log while waiting
    #[arg(short, long, conflicts_with = "no_wait")]
    follow: bool,
    /// Return as soon as the step is accepted
    #[arg(long)]
    no_wait: bool,
}

#[derive(clap::Args)]
struct Fields {
    /// Where the cluster finds the program, such as s3://etl/load.py. A path that starts with ./ or ../ is uploaded
    #[arg(required_unless_present = "document")]
    file: Option<String>,
    /// The program's arguments, which are passed unchanged
    #[arg(last = true)]
    args: Vec<String>,
    /// The step's name [default: the file's name, without its extension]
    #[arg(long = "name", value_name = "NAME")]
    step_name: Option<String>,
    /// spark, pyspark, spark_sql, jar, hive or script [default: from the extensions .py, .hql, .q, .sql and .sh]
    #[arg(long = "type", value_name = "TYPE")]
    step_type: Option<String>,
    /// The class to start, if the JAR's manifest names none
    #[arg(long, value_name = "CLASS")]
    main_class: Option<String>,
    /// A setting of Spark, Hadoop or Hive; repeat it for each
    #[arg(long = "property", value_name = "KEY=VALUE", value_parser = assignment)]
    properties: Vec<(String, String)>,
    /// One more JAR for the class path; repeat it for each
    #[arg(long = "jar", value_name = "FILE")]
    jars: Vec<String>,
    /// One more .py, .zip or .egg file to import from; repeat it for each
    #[arg(long = "py-file", value_name = "FILE")]
    py_files: Vec<String>,
    /// A file to copy into the working folder of each task; repeat it for each
    #[arg(long = "extra-file", value_name = "FILE")]
    files: Vec<String>,
    /// An archive to unpack into the working folder of each task; repeat it for each
    #[arg(long = "archive", value_name = "FILE")]
    archives: Vec<String>,
    /// Stop the step once it has run this long, such as 90s or 2h
    #[arg(long, value_name = "DURATION")]
    timeout: Option<String>,
    /// Run it up to N more times if it fails or times out
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
}

impl Submit {
    pub async fn run(self, client: &Client) -> Result<()> {
        let mut spec = self.document.as_deref().map_or_else(|| self.fields.into_step(), read_one)?;
        let folder = folder_of(self.document.as_deref().unwrap_or(Path::new("")));
        let files = Finder::default().replace_in_step(&mut spec, folder)?;
        let cluster: Cluster = self.cluster.fetch(client).await?.read()?;
        Uploads::default().send(client, &files, Some(&cluster.account), Some(&cluster.team)).await?;
        let post = client.request(Method::POST, &["clusters", &cluster.id.to_string(), "steps"]).body(spec.to_string());
        let doubt = || format!("the step may have been submitted; see `muster step list {}`", cluster.name);
        let accepted = client.send_once(post, doubt).await?;
        let StepAccepted { step, job, warnings } = accepted.read()?;
        warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        let receipt = format!("{}: step `{}` accepted as {}", cluster.name, step.name, step.id);
        if self.no_wait {
            return client.show(&accepted, |_: StepAccepted| receipt);
        }
        let (logs, cancel) =
            (report::command("logs -f", &cluster.name, &step), report::command("cancel", &cluster.name, &step));
        progress::on_interrupt(format!("The step continues.\n  To follow it: {logs}\n  To stop it:   {cancel}"))?;
        eprintln!("{receipt}");

        let (job, has_shown_log) = match self.follow {
            true => with_log(client, &step, job).await?,
            false => (progress::until_ended(client, &MultiProgress::new(), job).await?, false),
        };
        let mut ended = client.persist(request(client, Method::GET, &step, &[])).await?;
        while let Step { retried_as: Some(id), .. } = ended.read()? {
            ended = client.persist(request(client, Method::GET, &Step { id, ..step.clone() }, &[])).await?;
        }
        let (step, mut last_words): (Step, _) = (ended.read()?, String::new());
        if step.state == StepState::Failed && !has_shown_log {
            (ended, last_words) = report::last_words(client, &cluster.name, &step).await?;
        }
        if client.prints_json {
            Answer(json!({"step": ended.0, "job": job.0})).print();
        }
        if step.state != StepState::Succeeded {
            bail!("{}{}{last_words}", report::outcome(&cluster.name, &step), render::reason(step.error.as_ref()));
        }
        // With `--follow`, standard output carries the log.
        let outcome = report::outcome(&cluster.name, &step);
        if self.follow {
            eprintln!("{outcome}")
        } else {
            client.tell(&outcome)
        }
        Ok(())
    }
}

/// The job once it has ended, and whether a log was shown. The step's result counts even if its log cannot be read.
async fn with_log(client: &Client, step: &Step, job: Job) -> Result<(Answer, bool)> {
    let log_has_ended = Notify::new();
    let log = async {
        let has_text = print_attempts(client, step.clone()).await.inspect_err(|error| eprintln!("warning: {error:#}"));
        log_has_ended.notify_one();
        Ok(has_text.unwrap_or(false))
    };
    let job = async {
        // A spinner would draw over the log.
        let lines = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
        let ended = progress::until_ended(client, &lines, job).await?;
        explaining_delay("The step has ended", log_has_ended.notified()).await;
        Ok(ended)
    };
    tokio::try_join!(job, log)
}

/// Returns whether the log of the last attempt has any text.
async fn print_attempts(client: &Client, mut step: Step) -> Result<bool> {
    loop {
        let has_text = LogOptions::LIVE.print(client, &step).await?;
        let now: Step = client.persist(request(client, Method::GET, &step, &[])).await?.read()?;
        let Some(id) = now.retried_as else { return Ok(has_text) };
        step = client.persist(request(client, Method::GET, &Step { id, ..now }, &[])).await?.read()?;
        eprintln!("==> {} <==", step.title());
    }
}

impl Fields {
    fn into_step(self) -> Result<Tree> {
        let file = self.file.unwrap_or_default();
        let part = |part: Option<&std::ffi::OsStr>| part.unwrap_or_default().to_string_lossy().into_owned();
        let (stem, ending) = (part(Path::new(&file).file_stem()), part(Path::new(&file).extension()));
        let step_type = self.step_type.map_or_else(|| type_of(&ending).map(|it| it.to_string()), Ok)?;
        let mut step = Tree::from(&json!({
            "name": self.step_name.unwrap_or(stem), "type": step_type, "file": file, "args": self.args,
            "main_class": self.main_class, "jars": self.jars, "py_files": self.py_files, "timeout": self.timeout,
            "files": self.files, "archives": self.archives, "retries": self.retries,
        }));
        step.set("properties", Tree::from_pairs(self.properties));
        Ok(step)
    }
}

fn type_of(ending: &str) -> Result<StepType> {
    match ending.to_ascii_lowercase().as_str() {
        "py" => Some(StepType::Pyspark),
        "hql" | "q" | "sql" => Some(StepType::Hive),
        "sh" => Some(StepType::Script),
        "jar" => bail!("a JAR can be for Spark or for Hadoop; pass --type spark or --type jar"),
        _ => None,
    }
    .context("the file's extension does not show the step's type; pass --type")
}
