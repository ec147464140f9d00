//! Runs the simulated clouds: alone, or inside `muster serve --sandbox` with an account for each.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use muster_core::{model::Account, schema::Tree};
use muster_providers::kind_named;
use muster_sandbox::Sandbox;
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{bind, http, stop_signal};
use crate::app::{
    Actor, App,
    accounts::{self, IfRefused},
    context::lookup,
    costs::prices,
    templates::starters,
};

/// Raises request limits so that a trial never waits for them. The sandbox and its accounts use the same factor.
const RATE_FACTOR: f64 = 10.0;

#[derive(clap::Args)]
pub struct SandboxSettings {
    /// The address to serve on. Anyone who reaches it can control the simulation
    #[arg(long, default_value = "127.0.0.1:8090", value_name = "ADDR")]
    listen: String,
    /// Simulated seconds per real second
    #[arg(long, default_value_t = 1.0, value_name = "N")]
    speed: f64,
    /// Multiplies the providers' documented request limits
    #[arg(long, default_value_t = 1.0, value_name = "N")]
    rate_factor: f64,
    /// Keeps the simulated clusters across restarts [default: in memory only]
    #[arg(long, value_name = "FILE")]
    state_file: Option<PathBuf>,
}

pub async fn run_sandbox(settings: SandboxSettings) -> Result<()> {
    let SandboxSettings { listen, speed, rate_factor, state_file } = settings;
    let told_to_stop = stop_signal()?;
    let demo = Demo::serve(bind(&listen).await?, muster_sandbox::Options { speed, rate_factor, state_file })?;
    println!("The simulated clouds are at {}", demo.url);
    for account in muster_sandbox::demo_accounts() {
        println!("  {}: region {}, credentials {}", account.kind, account.region, account.credentials);
    }
    told_to_stop.await;
    Ok(())
}

/// Serves until it is dropped.
pub struct Demo {
    pub url: String,
    _stop: DropGuard,
    _lock: Option<File>,
}

impl Demo {
    pub async fn start(app: &App, data_dir: &Path, speed: Option<f64>) -> Result<Self> {
        let state_file = Some(data_dir.join("sandbox.json"));
        let options = muster_sandbox::Options { speed: speed.unwrap_or(1.0), rate_factor: RATE_FACTOR, state_file };
        // Reuse the previous port if it is free, because users may have added accounts that point to it.
        let port_file = data_dir.join("sandbox.port");
        let last_port = fs::read_to_string(&port_file).ok().and_then(|port| port.parse::<u16>().ok()).unwrap_or(0);
        let listener = match TcpListener::bind(("127.0.0.1", last_port)).await {
            Ok(listener) => listener,
            Err(_) => bind("127.0.0.1:0").await?,
        };
        let port = listener.local_addr()?.port();
        let demo = Self::serve(listener, options)?;
        fs::write(port_file, port.to_string())?;
        for account in muster_sandbox::demo_accounts().iter().filter(|account| kind_named(account.kind).is_some()) {
            demo.connect(app, account)
                .await
                .with_context(|| format!("cannot add the sandbox's {} account", account.kind))?;
        }
        starters::install(app).await.context("cannot add the starters as templates")?;
        Ok(demo)
    }

    fn serve(listener: TcpListener, options: muster_sandbox::Options) -> Result<Self> {
        let (lock, stop) = (options.state_file.as_deref().map(lock_beside).transpose()?, CancellationToken::new());
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(http::serve(listener, Sandbox::open(options)?.router(), stop.clone()));
        Ok(Self { url, _stop: stop.drop_guard(), _lock: lock })
    }

    /// Adds the sandbox account, or updates the endpoint of an existing one, because the port may have changed.
    async fn connect(&self, app: &App, demo: &muster_sandbox::DemoAccount) -> Result<()> {
        let (name, system) = (format!("sandbox-{}", demo.kind), Actor::system());
        let all = lookup::visible_accounts(app, &system).await?;
        let scheme = kind_named(demo.kind).and_then(|kind| kind.about().steps.ok()?.staging_scheme);
        let staging_uri = scheme.map(|scheme| format!("{scheme}://sandbox-staging/"));
        let account = match all.iter().find(|account| account.name == name) {
            Some(account) if !account.simulated => anyhow::bail!("a real account is called `{name}`; rename it"),
            Some(own) => {
                let patch = Tree::from(&json!({"endpoint": self.url}));
                // Such as those that `sandbox seed` has added.
                let shares = |it: &&Account| it.simulated && (&it.kind, &it.endpoint) == (&own.kind, &own.endpoint);
                for other in all.iter().filter(shares).filter(|it| it.id != own.id) {
                    accounts::update(app, &system, &other.name, &patch, IfRefused::Save).await?;
                }
                let patch = patch.over(&json!({"staging_uri": own.staging_uri.clone().or(staging_uri)}));
                accounts::update(app, &system, &name, &patch, IfRefused::Save).await?
            }
            None => {
                let settings = json!({
                    "name": name,
                    "kind": demo.kind,
                    "region": demo.region,
                    "project": demo.project,
                    "endpoint": self.url,
                    "staging_uri": staging_uri,
                    "rate_factor": RATE_FACTOR,
                    "settle_seconds": 5,
                    "refresh_seconds": 5,
                    "credentials": demo.credentials,
                });
                accounts::create(app, &system, &Tree::from(&settings), IfRefused::Reject).await?
            }
        };
        if let Some(csv) = muster_sandbox::demo_prices(demo.kind) {
            prices::invent(app, &account, &csv).await?;
        }
        Ok(())
    }
}

/// Two sandboxes that shared a state file would overwrite each other's state.
fn lock_beside(state_file: &Path) -> Result<File> {
    let path = state_file.with_added_extension("lock");
    let lock = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    ensure!(lock.try_lock().is_ok(), "another Muster is already running the sandbox in {}", state_file.display());
    Ok(lock)
}
