//! A cluster's page and the lists say what is so, and their buttons do what they show.

use serde_json::json;

use super::{Form, html::links, why_disabled};
use crate::{harness::*, pages::Browser, steps::LONG};

fn refusal() -> serde_json::Value {
    json!({"reject": {"code": "ValidationException", "message": "Not today"}})
}

async fn refresh(muster: &Muster) -> serde_json::Value {
    muster.succeeds(muster.api.post("/clusters/etl/refresh", "").await).await
}

#[tokio::test]
async fn a_stale_page_reverts_no_drift_that_it_did_not_show() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with(&emr(), json!({"labels": {"env": "prod"}}))).await;
    muster.cloud.meddle(&cluster, json!({"action": "tag", "key": "env", "value": "test"})).await;
    refresh(&muster).await;
    let browser = Browser::signed_in(&muster).await;
    let stale = browser.form("/clusters/etl", "Revert").await;
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 12})).await;
    refresh(&muster).await;

    let refused = browser.submit(&stale).await;
    assert!(refused.status == 412 && refused.text.contains("<ins>12</ins>"), "{}", refused.gist());
    assert_eq!(group(&muster.cloud.only().await, "core")["requested"], 12);
    assert_eq!(browser.press(&refused, "Accept").await.status, 200);
    assert_eq!(muster.cluster("etl").await["drifted"], false);
}

#[tokio::test]
async fn a_large_rise_in_cost_is_confirmed_and_a_small_one_is_not() {
    let muster = Muster::with_policy(json!({})).await;
    muster.running(&emr()).await;
    let browser = Browser::signed_in(&muster).await;
    let question = browser.submit(&browser.form("/clusters/etl", "Scale core").await.with("count", 50)).await;
    assert_says(&question.text, "from $3.00 to $51.00 an hour");
    assert_eq!(muster.cluster("etl").await["revision"], 1);

    browser.submit(&browser.form("/clusters/etl", "Scale core").await.with("count", 4)).await;
    assert_eq!(group(&muster.cluster("etl").await, "core")["desired"], 4);
    browser.press(&question, "Scale").await;
    assert_eq!(group(&muster.cluster("etl").await, "core")["desired"], 50);
}

#[tokio::test]
async fn a_shrink_is_confirmed_if_it_is_large_or_the_box_did_not_show_the_size() {
    let muster = Muster::start().await;
    let cluster = muster.running(&emr_of("etl", 4)).await;
    let browser = Browser::signed_in(&muster).await;
    let size_box = async |count: u32| browser.form("/clusters/etl", "Scale core").await.with("count", count);
    let stale = size_box(5).await;
    muster.succeeds(muster.scale("etl", "core", 40).await).await;
    assert_says(browser.submit(&stale).await.text, "The box showed 4, but the group has 40 now");
    assert_says(browser.submit(&size_box(4).await).await.text, "Scale core of etl from 40 to 4?");

    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 45})).await;
    refresh(&muster).await;
    let question = browser.submit(&size_box(41).await).await;
    assert_says(&question.text, "from 45 to 41?");
    assert_eq!(muster.cluster("etl").await["revision"], 2);
    browser.press(&question, "Scale").await;
    eventually("the shrink", async || (group(&muster.cluster("etl").await, "core")["running"] == 41).then_some(()))
        .await;
    browser.submit(&size_box(39).await).await;
    assert_eq!(group(&muster.cluster("etl").await, "core")["desired"], 39);
}

#[tokio::test]
async fn a_fleet_counts_as_nodes_in_the_tile_and_the_list_and_as_units_in_its_row() {
    let muster = Muster::start().await;
    let fleets = document_in(&file("examples/aws-emr/fleets.yaml"));
    let cluster = muster.running(&with(&fleets, json!({"name": "etl"}))).await;
    let sum = |key: &str| cluster["groups"].as_array().unwrap().iter().map(|it| it[key].as_u64().unwrap()).sum::<u64>();
    let ledger = muster
        .database
        .texts("SELECT (priced_nodes + unpriced_nodes)::text FROM usage_spans WHERE ended_at = 'infinity'")
        .await;
    let nodes = sum("running_nodes");
    assert!(nodes < sum("running") && ledger == [nodes.to_string()], "{ledger:?} {cluster}");
    let browser = Browser::signed_in(&muster).await;
    assert_says(browser.get("/clusters").await.text, &format!("<td>{nodes} of {nodes}</td>"));
    let page = browser.get("/clusters/etl").await.text;
    assert_says(&page, &format!("<strong>{nodes} of {nodes}</strong>"));
    assert_says(&page, " units<");
}

