//! The ledger's past days, added up ahead of time. Triggers on the ledger note which days have changed since.

use chrono::NaiveDate;
use futures::{Stream, StreamExt, TryStreamExt};
use muster_core::{
    cost::{Summand, Summary, SummedMonth},
    model::{Dimension, Period, Sums},
};
use serde_json::json;
use sqlx::{Postgres, QueryBuilder};

use super::{
    Db, Result,
    usage_reports::{Scope, name_of, narrow_by_dimensions},
};

/// The first day that is not summed yet. The hour lets every transaction end that wrote to the day before.
macro_rules! first_open_day {
    () => {
        "((now() - interval '1 hour') AT TIME ZONE 'UTC')::date"
    };
}

/// Only one worker sums at a time. Returns whether this one may, until its transaction ends.
pub async fn try_lock(db: &mut Db) -> Result<bool> {
    sqlx::query_scalar("SELECT pg_try_advisory_xact_lock('summed_months'::regclass::oid::bigint)").fetch_one(db).await
}

/// Marks the days that have changed as not summed, and adds the months that are missing.
pub async fn take_corrections(db: &mut Db) -> Result<()> {
    sqlx::query(concat!(
        "WITH taken AS (DELETE FROM usage_corrections RETURNING since),
              stale AS (SELECT least((SELECT min(since) FROM taken), coalesce((SELECT max(until) FROM summed_months),
                                     (SELECT (min(started_at) AT TIME ZONE 'UTC')::date FROM usage_spans))) AS since),
              cut AS (UPDATE summed_months SET until = greatest(month, since) FROM stale WHERE until > greatest(month, since))
         INSERT INTO summed_months (month, until)
         SELECT month, month FROM stale, generate_series(date_trunc('month', since::timestamp), ",
        first_open_day!(),
        "::timestamp, '1 month') AS month ON CONFLICT DO NOTHING"
    ))
    .execute(db)
    .await
    .map(drop)
}

/// The newest month that has days to sum, with the day up to which to sum.
pub async fn next_month(db: &mut Db) -> Result<Option<SummedMonth>> {
    sqlx::query_as(concat!(
        "SELECT month, wanted AS until FROM summed_months, least((month + interval '1 month')::date, ",
        first_open_day!(),
        ") AS wanted WHERE until < wanted ORDER BY month DESC LIMIT 1"
    ))
    .fetch_optional(db)
    .await
}

/// Empties the month. Each summary that `save` then stores counts as whole up to `until`.
pub async fn start_over(db: &mut Db, SummedMonth { month, until }: SummedMonth) -> Result<()> {
    let statement = "WITH emptied AS (DELETE FROM usage_summaries WHERE month = $1)
                     UPDATE summed_months SET until = $2, summaries = '{}' WHERE month = $1";
    sqlx::query(statement).bind(month).bind(until).execute(db).await.map(drop)
}

pub async fn save(db: &mut Db, month: NaiveDate, summary: &Summary, rows: impl Iterator<Item = Summand>) -> Result<()> {
    let name = summary.name();
    let json_of = |row: Summand| {
        let (days, sums): (Vec<_>, Vec<_>) = row.days().map(|(day, sums)| (day, sums.to_array())).unzip();
        json!({"key": row.key(), "days": days, "sums": sums.as_flattened()}).to_string()
    };
    sqlx::query(
        "WITH listed AS (UPDATE summed_months SET summaries = summaries || $2 WHERE month = $1)
         INSERT INTO usage_summaries (month, summary, key, days, sums)
         SELECT $1, $2, key, days, sums FROM unnest($3::text[]) AS sent, json_populate_record(NULL::usage_summaries, sent::json)",
    )
    .bind(month)
    .bind(name)
    .bind(rows.map(json_of).collect::<Vec<_>>())
    .execute(db)
    .await
    .map(drop)
}

/// The months that have the summary, in order, each up to the first day that has changed since.
pub async fn months_with(db: &mut Db, summary: &Summary) -> Result<Vec<SummedMonth>> {
    let query = "SELECT month, least(until, (SELECT min(since) FROM usage_corrections)) AS until FROM summed_months
                 WHERE $1 = ANY(summaries) ORDER BY month";
    sqlx::query_as(query).bind(summary.name()).fetch_all(db).await
}

/// The query for a report's rows in a summary, which must have all the dimensions that the report groups and filters by.
pub struct Summed {
    query: QueryBuilder<Postgres>,
    period: Period,
}

impl Summed {
    pub fn new(scope: &Scope<'_>, dimensions: &[Dimension], summary: &Summary) -> Self {
        let column = |dimension: &Dimension| {
            let index = 1 + summary.0.iter().take_while(|it| *it != dimension).count();
            let is_id = matches!(dimension, Dimension::Team | Dimension::Owner | Dimension::Account);
            format!("s.key[{index}]{}", if is_id { "::uuid" } else { "" })
        };
        let names: Vec<_> = dimensions.iter().filter(|it| !it.is_time()).map(|it| name_of(it, &column(it))).collect();
        let mut query =
            QueryBuilder::new(format!("SELECT ARRAY[{}]::text[], days, sums FROM usage_summaries s", names.join(", ")));
        query.push(" WHERE summary = ").push_bind(summary.name());
        query.push(" AND month > ").push_bind(scope.period.first_day()).push(" - 31");
        query.push(" AND month <= ").push_bind(scope.period.last_day());
        narrow_by_dimensions(&mut query, scope, column);
        Self { query, period: scope.period }
    }

    pub fn read<'a>(&'a mut self, db: &'a mut Db) -> impl Stream<Item = Result<Summand>> + Unpin + 'a {
        let wanted = self.period.first_day()..=self.period.last_day();
        let cut = move |(key, days, sums): (_, Vec<NaiveDate>, Vec<f64>)| {
            let all = days.into_iter().zip(sums.as_chunks().0.iter().copied().map(Sums::from_array));
            Summand::Days { key, days: all.filter(|(day, _)| wanted.contains(day)).collect() }
        };
        self.query.build_query_as().fetch(db).map_ok(cut).boxed()
    }
}
