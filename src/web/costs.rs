//! What clusters have cost: totals, a chart by day, and a table.

use askama::Template;
use axum::{body::Body, extract::State};
use chrono::{Days, NaiveDate};
use heck::ToTitleCase;
use muster_core::model::{
    Breakdown, CostFilter, CostLine, Dimension, Period, Problem, Spending, first_of_month, rounded,
};

use super::{
    Site,
    chart::{self, DOLLARS, Series, StackedBars},
    page::{Frame, Outcome, link, show, show_with},
    route::{Route, get},
    visitor::{Fields, Visitor},
};
use crate::{
    api::csv_file,
    app::costs::{self, CostOverview, Daily},
};

pub fn routes() -> Vec<Route> {
    vec![get("/costs", view), get("/costs.csv", download)]
}

const ROWS_SHOWN: usize = 200;
const FILTERS: [&str; 7] = ["team", "owner", "account", "kind", "cluster", "region", "label"];

#[derive(Template)]
#[template(path = "costs.html")]
struct CostsPage<'a> {
    frame: Frame,
    query: &'a Fields,
    from: String,
    to: String,
    /// The values of `group_by` on offer, each with its title.
    groupings: Vec<(String, String)>,
    figures: Option<Figures>,
    problem: Option<&'a Problem>,
}

