//! Cost reports, as JSON, as CSV and as a page.

use serde_json::{Value, json};

use crate::{
    harness::{
        process::{python, run},
        *,
    },
    pages::Browser,
};

const HOSTILE: &str = "=cmd|<img src=x>";
const WINTER: &str = "from=2024-01-01&to=2024-02-29";

/// Three clusters in two teams, which ran around the end of January 2024. Returns the API as ada sees it, too.
async fn with_a_past() -> (Muster, Http) {
    let muster = Muster::start().await;
    muster.set_prices("aws-emr", &[("m5.xlarge", 1.0)]).await;
    muster.team("data").await;
    let ada = muster.person("ada", "data", "member").await;
    let named =
        |name: &str, team: &str, labels: Value| with(&emr(), json!({"name": name, "team": team, "labels": labels}));
    muster.succeeds(ada.post("/clusters", named("etl", "data", json!({"env": "prod"}))).await).await;
    muster.running(&named("secret", "default", json!({"project": "x"}))).await;
    let unknown = json!({"instance_type": "c5.xlarge"});
    let unknown = json!({"master_instance_group": unknown, "core_instance_group": unknown});
    muster.running(&with_spec(&named("rare", "data", json!({})), unknown)).await;

    let past = format!(
        "DELETE FROM usage_spans WHERE ended_at < 'infinity';
         UPDATE usage_spans SET started_at = '2024-01-31 22:00Z', ended_at = '2024-02-01 04:00Z';
         UPDATE usage_spans SET simulated = false, labels = labels || '{}', ended_at = '2024-02-02 00:00Z'
         WHERE cluster = 'secret'",
        json!({"env": HOSTILE, "<b>": "bold"})
    );
    muster.database.run(&past).await;
    (muster, ada)
}

/// Each row's values in the order of their names, with its cost.
async fn costs(api: &Http, query: &str) -> Value {
    let row =
        |item: &Value| item["group"].as_object().unwrap().values().chain([&item["cost"]]).cloned().collect::<Value>();
    api.items(&format!("/costs?{query}")).await.iter().map(row).collect()
}

#[tokio::test]
async fn a_report_is_clipped_grouped_filtered_and_paged() {
    let (muster, _) = with_a_past().await;
    let api = &muster.api;
    let figures = |cost: f64, simulated: f64, hours: f64, unpriced: f64| json!({"cost": cost, "simulated_cost": simulated, "node_hours": hours, "unpriced_node_hours": unpriced});
    let of_team = |team: &str, figures: Value| with(&figures, json!({"group": {"team": team}}));
    assert_eq!(
        api.get(&format!("/costs?{WINTER}")).await.expect(200),
        json!({
            "from": "2024-01-01T00:00:00Z", "to": "2024-03-01T00:00:00Z", "total": figures(96.0, 18.0, 114.0, 18.0),
            "leaves_out": [
                "18.0 node hours have no price, and are left out.",
                "96.0 node hours are without some of their disks, which had no price or were not counted yet.",
                muster_core::model::NEVER_COUNTED,
            ],
            "items": [of_team("data", figures(18.0, 18.0, 36.0, 18.0)), of_team("default", figures(78.0, 0.0, 78.0, 0.0))],
            "next_cursor": null,
        })
    );

    let by = async |rest: &str| costs(api, &format!("{WINTER}&group_by={rest}")).await;
    assert_eq!(by("cluster").await, json!([["etl", 18.0], ["rare", null], ["secret", 78.0]]));
    assert_eq!(by("day").await, json!([["2024-01-31", 12.0], ["2024-02-01", 84.0]]));
    assert_eq!(by("month,owner&cluster=etl").await, json!([["2024-01", "ada", 6.0], ["2024-02", "ada", 12.0]]));
    assert_eq!(by("label:env").await, json!([[null, null], [HOSTILE, 78.0], ["prod", 18.0]]));
    assert_eq!(
        by("Account,+kind&owner=admin&account=aws-emr&kind=aws-emr").await,
        json!([["aws-emr", "aws-emr", 78.0]])
    );
    let id = muster.cluster("secret").await["id"].clone();
    assert_eq!(by(&format!("team&cluster={}", text(&id))).await, json!([["default", 78.0]]));

    assert_eq!(costs(api, "to=2024-01-31").await, json!([["data", 6.0], ["default", 6.0]]));
    assert_eq!(costs(api, "from=2024-02-01T06:00:00+02:00&to=2024-02-01T04:30:00Z").await, json!([["default", 1.5]]));
    assert_eq!(api.get("/costs?from=&to=&group_by=").await.expect(200)["total"], figures(0.0, 0.0, 0.0, 0.0));

    let first = api.get(&format!("/costs?{WINTER}&group_by=label:env&limit=2")).await.expect(200);
    assert_eq!(first["total"]["cost"], 96.0);
    assert_eq!(by(&format!("label:env&cursor={}", text(&first["next_cursor"]))).await, json!([["prod", 18.0]]));
}

