//! `account …`. Credentials come from a file or standard input, never from arguments, which others can see.

use std::path::PathBuf;

use anyhow::{Result, bail};
use muster_core::model::{
    Account, AccountCheck, Catalog, CheckResult, CheckedAccount, ObjectType, Page, RegionProgress,
};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{
    client::{Answer, Client},
    confirm,
    files::read_object,
    render::{self, labelled},
    terminal::harmless,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List accounts
    List,
    /// Show one account
    Show { name: String },
    /// Connect an account
    Add(Settings),
    /// Change the settings that a file names
    Update {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Check the credentials, and what the first create depends on; exits 1 if a create would fail
    Check { name: String },
    /// List the subnets, roles, releases and more that an account has
    Catalog { name: String },
    /// Show how far Muster has read each region, and what it may not read there
    Regions { name: String },
    /// Take a small cluster through its whole life, to confirm that Muster works with the provider
    Verify(super::verify::Verify),
    /// Remove an account that has no live clusters
    Remove {
        name: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Print the least-privilege policy to grant to an account of a kind
    Permissions {
        kind: String,
        /// The policy for an account with `read_only`
        #[arg(long)]
        read_only: bool,
    },
}

#[derive(clap::Args)]
pub struct Settings {
    /// The account's settings as JSON or YAML, or - for standard input
    #[arg(short, long, value_name = "PATH")]
    file: PathBuf,
    /// Save it even if the provider does not accept the credentials
    #[arg(long)]
    no_verify: bool,
}

impl Settings {
    async fn save(&self, client: &Client, request: RequestBuilder) -> Result<()> {
        let request = request
            .query(&[("verify", !self.no_verify)])
            .body(read_object(&self.file, ObjectType::Account)?.to_string());
        client.show(&client.send(request).await?, describe)
    }
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List => client.show(&client.all(client.get(&["accounts"])).await?, table),
            Self::Show { name } => client.show(&client.send(client.get(&["accounts", &name])).await?, describe),
            Self::Add(settings) => settings.save(client, client.request(Method::POST, &["accounts"])).await,
            Self::Update { name, settings } => {
                settings.save(client, client.request(Method::PATCH, &["accounts", &name])).await
            }
            Self::Check { name } => {
                check(client, &client.send(client.request(Method::POST, &["accounts", &name, "check"])).await?)
            }
            Self::Catalog { name } => {
                client.show(&client.send(client.get(&["accounts", &name, "catalog"])).await?, catalog)
            }
            Self::Verify(verify) => verify.run(client).await,
            Self::Remove { name, yes } => {
                confirm(&format!("Remove the account {name}, and erase its credentials?"), yes)?;
                client.delete(client.request(Method::DELETE, &["accounts", &name]), &format!("Removed {name}.")).await
            }
            Self::Regions { name } => {
                client.show(&client.all(client.get(&["accounts", &name, "regions"])).await?, regions)
            }
            Self::Permissions { kind, read_only } => {
                let request = client.get(&["kinds", &kind, "permissions"]).query(&[("read_only", read_only)]);
                client.show(&client.send(request).await?, |policy: Value| format!("{policy:#}"))
            }
        }
    }
}

fn check(client: &Client, answer: &Answer) -> Result<()> {
    client.show(answer, |CheckedAccount { account, checks }| {
        [describe(account), list_checks(&checks)].join("\n\n").trim_end().to_owned()
    })?;
    require_ready(&answer.read()?)
}

pub fn require_ready(checked: &CheckedAccount) -> Result<()> {
    if let Some(error) = &checked.account.status.error {
        bail!("the account does not work: {error}");
    }
    if checked.checks.iter().any(|check| check.result == CheckResult::Failed) {
        bail!("a create in this account would fail; each failed check above has its fix");
    }
    Ok(())
}

pub fn list_checks(checks: &[AccountCheck]) -> String {
    let lines = |AccountCheck { result, message, fix }: &AccountCheck| {
        let fix = fix.as_ref().map(|fix| format!("\n{:9}{fix}", "")).unwrap_or_default();
        format!("{:9}{message}{fix}", result.to_string())
    };
    harmless(&checks.iter().map(lines).collect::<Vec<_>>().join("\n"))
}

fn catalog(catalog: Catalog) -> String {
    let rows = catalog.lists.iter().flat_map(|list| {
        let items = list.items.iter().map(|item| [item.value.clone(), item.label()]);
        let unread = list.error.iter().map(|error| ["(not read)".into(), error.clone()]);
        items.chain(unread).map(|[value, about]| vec![list.item_type.to_string(), value, about])
    });
    let age = catalog.read_at.map_or("Not read yet.".into(), |at| format!("Read {}.", render::ago(at)));
    harmless(&format!(
        "{}\n{age} `muster account check` reads it again.",
        render::table(&["TYPE", "VALUE", "ABOUT"], rows)
    ))
}

fn regions(page: Page<RegionProgress>) -> String {
    let lines = |it: &RegionProgress| format!("{}: {}\n{}", it.region, it.in_words(), list_checks(&it.problems));
    page.items.iter().map(|it| lines(it).trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}

fn table(page: Page<Account>) -> String {
    let row = |account: Account| {
        let (name, status) = (labelled(&account.name, account.simulated), account.status);
        vec![
            name,
            account.kind,
            account.region,
            status.identity.unwrap_or_default(),
            status.error.unwrap_or("ok".into()),
        ]
    };
    render::table(&["NAME", "KIND", "REGION", "IDENTITY", "STATUS"], page.items.into_iter().map(row))
}

fn describe(account: Account) -> String {
    let watch = account.watch.map(|watch| {
        let settings = [("team", watch.team), ("team tag", watch.team_tag), ("owner tag", watch.owner_tag)];
        let settings = settings.into_iter().chain([("history", watch.history.map(|it| it.to_string()))]);
        settings.filter_map(|(name, value)| Some(format!("{name} {}", value?))).collect::<Vec<_>>().join(", ")
    });
    render::facts([
        ("name", Some(labelled(&account.name, account.simulated))),
        ("kind", Some(account.kind)),
        ("status", Some(account.status.state.to_string())),
        ("error", account.status.error),
        ("identity", account.status.identity),
        ("region", Some(account.region)),
        ("staging", account.staging_uri),
        ("more regions", Some(account.regions.join(", ")).filter(|regions| !regions.is_empty())),
        ("read-only", account.read_only.then(|| "yes".into())),
        ("watch", watch),
        ("discount", (account.discount_percent > 0.0).then(|| format!("{}%", account.discount_percent))),
        ("project", account.project),
        ("endpoint", account.endpoint),
        ("teams", Some(account.teams.join(", "))),
        ("rate factor", Some(account.rate_factor.to_string())),
        ("settle seconds", Some(account.settle_seconds.to_string())),
        ("refresh seconds", Some(account.refresh_seconds.to_string())),
    ])
}