#[tokio::test]
async fn a_failure_keeps_its_notice_after_a_refresh_and_marks_the_list() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.cloud.fail_once("ModifyInstanceGroups", refusal()).await;
    muster.fails(muster.scale("etl", "core", 3).await).await;
    refresh(&muster).await;
    let browser = Browser::signed_in(&muster).await;
    assert_says(browser.get("/clusters").await.text, ">scale failed</span>");
    let page = browser.get("/clusters/etl").await;
    assert_says(&page.text, "<strong>Scale failed</strong>");
    assert_eq!(browser.press(&page, "Retry").await.status, 200);

    muster.cloud.fail("ListInstances", refusal(), 100).await;
    let nodes = browser.get("/clusters/etl/nodes").await;
    assert!(nodes.text.contains("Not today") && nodes.text.contains(r#"aria-label="Cluster""#), "{}", nodes.gist());
}

#[tokio::test]
async fn protection_disables_terminate_and_holds_the_end() {
    let muster = Muster::start().await;
    let cluster = muster.running(&with(&emr(), json!({"lifetime": {"max_age": "12h"}}))).await;
    let browser = Browser::signed_in(&muster).await;
    for page in ["/clusters/etl", "/clusters"] {
        assert_says(browser.get(page).await.text, "at its maximum age");
    }
    muster.cloud.meddle(&cluster, json!({"action": "protect", "on": true})).await;
    refresh(&muster).await;
    for page in ["/clusters/etl", "/clusters/etl/terminate"] {
        assert_says(why_disabled(&browser.get(page).await, "Terminate"), "Termination protection");
    }
    for page in ["/clusters/etl", "/clusters"] {
        assert_says(browser.get(page).await.text, "Not while protected");
    }
}

#[tokio::test]
async fn a_step_shows_its_warnings_and_has_an_unknown_outcome_once_its_cluster_is_forgotten() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let browser = Browser::signed_in(&muster).await;
    let form = browser.form("/clusters/etl/new-step", "Submit").await.with("name", "load").with("type", "pyspark");
    let page = browser.submit(&form.with("file", "load.py").with("args", LONG)).await;
    assert_says(&page.text, "is not uploaded");
    let state = async || muster.api.get("/clusters/etl/steps/load").await.expect(200)["state"].take();
    eventually("the step's start", async || (state().await == "running").then_some(())).await;
    assert_says(browser.press(&page, "Cancel").await.text, "Cancel the step load?");

    muster.api.patch("/clusters/etl", json!({"observe_only": true})).await.expect(200);
    assert_says(why_disabled(&browser.get("/clusters/etl/steps/load").await, "Cancel"), "only watches");
    muster.forget("etl").await;
    eventually("the step's close", async || (state().await != "running").then_some(())).await;
    let page = browser.get("/clusters/etl").await.text;
    assert_says(&page, "It still runs at the provider, and is billed.");
    assert_eq!(page.matches("<strong>unknown</strong>").count(), 2);
    assert!(!browser.get("/jobs?type=step").await.text.contains("badge state cancelled"));
    assert!(
        !page.contains("$0.00/h") && !page.contains("badge state cancelled") && !page.contains(">Ended<"),
        "{page}"
    );
}

#[tokio::test]
async fn a_create_that_was_cancelled_too_late_says_what_came_of_it_and_offers_to_terminate() {
    let muster = Muster::start().await;
    muster.cloud.freeze().await;
    let job = muster.api.post("/clusters", emr()).await.expect(202)["job"].clone();
    muster.has_event("etl", "call.sent").await;
    let browser = Browser::signed_in(&muster).await;
    browser.submit(&browser.form("/clusters/etl", "Cancel").await).await;
    muster.ended(&job).await;
    let page = browser.get("/clusters/etl").await.text;
    for words in ["already had the request", "The cluster is creating now", ">Terminate it</a>"] {
        assert_says(&page, words);
    }
}

