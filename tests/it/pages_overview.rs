//! The overview, the list of clusters, and the seed that fills them.

use serde_json::json;

use crate::{
    harness::{process::Shell, *},
    pages::Browser,
};

/// The links in a part of a page that have this start.
fn names(page: &str, start: &str) -> Vec<String> {
    page.split(start).skip(1).map(|rest| rest.split(['>', '<']).nth(1).unwrap().into()).collect()
}

async fn attention(browser: &Browser) -> Vec<String> {
    let page = browser.get("/").await.text;
    let section = page.split_once(r#"id="attention""#).map_or("", |(_, rest)| rest.split("</section>").next().unwrap());
    let badges = names(section, r#"<span class="badge"#);
    badges.iter().zip(names(section, r#"<a class="name""#)).map(|(badge, name)| format!("{badge}: {name}")).collect()
}

#[tokio::test]
async fn a_seeded_team_has_every_sort_of_worry_and_each_person_sees_their_own() {
    let (shell, said) = Shell::seeded().await;
    let muster = &shell.muster;
    assert_says(said, "/invitation?token=");
    muster.has_watched("aws-estate").await;
    let clusters = muster.api.items("/clusters?limit=500").await;
    assert_says(shell.run("sandbox seed").await.exits(0).out, "Waiting for 0 clusters");
    assert_eq!((clusters.len(), muster.api.items("/clusters?limit=500").await.len()), (9 + 54, 9 + 54));
    muster.drift("reporting").await;
    let admin = Browser::signed_in(muster).await;
    let shrinking = admin.get("/clusters/reporting/scale?group=core&count=4").await.text;
    assert_eq!(shrinking, "−$0.621/h, to $1.49/h in all", "from the 6 that run, not the 3 of the document");
    muster.cloud.fail_once("cce.UpdateNodePool", json!({"reject": {"code": "CCE.01400001", "message": "No."}})).await;
    muster.fails(muster.scale("executors", "pool", 5).await).await;

    let all = [
        "account broken: aws-legacy",
        "failed: upgrade-trial",
        "job failed: executors",
        "awaits approval: year-end-backfill",
        "expiring: churn-notebook",
        "drifted: reporting",
    ];
    assert_eq!(attention(&admin).await, all);
    // Neither the one that failed nor the one that awaits approval is counted as running.
    assert_says(admin.get("/").await.text, "Clusters running</span><strong>16</strong>");
    let analyst = Browser::signed_in_as(muster, "analyst").await;
    assert_eq!(attention(&analyst).await, [all[4]]);
    let page = analyst.get("/").await.text;
    assert!(page.contains("of $900.00") && !page.contains("data-platform") && !page.contains("warehouse-etl"));

    muster.succeeds(muster.scale("executors", "pool", 4).await).await;
    muster.revert("reporting").await;
    assert_eq!(attention(&admin).await, [all[0], all[1], all[3], all[4]]);
}

#[tokio::test]
async fn seeding_refuses_an_installation_with_a_real_account() {
    let shell = Shell::new().await;
    shell.muster.set_account("aws-emr", json!({"simulated": false})).await;
    assert_says(shell.run("sandbox seed").await.exits(1).err, "`aws-emr` is a real account");
    assert_eq!(shell.muster.api.items("/teams").await.len(), 1);
}

#[tokio::test]
async fn clusters_sort_across_pages_and_the_address_keeps_what_was_asked() {
    let muster = Muster::start().await;
    for (name, core, age) in [("b", 3, None), ("c", 1, Some("2h")), ("a", 3, Some("1h")), ("d", 2, None)] {
        let own = json!({"description": format!("for_{name}"), "lifetime": age.map(|age| json!({"max_age": age}))});
        muster.running(&with(&emr_of(name, core), own)).await;
    }
    let orders = [
        ("", "dacb"),
        ("sort=name", "abcd"),
        ("sort=name&order=desc", "dcba"),
        ("sort=hourly_cost", "abdc"),
        ("sort=expires_at", "acbd"),
    ];
    for (query, expected) in orders {
        let (mut seen, mut cursor) = (String::new(), Some(String::new()));
        while let Some(after) = cursor {
            let page = muster.api.get(&format!("/clusters?limit=1&{query}&cursor={after}")).await.expect(200);
            seen += text(&page["items"][0]["name"]);
            cursor = page["next_cursor"].as_str().map(Into::into);
        }
        assert_eq!(seen, expected, "{query}");
    }

    muster.succeeds(muster.api.delete("/clusters/d").await).await;
    let browser = Browser::signed_in(&muster).await;
    let listed = async |query: &str| {
        names(&browser.get(&format!("/clusters?{query}")).await.text, r#"<a href="/clusters/"#).concat()
    };
    assert_eq!(
        [listed("sort=name").await, listed("state=all&sort=name").await, listed("state=terminated").await],
        ["abc", "abcd", "d"]
    );
    assert_eq!([listed("kind=gcp-dataproc").await, listed("owner=admin&q=for_b").await], ["", "b"]);
    let page = browser.get("/clusters?owner=admin&sort=name").await.text.replace("&#38;", "&");
    assert_says(page, r#"aria-sort="ascending"><a href="/clusters?owner=admin&sort=name&order=desc">"#);
    assert_says(browser.get("/clusters?sort=size").await.text, "expected one of name, state");
}

#[tokio::test]
async fn each_role_finds_its_own_work_first() {
    let muster = Muster::start().await;
    let analyst = muster.person("ada", "default", "member").await;
    muster.api.post("/users", json!({"name": "finance", "reads_costs": true})).await.expect(201);
    let [ada, finance] = [Browser::signed_in_as(&muster, "ada").await, Browser::signed_in_as(&muster, "finance").await];
    assert_says(finance.get("/").await.text, "Nothing has been spent this month");
    muster.running(&emr_of("of-admin", 2)).await;
    assert_says(ada.get("/").await.text, "You have no cluster and no run");

    muster.succeeds(analyst.post("/clusters", emr_of("notebook", 2)).await).await;
    let run = json!({"name": "nightly", "steps": [{"name": "a", "type": "jar", "file": "s3://etl/a.jar"}]});
    muster.ended(&analyst.post("/runs", with(&emr(), run)).await.expect(202)["run"]).await;
    let page = ada.get("/").await.text;
    let own = page.split_once(r#"id="yours""#).unwrap().1.split_once(r#"id="totals""#).unwrap().0;
    assert_eq!(names(own, r#"<a class="name""#), ["notebook", "nightly"]);
    assert_eq!(names(own, r#"<span class="badge"#), ["running", "succeeded"]);

    let page = finance.get("/").await.text;
    let menu = page.split_once("<nav").unwrap().1.split_once("</nav>").unwrap().0;
    assert_eq!(names(menu, "<a "), ["Overview", "Costs", "Savings", "Settings"]);
    assert!(page.contains("Spend this month") && !page.contains("Clusters running"), "{page}");
}
