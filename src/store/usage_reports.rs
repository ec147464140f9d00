//! Sums over the ledger, with each span cut to the period.

use futures::{Stream, StreamExt};
use muster_core::{
    cost::Bundle,
    model::{CostFilter, Dimension, Period, Timestamp, UNKNOWN_USER},
};
use sqlx::Postgres;
use uuid::Uuid;

use super::{Db, Result};

type Query = sqlx::QueryBuilder<Postgres>;

/// Reading the labels of every span would take longer than the report itself.
const SPANS_WITH_LABEL_KEYS: u32 = 2000;

/// Which spans a report is about.
#[derive(Clone)]
pub struct Scope<'a> {
    /// `None` means all teams.
    pub teams: Option<Vec<Uuid>>,
    pub filter: &'a CostFilter,
    pub period: Period,
    /// Open spans count up to here, so that the parts of one report agree.
    pub now: Timestamp,
}

impl Scope<'_> {
    /// The dimensions that it filters by.
    pub fn filtered(&self) -> Vec<Dimension> {
        let CostFilter { cluster, label, .. } = self.filter;
        // Only the ledger has a cluster's id, and all of its labels.
        let of_ledger = cluster.as_ref().or(label.as_ref()).map(|_| Dimension::Cluster);
        let named = self.named().map(|(dimension, _)| dimension);
        named.chain(self.teams.as_ref().map(|_| Dimension::Team)).chain(of_ledger).collect()
    }

    fn named(&self) -> impl Iterator<Item = (Dimension, &String)> {
        let CostFilter { team, owner, account, kind, region, .. } = self.filter;
        let dimensions = [Dimension::Team, Dimension::Owner, Dimension::Account, Dimension::Kind, Dimension::Region];
        dimensions
            .into_iter()
            .zip([team, owner, account, kind, region])
            .filter_map(|(it, name)| Some((it, name.as_ref()?)))
    }
}

/// Begins a transaction in which the summaries and the ledger are of the same moment.
pub async fn snapshot(db: &mut Db) -> Result<sqlx::PgTransaction<'_>> {
    sqlx::Connection::begin_with(db, "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY").await
}

pub async fn now(db: &mut Db) -> Result<Timestamp> {
    sqlx::query_scalar("SELECT now()").fetch_one(db).await
}

/// The query for a report's spans, in bundles.
pub struct Bundles {
    query: Query,
    /// Otherwise its plan is not kept, since the best plan for a day is not the best for a year.
    is_of_one_cluster: bool,
}

impl Bundles {
    pub fn new(scope: &Scope<'_>, dimensions: &[Dimension]) -> Self {
        Self::with(scope, dimensions, name_of)
    }

    /// Teams, owners and accounts are given by their ids.
    pub fn by_ids(scope: &Scope<'_>, dimensions: &[Dimension]) -> Self {
        Self::with(scope, dimensions, |_, key| format!("{key}::text"))
    }

    /// Bundles with the same key follow each other.
    pub fn sorted(mut self) -> Self {
        self.query.push(" ORDER BY 1");
        self
    }

