//! The conventions that hold across the API.

use eventsource_stream::Eventsource;
use futures::{Stream, StreamExt};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

async fn idle() -> Muster {
    Muster::start_with(|settings| settings.no_worker = true).await
}

fn named(name: &str) -> Value {
    with(&emr(), json!({"name": name}))
}

#[tokio::test]
async fn requests_that_race_with_one_idempotency_key_get_one_answer() {
    let muster = idle().await;
    let post = async |path: &str, key: &str, body: Value| {
        Reply::to(muster.api.request(Method::POST, path).header("idempotency-key", key).json(&body)).await
    };
    for (path, body, status) in [
        ("/clusters", emr(), 202),
        ("/clusters/etl/scale", json!({"group": "core", "count": 3}), 202),
        ("/tokens", json!({"name": "ci"}), 201),
    ] {
        let replies = futures::future::join_all((0..6).map(|_| post(path, "key", body.clone()))).await;
        for reply in &replies {
            assert_eq!(
                (reply.expect(status), reply.header("location")),
                (replies[0].expect(status), replies[0].header("location"))
            );
        }
        post(path, "key", with(&body, json!({"name": "other"}))).await.refused(422, "idempotency_key_reused");
    }
    assert_eq!((muster.api.items("/jobs").await.len(), muster.api.items("/tokens").await.len()), (2, 2));

    let plan = post("/plans", "key", named("planned")).await.expect(200);
    muster.api.post("/clusters", named("planned")).await.expect(202);
    assert_eq!(post("/plans", "key", named("planned")).await.expect(200), plan);
    muster.database.run("UPDATE idempotency_records SET expires_at = now()").await;
    post("/clusters", "key", emr()).await.refused(409, "name_taken");
}

#[tokio::test]
async fn creates_that_race_for_one_name_make_one_cluster() {
    let muster = idle().await;
    let replies = futures::future::join_all((0..8).map(|_| muster.api.post("/clusters", emr()))).await;
    let mut statuses: Vec<u16> = replies.iter().map(|reply| reply.status).collect();
    statuses.sort();
    assert_eq!(statuses, [202, 409, 409, 409, 409, 409, 409, 409]);
}

#[tokio::test]
async fn revisions_are_etags_and_a_stale_one_is_refused() {
    let muster = Muster::start().await;
    let created = muster.put(&emr()).await;
    assert_eq!(created.header("location"), format!("/api/v1/jobs/{}", text(&created.expect(202)["job"]["id"])));
    muster.succeeds(created).await;
    assert_eq!(muster.put(&emr()).await.expect(200)["cluster"]["revision"], 1, "no change, no revision");

    let described = muster.put(&with(&emr(), json!({"description": "only for Muster"}))).await;
    assert_eq!((described.header("etag"), &described.expect(200)["job"]), ("\"2\"", &Value::Null));
    assert_eq!(muster.cluster("etl").await["applied_revision"], 2);
    let scale = json!({"group": "core", "count": 3});
    for (method, path, body) in
        [(Method::PUT, "", emr()), (Method::POST, "/scale", scale), (Method::DELETE, "", Value::Null)]
    {
        let stale = muster.api.request(method, &format!("/clusters/etl{path}")).header("if-match", "\"1\"").json(&body);
        Reply::to(stale).await.refused(412, "stale_revision");
    }

    muster.succeeds(muster.scale("etl", "core", 4).await).await;
    assert_eq!(muster.api.get("/clusters/etl").await.header("etag"), "\"3\"");
    assert_says(
        &muster.api.post("/plans", emr()).await.expect(200)["warnings"],
        "admin scaled `core` to 4, and this undoes that",
    );
    let revisions = muster.api.items("/clusters/etl/revisions").await;
    assert_eq!(revisions.iter().map(|revision| &revision["cause"]).collect::<Vec<_>>(), ["scale", "update", "create"]);
}

#[tokio::test]
async fn lists_are_filtered_and_paged_by_key() {
    let muster = idle().await;
    for index in 0..5 {
        let details = json!({"labels": {"tier": index % 2}, "description": format!("{index}00% done")});
        muster.api.post("/clusters", with(&named(&format!("c{index}")), details)).await.expect(202);
    }
    let names = |page: &Value| {
        page["items"].as_array().unwrap().iter().map(|item| text(&item["name"])).collect::<Vec<_>>().join(" ")
    };
    let list = async |query: &str| muster.api.get(&format!("/clusters?{query}")).await.expect(200);

    let first = list("limit=3").await;
    muster.api.post("/clusters", named("newer")).await.expect(202);
    let second = list(&format!("limit=3&cursor={}", text(&first["next_cursor"]))).await;
    assert_eq!(
        (names(&first), names(&second), &second["next_cursor"]),
        ("c4 c3 c2".into(), "c1 c0".into(), &Value::Null)
    );

    let filters = [
        ("label=tier=1", "c3 c1"),
        ("label=tier&q=300%25", "c3"),
        ("q=_", ""),
        ("q=NEW&state=pending&owner=admin&kind=aws-emr&team=default", "newer"),
        ("state=running", ""),
    ];
    for (query, expected) in filters {
        assert_eq!(names(&list(query).await), expected, "{query}");
    }
    assert_eq!(muster.api.items("/jobs?cluster=c1&state=queued").await.len(), 1);
}

async fn follow(api: &Http, last: Option<&Value>) -> impl Stream<Item = Value> + use<> {
    let request = api.request(Method::GET, "/events").header("accept", "text/event-stream");
    let response =
        last.iter().fold(request, |request, id| request.header("last-event-id", id.to_string())).send().await.unwrap();
    response.bytes_stream().eventsource().map(|event| serde_json::from_str(&event.unwrap().data).unwrap())
}