#[tokio::test]
async fn a_hold_on_the_autoscaler_is_ended_from_the_page() {
    let muster = Muster::start().await;
    muster.running(&with(&emr(), json!({"autoscaling": [{"group": "core", "min": 2, "max": 9}]}))).await;
    muster
        .succeeds(muster.api.post("/clusters/etl/scale", json!({"group": "core", "count": 4, "hold": "1d"})).await)
        .await;
    let browser = Browser::signed_in(&muster).await;
    let page = browser.submit(&browser.form("/clusters/etl", "End the hold").await).await;
    assert!(Form::all_on(&page).iter().all(|form| form.button != "End the hold"));
    assert!(muster.outlook().await["groups"][0]["held_until"].is_null());
}

#[tokio::test]
async fn jobs_can_be_told_apart_and_the_timeline_says_each_thing_once() {
    let muster = Muster::start().await;
    let id = muster.running(&emr()).await["id"].clone();
    for count in [3, 4] {
        muster.succeeds(muster.scale("etl", "core", count).await).await;
    }
    let browser = Browser::signed_in(&muster).await;
    let jobs = browser.get(&format!("/jobs?cluster={}&type=scale", text(&id))).await.text;
    assert_eq!(
        ["core to 3", "core to 4", "<h1>etl</h1>", ">Create"].map(|it| jobs.contains(it)),
        [true, true, true, false]
    );
    assert_says(browser.get("/jobs?state=failed").await.text, "Nothing matches");

    let page = browser.get("/clusters/etl").await.text;
    let counts = ["Revision 3: core to 4", "Scale succeeded", "Scale queued", ">Updating<", ">Running</span>"];
    assert_eq!(
        counts.map(|it| page.split("<h2>Timeline").nth(1).unwrap().matches(it).count()),
        [1, 2, 0, 0, 0],
        "{page}"
    );
}

#[tokio::test]
async fn spent_so_far_links_to_the_clusters_whole_life() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.database.run("UPDATE clusters SET created_at = now() - interval '40 days'").await;
    let page = Browser::signed_in(&muster).await.get("/clusters/etl").await;
    let link = links(&page).into_iter().find(|link| link.starts_with("/costs?cluster")).unwrap();
    assert_says(link, &format!("from={}", &text(&muster.cluster("etl").await["created_at"])[..10]));
}

#[tokio::test]
async fn the_list_has_a_count_and_a_way_back() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    for number in 0..105 {
        muster.api.post("/clusters", emr_of(&format!("c{number:03}"), 1)).await.expect(202);
    }
    let browser = Browser::signed_in(&muster).await;
    let mut page = browser.get("/clusters?sort=name").await;
    for (button, first) in [("Next", "c050"), ("Next", "c100"), ("Previous", "c050"), ("Previous", "c000")] {
        let href = page.text.split(&format!("\">{button} page<")).next().unwrap().rsplit('"').next().unwrap();
        page = browser.get(&super::html::plain(href)).await;
        assert_eq!(
            page.text.split("</a> <span class=\"badge simulated").next().unwrap().rsplit('>').next(),
            Some(first)
        );
        assert_says(&page.text, "105 clusters");
    }
    assert!(!page.text.contains("Previous page"));
}

#[tokio::test]
async fn a_withdrawn_request_says_why() {
    let muster = Muster::with_policy(json!({"approval_above_hourly_cost": 5})).await;
    muster.running(&emr()).await;
    let waiting = muster.scale("etl", "core", 9).await.expect(202)["job"]["id"].clone();
    muster.scale("etl", "core", 3).await.expect(202);
    let page = Browser::signed_in(&muster).await.get(&format!("/approvals/{}", text(&waiting))).await;
    assert_says(page.text, "The cluster changed before this was approved.");
}
