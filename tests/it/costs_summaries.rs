//! Reports that come from stored summaries, against the plain sum of the ledger.

use std::collections::BTreeMap;

use muster::app::costs::sum_past_days;
use serde_json::json;

use crate::harness::*;

/// 400 spans over 100 days, the same in every run. Some last for weeks, some are open, and some are of release 0.1.0.
const LEDGER: &str = "SELECT setseed(0.25);
    INSERT INTO usage_spans (resource_id, cluster_id, cluster, team_id, owner_id, account_id, kind, region, labels, simulated,
                             is_watched, run, hourly_cost, priced_nodes, unpriced_nodes, parts, started_at, ended_at)
    SELECT gen_random_uuid(), gen_random_uuid(), 'c-' || n, (SELECT id FROM teams ORDER BY name OFFSET n % 2 LIMIT 1),
           coalesce((SELECT id FROM users ORDER BY name OFFSET n % 3 LIMIT 1), '00000000-0000-0000-0000-000000000000'),
           (SELECT id FROM accounts WHERE name = 'aws-emr'), 'aws-emr', 'region-' || n % 5,
           CASE WHEN n % 7 < 5 THEN jsonb_build_object('env', 'env-' || n % 7) ELSE '{}' END, n % 4 = 0, n % 9 = 0,
           nullif('run-' || n % 11, 'run-0'), 3 * rate, 3, n % 2,
           CASE WHEN n % 13 > 0 THEN jsonb_build_array(
               jsonb_build_object('instance_type', 'large', 'count', 2, 'hourly', 2 * rate),
               jsonb_build_object('instance_type', 'small', 'spot', true, 'count', 1, 'hourly', rate),
               jsonb_build_object('instance_type', 'small', 'count', n % 2)) END,
           at, CASE WHEN n % 50 = 0 THEN 'infinity' ELSE least(now(), at + length) END
    FROM (SELECT n, now() - interval '100 days' * random() AS at, interval '40 days' * random() ^ 6 AS length, random() AS rate
          FROM generate_series(1, 400) AS n) AS drawn";

/// Each grouping, and its value in SQL for a span `s` on a `day`.
const GROUPINGS: [(&str, &str); 7] = [
    ("team", "(SELECT name FROM teams WHERE id = team_id)"),
    ("owner", "coalesce((SELECT name FROM users WHERE id = owner_id), 'unknown')"),
    ("region", "region"),
    ("run", "run"),
    ("label:env", "labels ->> 'env'"),
    ("day", "day::date::text"),
    ("month", "to_char(day, 'YYYY-MM')"),
];

async fn with_a_ledger() -> (Muster, Http) {
    let mut muster = Muster::start().await;
    muster.team("data").await;
    let ada = muster.person("ada", "data", "member").await;
    // The tests decide when days are summed.
    muster.settings.no_worker = true;
    muster.restart().await;
    muster.database.run(LEDGER).await;
    let ada = muster.api.as_bearer_of(ada.token.as_deref());
    (muster, ada)
}

async fn sum_up(muster: &Muster) {
    sum_past_days(muster.server().app()).await.unwrap();
}

/// Cost and node hours by the grouping's value.
async fn reported(api: &Http, query: &str) -> BTreeMap<String, [f64; 2]> {
    let line = |item: &serde_json::Value| {
        let value = item["group"].as_object().unwrap().values().next().unwrap().as_str().unwrap_or_default();
        (value.into(), ["cost", "node_hours"].map(|name| item[name].as_f64().unwrap_or_default()))
    };
    api.items(&format!("/costs?limit=500&{query}")).await.iter().map(line).collect()
}

async fn assert_equals_the_plain_sum(muster: &Muster, ada: &Http) {
    let hours_ago = |hours: i64| chrono::Utc::now() - chrono::TimeDelta::hours(hours);
    for (from, to) in [("%FT00:00:00Z", "%FT00:00:00Z"), ("%FT%TZ", "%FT%TZ")] {
        let (from, to) = (hours_ago(24 * 110).format(from), hours_ago(1).format(to));
        for (api, filter, condition) in [
            (&muster.api, "", "true"),
            (&muster.api, "&region=region-1", "region = 'region-1'"),
            (&muster.api, "&owner=unknown", "owner_id NOT IN (SELECT id FROM users)"),
            (&muster.api, "&label=env", "labels ? 'env'"),
            (ada, "", "team_id = (SELECT id FROM teams WHERE name = 'data')"),
        ] {
            for (grouping, value) in GROUPINGS {
                let plain = format!(
                    "SELECT json_build_array(coalesce({value}, ''), json_build_array(sum(hourly_cost * hours),
                                             sum((priced_nodes + unpriced_nodes) * hours)))::text
                     FROM usage_spans s, generate_series(date_trunc('day', started_at AT TIME ZONE 'UTC'),
                                                         least(ended_at, now()) AT TIME ZONE 'UTC', '1 day') AS day,
                          LATERAL (SELECT date_part('epoch', least(ended_at, '{to}', (day + '1 day') AT TIME ZONE 'UTC')
                                          - greatest(started_at, '{from}', day AT TIME ZONE 'UTC')) / 3600 AS hours) AS cut
                     WHERE hours > 0 AND {condition} GROUP BY {value}"
                );
                let plain = muster.database.texts(&plain).await;
                let plain: BTreeMap<String, [f64; 2]> =
                    plain.iter().map(|it| serde_json::from_str(it).unwrap()).collect();
                let query = format!("from={from}&to={to}&group_by={grouping}{filter}");
                let found = reported(api, &query).await;
                assert!(!plain.is_empty() && found.keys().eq(plain.keys()), "{query}: {found:?} {plain:?}");
                for (found, plain) in found.values().flatten().zip(plain.values().flatten()) {
                    assert!((found - plain).abs() < 1e-4, "{query}: {found} is not {plain}");
                }
            }
        }
    }
}

