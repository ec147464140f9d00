//! Start-up and shutdown of the long-running commands.

mod clients;
mod database_url;
mod demo;
mod http;
pub mod keys;
mod notifications;
mod postgres;
mod storage;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
pub use demo::{SandboxSettings, run_sandbox};
use muster_core::model::HumanDuration;
use muster_providers::Host;
pub use notifications::NotifySettings;
pub use postgres::PrivatePostgres;
pub use storage::{Database, Installation, StorageSettings};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use url::Url;

use crate::{
    app::{
        App, WRONG_KEY,
        accounts::own_host,
        context::{counters, lookup, supervisor::Supervisor},
        interfaces::{self, AppsUrl, ClusterNetwork, Routing},
    },
    logging, worker,
};

const DEFAULT_LISTEN: &str = "127.0.0.1:8080";
/// Long enough for a call in flight to time out and be recorded.
const DRAIN: Duration = Duration::from_secs(45);

#[derive(Clone, clap::Args)]
pub struct ServeSettings {
    #[command(flatten)]
    pub storage: StorageSettings,
    #[command(flatten)]
    pub address: AddressSettings,
    #[command(flatten)]
    pub work: WorkSettings,
    /// Requests a second for each API token or access key, and for each client on routes that need no sign-in; 0 is no limit
    #[arg(long, env = "MUSTER_RATE_LIMIT", default_value_t = 100, value_name = "N")]
    pub rate_limit: u32,
    /// The proxies whose X-Forwarded-For names the client, as addresses or networks
    #[arg(long, env = "MUSTER_TRUSTED_PROXIES", default_value = "127.0.0.0/8,::1", value_name = "LIST")]
    #[arg(value_delimiter = ',', value_parser = clients::network)]
    pub trusted_proxies: Vec<ipnet::IpNet>,
    /// The host names for clusters' web interfaces, such as https://*.apps.example.com [default: http://*.localhost:PORT on loopback]
    #[arg(long, env = "MUSTER_APPS_URL", value_name = "URL")]
    pub apps_url: Option<AppsUrl>,
    /// The networks of clusters to which this server has a route, each as ACCOUNT=10.20.0.0/16
    #[arg(long, env = "MUSTER_CLUSTER_NETWORKS", value_name = "LIST", value_delimiter = ',')]
    pub cluster_networks: Vec<ClusterNetwork>,
    /// Also run the simulated clouds, and add an account for each
    #[arg(long)]
    pub sandbox: bool,
    /// Simulated seconds per real second [default: 1]
    #[arg(long, requires = "sandbox", value_name = "N")]
    pub sandbox_speed: Option<f64>,
    /// Leave the jobs, the notifications, the sync and the pruning to `muster worker`
    #[arg(long)]
    pub no_worker: bool,
}

impl ServeSettings {
    fn routing(&self, public_url: &Url) -> Result<Routing> {
        if let Some(why) = self.apps_url.as_ref().and_then(|apps| apps.clash_with(public_url)) {
            anyhow::bail!("MUSTER_APPS_URL is not safe: {why}");
        }
        let apps = self.apps_url.clone().or_else(|| AppsUrl::default_for(public_url));
        ensure!(
            apps.is_some() || self.cluster_networks.is_empty(),
            "MUSTER_CLUSTER_NETWORKS has no use without MUSTER_APPS_URL"
        );
        Ok(Routing { apps, networks: self.cluster_networks.clone() })
    }
}

#[derive(Clone, clap::Args)]
pub struct WorkSettings {
    /// How long events and ended jobs are kept
    #[arg(long, env = "MUSTER_RETENTION", default_value = "90d", value_name = "DURATION", value_parser = retention)]
    pub retention: HumanDuration,
    /// How long metrics are kept
    #[arg(long, env = "MUSTER_METRICS_RETENTION", default_value = "14d", value_name = "DURATION", value_parser = retention)]
    pub metrics_retention: HumanDuration,
    /// Run clusters of kind local-spark on this machine, for admins; `serve` adds their account
    #[arg(long)]
    pub local_spark: bool,
    #[command(flatten)]
    pub notify: NotifySettings,
    /// How the log on standard error is written
    #[arg(long, env = "MUSTER_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    pub log_format: logging::Format,
}

impl WorkSettings {
    fn retention(&self) -> worker::Retention {
        worker::Retention { history: self.retention.0, metrics: self.metrics_retention.0 }
    }

    async fn open(&self, storage: &StorageSettings) -> Result<(Installation, Supervisor)> {
        let host = self.local_spark.then(|| Host::open(&storage.data_dir()?)).transpose()?;
        let installation = Installation::open_with(storage, self.notify.channels()?, host).await?;
        let app = installation.app.clone();
        if lookup::pause_reason(&app).await?.is_some() {
            tracing::warn!("Muster is paused, and changes nothing at providers until `muster admin resume`");
        }
        let mut loops = Supervisor::new(&app);
        loops.every("counters", 5, |app| async move { counters::flush(&app).await });
        notifications::announce_mail(&app, &mut loops).await?;
        Ok((installation, loops))
    }
}

fn retention(text: &str) -> Result<HumanDuration, String> {
    let span = HumanDuration::try_from(text.trim().to_owned())?;
    if (HumanDuration::days(1).0..=HumanDuration::days(36_500).0).contains(&span.0) {
        Ok(span)
    } else {
        Err("must be from 1d to 36500d".into())
    }
}

