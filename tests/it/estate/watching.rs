//! What `watch` brings in, and how those clusters follow the provider.

use super::*;
use crate::every_kind::{for_each_kind, minimal};

#[tokio::test]
async fn all_that_vendors_clients_start_appears_once_with_its_team_and_owner() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    let (clusters, items) = (muster.api.items("/clusters?limit=500").await, muster.cloud.inventory().await);
    assert_eq!((clusters.len(), items.len()), (15, 15));
    for item in &items {
        let is_it = |it: &&Value| it["provider_id"] == item["id"] && it["region"] == item["region"];
        let cluster = clusters.iter().find(is_it).unwrap_or_else(|| panic!("{item} is missing"));
        assert_eq!(format!("{}_{}", text(&cluster["team"]), text(&cluster["owner"])), item["tags"]["expect"], "{item}");
        assert_eq!((&cluster["provider_name"], &cluster["labels"]["expect"]), (&item["name"], &item["tags"]["expect"]));
        let state = if item["ended"] == true { "terminated" } else { "running" };
        let standing = ["state", "observe_only", "drifted", "gaps"].map(|field| cluster[field].clone());
        assert_eq!(standing, [json!(state), json!(true), json!(false), json!([])], "{cluster}");
        let running =
            |it: &Value| it["groups"].as_array().unwrap().iter().map(|it| number(&it["running"])).sum::<f64>();
        assert_eq!(running(cluster), running(item), "{cluster}");
    }
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn each_kind_is_watched_until_it_ends() {
    for_each_kind(async |muster, kind| {
        let name = kind.about().name;
        let theirs = foreign(&muster, &minimal(kind)).await;
        muster.remove_accounts().await;
        muster.watch("look", name, json!({})).await;
        let [cluster] = &muster.api.items("/clusters?ended=false").await[..] else { panic!("{name}: not one cluster") };
        assert_eq!((&cluster["provider_id"], text(&cluster["state"])), (&theirs["provider_id"], "running"), "{name}");
        let sizes =
            |it: &Value| Vec::from_iter(it["groups"].as_array().unwrap().iter().map(|it| it["running"].clone()));
        assert_eq!(sizes(cluster), sizes(&theirs), "{name}");

        muster.cloud.meddle(cluster, json!({"action": "terminate"})).await;
        muster.reaches(text(&cluster["id"]), "terminated").await;
        assert_eq!(muster.api.items("/clusters?observe_only=true").await.len(), 1, "{name}");
        assert_eq!(muster.cloud.take_writes().await.0, [""; 0], "{name}");
    })
    .await;
}

#[tokio::test]
async fn a_watched_cluster_follows_its_size_and_its_tags_without_drift() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    let cluster = muster.watched("2024").await;
    let id = text(&cluster["id"]);
    muster.cloud.meddle(&cluster, json!({"action": "resize", "group": "core", "count": 7})).await;
    muster.cloud.meddle(&cluster, json!({"action": "tag", "key": "Team", "value": "Data"})).await;
    let has_followed = |it: &Value| it["team"] == "data" && group(it, "core")["running"] == 7;
    let now = eventually("the change", async || Some(muster.cluster(id).await).filter(has_followed)).await;
    assert_eq!((&now["owner"], &now["drifted"]), (&json!("dana"), &json!(false)));
    assert_near(number(&now["hourly_cost"]), number(&cluster["hourly_cost"]) * 8.0 / 3.0, 1e-4);
}

#[tokio::test]
async fn two_accounts_of_one_identity_show_a_cluster_once_and_a_managed_one_is_not_watched() {
    let muster = Muster::start().await;
    muster.running(&with(&emr(), json!({"name": "own"}))).await;
    foreign(&muster, &emr()).await;
    tokio::join!(muster.watch("one", "aws-emr", json!({})), muster.watch("two", "aws-emr", json!({})));
    let all = muster.api.items("/clusters?ended=false&sort=name").await;
    assert_eq!(
        Vec::from_iter(all.iter().map(|it| it["found_by_watch"].clone())),
        [true, false].map(Value::from),
        "{all:?}"
    );
    // The read-only accounts do not make the choice of an account unclear.
    muster.api.post("/plans", emr()).await.expect(200);
}

