//! The command line. Commands either run a part of Muster, or are clients that speak only REST.

/// Like `println!`, but does not panic on a closed pipe, as after `| head`.
macro_rules! say {
    ($($text:tt)*) => {{
        use std::io::Write;
        _ = writeln!(std::io::stdout(), $($text)*);
    }};
}

mod access_keys;
mod accounts;
#[cfg(unix)]
mod admin;
mod adoption;
mod api;
mod approvals;
mod audit;
mod automation;
mod backtest;
mod client;
mod clusters;
mod convert;
mod costs;
mod documents;
mod drift;
mod events;
mod export;
mod files;
mod findings;
mod interrupts;
mod inventory;
mod jobs;
mod listing;
mod login;
mod open;
#[cfg(unix)]
mod operator;
mod pipelines;
mod prices;
mod progress;
mod render;
mod revisions;
mod runs;
mod secrets;
#[cfg(unix)]
mod seed;
#[cfg(unix)]
mod serve;
mod state_adoption;
mod steps;
mod teams;
mod templates;
mod terminal;
mod uploads;
mod users;
mod verify;
mod webhooks;

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, CommandFactory, Parser, Subcommand};
use console::style;

use self::client::{Client, ClientSettings};
use crate::logging;

/// Creates, scales and ends data clusters.
#[derive(Parser)]
#[command(name = "muster", version, max_term_width = 110)]
enum Command {
    #[cfg(unix)]
    #[command(flatten)]
    Operator(operator::Command),
    /// Log in to a server, through a browser or with a token
    Login(login::Login),
    /// Forget the saved login, and revoke its token if `login` made it
    Logout,
    /// Show who you are, and at which server
    Whoami(ClientSettings),
    /// Show what applying files would change
    Plan(With<documents::MakePlan>),
    /// Create or update clusters, teams, accounts, templates, pipelines, webhooks and users from files
    Apply(With<documents::Apply>),
    /// Launch a cluster from a template
    Launch(With<templates::Launch>),
    /// List clusters
    List(With<inventory::List>),
    /// Count clusters, nodes and hourly costs
    Inventory(With<inventory::Count>),
    /// Show what clusters have cost
    Costs(With<costs::Costs>),
    /// List what would save money
    #[command(visible_alias = "savings")]
    Findings(With<findings::Findings>),
    /// Show one cluster
    Show(With<clusters::Show>),
    /// List a cluster's machines
    Nodes(With<clusters::Which>),
    /// Open a cluster's notebook, or another of its web interfaces, in the browser
    Open(With<open::Open>),
    /// Read a cluster from its provider now
    Refresh(With<clusters::Which>),
    /// Start a cluster, run a document's steps on it, and end it; or list, cancel and retry such runs
    #[command(alias = "runs")]
    Run(With<runs::Runs>),
    /// List, start, pause and backfill saved runs. `apply` saves one
    #[command(alias = "pipelines")]
    Pipeline(With<pipelines::Pipelines>),
    /// Upload a file for steps, and print its URI
    Upload(With<uploads::UploadFile>),
    /// Run programs on a cluster, and read their logs
    Step(With<steps::Steps>),
    /// Resize a node group
    Scale(With<clusters::Scale>),
    /// Postpone the end of a cluster that has a lifetime
    Extend(With<automation::Extend>),
    /// Read a cluster's metrics, or push your own
    Metric(With<automation::Metrics>),
    /// Try a scaling policy on a trace, with no server, or on a cluster's recorded load
    Backtest(With<backtest::Run>),
    /// Stop a cluster's machines, keeping their disks
    Stop(With<clusters::Single>),
    /// Start a stopped cluster
    Start(With<clusters::Single>),
    /// Terminate a cluster; its HDFS data is lost
    Terminate(With<clusters::Single>),
    /// Show what was changed outside Muster, and accept or revert it
    Drift(With<drift::Drift>),
    /// Show the history of a cluster's document
    Revisions(With<clusters::Which>),
    /// Plan and apply an earlier revision
    Rollback(With<revisions::Rollback>),
    /// List what runs in an account
    Discover(With<adoption::Discover>),
    /// Adopt a cluster that already runs
    Adopt(With<adoption::Adopt>),
    /// Turn Terraform, Airflow, shell, CloudFormation and other files into documents, with no server
    Convert(With<convert::Convert>),
    /// Print a cluster for Terraform or Pulumi, or write the whole installation as files
    Export(With<convert::Export>),
    /// Only watch a cluster from now on, and write nothing to it
    Observe(With<clusters::Which>),
    /// Give a cluster a new owner, or move it to another team
    HandOver(With<clusters::HandOver>),
    /// Manage a cluster that was only watched
    Manage(With<clusters::Which>),
    /// Stop managing a cluster, and leave it running
    Forget(With<clusters::Single>),
    /// List unknown clusters that have this installation's tag
    Strays(ClientSettings),
    /// Show what has happened, or follow it
    Events(With<events::Events>),
    /// Decide on changes that wait for a maintainer
    #[command(alias = "approvals")]
    Approval(With<approvals::Approvals>),
    /// Manage templates
    Template(With<templates::Templates>),
    /// Manage cloud accounts
    Account(With<Noun<accounts::Command>>),
    /// List, cancel and retry jobs
    #[command(alias = "jobs")]
    Job(With<Noun<jobs::Command>>),
    /// Manage teams
    #[command(alias = "teams")]
    Team(With<Noun<teams::TeamCommand>>),
    /// Manage a team's members
    #[command(alias = "members")]
    Member(With<OfTeam<teams::MemberCommand>>),
    /// Show, preview and set a team's policy
    #[command(alias = "policies")]
    Policy(With<OfTeam<teams::PolicyCommand>>),
    /// Manage a team's secrets
    #[command(alias = "secrets")]
    Secret(With<OfTeam<secrets::Command>>),
    /// Manage users
    #[command(alias = "users")]
    User(With<Noun<users::UserCommand>>),
    /// Manage API tokens
    #[command(alias = "tokens")]
    Token(With<Noun<users::TokenCommand>>),
    /// Manage the access keys with which boto3, Airflow and Terraform call Muster as if it were EMR
    #[command(alias = "access-keys")]
    AccessKey(With<Noun<access_keys::AccessKeyCommand>>),
    /// Manage webhooks, and see their deliveries
    #[command(alias = "webhooks")]
    Webhook(With<Noun<webhooks::Command>>),
    /// List, refresh and upload prices
    #[command(alias = "prices")]
    Price(With<Noun<prices::Command>>),
    /// Search the audit log
    Audit(With<audit::Audit>),
    /// Call any route of the API
    Api(With<api::Api>),
    /// Print the JSON Schema of a sort of file, for an editor, with no server
    Schema(export::Schema),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// The arguments of a client command, with those that all of them share.
#[derive(Args)]
struct With<T: Args> {
    #[command(flatten)]
    own: T,
    #[command(flatten)]
    client: ClientSettings,
}

#[derive(Args)]
struct Noun<T: Subcommand> {
    #[command(subcommand)]
    command: T,
}

#[derive(Args)]
struct OfTeam<T: Subcommand> {
    #[command(subcommand)]
    command: T,
    #[command(flatten)]
    team: teams::InTeam,
}

/// The flags of commands that change a cluster.
#[derive(Args)]
struct Changing {
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Return as soon as the change is accepted
    #[arg(long)]
    no_wait: bool,
}

/// Makes a command that was run with `--check` exit with 3, without printing an error.
#[derive(Debug, thiserror::Error)]
#[error("the check has found something")]
struct CheckFailed;

pub fn main() -> ExitCode {
    let command = Command::parse();
    let format = match &command {
        #[cfg(unix)]
        Command::Operator(command) => command.log_format(),
        _ => logging::Format::Text,
    };
    logging::start(format);
    match tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(run(command))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<CheckFailed>() => ExitCode::from(3),
        Err(error) => {
            match format {
                logging::Format::Json => tracing::error!("{error:#}"),
                logging::Format::Text => eprintln!("{} {error:#}", style("error:").for_stderr().red().bold()),
            }
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command) -> Result<()> {
    match command {
        #[cfg(unix)]
        Command::Operator(command) => command.run().await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "muster", &mut script);
            say!("{}", String::from_utf8(script)?);
            Ok(())
        }
        Command::Login(login) => login.run().await,
        Command::Plan(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Apply(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Launch(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::List(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Inventory(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Costs(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Findings(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::HandOver(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Show(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Run(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Step(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Scale(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Extend(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Metric(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Backtest(With { own, client }) => own.run(client).await,
        Command::Stop(With { own, client }) => own.power(&Client::new(client)?, false).await,
        Command::Start(With { own, client }) => own.power(&Client::new(client)?, true).await,
        Command::Terminate(With { own, client }) => own.terminate(&Client::new(client)?).await,
        Command::Drift(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Revisions(With { own, client }) => revisions::list(&Client::new(client)?, &own).await,
        Command::Rollback(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Discover(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Adopt(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Convert(With { own, client }) => own.run(&client),
        Command::Export(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Observe(With { own, client }) => own.set_observe_only(&Client::new(client)?, true).await,
        Command::Manage(With { own, client }) => own.set_observe_only(&Client::new(client)?, false).await,
        Command::Forget(With { own, client }) => own.forget(&Client::new(client)?).await,
        Command::Strays(client) => adoption::strays(&Client::new(client)?).await,
        Command::Events(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Approval(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Template(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Account(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::Job(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::Team(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::User(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::AccessKey(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::Token(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::Webhook(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::Price(With { own, client }) => own.command.run(&Client::new(client)?).await,
        Command::Member(With { own, client }) => own.command.run(own.team.open(&Client::new(client)?).await?).await,
        Command::Policy(With { own, client }) => own.command.run(own.team.open(&Client::new(client)?).await?).await,
        Command::Secret(With { own, client }) => own.command.run(own.team.open(&Client::new(client)?).await?).await,
        Command::Pipeline(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Upload(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Audit(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Api(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Open(With { own, client }) => own.run(&Client::new(client)?).await,
        Command::Nodes(With { own, client }) => own.nodes(&Client::new(client)?).await,
        Command::Refresh(With { own, client }) => own.refresh(&Client::new(client)?).await,
        Command::Whoami(client) => users::whoami(&Client::new(client)?).await,
        Command::Logout => login::logout().await,
        Command::Schema(schema) => schema.run(),
    }
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

/// Fails unless the user agrees, now or by `--yes`.
fn confirm(question: &str, yes: bool) -> Result<()> {
    if yes {
        return Ok(());
    }
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        eprintln!();
        bail!("nothing was changed: there was no answer; pass --yes to go ahead without one");
    }
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => bail!("nothing was changed"),
    }
}
