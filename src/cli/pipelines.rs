//! `pipeline …`. A pipeline is saved with `apply`.

use anyhow::Result;
use muster_core::model::{Backfill, DueTime, JobState, Page, Pipeline};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{
    assignment,
    client::Client,
    confirm,
    listing::{self, Column, Newest, cell, cell_of},
    render,
    runs::Following,
};
use crate::app::pipelines::file_of;

#[derive(clap::Args)]
pub struct Pipelines {
    #[command(subcommand)]
    command: Command,
    /// The team, if several of your teams use the name
    #[arg(long, global = true)]
    team: Option<String>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List pipelines
    List,
    /// Show a pipeline, with its next due times
    Show {
        name: String,
        /// Print it as a file for `apply`
        #[arg(long)]
        file: bool,
    },
    /// List a pipeline's due times, with what became of each
    History {
        name: String,
        /// Only in this state, such as missed or failed
        #[arg(long)]
        state: Option<String>,
        #[command(flatten)]
        newest: Newest,
    },
    /// Start one run now, and exit with its result
    Run {
        name: String,
        /// A value for a variable, such as date=2027-01-31; repeat it for each
        #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
        variables: Vec<(String, String)>,
        #[command(flatten)]
        following: Following,
    },
    /// Queue a run for each due time in some days that has not succeeded
    Backfill {
        name: String,
        /// The first day, such as 2027-01-01
        #[arg(long, value_name = "DAY", required_unless_present = "cancel")]
        from: Option<String>,
        /// The last day. It is included
        #[arg(long, value_name = "DAY", required_unless_present = "cancel")]
        to: Option<String>,
        /// Take back what backfills have queued, and has not started
        #[arg(long, conflicts_with_all = ["from", "to"])]
        cancel: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Turn the schedule off. Backfills go on
    Pause { name: String },
    /// Turn the schedule on again
    Resume { name: String },
    /// Delete a pipeline. Its runs stay
    Delete {
        name: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

const COLUMNS: &[Column] = &[
    ("NAME", |it| cell(&it["name"])),
    ("TEAM", |it| cell(&it["team"])),
    ("STATE", |it| cell_of::<Pipeline>(it, |pipeline| pipeline.standing().into())),
    ("CRON", |it| cell(&it["cron"])),
    ("NEXT", |it| {
        cell_of::<Pipeline>(it, |it| {
            it.next_due_times.first().map(|at| it.definition.local_time(at)).unwrap_or_default()
        })
    }),
    ("LAST RUN", |it| {
        cell_of::<Pipeline>(it, |it| it.last_results.first().map(|it| standing(*it)).unwrap_or_default())
    }),
    ("OWNER", |it| cell(&it["owner"])),
];

fn standing(state: JobState) -> String {
    state.for_people().to_string()
}

impl Pipelines {
    pub async fn run(self, client: &Client) -> Result<()> {
        let request = |method, path: &[&str]| -> RequestBuilder {
            client.request(method, &[&["pipelines"], path].concat()).query(&[("team", &self.team)])
        };
        let fetch = async |name: &str| client.send(request(Method::GET, &[name])).await;
        match &self.command {
            Command::List => {
                let none = "There is no pipeline. Apply a file with `object: pipeline` to save one.";
                listing::table(client, &client.all(request(Method::GET, &[])).await?, COLUMNS, none)
            }
            Command::Show { name, file: false } => client.show(&fetch(name).await?, describe),
            Command::Show { name, file: true } => {
                let file = file_of(&serde_json::from_value(fetch(name).await?.0)?);
                let head = [("object".to_owned(), json!("pipeline"))].into_iter();
                client.show_document(&super::client::Answer(
                    head.chain(file.as_object().cloned().unwrap_or_default()).collect(),
                ))
            }
            Command::History { name, state, newest } => {
                let pipeline: Pipeline = fetch(name).await?.read()?;
                let page =
                    newest.fetch(client, request(Method::GET, &[name, "due-times"]).query(&[("state", state)])).await?;
                client.show(&page, |page: Page<DueTime>| history(&pipeline, &page.items))
            }
            Command::Run { name, variables, following } => {
                let body = json!({"variables": Value::from_iter(variables.iter().cloned())});
                following.start(client, request(Method::POST, &[name, "runs"]).json(&body), |error| error).await
            }
            Command::Backfill { name, cancel: true, .. } => {
                let done = format!("{name}: no backfill waits any more. Runs that are under way go on.");
                client.delete(request(Method::DELETE, &[name, "backfills"]), &done).await
            }
            Command::Backfill { name, from, to, yes, .. } => {
                let post = |dry_run: bool| {
                    request(Method::POST, &[name, "backfills"])
                        .json(&json!({"from": from, "to": to, "dry_run": dry_run}))
                };
                let planned: Backfill = client.send(post(true)).await?.read()?;
                confirm(&format!("This queues {} Go on?", planned.in_words()), *yes || planned.queued.is_empty())?;
                client.show(&client.send(post(false)).await?, |done: Backfill| {
                    format!("{name}: queued {}\nTo follow them: muster pipeline history {name}", done.in_words())
                })
            }
            Command::Pause { name } => {
                client.show(&client.send(request(Method::POST, &[name, "pause"])).await?, describe)
            }
            Command::Resume { name } => {
                client.show(&client.send(request(Method::POST, &[name, "resume"])).await?, describe)
            }
            Command::Delete { name, yes } => {
                let pipeline: Pipeline = fetch(name).await?.read()?;
                confirm(&format!("{} Delete the pipeline {name}?", pipeline.effect_of_delete()), *yes)?;
                client
                    .delete(
                        request(Method::DELETE, &[&pipeline.id.to_string()]),
                        &format!("Deleted the pipeline {name}."),
                    )
                    .await
            }
        }
    }
}

fn describe(pipeline: Pipeline) -> String {
    let definition = &pipeline.definition;
    let listed = |all: Vec<String>, between| Some(all.join(between)).filter(|it| !it.is_empty());
    render::facts([
        ("name", Some(definition.name.clone())),
        ("team", definition.team.clone()),
        ("state", Some(pipeline.standing().into())),
        ("because", pipeline.stopped_because.clone()),
        ("owner", Some(pipeline.owner.clone())),
        ("template", definition.template.clone()),
        ("schedule", definition.cron.as_ref().map(|cron| format!("{cron} in {}", definition.zone()))),
        (
            "next due",
            listed(pipeline.next_due_times.iter().take(3).map(|at| definition.local_time(at)).collect(), "; "),
        ),
        ("under way", Some(format!("{} of at most {}", pipeline.under_way, definition.most_at_once()))),
        ("waiting", (pipeline.waiting > 0).then(|| pipeline.waiting.to_string())),
        ("last runs", listed(pipeline.last_results.iter().map(|it| standing(*it)).collect(), ", ")),
    ])
}

fn history(pipeline: &Pipeline, due_times: &[DueTime]) -> String {
    let row = |it: &DueTime| {
        let run = it.run_id.map(String::from).unwrap_or_default();
        vec![
            pipeline.definition.local_time(&it.due_at),
            it.state.to_string(),
            run,
            it.reason.clone().unwrap_or_default(),
        ]
    };
    if due_times.is_empty() {
        "No due time matches.".into()
    } else {
        render::table(&["DUE", "STATE", "RUN", "REASON"], due_times.iter().map(row))
    }
}
