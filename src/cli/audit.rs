//! `audit`.

use anyhow::Result;

use super::{
    client::Client,
    listing::{self, Column, Newest, cell, time},
};

#[derive(clap::Args)]
pub struct Audit {
    /// Text to find in any column
    text: Option<String>,
    /// Only what this user did
    #[arg(long)]
    actor: Option<String>,
    /// Only this action, such as cluster.scale, or all that start with a noun, such as cluster
    #[arg(long)]
    action: Option<String>,
    /// Only this team's entries
    #[arg(long)]
    team: Option<String>,
    /// Only done, refused, requested or rejected
    #[arg(long)]
    outcome: Option<String>,
    /// The first day, in UTC, or a time
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day, or a time
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    #[command(flatten)]
    newest: Newest,
    /// Print every entry that matches, as a CSV file
    #[arg(long, conflicts_with_all = ["output", "limit"])]
    csv: bool,
}

const COLUMNS: &[Column] = &[
    ("TIME", |it| time(&it["created_at"])),
    ("ACTOR", |it| cell(&it["actor"])),
    ("ACTION", |it| cell(&it["action"])),
    ("OUTCOME", |it| cell(&it["outcome"])),
    ("TEAM", |it| cell(&it["team"])),
    ("TARGET", |it| cell(&it["target"])),
];

impl Audit {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self { text, actor, action, team, outcome, from, to, newest, csv } = self;
        let filters = [("q", text), ("actor", actor), ("action", action), ("team", team), ("outcome", outcome)];
        let request = client.get(&["audit"]).query(&filters).query(&[("from", from), ("to", to)]);
        if csv {
            return client.print_csv(request).await;
        }
        listing::table(client, &newest.fetch(client, request).await?, COLUMNS, "No entry matches.")
    }
}
