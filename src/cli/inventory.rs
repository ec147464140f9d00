//! `list` and `inventory`: the clusters that match a filter, and their totals.

use anyhow::Result;
use muster_core::model::{Cluster, ClusterState, Inventory, InventoryRow, Page, dollars};
use reqwest::RequestBuilder;

use super::{
    client::Client,
    render::{self, labelled},
};

#[derive(clap::Args)]
struct Filter {
    /// Also clusters that have ended
    #[arg(short, long)]
    all: bool,
    /// Only this team's clusters
    #[arg(long)]
    team: Option<String>,
    /// Only of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only in this account
    #[arg(long)]
    account: Option<String>,
    /// Only in this region
    #[arg(long)]
    region: Option<String>,
    /// Only with a release that begins like this, such as emr-6
    #[arg(long)]
    release: Option<String>,
    /// Only in this state
    #[arg(long)]
    state: Option<String>,
    /// Only this user's clusters
    #[arg(long)]
    owner: Option<String>,
    /// Only with this label
    #[arg(long, value_name = "KEY[=VALUE]")]
    label: Option<String>,
    /// Only clusters that were changed outside Muster
    #[arg(long)]
    drifted: bool,
    /// Only clusters that Muster only watches
    #[arg(long, conflicts_with = "managed")]
    watched: bool,
    /// Only clusters that Muster manages
    #[arg(long)]
    managed: bool,
    /// Words to find in the names, description, labels, owner, team or ids
    search: Option<String>,
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    filter: Filter,
    /// Print a CSV file
    #[arg(long, conflicts_with = "output")]
    csv: bool,
}

#[derive(clap::Args)]
pub struct Count {
    #[command(flatten)]
    filter: Filter,
    /// A row for each account, region, release, team, owner, kind or state
    #[arg(long, value_name = "FIELD", default_value = "account")]
    group_by: String,
}

impl Filter {
    fn request(&self, client: &Client, path: &str) -> RequestBuilder {
        let texts = [
            ("team", &self.team),
            ("kind", &self.kind),
            ("account", &self.account),
            ("region", &self.region),
            ("release", &self.release),
            ("state", &self.state),
            ("owner", &self.owner),
            ("label", &self.label),
            ("q", &self.search),
        ];
        let flags = [
            ("ended", (!self.all && self.state.is_none()).then_some(false)),
            ("drifted", self.drifted.then_some(true)),
            ("observe_only", (self.watched || self.managed).then_some(self.watched)),
        ];
        client.get(&[path]).query(&texts).query(&flags)
    }
}

impl List {
    pub async fn run(self, client: &Client) -> Result<()> {
        let request = self.filter.request(client, "clusters");
        if self.csv {
            return client.print_csv(request).await;
        }
        client.show(&client.all(request).await?, |page: Page<Cluster>| match page.items.len() {
            0 if self.filter.all => "No clusters.".into(),
            0 => "No clusters. --all also lists those that have ended.".into(),
            _ => render::table(
                &["NAME", "STATE", "NODES", "KIND", "ACCOUNT", "OWNER", "COST", "CREATED", "ENDS"],
                page.items.into_iter().map(row),
            ),
        })
    }
}

fn row(cluster: Cluster) -> Vec<String> {
    let nodes = match cluster.state {
        state if state == ClusterState::Forgotten || cluster.is_unsized() => "unknown".into(),
        _ => format!("{}/{}", cluster.running_nodes(), cluster.desired_nodes()),
    };
    let ends = cluster.ends.map(|ends| format!("{} ({})", ends.at.format("%F %R UTC"), ends.reason));
    let (state, account) = (render::standing(&cluster), labelled(&cluster.account, cluster.simulated));
    let (cost, created) = (render::cost(&cluster), render::ago(cluster.created_at));
    vec![cluster.name, state, nodes, cluster.kind, account, cluster.owner, cost, created, ends.unwrap_or_default()]
}

impl Count {
    pub async fn run(self, client: &Client) -> Result<()> {
        let request = self.filter.request(client, "inventory").query(&[("group_by", &self.group_by)]);
        let row = |InventoryRow { value, count }| {
            let counts = [count.clusters, count.watched, count.nodes, count.unpriced_clusters].map(|it| it.to_string());
            let cost = format!("{}/h", dollars(count.hourly_cost));
            [value.unwrap_or("not known".into())].into_iter().chain(counts).chain([cost]).collect()
        };
        client.show(&client.all(request).await?, |Inventory { total, leaves_out, items, .. }| match items.is_empty() {
            true => format!("No clusters. {}", leaves_out.join(" ")),
            false => {
                let field = self.group_by.to_uppercase();
                let header = [&*field, "CLUSTERS", "ONLY WATCHED", "NODES", "NO PRICE", "COST"];
                format!(
                    "{}\n\nIn all: {total}. {}",
                    render::table(&header, items.into_iter().map(row)),
                    leaves_out.join(" ")
                )
            }
        })
    }
}
