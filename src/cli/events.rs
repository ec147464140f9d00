//! `events`.

use std::time::Duration;

use anyhow::Result;
use console::style;
use eventsource_stream::Eventsource;
use futures::StreamExt;
use muster_core::model::Event;
use reqwest::header::ACCEPT;
use serde_json::Value;

use super::client::{Answer, Client, is_refusal};

#[derive(clap::Args)]
pub struct Events {
    /// Only the events of this cluster, by name or id
    name: Option<String>,
    /// The team, if two of your teams use the same name
    #[arg(long, requires = "name")]
    team: Option<String>,
    /// How many past events to show
    #[arg(short = 'n', long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=500))]
    limit: u16,
    /// Keep printing new events as they happen; with -o json, one on each line
    #[arg(short, long)]
    follow: bool,
}

impl Events {
    pub async fn run(self, client: &Client) -> Result<()> {
        let request = || client.get(&["events"]).query(&[("cluster", &self.name), ("team", &self.team)]);
        let past = client.send(request().query(&[("limit", self.limit)])).await?;
        if client.prints_json && !self.follow {
            past.print();
            return Ok(());
        }
        let mut last = 0;
        for event in past.0["items"].as_array().into_iter().flatten().rev() {
            last = print(client, event.clone())?;
        }
        if !self.follow {
            return Ok(());
        }
        loop {
            match client.open(request().header(ACCEPT, "text/event-stream").header("last-event-id", last)).await {
                Ok(response) => {
                    let mut stream = response.bytes_stream().eventsource();
                    while let Some(Ok(message)) = stream.next().await {
                        last = print(client, serde_json::from_str(&message.data)?)?;
                    }
                }
                Err(error) if is_refusal(&error) => return Err(error),
                Err(error) => eprintln!("{error:#}; trying again"),
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
}

/// Returns the event's id.
fn print(client: &Client, json: Value) -> Result<i64> {
    let answer = Answer(json);
    let event: Event = answer.read()?;
    if client.prints_json {
        say!("{}", answer.0);
    } else {
        let (time, actor) = (event.created_at.format("%F %T UTC"), format!("({})", event.actor));
        say!(
            "{}  {}  {} {}",
            style(time).dim(),
            style(event.cluster_name.as_ref().unwrap_or(&event.team)).bold(),
            event.message,
            style(actor).dim()
        );
    }
    Ok(event.id)
}
