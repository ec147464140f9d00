//! The server and token that client commands use unless told otherwise.

use std::{
    fs,
    io::{IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use muster_core::model::Me;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::client::{Client, base_url, token_from_environment};

#[derive(clap::Args)]
#[command(after_help = "The token is taken from MUSTER_TOKEN, or else asked for, or read from standard input.")]
pub struct Login {
    /// The server, such as https://muster.example.com
    url: String,
}

impl Login {
    pub async fn run(self) -> Result<()> {
        let url = base_url(&self.url)?;
        let token = token_from_environment().map_or_else(|| ask_for_token(&url), Ok)?;
        let client = Client::to(&url, &token, false)?;
        let me: Me = client.send(client.get(&["me"])).await?.read()?;
        Saved { url: url.clone(), token, installation: None }.save()?;
        say!("Signed in to {url} as {}.", me.name);
        Ok(())
    }
}

fn ask_for_token(url: &str) -> Result<String> {
    let mut token = String::new();
    if std::io::stdin().is_terminal() {
        eprint!("Make a token at {url}/profile, and paste it here: ");
        token = console::Term::stderr().read_secure_line()?;
    } else {
        std::io::stdin().read_line(&mut token)?;
    }
    Ok(token.trim().into())
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub url: String,
    pub token: String,
    /// Set when `serve` saved it rather than `login`.
    pub installation: Option<Uuid>,
}

impl Saved {
    pub fn load() -> Result<Option<Self>> {
        let Some(file) = file().filter(|file| file.exists()) else { return Ok(None) };
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&file)?)?);
        read().with_context(|| format!("cannot read {}; `muster login` writes it again", file.display()))
    }

    /// Keeps a saved login for another server: starting a server must never redirect someone's `muster terminate`.
    pub fn save_unless_taken(&self) -> Result<()> {
        let is_ours =
            |old: Self| old.installation == self.installation || (old.installation.is_some() && old.url == self.url);
        if Self::load()?.is_none_or(is_ours) { self.save() } else { Ok(()) }
    }

    fn save(&self) -> Result<()> {
        let file = file().context("there is no home folder to save the login in; set MUSTER_URL and MUSTER_TOKEN")?;
        write_private(&file, &serde_json::to_string_pretty(self)?)
    }
}

fn file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("muster/login.json"))
}

/// Writes the file atomically, readable only by its owner.
pub fn write_private(file: &Path, text: &str) -> Result<()> {
    let write = || {
        let dir = file.parent().unwrap_or(file);
        fs::create_dir_all(dir)?;
        let mut fresh = tempfile::NamedTempFile::new_in(dir)?;
        fresh.write_all(text.as_bytes())?;
        anyhow::Ok(fresh.persist(file).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}
