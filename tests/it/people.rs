//! Users, teams, invitations and handing over. `every_route` has who may do what.

use reqwest::Method;
use serde_json::json;

use crate::{
    every_kind::{for_each_kind, minimal},
    harness::*,
    pages::Browser,
};

const PASSWORD: &str = "long enough to pass";

async fn submit(muster: &Muster, path: &str, fields: &[(&str, &str)]) -> Reply {
    Reply::to(Http::new(&muster.server().url, None).request(Method::POST, path).form(fields)).await
}

async fn sign_in(muster: &Muster, name: &str, password: &str) -> Reply {
    submit(muster, "/sign-in", &[("name", name), ("password", password)]).await
}

async fn accept(muster: &Muster, invited: &serde_json::Value, password: &str) -> Reply {
    let token = text(&invited["invite_url"]).split("token=").nth(1).unwrap();
    submit(muster, "/invitation", &[("token", token), ("password", password)]).await
}

#[tokio::test]
async fn an_invitation_works_once_and_is_not_spent_by_looking_or_by_a_weak_password() {
    let muster = Muster::start().await;
    let first = muster.api.post("/users", json!({"name": "ada.l", "email": "ada@example.com"})).await.expect(201);
    let invited = muster.api.post("/users/ada.l/invite", "").await.expect(200);
    accept(&muster, &first, PASSWORD).await.expect(401);
    assert_says(Http::new(text(&invited["invite_url"]), None).get("").await.text, "ada.l");
    accept(&muster, &invited, "short").await.expect(422);
    accept(&muster, &invited, PASSWORD).await.expect(303);
    accept(&muster, &invited, "another good password").await.expect(401);
    sign_in(&muster, " Ada.L ", PASSWORD).await.expect(303);

    for name in ["ada.l", "muster", "unknown"] {
        muster.api.post("/users", json!({"name": name})).await.refused(409, "name_taken");
    }
    let problem = muster.api.post("/users", json!({"name": "A b", "email": "a@b\r\nBcc: c@d"})).await.expect(422);
    assert_eq!((&problem["errors"][0]["path"], &problem["errors"][1]["path"]), (&json!("name"), &json!("email")));
}

#[tokio::test]
async fn guessing_at_a_name_does_not_lock_its_owner_out_and_no_delay_outlasts_a_reset() {
    let muster = Muster::start().await;
    accept(&muster, &muster.api.post("/users", json!({"name": "ada"})).await.expect(201), PASSWORD).await.expect(303);
    let from = async |address: &str, cookie: &str, password: &str| {
        let request = Http::new(&muster.server().url, None).request(Method::POST, "/sign-in");
        let request = request.header("x-forwarded-for", address).header("cookie", cookie);
        request.form(&[("name", "ada"), ("password", password)]).send().await.unwrap()
    };
    for _ in 0..5 {
        assert_eq!(from("203.0.113.9", "", "wrong").await.status(), 401);
    }
    assert_eq!(from("203.0.113.9", "", PASSWORD).await.status(), 429);
    let entered = from("198.51.100.1", "", PASSWORD).await;
    assert_eq!(entered.status(), 303);
    let mut cookies = entered.headers().get_all("set-cookie").iter().map(|line| line.to_str().unwrap());
    let known = cookies.find(|line| line.starts_with("muster_known_browser")).unwrap().split(';').next().unwrap();

    // As after guesses from many addresses.
    muster.database.run("UPDATE sign_in_failures SET count = 60, last_at = now()").await;
    assert_eq!(from("192.0.2.7", "", PASSWORD).await.status(), 429);
    assert_eq!(from("192.0.2.7", "muster_known_browser=made-up", PASSWORD).await.status(), 429);
    assert_eq!(from("203.0.113.9", known, PASSWORD).await.status(), 303);

    let link = muster::auth::sign_in::reset_password(muster.server().app(), "ada").await.unwrap();
    accept(&muster, &json!({"invite_url": link}), "a new good password").await.expect(303);
    assert_eq!(from("203.0.113.9", "", "a new good password").await.status(), 303);
}

#[tokio::test]
async fn wrong_passwords_are_slowed_down_even_when_they_race_and_whether_or_not_the_name_exists() {
    let muster = Muster::start().await;
    accept(&muster, &muster.api.post("/users", json!({"name": "ada"})).await.expect(201), PASSWORD).await.expect(303);
    for name in ["ada", "my-password-by-mistake"] {
        let tries = futures::future::join_all((0..12).map(|_| sign_in(&muster, name, "wrong"))).await;
        let count = |status| tries.iter().filter(|reply| reply.status == status).count();
        assert_eq!((count(401), count(429)), (5, 7), "{name}");
    }
    muster.database.run("UPDATE sign_in_failures SET count = 20").await;
    assert_says(sign_in(&muster, "ada", PASSWORD).await.text, "Try again in 15 minutes");
    muster.database.run("UPDATE sign_in_failures SET last_at = now() - interval '15 minutes'").await;
    sign_in(&muster, "ada", PASSWORD).await.expect(303);
    sign_in(&muster, "ada", "wrong").await.expect(401);

    let refused = |actor| format!("/audit?action=sign_in&outcome=refused&actor={actor}");
    assert_eq!(
        (muster.api.items(&refused("ada")).await.len(), muster.api.items(&refused("unknown")).await.len()),
        (6, 5)
    );
    assert!(!muster.database.dump().await.contains("my-password"));
}

