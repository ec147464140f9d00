//! The list of clusters. All filters and the sort order are in the URL.

use askama::Template;
use axum::extract::State;
use muster_core::{
    model::{
        Account, Cluster, ClusterFilter, ClusterSort, ClusterState, Inventory, InventoryKey, InventoryQuery, Page,
        Paging, RegionProgress, SortOrder,
    },
    schema::{Tree, read_as},
};
use muster_providers::KINDS;
use strum::VariantArray;

use super::{
    Site,
    page::{Frame, Outcome, link, show},
    route::{Route, get},
    visitor::{Fields, Visitor},
};
use crate::{
    api::csv_file,
    app::{
        Result,
        accounts::progress,
        clusters::{self, inventory},
        context::lookup,
        identity::teams,
    },
};

const NARROWING: [&str; 11] =
    ["q", "state", "kind", "team", "account", "region", "release", "observe_only", "owner", "label", "drifted"];
/// An extra value of the `state` filter. Without that filter, the list shows the clusters that have not ended.
const ALL: &str = "all";

const ROWS: u16 = 50;
/// Totals read every matching cluster, and an open list fetches itself again on each event.
const MOST_SUMMED_UNASKED: i64 = 500;

pub fn routes() -> Vec<Route> {
    vec![get("/clusters", list)]
}

#[derive(Template)]
#[template(path = "clusters.html")]
struct ListPage<'a> {
    frame: Frame,
    query: &'a Fields,
    sorting: (ClusterSort, SortOrder),
    clusters: Page<Cluster>,

    /// The number of matching clusters on all pages.
    size: i64,
    inventory: Option<Inventory>,
    unsettled: Vec<(String, RegionProgress)>,
    /// The cursor of the page before, which is empty for the first.
    previous: Option<String>,
    teams: Vec<String>,
    accounts: Vec<Account>,
}

/// A filter's drop-down list: its name, the label of the empty option, and the options.
type Choice = (&'static str, &'static str, Vec<String>);

impl ListPage<'_> {
    fn choices(&self) -> Vec<Choice> {
        let states = std::iter::once(ALL.into()).chain(ClusterState::VARIANTS.iter().map(ToString::to_string));
        let mut all = vec![
            ("state", "Not ended", states.collect()),
            ("kind", "Any kind", KINDS.iter().map(|kind| kind.about().name.into()).collect()),
            ("team", "Any team", self.teams.clone()),
            ("account", "Any account", self.accounts.iter().map(|account| account.name.clone()).collect()),
        ];
        all.retain(|(name, _, choices)| choices.len() > 1 || self.query.get(name).is_some());
        all
    }

    fn is_narrowed(&self) -> bool {
        NARROWING.iter().any(|name| self.query.get(name).is_some())
    }

    /// The same list with some parameters changed.
    fn with(&self, changes: &[(&str, &str)]) -> String {
        let mut query = self.query.clone();
        query.set("cursor", "");
        changes.iter().for_each(|(name, value)| query.set(name, value));
        let names = NARROWING.into_iter().chain(["sort", "order", "group_by", "format", "cursor"]);
        link("/clusters", &names.map(|name| (name, query.get(name))).collect::<Vec<_>>())
    }

    fn narrowed_to(&self, name: &str, value: &str) -> String {
        self.with(&[(name, value)])
    }

    /// The clusters that one row of the counts stands for.
    fn clusters_with(&self, value: &str) -> String {
        self.with(&[(self.query.raw("group_by"), value), ("group_by", "")])
    }

    /// The link of a column header, and the current sort direction if the list is sorted by that column.
    fn column(&self, sort: &str) -> (String, Option<&'static str>) {
        let (turned, now) = match self.sorting {
            (other, _) if other.to_string() != sort => ("", None),
            (_, SortOrder::Asc) => ("desc", Some("ascending")),
            (_, SortOrder::Desc) => ("asc", Some("descending")),
        };
        (self.with(&[("sort", sort), ("order", turned)]), now)
    }

    fn previous_page(&self) -> Option<String> {
        Some(self.narrowed_to("cursor", self.previous.as_ref()?))
    }

    fn next_page(&self) -> Option<String> {
        Some(self.narrowed_to("cursor", self.clusters.next_cursor.as_ref()?))
    }
}

/// Finds the cursor of the previous page, by reading one page and one more row backwards from `first`.
async fn cursor_before(site: &Site, visitor: &Visitor, filter: &ClusterFilter, first: &Cluster) -> Result<String> {
    let order = if filter.sorting().1 == SortOrder::Asc { SortOrder::Desc } else { SortOrder::Asc };
    let paging = Paging { limit: Some(ROWS + 1), cursor: Some(first.id.to_string()) };
    let backwards = ClusterFilter { order: Some(order), paging, ..filter.clone() };
    let earlier = clusters::list(&site.app, &visitor.actor, &backwards).await?.items;
    Ok(earlier.get(usize::from(ROWS)).map(|cluster| cluster.id.to_string()).unwrap_or_default())
}

async fn list(State(site): State<Site>, visitor: Visitor, query: Fields) -> Outcome {
    let mut asked = query.tree(&[&NARROWING[..], &["sort", "order", "cursor"]].concat());
    match query.get("state") {
        None => asked.set("ended", Tree::bare(false)),
        Some(ALL) => asked.set("state", Tree::Null),
        Some(_) => {}
    }
    let mut filter: ClusterFilter = read_as(&asked)?;
    let (app, actor) = (&site.app, &visitor.actor);
    if query.is("format", "csv") {
        return Ok(csv_file("clusters", inventory::csv(app, actor, &filter).await?));
    }
    let counts = InventoryQuery {
        filter: ClusterFilter { sort: None, order: None, paging: Paging::first(500), ..filter.clone() },
        ..read_as(&query.tree(&["group_by"]))?
    };
    filter.paging.limit = Some(ROWS);
    let clusters = clusters::list(app, actor, &filter).await?;
    let is_whole = filter.paging.cursor.is_none() && clusters.next_cursor.is_none();
    let size = if is_whole { clusters.items.len() as i64 } else { inventory::size(app, actor, &filter).await? };
    let inventory = match size > 0 && (size <= MOST_SUMMED_UNASKED || counts.group_by.is_some()) {
        true => Some(inventory::count(app, actor, &counts).await?),
        false => None,
    };
    let previous = match clusters.items.first().filter(|_| filter.paging.cursor.is_some()) {
        Some(first) => Some(cursor_before(&site, &visitor, &filter, first).await?),
        None => None,
    };
    show(ListPage {
        size,
        inventory,
        unsettled: progress::unsettled(app, actor).await?,
        previous,
        frame: visitor.frame(),
        query: &query,
        sorting: filter.sorting(),
        accounts: lookup::visible_accounts(app, actor).await?,
        teams: teams::names(app, actor).await?,
        clusters,
    })
}
