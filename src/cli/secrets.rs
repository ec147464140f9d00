//! `secret …`. A value comes from standard input or a file, never from arguments, which others can see.

use std::{io::IsTerminal, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use muster_core::{
    model::{Secret, TeamSecret},
    schema::{MAX_BODY_BYTES, decode},
};
use reqwest::Method;
use serde_json::json;

use super::{
    confirm,
    files::{bytes_within, name_of},
    listing::{self, Column, cell, each, time},
    teams::TeamClient,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List a team's secrets, and what uses them
    List,
    /// Add a secret, or change its value
    #[command(after_help = "Every member who may write documents can read the value through a cluster.")]
    Set {
        name: String,
        /// A file with the value [default: asked for, or read from standard input]. One line end at its end is dropped
        #[arg(short, long, value_name = "PATH")]
        file: Option<PathBuf>,
    },
    /// Delete a secret that nothing uses
    Delete {
        name: String,
        /// Also delete it if it is in use; --yes never implies this
        #[arg(long)]
        force: bool,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

const COLUMNS: &[Column] = &[
    ("NAME", |it| cell(&it["name"])),
    ("CHANGED", |it| time(&it["updated_at"])),
    ("BY", |it| cell(&it["updated_by"])),
    ("CLUSTERS", |it| {
        each(&it["clusters"], |it| cell(&it["name"]) + if it["outdated"] == true { " (older value)" } else { "" })
    }),
    ("TEMPLATES", |it| cell(&it["templates"])),
];

impl Command {
    pub async fn run(self, team: TeamClient<'_>) -> Result<()> {
        let client = team.client;
        match self {
            Self::List => {
                let secrets = client.all(team.request(Method::GET, &["secrets"])).await?;
                listing::table(client, &secrets, COLUMNS, &format!("{} has no secrets.", team.name))
            }
            Self::Set { name, file } => {
                let body = json!({"value": value_from(file)?});
                client
                    .show(&client.send(team.request(Method::PUT, &["secrets", &name]).json(&body)).await?, after_saving)
            }
            Self::Delete { name, force, yes } => {
                let secret: TeamSecret = client.send(team.request(Method::GET, &["secrets", &name])).await?.read()?;
                let harm = match (secret.users(), force) {
                    (Some(users), false) => {
                        bail!("`{name}` is used by {users}. Remove those references first, or pass --force")
                    }
                    (Some(users), true) => format!(" Plans and launches then fail for {users}."),
                    (None, _) => String::new(),
                };
                confirm(&format!("Delete the secret {name} of {}?{harm}", team.name), yes)?;
                let request = team.request(Method::DELETE, &["secrets", &name]).query(&[("force", force)]);
                client.delete(request, &format!("Deleted {name}.")).await
            }
        }
    }
}

fn value_from(file: Option<PathBuf>) -> Result<String> {
    if file.is_none() && std::io::stdin().is_terminal() {
        eprint!("The value: ");
        return Ok(console::Term::stderr().read_secure_line()?);
    }
    let file = file.unwrap_or("-".into());
    let text = bytes_within(&file, MAX_BODY_BYTES).and_then(|bytes| decode(&bytes).map_err(|issue| anyhow!(issue)));
    let text = text.with_context(|| name_of(&file))?;
    Ok(Secret::as_typed(&text).expose().into())
}

fn after_saving(TeamSecret { name, team, clusters, .. }: TeamSecret) -> String {
    let outdated: Vec<_> = clusters.iter().filter(|cluster| cluster.outdated).map(|cluster| &*cluster.name).collect();
    let then = match outdated.join(", ") {
        names if names.is_empty() => format!("A document refers to it as ${{secret.{name}}}."),
        names => format!("These clusters keep the older value until you apply their documents: {names}."),
    };
    format!("Saved {name} for {team}. {then}\nEvery member who may write documents can read it through a cluster.")
}
