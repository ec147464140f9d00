//! `extend` and `metric …`, and what `show` says of autoscaling, schedules and idleness.

use anyhow::Result;
use muster_core::model::{AutoscaledGroup, Cluster, Idleness, MetricSeries, Page, Scaling, ScheduleOutlook, Timestamp};
use reqwest::Method;
use serde_json::json;

use super::{
    assignment,
    client::Client,
    clusters::{Which, change},
    render,
};

#[derive(clap::Args)]
pub struct Extend {
    #[command(flatten)]
    which: Which,
    /// How long to postpone the end, such as 2h
    by: String,
}

#[derive(clap::Args)]
pub struct Metrics {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show a cluster's metrics; with -o json, every sample
    List {
        #[command(flatten)]
        cluster: Which,
        /// How far to go back [default: 24h]
        #[arg(long, value_name = "DURATION")]
        since: Option<String>,
    },
    /// Add samples, as of now
    Push {
        #[command(flatten)]
        cluster: Which,
        /// Such as queue_depth=120
        #[arg(required = true, value_name = "METRIC=VALUE", value_parser = assignment)]
        samples: Vec<(String, String)>,
    },
}

impl Extend {
    pub async fn run(self, client: &Client) -> Result<()> {
        let cluster: Cluster = self.which.fetch(client).await?.read()?;
        let answer =
            client.send(change(client, Method::POST, &cluster, &["extend"]).json(&json!({"by": self.by}))).await?;
        client.show(&answer, |cluster: Cluster| {
            let end = cluster.ends.map(|ends| ends.despite_extension().unwrap_or(format!("It ends at {ends}.")));
            format!("{} is extended by {}. {}", cluster.name, self.by, end.unwrap_or_default()).trim_end().into()
        })
    }
}

impl Metrics {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self.command {
            Command::List { cluster, since } => {
                let all = client.all(cluster.get(client, &["metrics"]).query(&[("since", since)])).await?;
                client.show(&all, |page: Page<MetricSeries>| match page.items.is_empty() {
                    true => "No metrics in this time.".into(),
                    false => render::table(
                        &["METRIC", "NEWEST", "AS OF", "LEAST", "MOST"],
                        page.items.iter().filter_map(summary),
                    ),
                })
            }
            Command::Push { cluster, samples } => {
                let samples: Vec<_> =
                    samples.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
                client
                    .open(cluster.request(client, Method::POST, &["metrics"]).json(&json!({"samples": samples})))
                    .await
                    .map(drop)
            }
        }
    }
}

fn summary(series: &MetricSeries) -> Option<Vec<String>> {
    let (newest, values) = (series.samples.last()?, || series.samples.iter().map(|sample| sample.value));
    let [value, least, most] =
        [newest.value, values().reduce(f64::min)?, values().reduce(f64::max)?].map(muster_core::automation::plain);
    Some(vec![series.name.clone(), value, render::ago(newest.at), least, most])
}

/// The automation section of `show`, starting with a blank line. Empty if there is nothing to report.
pub fn describe(scaling: &Scaling) -> String {
    let group =
        |it: &AutoscaledGroup| ("autoscaling", format!("{}, {} to {}: {}", it.group, it.min, it.max, it.status));
    let schedule = |it: &ScheduleOutlook| {
        let next = it.next_runs.first().map_or("never".into(), |at| in_utc(*at));
        ("schedule", format!("{} at `{}` ({}), next {next}", it.schedule, it.schedule.cron, it.schedule.zone()))
    };
    let idle = |it: &Idleness| match it.ends_at {
        Some(at) => ("idle", format!("{} It is terminated at {}.", it.status, in_utc(at))),
        None => ("idle", it.status.clone()),
    };
    let facts = (scaling.groups.iter().map(group))
        .chain(scaling.schedules.iter().map(schedule))
        .chain(scaling.idle.iter().map(idle))
        .chain(scaling.conditions.iter().map(|condition| ("ends when", condition.clone())))
        .chain(scaling.extended_until.map(|until| ("extended until", in_utc(until))))
        .chain(scaling.metrics_error.clone().map(|error| ("metrics", error)));
    let facts = render::facts(facts.map(|(name, value)| (name, Some(value))));
    if facts.is_empty() { facts } else { format!("\n\n{facts}") }
}

fn in_utc(at: Timestamp) -> String {
    at.format("%F %R UTC").to_string()
}
