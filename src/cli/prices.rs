//! `price …`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use muster_core::{model::counted, schema::MAX_BODY_BYTES};
use reqwest::Method;
use serde_json::Value;

use super::{
    client::Client,
    confirm,
    files::{bytes_within, name_of},
    listing::{self, Column, cell, dollars, time},
    render::labelled,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the hourly prices of machines
    List {
        /// Only instance types with this text
        text: Option<String>,
        /// Only in this account
        #[arg(long)]
        account: Option<String>,
        /// In this region [default: each account's own]
        #[arg(long)]
        region: Option<String>,
    },
    /// Show where prices come from, and when they were read
    Sources,
    /// Read an account's prices from its provider now
    Refresh {
        account: String,
        /// Also for this region
        #[arg(long)]
        region: Option<String>,
    },
    /// Upload your own prices for a kind, after showing what changes
    Upload {
        kind: String,
        /// A CSV file with the columns instance_type and on_demand, or - for standard input
        #[arg(short, long, value_name = "PATH")]
        file: PathBuf,
        /// Take the file even if an ignored column seems to hold regions
        #[arg(long)]
        confirm: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
    /// Remove the uploaded prices of a kind
    Remove {
        kind: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

const PRICE: &[Column] = &[
    ("ACCOUNT", |it| labelled(&cell(&it["account"]), it["simulated"] == true)),
    ("REGION", |it| cell(&it["region"])),
    ("INSTANCE TYPE", |it| cell(&it["instance_type"])),
    ("ON DEMAND", |it| dollars(&it["hourly_cost"])),
    ("SPOT", |it| dollars(&it["hourly_spot_cost"])),
    ("SOURCE", |it| cell(&it["source"])),
];

const SOURCE: &[Column] = &[
    ("KIND", |it| labelled(&cell(&it["kind"]), it["simulated"] == true)),
    ("SOURCE", |it| cell(&it["source"])),
    ("ACCOUNT", |it| cell(&it["account"])),
    ("REGION", |it| cell(&it["region"])),
    ("PENDING", |it| cell(&it["pending"])),
    ("PRICES", |it| cell(&it["prices"])),
    ("READ", |it| time(&it["read_at"])),
    ("ERROR", |it| cell(&it["error"])),
];

impl Command {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::List { text, account, region } => {
                let request = client.get(&["prices"]).query(&[("q", text), ("account", account), ("region", region)]);
                listing::table(client, &client.all(request).await?, PRICE, "No price matches.")
            }
            Self::Sources => listing::table(
                client,
                &client.all(client.get(&["prices", "sources"])).await?,
                SOURCE,
                "There are no prices.",
            ),
            Self::Refresh { account, region } => {
                let request = client.request(Method::POST, &["accounts", &account, "prices", "refresh"]);
                listing::table(client, &client.send(request.query(&[("region", region)])).await?, SOURCE, "")
            }
            Self::Upload { kind, file, confirm: is_sure, yes } => {
                let sheet = bytes_within(&file, MAX_BODY_BYTES).with_context(|| name_of(&file))?;
                let upload = async |dry_run: bool| {
                    let request = client.request(Method::PUT, &["prices", "uploads", &kind]);
                    client.send(request.query(&[("dry_run", dry_run), ("confirm", is_sure)]).body(sheet.clone())).await
                };
                client.tell(&effect(&upload(true).await?.read()?));
                confirm(&format!("Replace the uploaded prices of {kind}?"), yes)?;
                client.show(&upload(false).await?, |_: Value| "Uploaded.".into())
            }
            Self::Remove { kind, yes } => {
                confirm(&format!("Remove the uploaded prices of {kind}?"), yes)?;
                client.delete(client.request(Method::DELETE, &["prices", "uploads", &kind]), "Removed.").await
            }
        }
    }
}

fn effect(upload: &Value) -> String {
    let [prices, changed] = ["prices", "changed"].map(|field| counted(upload[field].as_u64().unwrap_or(0), "price"));
    let warnings = upload["warnings"].as_array().into_iter().flatten().map(|it| format!("\nwarning: {}", cell(it)));
    format!("The file has {prices}, and changes {changed} in effect.{}", warnings.collect::<String>())
}