    fn with(scope: &Scope<'_>, dimensions: &[Dimension], name_of: fn(&Dimension, &str) -> String) -> Self {
        let dimensions: Vec<_> = dimensions.iter().filter(|dimension| !dimension.is_time()).collect();
        let keys: Vec<String> = (0..dimensions.len()).map(|index| format!("key{index}")).collect();
        let names: Vec<String> = std::iter::zip(&dimensions, &keys).map(|(it, key)| name_of(it, key)).collect();
        let sums = |hours: &str| format!("ARRAY[sum(cost * {hours}), sum(priced * {hours}), sum(unpriced * {hours})]");
        let mut query = Query::new(format!(
            "SELECT ARRAY[{}]::text[] AS key, first_day, last_day, simulated, lacks_disks, is_assumed, is_watched,
                    {} AS each_hour, {} AS before, {} AS after
             FROM (SELECT *, floor(since / 24)::integer AS first_day, ceil(until / 24)::integer - 1 AS last_day
                   FROM (SELECT s.simulated, s.lacks_disks, s.is_assumed, s.is_watched, ",
            names.join(", "),
            sums("1"),
            sums("(since - 24 * first_day)"),
            sums("(24 * (last_day + 1) - until)"),
        ));
        for (dimension, key) in std::iter::zip(&dimensions, &keys) {
            push_value(&mut query, dimension).push(format!(" AS {key}, "));
        }
        let hours_since_1970 = |query: &mut Query, cut: &str, bound: Timestamp, name: &str| {
            query.push(format!("date_part('epoch', {cut}, ")).push_bind(bound).push(format!(")) / 3600 AS {name}, "));
        };
        hours_since_1970(&mut query, "greatest(s.started_at", scope.period.from, "since");
        hours_since_1970(&mut query, "least(s.ended_at", scope.period.to.min(scope.now), "until");
        query.push(match dimensions.iter().any(|it| matches!(it, Dimension::Market | Dimension::InstanceType)) {
            true => {
                "CASE WHEN s.parts IS NULL THEN s.hourly_cost ELSE coalesce(p.hourly, 0) END AS cost,
                 CASE WHEN s.parts IS NULL THEN s.priced_nodes WHEN p.hourly IS NULL THEN 0 ELSE p.count END::float8 AS priced,
                 CASE WHEN s.parts IS NULL THEN s.unpriced_nodes WHEN p.hourly IS NULL THEN p.count ELSE 0 END::float8 AS unpriced
                 FROM usage_spans s LEFT JOIN LATERAL jsonb_to_recordset(s.parts)
                      AS p (instance_type text, spot boolean, count integer, hourly float8) ON true"
            }
            false => "s.hourly_cost AS cost, s.priced_nodes::float8 AS priced, s.unpriced_nodes::float8 AS unpriced FROM usage_spans s",
        });
        narrow(&mut query, scope);
        // `OFFSET 0` keeps PostgreSQL from working out a span's times again for each sum.
        query.push(" OFFSET 0) AS cut WHERE until > since OFFSET 0) AS dated GROUP BY ");
        query.push(keys.iter().map(|key| format!("{key}, ")).collect::<String>());
        query.push("first_day, last_day, simulated, lacks_disks, is_assumed, is_watched");
        let is_of_one_cluster = scope.filter.cluster.as_deref().is_some_and(|it| Uuid::try_parse(it).is_ok());
        Self { query, is_of_one_cluster }
    }

    pub fn read<'a>(&'a mut self, db: &'a mut Db) -> impl Stream<Item = Result<Bundle>> + Unpin + 'a {
        self.query.build_query_as().persistent(self.is_of_one_cluster).fetch(db).boxed()
    }
}

/// Whether a first look finds more than `most` values of the dimension. It is much quicker than adding them all up.
pub async fn has_more_values(db: &mut Db, scope: &Scope<'_>, dimension: &Dimension, most: usize) -> Result<bool> {
    let mut query = Query::new(format!("SELECT count(*) > {most} FROM (SELECT DISTINCT value FROM (SELECT "));
    push_value(&mut query, dimension).push(" AS value FROM usage_spans s");
    narrow(&mut query, scope);
    query.push(format!(" AND s.ended_at > s.started_at LIMIT {}) AS seen) AS different", 3 * most));
    query.build_query_scalar().persistent(false).fetch_one(db).await
}

/// The first `limit` label keys of the newest spans, sorted. Skips keys with a comma, which `group_by` cannot name.
pub async fn label_keys(db: &mut Db, scope: &Scope<'_>, limit: u16) -> Result<Vec<String>> {
    let mut query = Query::new("SELECT DISTINCT key FROM (SELECT s.labels FROM usage_spans s");
    narrow(&mut query, scope);
    query.push(" ORDER BY s.ended_at DESC LIMIT ").push(SPANS_WITH_LABEL_KEYS);
    query.push(") AS used, jsonb_object_keys(labels) AS key WHERE key NOT LIKE '%,%' ORDER BY key LIMIT ").push(limit);
    query.build_query_scalar().fetch_all(db).await
}

fn push_value<'q>(query: &'q mut Query, dimension: &Dimension) -> &'q mut Query {
    query.push(column_of(dimension));
    if let Dimension::Label(key) = dimension { query.push(" ->> ").push_bind(key) } else { query }
}

fn column_of(dimension: &Dimension) -> &'static str {
    match dimension {
        Dimension::Team => "s.team_id",
        Dimension::Owner => "s.owner_id",
        Dimension::Account => "s.account_id",
        Dimension::Kind => "s.kind",
        Dimension::Cluster => "s.cluster",
        Dimension::Run => "s.run",
        Dimension::ProviderName => "s.provider_name",
        Dimension::Region => "s.region",
        Dimension::Market => "CASE WHEN p.spot THEN 'spot' WHEN s.parts IS NOT NULL THEN 'on_demand' END",
        Dimension::InstanceType => "nullif(p.instance_type, '')",
        Dimension::Label(_) => "s.labels",
        Dimension::Day | Dimension::Month => "NULL",
    }
}

/// Spans are grouped by ids, so that a name is looked up once for each bundle.
pub(super) fn name_of(dimension: &Dimension, key: &str) -> String {
    match dimension {
        Dimension::Team => format!("(SELECT name FROM teams WHERE id = {key})"),
        Dimension::Owner => format!("coalesce((SELECT name FROM users WHERE id = {key}), '{UNKNOWN_USER}')"),
        Dimension::Account => format!("(SELECT name FROM accounts WHERE id = {key})"),
        _ => key.into(),
    }
}

fn narrow(query: &mut Query, scope: &Scope<'_>) {
    query.push(" WHERE s.ended_at > ").push_bind(scope.period.from);
    query.push(" AND s.started_at < ").push_bind(scope.period.to.min(scope.now));
    narrow_by_dimensions(query, scope, |dimension| column_of(dimension).into());
    let CostFilter { cluster, label, .. } = scope.filter;
    if let Some(cluster) = cluster {
        match Uuid::try_parse(cluster) {
            Ok(id) => query.push(" AND s.cluster_id = ").push_bind(id),
            Err(_) => query.push(" AND s.cluster = ").push_bind(cluster),
        };
    }
    super::search::narrow_by_label(query, "s.labels", label.as_deref());
}

/// The filters that the ledger and the summaries have in common.
pub(super) fn narrow_by_dimensions(query: &mut Query, scope: &Scope<'_>, column_of: impl Fn(&Dimension) -> String) {
    if let Some(teams) = &scope.teams {
        query.push(format!(" AND {} = ANY(", column_of(&Dimension::Team))).push_bind(teams).push(")");
    }
    for (dimension, name) in scope.named() {
        query.push(format!(" AND {} ", column_of(&dimension)));
        match dimension {
            Dimension::Owner if name == UNKNOWN_USER => query.push("= ").push_bind(Uuid::nil()),
            Dimension::Team => query.push("IN (SELECT id FROM teams WHERE name = ").push_bind(name).push(")"),
            Dimension::Owner => query.push("IN (SELECT id FROM users WHERE name = ").push_bind(name).push(")"),
            Dimension::Account => query.push("IN (SELECT id FROM accounts WHERE name = ").push_bind(name).push(")"),
            _ => query.push("= ").push_bind(name),
        };
    }
}