#[tokio::test]
async fn a_create_in_doubt_is_never_taken_for_a_foreign_cluster() {
    for_each_kind(async |muster, kind| {
        let name = kind.about().name;
        muster.running(&with(&minimal(kind), json!({"name": "first"}))).await;
        let another = with(&minimal(kind), json!({"name": "probe"}));
        muster.succeeds(muster.api.post("/clusters", another).await).await;
        let create = muster.cloud.take_writes().await.0.remove(0);
        muster.watch("look", name, json!({})).await;

        // The cluster is there and listed for several rounds, and Muster has not heard of it.
        muster.cloud.fail_once(&create, json!({"delay": {"ms": 4000}})).await;
        muster.succeeds(muster.api.post("/clusters", minimal(kind)).await).await;
        muster.cloud.fail_once(&create, json!("drop_reply")).await;
        muster.succeeds(muster.api.post("/clusters", with(&minimal(kind), json!({"name": "lost"}))).await).await;
        muster.has_watched("look").await;
        let all = muster.api.items("/clusters").await;
        assert!(all.len() == 4 && all.iter().all(|it| it["observe_only"] == false), "{name}: {all:?}");
    })
    .await;
}

#[tokio::test]
async fn a_denied_region_is_shown_with_its_fix_and_the_other_goes_on() {
    let muster = Muster::start().await;
    foreign(&muster, &emr()).await;
    let fault = json!({"operation": "ListClusters", "effect": denied(), "times": 100_000, "region": "eu-west-1"});
    muster.cloud.control(Method::POST, "/faults", fault).await;
    muster.watch("look", "aws-emr", json!({"regions": ["eu-west-1"]})).await;
    let regions = muster.has_watched("look").await;
    let abroad = regions.iter().find(|it| it["region"] == "eu-west-1").unwrap();
    assert_says(&abroad["problems"][0]["message"], "Cannot list the clusters in eu-west-1");
    assert_says(&abroad["problems"][0]["fix"], "muster account permissions aws-emr --read-only");
    assert_eq!(muster.watched("etl").await["state"], "running");
    assert_eq!(muster.api.get("/accounts/look").await.expect(200)["status"]["state"], "ok");
    let member = muster.person("dana", "default", "member").await;
    assert_says(&member.get("/inventory").await.expect(200)["leaves_out"], "1 watched region");
    assert_says(&member.get("/findings").await.expect(200)["leaves_out"], "1 watched region");
    assert_says(&muster.api.get("/costs").await.expect(200)["leaves_out"], "may lack clusters of 1 watched region");

    muster.cloud.clear_faults().await;
    let is_well = |it: &Value| it["complete"] == true && it["problems"] == json!([]);
    eventually("the region", async || muster.has_watched("look").await.iter().all(is_well).then_some(())).await;
}

#[tokio::test]
async fn a_cluster_that_cannot_be_read_in_full_is_listed_and_priced_as_far_as_possible() {
    for (operation, is_priced) in [
        ("GetManagedScalingPolicy", true),
        ("ListInstances", true),
        ("ListInstanceGroups", false),
        ("DescribeCluster", false),
    ] {
        let muster = Muster::start().await;
        let theirs = foreign(&muster, &emr()).await;
        muster.cloud.fail(operation, denied(), 100_000).await;
        muster.watch("look", "aws-emr", json!({})).await;
        let cluster = muster.watched("etl").await;
        assert_eq!(cluster["gaps"].as_array().unwrap().len(), 1, "{cluster}");
        assert_eq!(
            cluster["hourly_cost"],
            if is_priced { theirs["hourly_cost"].clone() } else { Value::Null },
            "{cluster}"
        );
        assert_says(&muster.has_watched("look").await[0]["problems"], "could be read only in part");
        // The unread setting may be the very timer that seems to be missing.
        assert_eq!(muster.api.items("/findings?type=no_idle_timeout").await, Vec::<Value>::new());

        muster.cloud.clear_faults().await;
        let read = muster.succeeds(muster.api.post(&format!("{}/refresh", path_of(&cluster)), "").await).await;
        assert_eq!((&read["gaps"], &read["hourly_cost"]), (&json!([]), &theirs["hourly_cost"]), "{operation}");
    }
}

