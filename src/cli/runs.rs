//! `run`: starts a run and follows it, and `run …`.

use anyhow::{Result, anyhow, bail, ensure};
use indicatif::{MultiProgress, ProgressDrawTarget};
use muster_core::model::{JobState, Plan, Problem, Run, RunAccepted, Step, dollars_spent, time_taken};
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::{
    Changing,
    client::{Answer, Client},
    confirm,
    files::{Files, Source},
    listing::{self, Column, Newest, cell, cell_of, time},
    progress, render,
    steps::{logs::LogOptions, report},
    uploads::Uploads,
};

#[derive(clap::Args)]
pub struct Runs {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    following: Following,
}

#[derive(clap::Args)]
pub struct Following {
    /// Return as soon as the run is accepted
    #[arg(long)]
    no_wait: bool,
    /// Wait for the result, but print no log
    #[arg(long, conflicts_with = "no_wait")]
    no_logs: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List runs, newest first
    List {
        /// Only runs of this name
        #[arg(long)]
        name: Option<String>,
        /// Only this team's runs
        #[arg(long)]
        team: Option<String>,
        /// Only in this state, such as running or failed
        #[arg(long)]
        state: Option<String>,
        #[command(flatten)]
        newest: Newest,
    },
    /// Show one run, with its steps and where its time went. A name stands for the newest run of that name
    Show { id: String },
    /// Print a run's logs until it has ended, and exit with its result
    Follow { id: String },
    /// Stop a run's steps, and terminate its cluster
    Cancel {
        id: String,
        #[command(flatten)]
        changing: Changing,
    },
    /// Start a failed or cancelled run again, on a new cluster
    Retry {
        id: String,
        /// Leave out the steps before this one, given by its name or id
        #[arg(long, value_name = "STEP")]
        from_step: Option<String>,
        #[command(flatten)]
        following: Following,
    },
}

const COLUMNS: &[Column] = &[
    ("ID", |it| cell(&it["id"])),
    ("NAME", |it| render::labelled(&cell(&it["name"]), it["simulated"] == true)),
    ("TEAM", |it| cell(&it["team"])),
    ("STATE", |it| cell_of::<Run>(it, |run| run.standing().to_string())),
    ("STARTED", |it| time(&it["started_at"])),
    ("TOOK", |it| cell_of::<Run>(it, Run::took)),
    ("COST", |it| cell_of::<Run>(it, cost)),
    ("VARIABLES", |it| cell_of::<Run>(it, variables)),
];

fn cost(run: &Run) -> String {
    run.cost.map_or("no price".into(), dollars_spent) + if run.lacks_prices() { " or more" } else { "" }
}

impl Runs {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Some(command) = self.command else { return self.following.start_from(client, &self.files).await };
        let has_flags = self.files.are_named() || self.following.no_wait || self.following.no_logs;
        ensure!(!has_flags, "-f, --var, --no-wait and --no-logs cannot stand before a subcommand");
        match command {
            Command::List { name, team, state, newest } => {
                let request = client.get(&["runs"]).query(&[("name", name), ("team", team), ("state", state)]);
                listing::table(client, &newest.fetch(client, request).await?, COLUMNS, "No run matches.")
            }
            Command::Show { id } => client.show(&find(client, &id).await?, describe),
            Command::Follow { id } => follow(client, find(client, &id).await?.read()?, true).await,
            Command::Cancel { id, changing } => cancel(client, &id, changing).await,
            Command::Retry { id, from_step, following } => {
                let run: Run = find(client, &id).await?.read()?;
                let is_wanted =
                    |step: &Step| from_step.as_ref().is_none_or(|it| *it == step.name || *it == step.id.to_string());
                if let Some(skipped) =
                    run.own_steps().take_while(|step| !is_wanted(step)).find(|step| step.error.is_some())
                    && run.own_steps().any(is_wanted)
                {
                    eprintln!("warning: this retry leaves out `{}`, which has not succeeded", skipped.name);
                }
                let request = client.request(Method::POST, &["runs", &run.id.to_string(), "retry"]);
                following.start(client, request.json(&json!({"from_step": from_step})), |error| error).await
            }
        }
    }
}

