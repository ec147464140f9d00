//! `findings`: what would save money.

use anyhow::{Context, Result};
use console::style;
use muster_core::model::{Cluster, Finding, FindingReport, counted, dollars};
use reqwest::Method;
use serde_json::json;

use super::{
    client::{Answer, Client},
    clusters::Which,
    render::labelled,
};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Findings {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only this team's findings
    #[arg(long)]
    team: Option<String>,
    /// Only this cluster's findings
    #[arg(long)]
    cluster: Option<String>,
    /// Only of this type, such as idle or oversized
    #[arg(long = "type", value_name = "TYPE")]
    finding_type: Option<String>,
    /// The dismissed findings, and not the others
    #[arg(long)]
    dismissed: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print the cluster's document with the change made, as YAML that `plan` and `apply` take
    Document(OneFinding),
    /// Hide a finding for as long as its cluster lives
    Dismiss {
        #[command(flatten)]
        finding: OneFinding,
        /// Why the cluster stays as it is
        #[arg(long)]
        reason: String,
    },
    /// Show a dismissed finding again
    Restore(OneFinding),
}

#[derive(clap::Args)]
struct OneFinding {
    #[command(flatten)]
    which: Which,
    /// The type of finding, such as idle or oversized
    #[arg(value_name = "TYPE")]
    finding_type: String,
}

impl Findings {
    pub async fn run(self, client: &Client) -> Result<()> {
        let (finding, method, reason, done) = match self.command {
            None => {
                let filters = [("team", self.team), ("cluster", self.cluster), ("type", self.finding_type)];
                let request = client.get(&["findings"]).query(&filters).query(&[("dismissed", self.dismissed)]);
                return client.show(&client.all(request).await?, |report| describe(report, self.dismissed));
            }
            Some(Command::Document(finding)) => return finding.print_document(client).await,
            Some(Command::Dismiss { finding, reason }) => (finding, Method::PUT, Some(reason), "Dismissed."),
            Some(Command::Restore(finding)) => (finding, Method::DELETE, None, "Restored."),
        };
        let request = finding.which.request(client, method, &["findings", &finding.finding_type, "dismissal"]);
        client.send(if reason.is_some() { request.json(&json!({"reason": reason})) } else { request }).await?;
        client.tell(done);
        Ok(())
    }
}

impl OneFinding {
    async fn print_document(&self, client: &Client) -> Result<()> {
        let cluster: Cluster = self.which.fetch(client).await?.read()?;
        let filters = [("cluster", &cluster.id.to_string()), ("type", &self.finding_type)];
        let Answer(mut report) = client.send(client.get(&["findings"]).query(&filters)).await?;
        let missing = || format!("`{}` has no open finding of the type `{}`", cluster.name, self.finding_type);
        let document = report["items"].get_mut(0).with_context(missing)?["document"].take();
        anyhow::ensure!(!document.is_null(), "no change of the document would settle this finding");
        client.show_document(&Answer(document))
    }
}

fn describe(report: FindingReport, are_dismissed: bool) -> String {
    let count = counted(report.count.unsigned_abs(), "finding");
    let ending = match (report.count, are_dismissed) {
        (0, _) => "No finding matches.".into(),
        (_, true) => format!("{count} dismissed."),
        (_, false) => format!(
            "{count}. The known savings come to {} a month.\n`muster findings document CLUSTER TYPE` prints the changed document.",
            dollars(report.total_monthly_saving)
        ),
    };
    report.items.iter().map(paragraph).chain([ending]).chain(report.leaves_out.clone()).collect::<Vec<_>>().join("\n\n")
}

fn paragraph(finding: &Finding) -> String {
    let Finding { cluster, finding_type, team, owner, summary, .. } = finding;
    let saving = finding.monthly_saving.map_or("no known saving".into(), |it| format!("{} a month", dollars(it)));
    let whose = labelled(&format!("{team}, {owner}"), finding.simulated);
    let facts: Vec<String> = finding.facts().iter().map(|(name, value)| format!("{name}: {value}")).collect();
    let title = format!("{} {finding_type}: {} ({whose})", style(cluster).bold(), style(saving).green());
    let mut lines = vec![title, summary.clone(), style(facts.join("; ")).dim().to_string()];
    lines.extend(finding.at_provider.iter().map(|advice| format!("At the provider: {advice}")));
    lines.extend(finding.dismissal.iter().map(|it| format!("Dismissed by {}: {}", it.dismissed_by, it.reason)));
    lines.join("\n  ")
}
