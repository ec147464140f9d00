//! `admin` and `doctor`: the commands that hold the database and the key, and need no server.

mod backups;
pub mod doctor;
mod pauses;

use std::path::PathBuf;

use anyhow::Result;
use muster_core::model::counted;

use super::{
    confirm,
    login::Saved,
    serve::{admin_link, admin_token},
};
use crate::{
    app::App,
    auth::sign_in,
    server::{
        AddressSettings, Database, Installation, StorageSettings,
        keys::{self, Rotation},
    },
};

#[derive(clap::Subcommand)]
pub enum Admin {
    /// Print an API token for the admin, valid for 90 days
    Token(StorageSettings),
    /// Print a link that signs the admin in once
    Link {
        #[command(flatten)]
        storage: StorageSettings,
        #[command(flatten)]
        address: AddressSettings,
    },
    /// Remove a user's password, end their sign-ins, and print a link to set a new password
    ResetPassword {
        user: String,
        #[command(flatten)]
        storage: StorageSettings,
    },
    /// Save the whole database, even while Muster runs. The backup does not include the secret key
    Backup {
        /// The file to write, or - for standard output
        file: PathBuf,
        #[command(flatten)]
        storage: StorageSettings,
    },
    /// Fill an empty database from a backup. Muster is then paused
    Restore {
        /// The backup file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        storage: StorageSettings,
    },
    /// Stop changing anything at providers. Muster keeps reading, and new jobs wait
    Pause(StorageSettings),
    /// Say whether Muster is paused, and if so what differs at the providers
    Status(StorageSettings),
    /// Show what differs, and end the pause
    Resume {
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        storage: StorageSettings,
    },
    /// Encrypt everything with a new secret key, while every server and worker is stopped
    RotateKey {
        /// Also end every API token and sign-in, as after a leak
        #[arg(long)]
        revoke_tokens: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        storage: StorageSettings,
    },
}

impl Admin {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Token(storage) => {
                with(&storage, async |app| admin_token(app, "muster admin token").await.map(|token| say!("{token}")))
                    .await
            }
            Self::Link { storage, address } => with(&storage, async |app| link(app, &address).await).await,
            Self::ResetPassword { user, storage } => {
                with_existing(&storage, async |app| {
                    Ok(sign_in::reset_password(app, &user).await.map(|link| say!("{link}"))?)
                })
                .await
            }
            Self::Backup { file, storage } => backups::back_up(&storage, &file).await,
            Self::Restore { file, storage } => backups::restore(&storage, &file).await,
            Self::Pause(storage) => with_existing(&storage, async |app| pauses::pause(app).await).await,
            Self::Status(storage) => with_existing(&storage, async |app| pauses::status(app).await.map(drop)).await,
            Self::Resume { yes, storage } => with_existing(&storage, async |app| pauses::resume(app, yes).await).await,
            Self::RotateKey { revoke_tokens, yes, storage } => rotate_key(&storage, revoke_tokens, yes).await,
        }
    }
}

async fn with(storage: &StorageSettings, work: impl AsyncFnOnce(&Shared) -> Result<()>) -> Result<()> {
    let installation = Installation::open(storage).await?;
    let result = work(&installation.app).await;
    installation.close().await;
    result
}

async fn with_existing(storage: &StorageSettings, work: impl AsyncFnOnce(&Shared) -> Result<()>) -> Result<()> {
    let (_database, _) = Database::of_installation(storage).await?;
    with(storage, work).await
}

type Shared = std::sync::Arc<App>;

/// If no address is given, uses the URL that this installation's `serve` last saved on this machine.
async fn link(app: &App, address: &AddressSettings) -> Result<()> {
    let served = Saved::load().ok().flatten().filter(|saved| saved.installation == Some(app.installation));
    let url = served.filter(|_| address.is_default()).map_or_else(|| address.url(None), |saved| Ok(saved.url))?;
    say!("{}", admin_link(app, &url).await?);
    Ok(())
}

async fn rotate_key(storage: &StorageSettings, revokes: bool, yes: bool) -> Result<()> {
    let (_database, mut db) = Database::of_installation(storage).await?;
    let also = if revokes { ", and end every API token and sign-in" } else { "" };
    confirm(&format!("Encrypt everything with a new key{also}? Earlier backups will still need the old one."), yes)?;
    let rotation = keys::rotate(storage, &mut db, revokes).await?;
    if let Rotation::Done(count, _) = rotation {
        say!("Encrypted {} again.", counted(count as u64, "value"));
    }
    match rotation {
        Rotation::Done(_, Some(file)) => {
            say!("The new key is in {}. Keep a copy, and give it to every worker.", file.display())
        }
        Rotation::Done(_, None) => say!("Set MUSTER_SECRET_KEY to the new key for every server and worker."),
        Rotation::DoneBefore => say!("The database has the new key already. Use it for every server and worker."),
    }
    Ok(())
}