#[tokio::test]
async fn a_stream_misses_no_event_and_resumes_after_the_last_one_seen() {
    let muster = Muster::start().await;
    let live = follow(&muster.api, None).await;
    let documents: Vec<Value> = (0..8).map(|index| named(&format!("c{index}"))).collect();
    let work = futures::future::join_all(documents.iter().map(|document| muster.running(document)));
    let mut ends = 0;
    let until_all_ended = live.take_while(|event| {
        ends += usize::from(event["type"] == "job.succeeded");
        std::future::ready(ends < documents.len())
    });
    let (_, streamed) = tokio::join!(work, tokio::time::timeout(PATIENCE, until_all_ended.collect::<Vec<_>>()));

    let listed = muster.api.items("/events?order=oldest&limit=500").await;
    assert_eq!(streamed.unwrap(), listed[..listed.len() - 1]);
    let resumed = follow(&muster.api, Some(&listed[4]["id"])).await.take(listed.len() - 5).collect::<Vec<_>>();
    assert_eq!(tokio::time::timeout(PATIENCE, resumed).await.unwrap(), listed[5..]);
}

#[tokio::test]
async fn a_token_stops_working_when_it_is_revoked_or_expires() {
    let muster = idle().await;
    let issue =
        async |name: &str| muster.api.post("/tokens", json!({"name": name, "expires_in": "12h"})).await.expect(201);
    let (revoked, expired) = (issue("revoked").await, issue("expired").await);
    let bearer = |issued: &Value| muster.api.as_bearer_of(Some(text(&issued["token"])));
    assert_eq!(bearer(&revoked).get("/me").await.expect(200)["teams"][0]["name"], "default");
    let stream = follow(&bearer(&revoked), None).await;

    muster.api.delete(&format!("/tokens/{}", text(&revoked["id"]))).await.expect(204);
    muster.database.run("UPDATE tokens SET expires_at = now() WHERE name = 'expired'").await;
    for api in [bearer(&revoked), bearer(&expired), muster.api.as_bearer_of(Some("a.b.c"))] {
        api.get("/me").await.refused(401, "unauthenticated");
    }
    assert_eq!(tokio::time::timeout(PATIENCE, stream.count()).await, Ok(0), "its stream ends");
}

#[tokio::test]
async fn a_token_over_its_rate_gets_429_and_another_does_not() {
    let muster = Muster::start_with(|settings| settings.rate_limit = 10).await;
    let other = muster.api.post("/tokens", json!({"name": "other"})).await.expect(201);
    let limited = eventually("the limit", async || {
        futures::future::join_all((0..30).map(|_| muster.api.get("/me")))
            .await
            .into_iter()
            .find(|reply| reply.status != 200)
    })
    .await;
    assert_eq!((&limited.refused(429, "rate_limited")["status"], limited.header("retry-after")), (&json!(429), "1"));
    muster.api.as_bearer_of(Some(text(&other["token"]))).get("/me").await.expect(200);
}

#[tokio::test]
async fn another_teams_cluster_is_not_there_and_a_viewer_only_reads() {
    let muster = idle().await;
    let accepted = muster.api.post("/clusters", emr()).await.expect(202);
    muster.database.run("UPDATE users SET admin = false; UPDATE memberships SET role = 'viewer'").await;
    muster.cluster("etl").await;
    for reply in
        [muster.scale("etl", "core", 3).await, muster.put(&emr()).await, muster.api.delete("/accounts/aws-emr").await]
    {
        reply.refused(403, "forbidden");
    }

    muster.database.run("INSERT INTO teams (name) VALUES ('b'); UPDATE memberships SET team_id = (SELECT id FROM teams WHERE name = 'b')").await;
    for path in ["/clusters/etl", "/accounts/aws-emr", &format!("/jobs/{}", text(&accepted["job"]["id"]))] {
        muster.api.get(path).await.refused(404, "not_found");
    }
    for list in ["/clusters", "/jobs", "/events", "/accounts"] {
        assert!(muster.api.items(list).await.is_empty(), "{list}");
    }
}

#[tokio::test]
async fn a_team_settles_a_shared_name_among_jobs_and_events() {
    let muster = Muster::start().await;
    muster.team("data").await;
    muster.api.post("/clusters", with(&emr(), json!({"team": "default"}))).await.expect(202);
    let theirs = muster.api.post("/clusters", with(&emr(), json!({"team": "data"}))).await.expect(202);
    for list in ["/jobs", "/events"] {
        assert_eq!(muster.api.get(&format!("{list}?cluster=etl")).await.expect(422)["errors"][0]["path"], "team");
        let found = muster.api.get(&format!("{list}?cluster=etl&team=data")).await.expect(200);
        assert_eq!(found["items"][0]["cluster_id"], theirs["cluster"]["id"]);
    }
    assert_eq!(muster.api.get("/events?team=data").await.expect(422)["errors"][0]["path"], "team");
    let jobs = muster.api.items("/jobs?team=data").await;
    assert!(jobs.len() == 1 && jobs[0]["id"] == theirs["job"]["id"], "{jobs:?}");
}

#[tokio::test]
async fn the_repeat_of_an_answer_without_content_has_no_type_either() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    let push = || {
        let request = muster.api.request(Method::POST, "/clusters/etl/metrics").header("idempotency-key", "1");
        Reply::to(request.json(&json!({"samples": [{"name": "lag", "value": 1}]})))
    };
    push().await.expect(204);
    let again = push().await;
    assert_eq!((again.header("idempotent-replayed"), again.header("content-type")), ("true", ""));
}
