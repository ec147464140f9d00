//! `webhook …`. A webhook's address is a secret, so it comes from a file or standard input.

use std::path::PathBuf;

use anyhow::Result;
use muster_core::{
    model::{ObjectType, Webhook},
    schema::Tree,
};
use reqwest::Method;
use serde_json::Value;

use super::{
    client::Client,
    confirm,
    files::read_object,
    listing::{self, Column, Newest, cell, time},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the webhooks that you manage
    List,
    /// Show one webhook
    Show { name: String },
    /// Add a webhook, and print its signing key
    Create(Settings),
    /// Change the settings that a file names
    Update {
        name: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Send a test message
    Test { name: String },
    /// Make a new signing key, and print it
    Rotate(Risky),
    /// Delete a webhook
    Delete(Risky),
    /// List the deliveries to your webhooks
    Deliveries {
        /// Only to this webhook
        name: Option<String>,
        /// Only pending, succeeded or failed
        #[arg(long)]
        state: Option<String>,
        #[command(flatten)]
        newest: Newest,
    },
    /// Try a pending or failed delivery now
    Redeliver { id: String },
}

#[derive(clap::Args)]
pub struct Settings {
    /// The webhook's settings as JSON or YAML, or - for standard input
    #[arg(short, long, value_name = "PATH")]
    file: PathBuf,
}

#[derive(clap::Args)]
pub struct Risky {
    /// The webhook's name or id
    name: String,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

const WEBHOOK: &[Column] = &[
    ("ID", |it| cell(&it["id"])),
    ("NAME", |it| cell(&it["name"])),
    ("TEAM", |it| it["team"].as_str().unwrap_or("all teams").into()),
    ("TYPE", |it| cell(&it["type"])),
    ("TO", |it| cell(&it["host"]) + &cell(&it["to"])),
    ("ENABLED", |it| if it["enabled"] == true { "yes" } else { "no" }.into()),
    ("LAST ERROR", |it| cell(&it["last_error"])),
];

const DETAILS: &[Column] = &[
    ("EVENTS", |it| cell(&it["events"])),
    ("DISABLED BECAUSE", |it| cell(&it["disabled_because"])),
    ("SIGNING KEY, SHOWN ONCE", |it| cell(&it["secret"])),
];

const DELIVERY: &[Column] = &[
    ("ID", |it| cell(&it["id"])),
    ("WEBHOOK", |it| cell(&it["webhook"])),
    ("EVENT", |it| cell(&it["event_type"])),
    ("STATE", |it| cell(&it["state"])),
    ("ATTEMPTS", |it| cell(&it["attempts"])),
    ("CREATED", |it| time(&it["created_at"])),
    ("LAST ERROR", |it| cell(&it["last_error"])),
];

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        let request = match self {
            Self::List => {
                let all = client.all(client.get(&["webhooks"])).await?;
                return listing::table(client, &all, WEBHOOK, "You manage no webhooks.");
            }
            Self::Show { name } => client.get(&["webhooks", &name]),
            Self::Create(settings) => client.request(Method::POST, &["webhooks"]).body(settings.read()?.to_string()),
            Self::Update { name, settings } => {
                let (mut patch, present) = (settings.read()?, client.send(client.get(&["webhooks", &name])).await?);
                // The file that made the webhook can change it too. The server refuses another name, team or type.
                for fixed in ["name", "team", "type"] {
                    if patch.text_of(fixed) == present.0[fixed].as_str() {
                        patch.remove(fixed);
                    }
                }
                client.request(Method::PATCH, &["webhooks", &name]).body(patch.to_string())
            }
            Self::Test { name } => {
                let queued = client.send(client.request(Method::POST, &["webhooks", &name, "test"])).await?;
                let advice = format!("A test is on its way. `muster webhook deliveries {name}` shows the result.");
                return client.show(&queued, |_: Value| advice);
            }
            Self::Rotate(Risky { name, yes }) => {
                confirm(&format!("Make a new signing key for {name}? Its receiver will need the new key."), yes)?;
                client.request(Method::POST, &["webhooks", &name, "rotate"])
            }
            Self::Delete(Risky { name, yes }) => {
                let Webhook { id, name, team, .. } = client.send(client.get(&["webhooks", &name])).await?.read()?;
                confirm(&format!("Delete the webhook {name} of {}?", team.as_deref().unwrap_or("all teams")), yes)?;
                let request = client.request(Method::DELETE, &["webhooks", &id.to_string()]);
                return client.delete(request, &format!("Deleted {name}.")).await;
            }
            Self::Deliveries { name, state, newest } => {
                let request = client.get(&["deliveries"]).query(&[("webhook", name), ("state", state)]);
                return listing::table(client, &newest.fetch(client, request).await?, DELIVERY, "No delivery matches.");
            }
            Self::Redeliver { id } => {
                let delivery = client.send(client.request(Method::POST, &["deliveries", &id, "retry"])).await?;
                return listing::record(client, &delivery, DELIVERY);
            }
        };
        listing::record(client, &client.send(request).await?, &[WEBHOOK, DETAILS].concat())
    }
}

impl Settings {
    fn read(&self) -> Result<Tree> {
        read_object(&self.file, ObjectType::Webhook)
    }
}
