//! `costs`.

use anyhow::Result;
use muster_core::model::{CostReport, CostRow, Me, dollars_spent};

use super::{client::Client, render};

#[derive(clap::Args)]
pub struct Costs {
    /// With commas between: team, owner, account, kind, cluster, run, provider_name, region, market, instance_type,
    /// day, month or label:KEY
    #[arg(long, value_name = "FIELDS", default_value = "team")]
    group_by: String,
    /// The first day, in UTC [default: the first of the month]
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    /// Only this team's costs
    #[arg(long)]
    team: Option<String>,
    /// Only in this account
    #[arg(long)]
    account: Option<String>,
    /// Only in this region
    #[arg(long)]
    region: Option<String>,
    /// Only of clusters with this label
    #[arg(long, value_name = "KEY[=VALUE]")]
    label: Option<String>,
    /// Print a CSV file
    #[arg(long, conflicts_with = "output")]
    csv: bool,
}

impl Costs {
    pub async fn run(self, client: &Client) -> Result<()> {
        let Self { group_by, from, to, team, account, region, label, csv } = self;
        // A mistyped team would look like one that has spent nothing. Whoever reads all costs cannot look up every team.
        if let Some(team) = &team
            && client.send(client.get(&["me"])).await?.read().is_ok_and(|me: Me| me.admin || !me.reads_costs)
        {
            client.send(client.get(&["teams", team])).await?;
        }
        let filters =
            [("from", from), ("to", to), ("team", team), ("account", account), ("region", region), ("label", label)];
        let request = client.get(&["costs"]).query(&filters).query(&[("group_by", group_by)]);
        if csv { client.print_csv(request).await } else { client.show(&client.all(request).await?, describe) }
    }
}

fn describe(CostReport { from, total, leaves_out, items, .. }: CostReport) -> String {
    let Some(first) = items.first() else { return "No cost matches that time and those filters.".into() };
    let amount = |cost: Option<f64>| cost.map_or("no price".into(), dollars_spent);
    let fields: Vec<String> = first.group.keys().map(|field| field.to_uppercase()).collect();
    let header: Vec<&str> = fields.iter().map(String::as_str).chain(["NODE HOURS", "COST"]).collect();
    let row = |CostRow { group, spending }| {
        let values = group.into_values().map(|value: Option<String>| value.unwrap_or("(none)".into()));
        values.chain([format!("{:.1}", spending.node_hours), amount(spending.cost)]).collect()
    };
    let simulated = total.simulated_cost.filter(|cost| *cost > 0.0);
    let simulated = simulated.map(|cost| format!(", of which {} is simulated", dollars_spent(cost)));
    format!(
        "{}\n\nIn all, from {}: {}{}.\n{}",
        render::table(&header, items.into_iter().map(row)),
        from.format("%F"),
        amount(total.cost),
        simulated.unwrap_or_default(),
        leaves_out.join("\n")
    )
}
