//! A read-only account never sends a mutating call.

use super::*;
use crate::{forms::Form, pages::Browser};

#[tokio::test]
async fn no_route_and_no_button_leads_to_a_mutating_call() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    let browser = Browser::signed_in(&muster).await;
    let (mut tried, mut pressed) = (0, 0);
    for cluster in [muster.watched("managed scaling").await, muster.api.items("/clusters?account=gcp").await.remove(0)]
    {
        let cluster = muster.cluster(text(&cluster["id"])).await;
        let document = with(&cluster["document"], json!({"description": "edited", "team": cluster["team"]}));
        let step = json!({"name": "s", "type": "pyspark", "file": format!("{}://etl/a.py", if cluster["account"] == "aws" { "s3" } else { "gs" })});
        let body = |route: &str| match route {
            "PUT " => document.clone(),
            "PATCH " => json!({"observe_only": false}),
            "POST /scale" => json!({"group": cluster["groups"][1]["name"], "count": 5}),
            "POST /steps" => step.clone(),
            "POST /extend" => json!({"by": "1h"}),
            "PUT /findings/{type}/dismissal" => json!({"reason": "a reason"}),
            _ => json!({}),
        };
        for route in muster::api::routes() {
            let Some(below) = route.path.strip_prefix("/clusters/{cluster}") else { continue };
            let holes = [("{step}", "s"), ("{revision}", "1"), ("{type}", "no_idle_timeout")];
            let path = holes.iter().fold(path_of(&cluster) + below, |path, (hole, name)| path.replace(hole, name));
            let label = format!("{} {below}", route.method);
            let reply = Reply::to(muster.api.request(route.method.clone(), &path).json(&body(&label))).await;
            assert!(reply.status < 500, "{label}: {}", reply.gist());
            if ["PUT ", "PATCH ", "DELETE ", "POST /scale", "POST /steps", "POST /drift/revert"].contains(&&*label) {
                reply.refused(409, "read_only");
            }
            tried += 1;
        }
        muster.api.post("/clusters", with(&document, json!({"name": "new"}))).await.refused(409, "read_only");
        muster.adopt(&cluster, json!({"team": cluster["team"]})).await.refused(409, "read_only");

        let own = ["", "/edit", "/terminate", "/forget", "/owner", "/new-step", "/revisions", "/backtest"];
        let others = [
            format!("/savings?cluster={}", text(&cluster["id"])),
            format!("{}/findings/no_idle_timeout/plan", path_of(&cluster)),
            format!("/accounts/{}/discover", text(&cluster["account"])),
        ];
        for page in own.map(|page| path_of(&cluster) + page).into_iter().chain(others) {
            let page = browser.get(&page).await;
            assert!(page.status < 500, "{}", page.gist());
            for form in
                Form::all_on(&page).into_iter().filter(|it| it.get("csrf").is_some() && it.action != "/sign-out")
            {
                let form = form.with("confirmed", true).with(&format!("pick:{}", text(&cluster["provider_id"])), true);
                let reply = browser.post_exactly(&form.action, &form.fields).await;
                assert!(reply.status < 500, "{}: {}", form.button, reply.gist());
                pressed += 1;
            }
        }
        // The pages disable these buttons, but an old page may still have them.
        for page in ["custody", "terminate", "power", "scale", "drift", "forget", "extend"] {
            let fields = [
                ("name", text(&cluster["name"])),
                ("confirmed", "true"),
                ("group", "core"),
                ("count", "3"),
                ("revert", "true"),
            ];
            assert!(browser.post(&format!("{}/{page}", path_of(&cluster)), &fields).await.status < 500);
        }
        muster.api.post(&format!("/accounts/{}/check", text(&cluster["account"])), "").await.expect(200);
    }
    assert!(tried > 50 && pressed > 15, "{tried} routes, {pressed} buttons");
    for job in muster.api.items("/jobs").await {
        muster.ended(&job).await;
    }
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);
    assert_eq!(muster.api.items("/clusters?ended=false").await.len(), 13);
}

#[tokio::test]
async fn an_account_that_turns_read_only_stops_its_jobs_and_timers_until_it_turns_back() {
    let mut muster = Muster::start().await;
    muster.running(&with(&emr(), json!({"lifetime": {"max_age": "1h"}}))).await;
    muster.settings.no_worker = true;
    muster.restart().await;
    let scale = muster.scale("etl", "core", 5).await;
    muster.set_account("aws-emr", json!({"read_only": true})).await;
    muster.settings.no_worker = false;
    muster.restart().await;
    assert_says(muster.fails(scale).await, "read-only");

    muster.database.run("UPDATE expiries SET own_at = now(), look_at = now()").await;
    muster.drift("etl").await;
    muster.api.delete("/clusters/etl").await.refused(409, "read_only");
    assert_eq!(muster.cluster("etl").await["state"], "running");
    assert_eq!(muster.cloud.take_writes().await.0, [""; 0]);

    muster.set_account("aws-emr", json!({"read_only": false})).await;
    // It is past its age, but its users get a full warning first.
    let ends: chrono::DateTime<chrono::Utc> = text(&muster.cluster("etl").await["ends"]["at"]).parse().unwrap();
    assert!(ends > chrono::Utc::now() + chrono::TimeDelta::seconds(30), "{ends}");
    muster.succeeds(muster.api.delete("/clusters/etl").await).await;
}

#[tokio::test]
async fn the_read_only_policy_grants_each_call_that_watching_makes_and_no_change() {
    let muster = Muster::start().await;
    estate(&muster, json!({})).await;
    muster.cloud.has_been_asked("GetMetricData").await;
    let policy = muster.api.get("/kinds/aws-emr/permissions?read_only=true").await.expect(200).to_string();
    let calls = muster.cloud.calls().await;
    for call in calls.iter().filter(|it| it["cloud"] == "aws" && it["operation"] != "GetCallerIdentity") {
        assert_says(&policy, &format!(":{}\"", text(&call["operation"])));
    }
    let action = regex::Regex::new(r#""[a-z0-9]+:([A-Z]\w+)""#).unwrap();
    for name in action.captures_iter(&policy).map(|found| found[1].to_owned()) {
        assert!(["Describe", "Get", "List"].iter().any(|verb| name.starts_with(verb)), "{name}");
    }
    for kind in all_cloud_kinds() {
        let policy = kind.permissions(true).to_string().to_lowercase();
        assert!(["create", "delete", "terminate", "update"].iter().all(|verb| !policy.contains(verb)), "{policy}");
    }
}
