//! Anybody at the provider can set a tag. Also: adopting a watched cluster, moving a cluster, and `reads_costs`.

use super::*;

#[tokio::test]
async fn a_tag_gives_no_right_and_blocks_no_budget() {
    let muster = Muster::start().await;
    let dana = estate(&muster, json!({"read_only": false})).await;
    let cluster = muster.watched("spot").await;
    assert_eq!((text(&cluster["team"]), text(&cluster["owner"])), ("data", "dana"));
    let path = path_of(&cluster);
    dana.get(&path).await.expect(200);
    // Two teams share the account, so only an admin may adopt from it.
    dana.patch(&path, json!({"observe_only": false})).await.refused(403, "forbidden");
    dana.delete(&path).await.refused(403, "forbidden");
    dana.post(&format!("{path}/scale"), json!({"group": "core", "count": 3})).await.refused(403, "forbidden");
    let wes = muster.person("walt", "web", "maintainer").await;
    assert_eq!(wes.items("/clusters").await, Vec::<Value>::new());
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

    let policy = json!({"monthly_budget": 1, "max_nodes": 3, "max_clusters_per_user": 1, "max_hourly_cost": 1});
    muster.api.put("/teams/data/policy", policy).await.expect(200);
    assert!(number(&dana.get("/costs?team=data").await.expect(200)["total"]["cost"]) > 0.0);
    muster::app::policies::report_budgets(muster.server().app()).await.unwrap();
    assert!(muster.api.items("/events?limit=500").await.iter().all(|it| !text(&it["type"]).starts_with("budget.")));
    muster.succeeds(dana.post("/clusters", emr()).await).await;
    // Once it is managed, it counts.
    muster.api.patch(&path, json!({"observe_only": false})).await.against_policy();
}

#[tokio::test]
async fn one_request_adopts_a_watched_cluster_with_its_history() {
    let muster = Muster::start().await;
    estate(&muster, json!({"read_only": false})).await;
    let before = muster.watched("managed scaling").await;
    let (id, path) = (text(&before["id"]), path_of(&before));
    let spent = costs::total(&muster, &format!("cluster={id}")).await;
    let adopt = async || muster.api.patch(&path, json!({"observe_only": false})).await;
    let (first, second) = tokio::join!(adopt(), adopt());
    assert!([first.status, second.status].contains(&200), "{} {}", first.gist(), second.gist());
    for job in muster.api.items(&format!("/jobs?cluster={id}")).await {
        assert_eq!(muster.ended(&job).await["state"], "succeeded");
    }

    let after = muster.cluster(id).await;
    assert_eq!(["observe_only", "found_by_watch", "drifted"].map(|it| after[it].clone()), [false; 3].map(Value::from));
    assert_eq!(
        ["name", "created_at", "team"].map(|it| &after[it]),
        ["name", "created_at", "team"].map(|it| &before[it])
    );
    assert_eq!(muster.cloud.take_writes().await.0, ["AddTags"]);
    assert_near(costs::total(&muster, &format!("cluster={id}")).await, spent, 0.001);
    muster.has_event(id, "cluster.found").await;
    assert_eq!(muster.put(&after["document"]).await.expect(200)["job"], Value::Null);
    muster.succeeds(muster.api.delete(&path).await).await;
    muster.has_watched("aws").await;
    assert_eq!(muster.api.items("/clusters?q=managed+scaling").await.len(), 1);
}

#[tokio::test]
async fn a_move_needs_both_teams_the_account_and_room_and_leaves_past_costs() {
    let muster = Muster::start().await;
    muster.team("data").await;
    muster.api.post("/teams", json!({"name": "web"})).await.expect(201);
    let lead = muster.person("lead", "data", "maintainer").await;
    muster.succeeds(lead.post("/clusters", emr()).await).await;
    muster.pass_hours(10).await;
    let to_web = async || lead.patch("/clusters/etl", json!({"team": "web"})).await;
    assert_eq!(to_web().await.expect(422)["errors"][0]["path"], "team");
    muster.api.put("/teams/web/members/lead", json!({"role": "member"})).await.expect(200);
    to_web().await.refused(403, "forbidden");
    muster.api.put("/teams/web/members/lead", json!({"role": "maintainer"})).await.expect(200);
    assert_says(to_web().await.expect(422), "may not use the account");
    muster.set_account("aws-emr", json!({"teams": ["data", "web"]})).await;
    muster.api.put("/teams/web/policy", json!({"max_nodes": 2})).await.expect(200);
    to_web().await.against_policy();
    muster.api.put("/teams/web/policy", json!({"max_nodes": 3})).await.expect(200);

    let moved = to_web().await.expect(200);
    assert_eq!((&moved["team"], &moved["document"]["team"]), (&json!("web"), &json!("web")));
    assert_eq!(to_web().await.expect(200)["revision"], moved["revision"]);
    let is_retagged = |it: &Value| it["tags"].as_object().unwrap().values().any(|value| value == "web");
    eventually("the new tag", async || Some(muster.cloud.only().await).filter(is_retagged)).await;
    assert_eq!(muster.drift("etl").await, []);
    assert_near(costs::total(&muster, "team=data").await, 10.0 * number(&moved["hourly_cost"]), 0.01);
    assert!(costs::total(&muster, "team=web").await < 0.1);
}

