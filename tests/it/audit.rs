//! Reading the audit log. `every_route` checks that changes and refusals get into it.

use serde_json::json;

use crate::{harness::*, pages::Browser};

#[tokio::test]
async fn the_log_can_be_searched_and_a_maintainer_sees_only_their_teams_part() {
    let muster = Muster::with_policy(json!({"max_nodes": 3})).await;
    let (ada, bo) =
        (muster.person("ada", "default", "member").await, muster.person("bo", "default", "maintainer").await);
    muster.succeeds(ada.post("/clusters", emr()).await).await;
    ada.post("/clusters/etl/scale", json!({"group": "core", "count": 9})).await.against_policy();
    ada.post("/clusters/etl/scale", json!({"group": "core", "count": "my-password"})).await.expect(422);

    let found = async |api: &Http, query: &str| -> Vec<String> {
        let entries = api.items(&format!("/audit?{query}")).await;
        entries.iter().map(|entry| format!("{} {}", text(&entry["action"]), text(&entry["outcome"]))).collect()
    };
    assert_eq!(
        found(&bo, "actor=ada").await,
        ["cluster.scale refused", "cluster.scale refused", "cluster.create done"]
    );
    assert_eq!(found(&muster.api, "action=cluster&outcome=refused").await.len(), 2);
    assert_eq!(found(&muster.api, "q=MAY HAVE 3 nodes&from=2020-01-01").await, ["cluster.scale refused"]);
    for nothing in ["q=my-password", "action=clu", "to=2020-01-01", "q=%25"] {
        assert_eq!(found(&muster.api, nothing).await, [""; 0], "{nothing}");
    }
    assert_eq!(found(&bo, "action=user").await, [""; 0]);
    assert_says(muster.api.get("/audit?from=yesterday").await.expect(422), "from");
}

#[tokio::test]
async fn the_export_has_every_entry_and_no_formula() {
    let muster = Muster::start().await;
    let hostile = "=HYPERLINK(\"x\"),\r\n<script>";
    muster.api.post("/tokens", json!({"name": hostile})).await.expect(201);
    let many = "INSERT INTO audit_log (actor, action, outcome, target, detail)
                SELECT 'admin', 'token.create', 'done', n::text, '{}' FROM generate_series(1, 1200) AS n";
    muster.database.run(many).await;

    let export = muster.api.get("/audit?action=token.create&format=csv").await;
    assert_says(export.header("content-disposition"), "audit.csv");
    let rows: Vec<_> = csv::Reader::from_reader(export.text.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[1200][6]), (1202, &*format!("'{hostile}")));
    let browser = Browser::signed_in(&muster).await;
    assert_eq!(browser.get("/audit?action=token.create&format=csv").await.text, export.text);
    let page = browser.get("/audit?q=HYPERLINK").await.text;
    assert!(page.contains("HYPERLINK") && !page.contains("<script>"));
}

#[tokio::test]
async fn not_even_sql_changes_the_log() {
    let muster = Muster::start().await;
    for statement in ["UPDATE audit_log SET actor = 'x'", "DELETE FROM audit_log", "TRUNCATE audit_log"] {
        let refusal = sqlx::raw_sql(statement).execute(&mut muster.database.connect().await).await.unwrap_err();
        assert_says(refusal, "append-only");
    }
}