#[tokio::test]
async fn turning_watch_off_lets_go_of_its_clusters_and_turning_it_on_counts_no_hour_twice() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    let before = costs::total(&muster, "").await;
    let ids =
        async || Vec::from_iter(muster.api.items("/clusters?account=aws").await.iter().map(|it| it["id"].clone()));
    let known = ids().await;
    let watch = muster.api.get("/accounts/aws").await.expect(200)["watch"].take();
    muster.set_account("aws", json!({"watch": null})).await;
    assert_eq!(muster.api.items("/clusters?account=aws&ended=false").await, Vec::<Value>::new());

    muster.set_account("aws", json!({"watch": watch})).await;
    eventually("all clusters", async || {
        (muster.api.items("/clusters?account=aws&ended=false").await.len() == 10).then_some(())
    })
    .await;
    muster.has_watched("aws").await;
    assert_eq!(ids().await, known);
    assert_near(costs::total(&muster, "").await, before, 0.001);
    muster.api.delete("/accounts/aws").await.expect(204);
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
}

#[tokio::test]
async fn wrong_settings_are_refused_by_their_field() {
    let muster = Muster::start().await;
    for (patch, field) in [
        (json!({"regions": ["eu-west-1", "Europe"]}), "regions[1]"),
        (json!({"watch": {"team": "nobody"}}), "watch.team"),
        (json!({"watch": {"history": "90d"}}), "watch.history"),
        (json!({"watch": {"team_tags": "Team"}}), "watch.team_tags"),
        (json!({"discount_percent": 100}), "discount_percent"),
    ] {
        assert_eq!(muster.api.patch("/accounts/aws-emr", patch).await.expect(422)["errors"][0]["path"], field);
    }
}

#[tokio::test]
async fn the_form_and_a_patch_keep_the_settings_of_watch_that_they_do_not_change() {
    let muster = Muster::start().await;
    let watch = json!({"team": "default", "team_tag": "Squad", "owner_tag": "By", "history": "30d", "notify": true});
    muster.set_account("aws-emr", json!({"watch": watch, "regions": ["eu-west-1"], "read_only": true})).await;
    let watch = with(&watch, json!({"history": "10d"}));
    assert_eq!(muster.set_account("aws-emr", json!({"watch": {"history": "10d"}})).await["watch"], watch);

    let browser = crate::pages::Browser::signed_in(&muster).await;
    let save = async |blank: &[&str]| {
        let form = crate::forms::Form::with_button(&browser.get("/accounts/aws-emr").await, "Save");
        let form = blank.iter().fold(form, |form, name| form.with(&format!("watch.{name}"), ""));
        assert_eq!(browser.post_exactly(&form.action, &form.fields).await.header("location"), "/accounts");
        muster.api.get("/accounts/aws-emr").await.expect(200)
    };
    let saved = save(&[]).await;
    assert_eq!(
        [&saved["watch"], &saved["regions"], &saved["read_only"]],
        [&watch, &json!(["eu-west-1"]), &json!(true)]
    );
    assert_eq!(save(&["owner_tag"]).await["watch"]["owner_tag"], Value::Null);
    assert_eq!(save(&["team", "team_tag", "history", "notify"]).await["watch"], Value::Null);
}