#[tokio::test]
async fn disabling_ends_tokens_and_sign_ins_for_good_and_leaves_clusters_running() {
    let muster = Muster::start().await;
    let ada = muster.person("ada", "default", "member").await;
    accept(&muster, &muster.api.post("/users/ada/invite", "").await.expect(200), PASSWORD).await.expect(303);
    let browser = Browser::signed_in_as(&muster, "ada").await;
    muster.succeeds(ada.post("/clusters", emr()).await).await;

    muster.api.patch("/users/ada", json!({"disabled": true})).await.expect(200);
    assert_says(sign_in(&muster, "ada", PASSWORD).await.text, "disabled");
    muster.api.post("/users/ada/invite", "").await.refused(409, "conflict");
    muster.api.patch("/users/ada", json!({"disabled": false})).await.expect(200);
    ada.get("/me").await.refused(401, "unauthenticated");
    assert_says(browser.get("/clusters").await.header("location"), "/sign-in");
    sign_in(&muster, "ada", PASSWORD).await.expect(303);
    assert_eq!(muster.cluster("etl").await["state"], "running");
    assert_eq!(muster.api.items("/audit?actor=ada&action=me.view&outcome=refused").await.len(), 1);
}

#[tokio::test]
async fn nobody_promotes_themselves_and_the_last_admin_stays() {
    let muster = Muster::start().await;
    let ada = muster.person("ada", "default", "maintainer").await;
    ada.patch("/users/ada", json!({"admin": true})).await.refused(403, "forbidden");
    assert_eq!(ada.patch("/users/ada", json!({"email": null})).await.expect(200)["email"], json!(null));
    for patch in [json!({"admin": false}), json!({"disabled": true})] {
        assert_says(muster.api.patch("/users/admin", patch).await.refused(409, "conflict"), "last admin");
    }
    muster.api.patch("/users/ada", json!({"admin": true})).await.expect(200);
    ada.patch("/users/admin", json!({"disabled": true})).await.expect(200);
    assert_eq!(muster::auth::first_admin(muster.server().app()).await.unwrap().me.name, "ada");
}

#[tokio::test]
async fn a_service_user_acts_by_tokens_that_an_admin_makes_and_their_last_use_shows() {
    let muster = Muster::start().await;
    let ada = muster.person("ada", "default", "maintainer").await;
    let service = muster.api.post("/users", json!({"name": "airflow", "service": true})).await.expect(201);
    assert_eq!(service["invite_url"], json!(null));
    ada.put("/teams/default/members/airflow", json!({"role": "member"})).await.expect(200);
    ada.post("/tokens", json!({"name": "t", "user": "airflow"})).await.refused(403, "forbidden");
    assert_says(muster.api.post("/tokens", json!({"name": "t", "user": "ada"})).await.expect(422), "is a person");

    let token = muster.api.post("/tokens", json!({"name": "nightly", "user": "airflow"})).await.expect(201);
    assert_eq!(token["last_used_at"], json!(null));
    let airflow = muster.api.as_bearer_of(Some(text(&token["token"])));
    assert_eq!(airflow.post("/clusters", emr()).await.expect(202)["cluster"]["owner"], "airflow");
    assert!(airflow.items("/tokens").await[0]["last_used_at"].is_string());
    ada.delete("/teams/default/members/airflow").await.expect(204);
    airflow.get("/clusters/etl").await.refused(404, "not_found");
}

#[tokio::test]
async fn a_team_has_only_the_accounts_granted_to_it_and_sees_nothing_of_another() {
    let muster = Muster::start().await;
    muster.api.post("/teams", json!({"name": "data"})).await.expect(201);
    let ada = muster.person("ada", "data", "maintainer").await;
    muster.running(&emr()).await;
    assert_says(ada.post("/clusters", emr()).await.refused(422, "invalid_document"), "the team has no aws-emr account");
    for list in ["/clusters", "/jobs", "/events", "/accounts", "/approvals", "/costs", "/audit?q=etl"] {
        assert!(ada.items(list).await.is_empty(), "{list}");
    }
    muster.set_account("aws-emr", json!({"teams": ["default", "data"]})).await;
    assert_eq!(ada.get("/teams/data").await.expect(200)["accounts"], json!(["aws-emr"]));
    assert_eq!(muster.succeeds(ada.post("/clusters", emr()).await).await["team"], "data");
}

#[tokio::test]
async fn handing_over_moves_the_say_and_the_tag_on_every_kind() {
    for_each_kind(async |muster, kind| {
        let [ada, bo] =
            [muster.person("ada", "default", "member").await, muster.person("bo", "default", "member").await];
        muster.person("cy", "default", "viewer").await;
        muster.succeeds(ada.post("/clusters", minimal(kind)).await).await;
        bo.patch("/clusters/etl", json!({"owner": "bo"})).await.refused(403, "forbidden");
        for outsider in ["cy", "nobody"] {
            assert_says(ada.patch("/clusters/etl", json!({"owner": outsider})).await.expect(422), "is not a member");
        }
        muster.cloud.forget_calls().await;
        assert_eq!(ada.patch("/clusters/etl", json!({"owner": "bo"})).await.expect(200)["owner"], "bo");
        let job = muster.ended(&muster.api.items("/jobs").await[0]).await;
        assert_eq!((&job["type"], &job["state"]), (&json!("retag"), &json!("succeeded")), "{job}");
        let sent = json!(muster.cloud.take_writes().await.1).to_string();
        // Spot takes tags only when it creates a cluster.
        assert_eq!(sent.contains("bo\""), kind.about().name != "spot-mrscaler", "{}: {sent}", kind.about().name);
        assert_eq!(muster.drift("etl").await, []);
        ada.delete("/clusters/etl").await.refused(403, "forbidden");
        muster.succeeds(bo.delete("/clusters/etl").await).await;
    })
    .await;
}