#[tokio::test]
async fn a_report_equals_the_plain_sum_before_and_after_each_correction_of_the_past() {
    let (muster, ada) = with_a_ledger().await;
    sum_up(&muster).await;
    assert_equals_the_plain_sum(&muster, &ada).await;
    for correction in [
        "UPDATE usage_spans SET ended_at = greatest(started_at, now() - interval '20 days') WHERE cluster IN ('c-50', 'c-100')",
        "UPDATE usage_spans SET team_id = (SELECT id FROM teams WHERE name = 'data'), region = 'moved' WHERE cluster LIKE 'c-1_'",
        "DELETE FROM usage_spans WHERE cluster LIKE 'c-2_'",
        "INSERT INTO usage_spans (resource_id, cluster_id, cluster, team_id, owner_id, account_id, kind, labels, simulated,
                                  hourly_cost, priced_nodes, unpriced_nodes, started_at, ended_at)
         SELECT resource_id, cluster_id, cluster, team_id, owner_id, account_id, kind, labels, simulated, 7, 1, 0,
                now() - interval '150 days', now() - interval '105 days' FROM usage_spans WHERE cluster = 'c-1'",
    ] {
        muster.database.run(correction).await;
        assert_equals_the_plain_sum(&muster, &ada).await;
        sum_up(&muster).await;
        assert_equals_the_plain_sum(&muster, &ada).await;
    }
}

#[tokio::test]
async fn summed_days_come_from_their_summary_and_give_the_same_report() {
    let (muster, _) = with_a_ledger().await;
    let [from, to] = [90, 2].map(|days| (chrono::Utc::now() - chrono::TimeDelta::days(days)).format("%F").to_string());
    let reports = async || {
        let mut all = Vec::new();
        for grouping in ["market,instance_type", "account,kind", "owner", "run", "label:env"] {
            let report = muster.api.get(&format!("/costs?from={from}&to={to}&group_by={grouping}")).await.expect(200);
            // Sums in another order differ in their last digit.
            let figures = |it: &serde_json::Value| {
                ["cost", "simulated_cost", "node_hours", "unpriced_node_hours"]
                    .map(|name| it[name].as_f64().map(|it| it as f32))
            };
            let items = report["items"].as_array().unwrap().iter().map(|item| json!([item["group"], figures(item)]));
            all.push(json!([report["leaves_out"], Vec::from_iter(items)]));
        }
        all
    };
    let from_the_ledger = reports().await;
    sum_up(&muster).await;
    muster.database.run("TRUNCATE usage_spans").await;
    assert_eq!(reports().await, from_the_ledger);
}

#[tokio::test]
async fn a_report_with_too_many_rows_is_refused_but_its_csv_file_has_them_all() {
    let muster = Muster::start().await;
    let spans = "INSERT INTO usage_spans (resource_id, cluster_id, cluster, team_id, owner_id, account_id, kind, labels, simulated,
                                          hourly_cost, priced_nodes, unpriced_nodes, started_at, ended_at)
                 SELECT id, id, 'c-' || n, id, id, id, 'aws-emr', '{}', false, 1, 1, 0, at, at + interval '2 hours'
                 FROM teams, generate_series(1, 25001) AS n, unnest('{2024-01-01 23:00Z, 2024-01-02 08:00Z}'::timestamptz[]) AS at";
    muster.database.run(spans).await;
    let query = "/costs?from=2024-01-01&to=2024-01-31&group_by=cluster,day";
    assert_says(muster.api.get(query).await.expect(422), "makes over 50000 rows");
    let csv = muster.api.get(&format!("{query}&format=csv")).await.text.replace('"', "");
    let count = |ending: &str| csv.lines().filter(|line| line.ends_with(ending)).count();
    assert_eq!(
        (csv.lines().count(), count(",2024-01-01,1,0,1,0"), count(",2024-01-02,3,0,3,0")),
        (50_003, 25_001, 25_001)
    );
}
