//! The server and token that client commands use unless told otherwise.

use std::{
    fs,
    io::{IsTerminal, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use muster_core::model::{IssuedToken, LoginResult, LoginState, Me, StartedLogin};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::client::{Client, base_url, is_refusal, token_from_environment};

#[derive(clap::Args)]
#[command(
    after_help = "You approve the login in a browser, on any machine. A token in MUSTER_TOKEN, or one that is piped in, is saved instead."
)]
pub struct Login {
    /// The server, such as https://muster.example.com
    url: String,
    /// Use the browser even if MUSTER_TOKEN is set or standard input is not a terminal
    #[arg(long)]
    web: bool,
    /// Like --web, but only print the address, and start no browser
    #[arg(long)]
    no_browser: bool,
    /// Ask for a token that you have made before
    #[arg(long, conflicts_with_all = ["web", "no_browser"])]
    with_token: bool,
}

impl Login {
    pub async fn run(self) -> Result<()> {
        let url = base_url(&self.url)?;
        let (token, token_id) = match self.given_token(&url)? {
            Some(token) => (token, None),
            None => self.through_browser(&url).await.map(|issued| (issued.token, Some(issued.about.id)))?,
        };
        let client = Client::to(&url, &token, false)?;
        let me: Me = client.send(client.get(&["me"])).await?.read()?;
        Saved { url: url.clone(), token, token_id, installation: None }.save()?;
        say!("Signed in to {url} as {}.", me.name);
        if token_id.is_some() && token_from_environment().is_some() {
            eprintln!("MUSTER_TOKEN is set, and commands use it until you unset it.");
        }
        Ok(())
    }

    fn given_token(&self, url: &str) -> Result<Option<String>> {
        let mut token = String::new();
        match (token_from_environment(), std::io::stdin().is_terminal()) {
            _ if self.web || self.no_browser => {}
            (Some(known), _) => token = known,
            (None, false) => _ = std::io::stdin().read_line(&mut token)?,
            (None, true) if self.with_token => {
                eprint!("Make a token at {url}/profile, and paste it here: ");
                token = console::Term::stderr().read_secure_line()?;
            }
            (None, true) => {}
        }
        // A script that pipes in an empty line has lost its token, and must not wait for a browser.
        Ok((self.with_token || !token.is_empty()).then(|| token.trim().into()))
    }

    async fn through_browser(&self, url: &str) -> Result<IssuedToken> {
        let client = Client::to(url, "none", false)?;
        #[cfg(unix)]
        let host = nix::unistd::gethostname().unwrap_or_default();
        #[cfg(windows)]
        let host = std::env::var_os("COMPUTERNAME").unwrap_or_default();
        let name = format!("muster login on {:.60}", host.to_string_lossy());
        let started = client.send(client.request(Method::POST, &["logins"]).json(&json!({"name": name}))).await?;
        let StartedLogin { device_code, user_code, verification_uri: page, interval, .. } = started.read()?;
        say!("Open {page} in a browser on any machine, and type the code {user_code}");
        if !self.no_browser {
            super::terminal::show_in_browser(&page);
        }
        loop {
            tokio::time::sleep(Duration::from_secs(interval)).await;
            let poll = client.request(Method::POST, &["logins", "token"]).json(&json!({"device_code": device_code}));
            match client.persist(poll).await?.read()? {
                LoginResult { token: Some(issued), .. } => return Ok(issued),
                LoginResult { state: LoginState::Pending, .. } => {}
                LoginResult { .. } => bail!("the login was denied"),
            }
        }
    }
}

/// Also revokes a token that `login` got through the browser, since nothing else has that token.
pub async fn logout() -> Result<()> {
    let (saved, file) = Saved::load()?.zip(file()).context("no login is saved")?;
    let mut note = "Its token still works; `muster token revoke` or your page ends it.";
    if let Some(id) = saved.token_id {
        let client = Client::to(&saved.url, &saved.token, false)?;
        match client.send(client.request(Method::DELETE, &["tokens", &id.to_string()])).await {
            Err(error) if !is_refusal(&error) => eprintln!("cannot revoke the token: {error:#}"),
            _ => note = "Its token is revoked.",
        }
    }
    fs::remove_file(&file).with_context(|| format!("cannot delete {}", file.display()))?;
    say!("Forgot the login to {}. {note}", saved.url);
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub url: String,
    pub token: String,
    /// Set when the token was made for this login.
    pub token_id: Option<Uuid>,
    /// Set when `serve` saved it rather than `login`.
    pub installation: Option<Uuid>,
}

impl Saved {
    pub fn load() -> Result<Option<Self>> {
        let Some(file) = file().filter(|file| file.exists()) else { return Ok(None) };
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&file)?)?);
        read().with_context(|| format!("cannot read {}; `muster login` writes it again", file.display()))
    }

    pub fn save_unless_taken(&self) -> Result<()> {
        if Self::load()?.is_none_or(|old| self.may_replace(&old)) { self.save() } else { Ok(()) }
    }

    /// Starting a server must never redirect someone's `muster terminate`, so a login for another server stays.
    /// A restored copy is the same installation but has its own token, and counts as another server.
    fn may_replace(&self, old: &Self) -> bool {
        old.installation.is_some() && (old.token == self.token || old.url == self.url)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_replaces_only_its_own_login() {
        let login = |url: &str, token: &str| Saved {
            url: url.into(),
            token: token.into(),
            token_id: None,
            installation: Some(Uuid::nil()),
        };
        let old = login(":8080", "first");
        assert!(login(":8081", "first").may_replace(&old), "on another port");
        assert!(login(":8080", "second").may_replace(&old), "with a new token");
        assert!(!login(":8081", "second").may_replace(&old), "a restored copy");
        assert!(!old.may_replace(&Saved { installation: None, ..login(":8080", "first") }), "from `muster login`");
    }
}