impl Following {
    async fn start_from(&self, client: &Client, files: &Files) -> Result<()> {
        ensure!(files.are_named(), "give a document with -f FILE, or a subcommand such as `list`");
        let several = |all: Vec<Source>| anyhow!("a run takes one document, and these files hold {}", all.len());
        let [Source { origin, tree }] = files.read()?.try_into().map_err(several)?;
        let post = |path| client.request(Method::POST, path).body(tree.to_string());
        let explain =
            |error: anyhow::Error| if error.is::<Problem>() { anyhow!(origin.explain_error(&error)) } else { error };
        let plan: Plan = client.send(post(&["runs", "plan"])).await.map_err(explain)?.read()?;
        plan.warnings.iter().for_each(|warning| eprintln!("warning: {}", origin.locate(warning)));
        if plan.violations.is_empty() {
            let (account, team) = (plan.document.account.as_deref(), plan.document.team.as_deref());
            Uploads::default().send(client, &origin.local_files, account, team).await?;
        }
        self.start(client, post(&["runs"]), explain).await
    }

    /// Sends a request that starts a run, and follows that run.
    pub async fn start(
        &self,
        client: &Client,
        request: RequestBuilder,
        explain: impl FnOnce(anyhow::Error) -> anyhow::Error,
    ) -> Result<()> {
        let doubt = || "the run may have started; see `muster run list`".into();
        let accepted = client.send_once(request, doubt).await.map_err(explain)?;
        let RunAccepted { run } = accepted.read()?;
        let receipt = format!("{}: accepted as run {}", render::labelled(&run.name, run.simulated), run.id);
        if self.no_wait {
            return client.show(&Answer(accepted.0["run"].clone()), |_: Run| receipt);
        }
        eprintln!("{receipt}");
        follow(client, run, !self.no_logs).await
    }
}

/// A name stands for its newest run. It is refused if another team uses it too, or if several of its runs are under way.
async fn find(client: &Client, name_or_id: &str) -> Result<Answer> {
    if uuid::Uuid::try_parse(name_or_id).is_ok() {
        return client.send(client.get(&["runs", name_or_id])).await;
    }
    let mut newest = client.send(client.get(&["runs"]).query(&[("name", name_or_id), ("limit", "50")])).await?;
    let runs: Vec<Run> = serde_json::from_value(newest.0["items"].clone())?;
    let is_unclear = runs.iter().skip(1).any(|run| run.team != runs[0].team || !run.state.has_ended());
    ensure!(!is_unclear, "several runs could be meant. Give an id from `muster run list --name {name_or_id}`");
    newest.0["items"].get_mut(0).map(|run| Answer(run.take())).ok_or_else(|| anyhow!("there is no run `{name_or_id}`"))
}

/// Standard output carries only the logs, or with `-o json` the run.
async fn follow(client: &Client, run: Run, with_logs: bool) -> Result<()> {
    let id = run.id.to_string();
    progress::on_interrupt(format!(
        "The run continues.\n  To follow it: muster run follow {id}\n  To stop it:   muster run cancel {id}"
    ))?;
    let logs = async { if with_logs { print_logs(client, &id).await } else { Ok(()) } };
    tokio::try_join!(until_ended(client, &id), logs)?;
    let answer = client.persist(client.get(&["runs", &id])).await?;
    let run: Run = answer.read()?;
    client.prints_json.then(|| answer.print());
    eprintln!("\n{}", report::table(&run.steps));
    if run.state == JobState::Succeeded {
        eprintln!("{}", outcome(&run));
        return Ok(());
    }
    let last_words = match run.failed_step().filter(|_| !with_logs) {
        Some(step) => report::last_words(client, &run.cluster_name, step).await?.1,
        None => String::new(),
    };
    eprintln!("{}", outcome(&run));
    let from = run.resumable_step().map(|step| format!(" --from-step {}", step.id)).unwrap_or_default();
    let advice = format!("\nTo try the same document again: muster run retry {id}{from}");
    let advice = match run.due_at {
        Some(_) => format!(
            "{advice}\nTo use the pipeline as it is now: muster pipeline backfill {} --from {1} --to {1}",
            run.name,
            run.day()
        ),
        None => advice,
    };
    let advice = if run.can_be_retried() { &advice } else { "" };
    bail!("{}{}{last_words}{advice}", run.name, render::reason(run.error.as_ref()))
}

