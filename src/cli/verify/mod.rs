//! `account verify`: takes one small cluster through its whole life at the provider, and always ends it.

mod document;
mod probes;
mod report;

use std::{io::Write, path::PathBuf};

use anyhow::{Result, bail, ensure};
use futures::StreamExt;
use muster_core::model::{Accepted, Catalog, CheckedAccount, HumanDuration, Plan, dollars};
use muster_providers::{Probe, kind_named};
use reqwest::Method;

use self::{
    probes::{Outcome, Probes},
    report::Report,
};
use super::{
    accounts,
    client::{Answer, Client},
    confirm,
    files::read_document,
    render,
};

const WHILE_IT_LIVES: [Probe; 10] = [
    Probe::Catalog,
    Probe::UnknownId,
    Probe::Listing,
    Probe::Create,
    Probe::ReadBack,
    Probe::Scale,
    Probe::Nodes,
    Probe::Tag,
    Probe::Step,
    Probe::Log,
];
const AT_THE_END: [Probe; 3] = [Probe::Terminate, Probe::Permissions, Probe::RequestLimits];

#[derive(clap::Args)]
pub struct Verify {
    /// The account
    name: String,
    /// The document to create [default: the kind's smallest example, with the account's own network and roles]
    #[arg(short, long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Save the requests and replies in this new folder, without secrets or account ids
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// The team that owns the cluster [default: the account's first]
    #[arg(long)]
    team: Option<String>,
    /// How long to wait for a step's log; 0s skips that check, and the check of the provider's list
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration)]
    wait: HumanDuration,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

fn duration(text: &str) -> Result<HumanDuration, String> {
    match text {
        "0" | "0s" => Ok(HumanDuration(std::time::Duration::ZERO)),
        _ => HumanDuration::try_from(text.to_owned()).map_err(|error| error.to_string()),
    }
}

impl Verify {
    pub async fn run(self, loud: &Client) -> Result<()> {
        let client = &loud.quiet();
        let checked: CheckedAccount =
            client.send(client.request(Method::POST, &["accounts", &self.name, "check"])).await?.read()?;
        let account = &checked.account;
        let Some(kind) = kind_named(&account.kind).filter(|kind| !kind.is_local()) else {
            bail!("`{}` is of kind {}, which has no provider that this command can verify", account.name, account.kind);
        };
        if !checked.checks.is_empty() {
            eprintln!("{}\n", accounts::list_checks(&checked.checks));
        }
        // A document of the user's own may avoid what a check has found.
        if self.file.is_none() || account.status.error.is_some() {
            accounts::require_ready(&checked)?;
        }
        let catalog: Catalog = client.send(client.get(&["accounts", &account.name, "catalog"])).await?.read()?;
        let given = match &self.file {
            Some(file) => document::as_json(kind, &read_document(file)?),
            None => document::example(kind, account, &catalog)?,
        };
        let document = document::for_verification(&given, account, self.team.as_deref());
        let plan: Plan = client.send(client.request(Method::POST, &["plans"]).json(&document)).await?.read()?;
        document::require_harmless(kind, &document, account)?;
        eprintln!("{}", render::plan(&plan));
        ensure!(plan.violations.is_empty(), "the team's policy refuses the cluster; choose another with --team");
        ensure!(plan.approval.is_none(), "the team's policy asks for approval; choose another with --team");
        if let Some(at) = self.record.as_ref().and_then(|_| document::free_text(&document["spec"], "spec")) {
            bail!("a recording would keep `{at}`, with any secret in it. Remove the field, or leave out --record");
        }
        eprintln!("{} Muster terminates it at the end, and after {} at the latest.", cost(&plan), document::MAX_AGE);
        confirm("Create the cluster?", self.yes)?;
        self.record.as_deref().map(report::prepare).transpose()?;

        // Signals are queued from here on, so that none can come between the create and knowing its cluster.
        let mut stops = super::interrupts::all()?;
        let create = client.request(Method::POST, &["clusters"]).query(&[("record", true)]).json(&document);
        let key = uuid::Uuid::new_v4().to_string();
        let cluster = client.persist(create.header("idempotency-key", key)).await?.read::<Accepted>()?.cluster;
        let (id, name) = (cluster.id.to_string(), cluster.name.clone());
        let mut probes = Probes {
            client,
            kind,
            checked: &checked,
            catalog: &catalog,
            cluster,
            step: None,
            patience: self.wait.0,
            has_lived: false,
        };

        let mut outcomes = Vec::new();
        let was_stopped = tokio::select! {
            () = work_through(&mut probes, &WHILE_IT_LIVES, &mut outcomes) => false,
            _ = stops.next() => true,
        };
        probes.has_lived = outcomes.len() == WHILE_IT_LIVES.len();
        if was_stopped {
            // After a hang-up there is no terminal to write to, and `eprintln!` would panic.
            _ = writeln!(std::io::stderr(), "\nStopping. Muster terminates {name} first.");
        }
        // The terminate is asked for before a second signal counts. The server then finishes it without this command.
        let asked = client.persist(client.request(Method::DELETE, &["clusters", &id])).await;
        if let Err(error) = asked {
            bail!("{name} may still run: {error:#}. Run `muster terminate {id}`");
        }
        tokio::select! {
            () = work_through(&mut probes, &AT_THE_END, &mut outcomes) => {}
            _ = stops.next() => bail!("stopped waiting. The server goes on terminating {name}"),
        }
        let has_ended = probes.cluster.state.has_ended();

        let report = Report::new(kind, &outcomes);
        match loud.prints_json {
            true => Answer(serde_json::json!(report)).print(),
            false => println!("\nWhat Muster assumes of {}:\n{}", kind.about().title, report.assumptions()),
        }
        let failures = report.failures().join(", ");
        if let Some(folder) = &self.record {
            report.save(folder, &client.send(client.get(&["clusters", &id, "recording"])).await?.0)?;
            eprintln!(
                "\nThe recording is in {}. It still has your labels, networks and addresses, so read it before you share it.",
                folder.display()
            );
        }
        ensure!(has_ended, "{name} may still run. Run `muster terminate {id}`");
        ensure!(!was_stopped, "the verification was stopped. Nothing is left running");
        ensure!(failures.is_empty(), "these failed: {failures}. Nothing is left running");
        let caveat =
            if plan.simulated { " The account is simulated, so this says nothing about the real cloud." } else { "" };
        eprintln!("\nThe verification of {} passed, and nothing is left running.{caveat}", account.name);
        Ok(())
    }
}

/// Stops if the cluster does not come up, since the probes after that need it.
async fn work_through(probes: &mut Probes<'_>, all: &[Probe], outcomes: &mut Vec<(Probe, Outcome)>) {
    for &probe in all {
        let outcome = probes.run(probe).await;
        eprintln!("{}", report::progress(probe, &outcome));
        let is_fatal = probe == Probe::Create && matches!(outcome, Outcome::Failed(_));
        outcomes.push((probe, outcome));
        if is_fatal {
            return;
        }
    }
}

fn cost(plan: &Plan) -> String {
    match plan.hourly_cost.to {
        _ if plan.simulated => "The account is simulated, so nothing is billed.".into(),
        Some(hourly) => {
            format!("The cluster costs {} an hour, and gets one more node.", dollars(hourly))
        }
        None => "Muster knows no price for the cluster, but the provider bills it.".into(),
    }
}