#[derive(Clone, clap::Args)]
pub struct AddressSettings {
    /// The address to serve on
    #[arg(long, env = "MUSTER_LISTEN", default_value = DEFAULT_LISTEN, value_name = "ADDR")]
    pub listen: String,
    /// The address at which users reach Muster [default: from --listen]
    #[arg(long, env = "MUSTER_PUBLIC_URL", value_name = "URL")]
    pub public_url: Option<Url>,
}

impl AddressSettings {
    pub fn is_default(&self) -> bool {
        self.listen == DEFAULT_LISTEN && self.public_url.is_none()
    }

    /// Without a final slash. `bound` is where the server turned out to listen.
    pub fn url(&self, bound: Option<SocketAddr>) -> Result<String> {
        let Some(url) = &self.public_url else {
            let address = bound.map_or_else(|| self.listen.clone(), |bound| bound.to_string());
            return Ok(format!("http://{}", address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")));
        };
        ensure!(
            matches!(url.scheme(), "http" | "https") && url.path() == "/",
            "MUSTER_PUBLIC_URL must be http or https and have no path, like https://muster.example.com"
        );
        Ok(url.origin().ascii_serialization())
    }
}

/// A running `muster serve`.
pub struct Server {
    pub url: String,
    /// The URL for clients on this machine, which bypasses any proxy.
    pub local_url: String,
    pub sandbox_url: Option<String>,
    /// The account that `--local-spark` has added.
    pub local_account: Option<String>,
    installation: Installation,
    loops: Supervisor,
    /// Until [`Server::listen`], connections only queue up.
    unserved: Option<(TcpListener, axum::Router)>,
    serving: Option<tokio::task::JoinHandle<()>>,
    sandbox: Option<demo::Demo>,
}

impl Server {
    pub async fn start(settings: &ServeSettings) -> Result<Self> {
        let mut server = Self::prepare(settings).await?;
        server.listen();
        Ok(server)
    }

    /// Does not serve requests yet, so that the caller can finish its setup before `/readyz` reports ready.
    pub async fn prepare(settings: &ServeSettings) -> Result<Self> {
        // First, so that a port in use is reported before a database is started.
        let listener = bind(&settings.address.listen).await?;
        let bound = Some(listener.local_addr()?);
        let url = settings.address.url(bound)?;
        let local_url = AddressSettings { public_url: None, ..settings.address.clone() }.url(bound)?;
        let routing = Arc::new(settings.routing(&url.parse()?)?);
        let (installation, mut loops) = settings.work.open(&settings.storage).await?;
        let app = &installation.app;
        app.announce(&url).await?;
        interfaces::announce(app, &routing).await?;

        let mut sandbox = None;
        if settings.sandbox {
            sandbox = Some(demo::Demo::start(app, &settings.storage.data_dir()?, settings.sandbox_speed).await?);
        }
        let mut local_account = None;
        if let Some(host) = &app.host {
            local_account = Some(own_host::add_account(app, host).await.context("cannot add this host's account")?);
        }
        let router = http::router(app, &url, &routing, settings)?;
        if !settings.no_worker {
            worker::start(&mut loops, settings.work.retention());
        }
        Ok(Self {
            url,
            local_url,
            sandbox_url: sandbox.as_ref().map(|demo| demo.url.clone()),
            local_account,
            installation,
            loops,
            unserved: Some((listener, router)),
            serving: None,
            sandbox,
        })
    }

    pub fn listen(&mut self) {
        if let Some((listener, router)) = self.unserved.take() {
            self.serving = Some(tokio::spawn(http::serve(listener, router, self.app().shutdown.clone())));
        }
    }

    pub fn app(&self) -> &Arc<App> {
        &self.installation.app
    }

    /// Takes no new work, lets calls in flight be recorded, and then closes the database.
    pub async fn stop(self) {
        let in_flight =
            async { _ = tokio::join!(self.loops.join(), futures::future::OptionFuture::from(self.serving)) };
        drain(self.installation, in_flight).await;
        drop(self.sandbox);
    }
}

pub async fn run_worker(storage: &StorageSettings, work: &WorkSettings) -> Result<()> {
    let told_to_stop = stop_signal()?;
    let (installation, mut loops) = work.open(storage).await?;
    worker::start(&mut loops, work.retention());
    tracing::info!("the worker is running");
    let ending = until_stopped(&installation.app, told_to_stop).await;
    drain(installation, loops.join()).await;
    ending
}

pub async fn until_stopped(app: &App, told_to_stop: impl Future<Output = ()>) -> Result<()> {
    tokio::select! {
        () = told_to_stop => Ok(()),
        () = app.loses_its_key() => anyhow::bail!(WRONG_KEY),
    }
}

/// Resolves on Ctrl-C or SIGTERM, even one that comes before it is first awaited.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

async fn drain(installation: Installation, in_flight: impl Future<Output = ()>) {
    installation.app.shutdown.cancel();
    if tokio::time::timeout(DRAIN, in_flight).await.is_err() {
        tracing::warn!("stopping with work in flight; the next worker will settle it");
    }
    installation.close().await;
}

async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another address with --listen"))
}