async fn until_ended(client: &Client, id: &str) -> Result<()> {
    // A spinner would draw over the logs.
    let lines = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
    progress::until_ended(client, &lines, client.persist(client.get(&["jobs", id])).await?.read()?).await.map(drop)
}

/// Prints the log of each attempt at each step, once that has started. The run's result counts even without its logs.
async fn print_logs(client: &Client, id: &str) -> Result<()> {
    let (mut printed, mut wait) = (Vec::new(), 0);
    loop {
        let run: Run = client.persist(client.get(&["runs", id]).query(&[("wait", wait)])).await?.read()?;
        let is_next = |step: &&Step| step.started_at.is_some() && !printed.contains(&step.id);
        wait = match run.steps.iter().find(is_next) {
            Some(step) => {
                printed.push(step.id);
                eprintln!("==> {} <==", step.title());
                _ = LogOptions::LIVE.print(client, step).await.inspect_err(|error| eprintln!("warning: {error:#}"));
                0
            }
            None if run.state.has_ended() => return Ok(()),
            None => 1,
        };
    }
}

async fn cancel(client: &Client, name_or_id: &str, changing: Changing) -> Result<()> {
    let run: Run = find(client, name_or_id).await?.read()?;
    let id = &run.id.to_string();
    let question = format!("{} Cancel this run of {}?", run.effect_of_cancel(), run.name);
    confirm(&question, changing.yes || run.state.has_ended())?;
    let accepted = client.send(client.request(Method::POST, &["runs", id, "cancel"])).await?;
    if changing.no_wait {
        return client
            .show(&Answer(accepted.0["run"].clone()), |_: Run| format!("{}: the run is told to stop", run.name));
    }
    until_ended(client, id).await?;
    client.show(&client.persist(client.get(&["runs", id])).await?, |run: Run| outcome(&run))
}

fn outcome(run: &Run) -> String {
    let verb = if run.state == JobState::Cancelled { "was " } else { "" };
    let name = render::labelled(&run.name, run.simulated);
    format!("{name}: the run {verb}{} after {}. Estimated cost: {}", run.state, run.took(), cost(run))
}

fn variables(run: &Run) -> String {
    run.variables.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(", ")
}

fn describe(run: Run) -> String {
    let facts = render::facts([
        ("name", Some(render::labelled(&run.name, run.simulated))),
        ("team", Some(run.team.clone())),
        ("state", Some(run.standing().to_string())),
        ("progress", run.progress.clone()),
        ("error", run.error.as_ref().map(|error| error.message.clone())),
        ("variables", Some(variables(&run)).filter(|it| !it.is_empty())),
        ("cluster", Some(run.cluster_name.clone())),
        ("started", Some(format!("{}, by {}", render::ago(run.started_at), run.requested_by))),
        ("took", Some(run.took())),
        ("estimated cost", Some(cost(&run))),
        ("retry of", run.retry_of.map(Into::into)),
        ("retried as", run.retried_as.map(Into::into)),
    ]);
    let phases = run.phases.iter().map(|phase| vec![run.title_of(phase), time_taken(phase.seconds)]);
    format!("{facts}\n\n{}\n\n{}", render::table(&["PHASE", "TOOK"], phases), report::table(&run.steps))
}
