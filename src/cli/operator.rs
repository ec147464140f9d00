//! The commands that run a part of Muster, or that work on its database. Windows has none of them.

use anyhow::Result;

use super::{
    admin,
    client::{Client, ClientSettings},
    seed, serve,
};
use crate::{
    logging,
    server::{self, SandboxSettings, ServeSettings, StorageSettings, WorkSettings},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the API, the pages and a worker
    Serve(Box<ServeSettings>),
    /// Run a worker alone; run as many as you like
    Worker {
        #[command(flatten)]
        storage: StorageSettings,
        #[command(flatten)]
        work: WorkSettings,
    },
    /// Run the simulated clouds alone
    #[command(args_conflicts_with_subcommands = true)]
    Sandbox {
        #[command(flatten)]
        settings: SandboxSettings,
        #[command(subcommand)]
        command: Option<SandboxCommand>,
    },
    /// Act as the admin, directly on the database
    #[command(subcommand)]
    Admin(admin::Admin),
    /// Check the database, the key, the clock and the accounts
    Doctor(admin::doctor::Doctor),
}

#[derive(clap::Subcommand)]
pub enum SandboxCommand {
    /// Fill a `serve --sandbox` installation with made-up teams, people and clusters
    Seed(ClientSettings),
}

impl Command {
    pub fn log_format(&self) -> logging::Format {
        match self {
            Self::Serve(settings) => settings.work.log_format,
            Self::Worker { work, .. } => work.log_format,
            _ => logging::Format::Text,
        }
    }

    pub async fn run(self) -> Result<()> {
        match self {
            Self::Serve(settings) => serve::run(*settings).await,
            Self::Worker { storage, work } => server::run_worker(&storage, &work).await,
            Self::Sandbox { settings, command: None } => server::run_sandbox(settings).await,
            Self::Sandbox { command: Some(SandboxCommand::Seed(client)), .. } => seed::run(&Client::new(client)?).await,
            Self::Admin(admin) => admin.run().await,
            Self::Doctor(doctor) => doctor.run().await,
        }
    }
}