#[tokio::test]
async fn a_watched_cluster_that_was_moved_no_longer_follows_its_tags() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    let cluster = muster.watched("spot").await;
    muster.api.patch(&path_of(&cluster), json!({"team": "default"})).await.expect(200);
    muster.cloud.meddle(&cluster, json!({"action": "tag", "key": "more", "value": "1"})).await;
    let read = muster.succeeds(muster.api.post(&format!("{}/refresh", path_of(&cluster)), "").await).await;
    assert_eq!(["team", "owner"].map(|it| text(&read[it])), ["default", "unknown"]);
    assert_eq!(read["labels"]["more"], "1");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn reads_costs_shows_all_costs_and_findings_and_nothing_else() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    let finance = muster.person("finance", "web", "viewer").await;
    assert_eq!(finance.items("/costs").await, Vec::<Value>::new());
    finance.patch("/users/finance", json!({"reads_costs": true})).await.refused(403, "forbidden");
    muster.api.patch("/users/finance", json!({"reads_costs": true})).await.expect(200);

    assert_eq!(finance.items("/costs").await.len(), 2);
    let findings =
        eventually("findings", async || Some(finance.items("/findings").await).filter(|it| !it.is_empty())).await;
    assert!(findings.iter().all(|it| it["document"].is_null()));
    assert_eq!(finance.items("/clusters").await, Vec::<Value>::new());
    let path = format!("/clusters/{}", text(&findings[0]["cluster_id"]));
    finance.get(&path).await.refused(404, "not_found");
    let dismissal = format!("{path}/findings/{}/dismissal", text(&findings[0]["type"]));
    finance.put(&dismissal, json!({"reason": "no"})).await.refused(404, "not_found");
    let page = crate::pages::Browser::signed_in_as(&muster, "finance").await.get("/savings").await;
    assert!(page.text.contains(text(&findings[0]["cluster"])) && !page.text.contains(&path), "{}", page.gist());
}

#[tokio::test]
async fn adopting_a_watched_cluster_brings_back_no_rule_that_its_page_did_not_show() {
    let muster = Muster::start().await;
    foreign(&muster, &with(&emr(), json!({"lifetime": {"idle": "1h"}}))).await;
    muster.set_account("aws-emr", json!({"watch": {"team": "default"}, "refresh_seconds": 1})).await;
    let adopted = muster.api.patch(&path_of(&muster.watched("etl").await), json!({"observe_only": false})).await;
    assert_eq!(adopted.expect(200)["document"]["lifetime"], Value::Null);
}

#[tokio::test]
async fn a_second_account_of_the_identity_gives_no_right_to_a_watched_record() {
    let muster = Muster::start().await;
    let dana = estate(&muster, json!({"read_only": false})).await;
    muster.api.post("/accounts", with(&muster.account("own", "aws-emr"), json!({"teams": ["data"]}))).await.expect(201);
    for (name, status) in [("managed scaling", 403), ("2024", 409)] {
        let request =
            json!({"account": "own", "name": "taken", "provider_id": muster.watched(name).await["provider_id"]});
        dana.post("/adoptions", request).await.expect(status);
    }
}

#[tokio::test]
async fn a_tag_that_would_make_a_name_clash_moves_nothing_and_stops_nothing() {
    let muster = Muster::start().await;
    estate(&muster, json!({"read_only": false})).await;
    let cluster = muster.watched("2024").await;
    muster.running(&with(&emr(), json!({"name": cluster["name"], "team": "data"}))).await;
    muster.cloud.meddle(&cluster, json!({"action": "tag", "key": "Team", "value": "data"})).await;
    let is_read = |it: &Value| it["labels"]["Team"] == "data";
    let read = eventually("the tag", async || Some(muster.cluster(text(&cluster["id"])).await).filter(is_read)).await;
    assert_eq!(read["team"], "default");
    muster.cloud.meddle(&cluster, json!({"action": "terminate"})).await;
    muster.reaches(text(&cluster["id"]), "terminated").await;
}