#[tokio::test]
async fn a_bad_request_names_each_parameter_and_the_page_keeps_what_was_typed() {
    let muster = Muster::start().await;
    let labels = (0..11).map(|number| format!("label:{number},")).collect::<String>();
    for (query, paths) in [
        ("from=soon&to=2024-13-01&group_by=colour", json!(["from", "to", "group_by"])),
        ("from=2020-01-01&to=2024-01-01&group_by=label:", json!(["from", "group_by"])),
        (&format!("group_by={labels}"), json!(["group_by"])),
        ("cursor=x", json!(["cursor"])),
    ] {
        let problem = muster.api.get(&format!("/costs?{query}")).await.refused(422, "invalid_request");
        assert_eq!(Value::from_iter(problem["errors"].as_array().unwrap().iter().map(|it| it["path"].clone())), paths);
    }
    let browser = Browser::signed_in(&muster).await;
    let page = browser.get("/costs?from=2024-02-02&to=2024-02-01&group_by=owner").await;
    page.expect(422);
    for words in ["must be before", r#"value="2024-02-02""#, r#"value="owner" selected"#] {
        assert_says(&page.text, words);
    }
    assert_says(browser.get("/costs").await.text, "Nothing ran in this range");
}

#[tokio::test]
async fn people_see_only_their_teams_and_labels_stay_text() {
    let (muster, ada) = with_a_past().await;
    assert_eq!(costs(&ada, WINTER).await, json!([["data", 18.0]]));
    assert_eq!(costs(&ada, &format!("{WINTER}&team=default")).await, json!([]));
    let browser = Browser::signed_in_as(&muster, "ada").await;
    for path in ["/costs", "/costs.csv"] {
        let seen = browser.get(&format!("{path}?{WINTER}&group_by=cluster")).await.text;
        assert!(seen.contains("etl") && !seen.contains("secret") && !seen.contains("project"), "{seen}");
    }

    let query = format!("{WINTER}&group_by=label:env");
    let csv = muster.api.get(&format!("/costs?{query}&format=csv&limit=1")).await;
    assert_eq!(csv.header("content-type"), "text/csv; charset=utf-8");
    assert_eq!(
        csv.text.lines().collect::<Vec<_>>(),
        [
            r#""label:env","cost","simulated_cost","node_hours","unpriced_node_hours""#,
            r#""","","",18,18"#,
            r#""'=cmd|<img src=x>",78,0,78,0"#,
            r#""prod",18,18,18,0"#,
        ]
    );
    let browser = Browser::signed_in(&muster).await;
    assert_eq!(browser.get(&format!("/costs.csv?{query}")).await.text, csv.text);
    let page = browser.get(&format!("/costs?{query}")).await.text;
    assert_says(&page, "<title>Feb 1, =cmd|&#60;img src=x&#62;: $72.00</title>");
    assert!(!page.contains("<img src=x") && !page.contains("<b>"), "{page}");
}

#[tokio::test]
async fn chromium_regroups_narrows_and_downloads() {
    let ((muster, _), home) = (with_a_past().await, tempfile::TempDir::new().unwrap());
    let more = "INSERT INTO usage_spans (resource_id, cluster_id, cluster, team_id, owner_id, account_id, kind, labels,
                                         simulated, hourly_cost, priced_nodes, unpriced_nodes, started_at, ended_at)
                SELECT resource_id, cluster_id, 'job-' || n, team_id, owner_id, account_id, kind, labels, simulated,
                       n / 10.0, 1, 0, started_at - n * interval '3 days', started_at - n * interval '1 day'
                FROM usage_spans, generate_series(1, 8) AS n WHERE cluster = 'etl'";
    muster.database.run(more).await;
    let screenshots = std::env::var_os("MUSTER_TEST_SCREENSHOTS");
    run(python("browser_costs.py", home.path()).arg(muster.sign_in_link().await).args(screenshots), "").await.exits(0);
}