struct Figures {
    /// The URL and label of each preset date range.
    ranges: [(String, &'static str); 3],
    total: Spending,
    leaves_out: Vec<String>,
    chart: StackedBars,
    columns: Vec<String>,
    rows: Vec<Row>,
    rows_left_out: usize,
    csv: String,
}

struct Row {
    /// Each cell's text, and the URL that filters the report by that value, if any.
    cells: Vec<(String, Option<String>)>,
    spending: Spending,
    /// Of the total, in percent.
    share: f64,
}

impl<'a> CostsPage<'a> {
    fn new(visitor: &Visitor, query: &'a Fields, label_keys: Vec<String>) -> Self {
        let offered = Dimension::FIXED.into_iter().chain(label_keys.into_iter().map(Dimension::Label));
        let mut groupings: Vec<_> = offered.map(|dimension| (dimension.to_string(), title(&dimension))).collect();
        // A URL can ask for groupings that the form does not offer.
        for asked in ["group_by", "then_by"].into_iter().filter_map(|name| query.get(name)) {
            if groupings.iter().all(|(value, _)| value != asked) {
                groupings.push((asked.into(), asked.into()));
            }
        }
        let (from, to) = (query.raw("from").into(), query.raw("to").into());
        Self { frame: visitor.frame(), query, from, to, groupings, figures: None, problem: None }
    }

    /// The name and the value of each filter that is set, and the address without it.
    fn filters(&self) -> Vec<(&str, &str, String)> {
        let set = |name| Some((name, self.query.get(name)?, address("/costs", self.query, &[(name, "")])));
        FILTERS.into_iter().filter_map(set).collect()
    }

    fn is_chosen(&self, field: &str, value: &str) -> bool {
        self.query.get(field) == Some(value)
    }
}

impl Figures {
    fn new(query: &Fields, breakdown: Breakdown, daily: Daily, today: NaiveDate) -> Self {
        let (total, leaves_out) = (breakdown.total(), breakdown.leaves_out());
        let Breakdown { period, dimensions, mut lines, .. } = breakdown;
        if !dimensions.first().is_some_and(Dimension::is_time) {
            lines.sort_by(|a, b| b.sums.cost.total_cmp(&a.sums.cost));
        }
        let cell = |(dimension, value): (&Dimension, &Option<String>)| {
            let (name, wanted) = match dimension {
                Dimension::Label(key) => ("label".into(), value.as_ref().map(|value| format!("{key}={value}"))),
                fixed => (fixed.to_string(), value.clone()),
            };
            let wanted = wanted.filter(|_| FILTERS.contains(&&*name) && query.get(&name).is_none());
            (shown(value.clone()), wanted.map(|wanted| address("/costs", query, &[(&name, &wanted)])))
        };
        let row = |line: &CostLine| Row {
            cells: dimensions.iter().zip(&line.key).map(cell).collect(),
            spending: line.sums.into(),
            share: chart::percent(rounded(line.sums.cost), rounded(total.cost)),
        };
        Self {
            ranges: ranges(query, today),
            total: total.into(),
            leaves_out,
            chart: by_day(period, daily),
            columns: dimensions.iter().map(title).collect(),
            rows: lines.iter().take(ROWS_SHOWN).map(row).collect(),
            rows_left_out: lines.len().saturating_sub(ROWS_SHOWN),
            csv: address("/costs.csv", query, &[]),
        }
    }
}

async fn view(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    match costs::overview(&site.app, &visitor.actor, &filter(&query), chart::COLOURS).await {
        Ok(CostOverview { breakdown, daily, label_keys, today }) => show(CostsPage {
            from: breakdown.period.first_day().to_string(),
            to: breakdown.period.last_day().to_string(),
            figures: Some(Figures::new(&query, breakdown, daily, today)),
            ..CostsPage::new(&visitor, &query, label_keys)
        }),
        Err(error) => {
            let problem = Some(&error.into_problem());
            show_with(problem, CostsPage { problem, ..CostsPage::new(&visitor, &query, Vec::new()) })
        }
    }
}

async fn download(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    Ok(csv_file("costs", Body::from_stream(costs::export(site.app, &visitor.actor, filter(&query)).await?)))
}

fn filter(query: &Fields) -> CostFilter {
    let given = |name: &str| query.get(name).map(String::from);
    let [team, owner, account, kind, cluster, region, label] = FILTERS.map(given);
    let group_by = Some(format!("{},{}", query.raw("group_by"), query.raw("then_by")));
    let (from, to) = (given("from"), given("to"));
    CostFilter { from, to, group_by, team, owner, account, kind, cluster, region, label, ..CostFilter::default() }
}

/// The URL of the same report with some parameters changed. An empty value removes the parameter.
fn address(path: &str, query: &Fields, changes: &[(&str, &str)]) -> String {
    let mut query = query.clone();
    for (name, value) in changes {
        query.set(name, value);
    }
    let names = ["from", "to", "group_by", "then_by"].into_iter().chain(FILTERS);
    link(path, &names.map(|name| (name, query.get(name))).collect::<Vec<_>>())
}

fn ranges(query: &Fields, today: NaiveDate) -> [(String, &'static str); 3] {
    let (month_ago, last_month) = (today - Days::new(29), first_of_month(today) - Days::new(1));
    let range = |from: &str, to: &str| address("/costs", query, &[("from", from), ("to", to)]);
    [
        (range("", ""), "This month"),
        (range("", &last_month.to_string()), "Last month"),
        (range(&month_ago.to_string(), ""), "Last 30 days"),
    ]
}

fn by_day(period: Period, Daily { split_by, leaders, rest }: Daily) -> StackedBars {
    let spelling = if period.days().count() > 365 { "%F" } else { "%b %-d" };
    let days: Vec<_> = period.days().map(|day| day.format(spelling).to_string()).collect();
    let mut series: Vec<_> = leaders.into_iter().map(|(name, values)| Series { name: shown(name), values }).collect();
    if rest.iter().any(|cost| *cost > 0.0) {
        let name = if split_by.is_some() { "All others" } else { "All clusters" };
        series.push(Series { name: name.into(), values: rest });
    }
    StackedBars::new(&days, series, &DOLLARS)
}

fn title(dimension: &Dimension) -> String {
    match dimension {
        Dimension::Label(key) => format!("Label {key}"),
        fixed => fixed.to_string().to_title_case(),
    }
}

fn shown(value: Option<String>) -> String {
    value.unwrap_or_else(|| "(not set)".into())
}
