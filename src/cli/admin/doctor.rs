//! `doctor`: checks the database, the key, the clock, the accounts and the hosts of web interfaces, and says what to do about each fault.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use console::style;
use muster_core::model::counted;

use crate::{
    app::{
        self, App,
        context::{cloud, lookup},
        interfaces::AppsUrl,
    },
    cli::terminal::harmless,
    proxy::CHECK_PATH,
    server::{Database, Installation, StorageSettings, keys},
    store::{self, Db, schema},
};

/// In seconds. Providers reject signatures at about five minutes of skew, and token expiry uses both clocks.
const LARGEST_SKEW: f64 = 30.0;

#[derive(clap::Args)]
pub struct Doctor {
    /// Only the database, the key and the clock, as for a container's health check
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    storage: StorageSettings,
}

#[derive(Default)]
struct Report {
    faults: u64,
}

impl Report {
    /// Prints the result of a check, and returns whether it passed.
    fn add(&mut self, subject: &str, finding: Result<String>) -> bool {
        match &finding {
            Ok(words) => say!("{}  {subject}: {}", style("ok  ").green(), harmless(words)),
            Err(error) => say!("{}  {subject}: {}", style("FAIL").red().bold(), harmless(&format!("{error:#}"))),
        }
        self.faults += u64::from(finding.is_err());
        finding.is_ok()
    }
}

impl Doctor {
    pub async fn run(self) -> Result<()> {
        let mut report = Report::default();
        match Database::of_installation(&self.storage).await {
            Ok((_database, mut db)) => self.examine(&mut db, &mut report).await?,
            Err(error) => _ = report.add("database", Err(error)),
        }
        ensure!(report.faults == 0, "{} failed", counted(report.faults, "check"));
        Ok(())
    }

    /// Never migrates the database, because an older release may still be running.
    async fn examine(&self, db: &mut Db, report: &mut Report) -> Result<()> {
        let is_current = report.add("database", database(db).await);
        let has_key = report.add("key", self.key(db, is_current).await);
        report.add("clock", clock(db).await);
        if is_current && !store::search::is_indexed(db).await? {
            say!("note  searches read every row; to index them, see \"The role\" in docs/operations.md");
        }
        if is_current && has_key && !self.quick {
            let installation = Installation::open(&self.storage).await?;
            let result = examine_accounts(&installation.app, report).await;
            examine_interfaces(&installation.app, db, report).await?;
            installation.close().await;
            result?;
        }
        Ok(())
    }

    async fn key(&self, db: &mut Db, is_current: bool) -> Result<String> {
        let (_, check) = store::installation::identity(db).await?.unwrap_or_default();
        let key = keys::matching(&self.storage, &check)?;
        if self.quick || !is_current {
            return Ok("matches the database".into());
        }
        let (count, unreadable) = app::operations::keys::check_all(db, &key).await?;
        if let Some(first) = unreadable.first() {
            anyhow::bail!("does not open {} of {count} values, such as {first}; restore a backup", unreadable.len());
        }
        Ok(format!("opens all that is encrypted ({})", counted(count as u64, "value")))
    }
}

async fn database(db: &mut Db) -> Result<String> {
    let (lineage, own) = (schema::stored(db).await?, schema::own().len());
    schema::check("it", &lineage)?;
    ensure!(
        lineage.len() == own,
        "it has schema {} of {own}; back it up, and `muster serve` will migrate it",
        lineage.len()
    );
    store::check_writable(db).await.map_err(|error| match store::Outage::of(&error) {
        Some(outage) => anyhow::Error::from(outage),
        None => error.into(),
    })?;
    Ok(format!("PostgreSQL {}, schema {own}", store::server_version(db).await?))
}

async fn clock(db: &mut Db) -> Result<String> {
    let skew = (store::now(db).await? - chrono::Utc::now()).as_seconds_f64().abs();
    ensure!(skew <= LARGEST_SKEW, "this machine and the database differ by {skew:.0} s; run NTP on both");
    Ok(format!("within {:.0} s of the database's", skew.ceil().max(1.0)))
}

async fn examine_accounts(app: &App, report: &mut Report) -> Result<()> {
    for account in lookup::visible_accounts(app, &app::Actor::system()).await? {
        let subject = format!("account {}", account.name);
        if !app.reaches(&account) {
            say!("skip  {subject}: only a process with --local-spark on its host can check it");
            continue;
        }
        let row = store::accounts::get(&mut *app.db().await?, account.id).await?;
        let finding = async {
            let status = cloud::recheck(app, &row).await?.account.status;
            if let Some(error) = status.error {
                anyhow::bail!("{error} (fix it with `muster account update`, or on its page)");
            }
            let label = if account.simulated { " (simulated)" } else { "" };
            Ok(format!("signs in as {}{label}", status.identity.unwrap_or_default()))
        };
        report.add(&subject, finding.await);
    }
    if lookup::pause_reason(app).await?.is_some() {
        say!("note  Muster is paused; see `muster admin status`");
    }
    Ok(())
}

/// Checks the settings of the server that started last, which are the ones that users meet.
async fn examine_interfaces(app: &App, db: &mut Db, report: &mut Report) -> Result<()> {
    let (apps, routed) = store::installation::routing(db).await?;
    let Some(apps) = apps.and_then(|text| text.parse::<AppsUrl>().ok()) else {
        say!("note  web interfaces: without MUSTER_APPS_URL, only the providers' own addresses open");
        return Ok(());
    };
    report.add("web interfaces", wildcard_host(app, &apps).await);
    let accounts = lookup::visible_accounts(app, &app::Actor::system()).await?;
    for name in routed.iter().filter(|name| accounts.iter().all(|it| it.name != **name)) {
        report.add("web interfaces", Err(anyhow!("MUSTER_CLUSTER_NETWORKS names `{name}`, which is no account")));
    }
    Ok(())
}

/// One request tries the DNS record, the certificate and the proxy in front.
async fn wildcard_host(app: &App, apps: &AppsUrl) -> Result<String> {
    let url: url::Url = (apps.with_label("check") + CHECK_PATH).parse()?;
    let (host, mut client) =
        (url.host_str().unwrap_or_default(), reqwest::Client::builder().timeout(Duration::from_secs(10)));
    match host {
        "check.localhost" if !apps.is_https => return Ok(format!("at {apps}, for browsers on this machine")),
        // Browsers resolve these names by themselves, and the system may not.
        _ if host.ends_with(".localhost") => client = client.no_proxy().resolve(host, ([127, 0, 0, 1], 0).into()),
        _ => {}
    }
    let advice = || {
        format!(
            "{apps} does not lead to this Muster; check that Muster runs, and the wildcard DNS record, its certificate and your proxy"
        )
    };
    let answer = async { client.build()?.get(url.clone()).send().await?.text().await }.await.with_context(advice)?;
    ensure!(answer == app.installation.to_string(), "{}: another server has answered", advice());
    Ok(format!("{apps} leads to this Muster"))
}
