//! What becomes of a form's input and its result.

use serde_json::json;

use super::Form;
use crate::{
    harness::{
        process::{python, run},
        *,
    },
    pages::Browser,
};

#[tokio::test]
async fn chromium_clicks_twice_goes_back_and_loses_its_sign_in() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    muster.running(&emr()).await;
    let mut journey = python("browser_forms.py", home.path());
    run(journey.arg(muster.sign_in_link().await), muster.api.token.as_deref().unwrap()).await.exits(0);

    let actions = "SELECT action || ' ' || outcome FROM audit_log WHERE target IN ('ada', 'twice') ORDER BY id";
    assert_eq!(muster.database.texts(actions).await, ["user.create done", "cluster.create done"]);
    assert_eq!(muster.api.get("/teams/default/policy").await.expect(200)["max_nodes"], 77);
}

#[tokio::test]
async fn a_result_is_sealed_is_its_users_alone_and_expires() {
    let muster = Muster::start().await;
    muster.person("ada", "default", "member").await;
    let (browser, ada) = (Browser::signed_in(&muster).await, Browser::signed_in_as(&muster, "ada").await);
    let form = browser.form("/profile", "Make token").await.with("name", "laptop");
    let address = browser.send(&form).await.header("location").to_owned();
    let page = browser.get(&address).await.text;
    let token = page.split(r#"id="token">"#).nth(1).unwrap().split('<').next().unwrap();

    assert_says(browser.get(&address).await.text, token);
    assert!(!ada.get(&address).await.text.contains(token));
    assert_says(Http::new(&muster.server().url, None).get(&address).await.header("location"), "/sign-in");
    let dump = muster.database.dump().await;
    assert!(!dump.contains(token) && !dump.contains(&hex::encode(token)));

    muster.database.run("UPDATE form_drafts SET expires_at = expires_at - interval '16 minutes'").await;
    let late = browser.submit(&form).await;
    assert!(late.status == 200 && !late.text.contains(token));
    assert_eq!(muster.api.items("/audit?action=token.create&q=laptop").await.len(), 1);
}

#[tokio::test]
async fn a_form_whose_server_died_acts_once() {
    let muster = Muster::start().await;
    let browser = Browser::signed_in(&muster).await;
    let form = browser.form("/profile", "Make token").await.with("name", "laptop");
    browser.submit(&form).await;
    let died = "UPDATE form_submissions SET answer = NULL, created_at = now() - interval '2 minutes'";
    muster.database.run(died).await;
    assert_says(browser.submit(&form).await.text, "This is already done");
    assert_eq!(muster.api.items("/audit?action=token.create&q=laptop").await.len(), 1);

    // As if it had died before its commit.
    muster.database.run(&format!("{died}, has_acted = false")).await;
    assert_says(browser.submit(&form).await.text, "Copy the token now");
}

#[tokio::test]
async fn an_error_that_a_handler_returns_comes_back_on_the_forms_page_with_the_input() {
    let muster = Muster::start().await;
    muster.person("ada", "default", "member").await;
    muster.api.patch("/users/ada", json!({"admin": true})).await.expect(200);
    let browser = Browser::signed_in_as(&muster, "ada").await;
    muster.set_prices("aws-emr", &[("m5.xlarge", 1.0)]).await;
    let form = browser.form("/prices?q=m5", "Remove the upload for aws-emr").await;
    let confirmation = browser.submit(&form).await;
    muster.api.delete("/prices/uploads/aws-emr").await.expect(204);
    let answer = browser.send(&Form::with_button(&confirmation, "Remove")).await;
    assert_says(answer.header("location"), "/prices?q=m5&result=");
    let page = browser.get(answer.header("location")).await;
    assert!(page.status == 404 && page.text.contains("There is no upload") && page.text.contains("Sign out"));

    // A sign-in in another tab has outdated the form.
    let typed = browser.form("/users", "Add user").await.with("name", "<b>bo").with("service", true);
    let again = Browser::signed_in_as(&muster, "ada").await;
    let kept = Form::with_button(&again.submit(&typed).await, "Add user");
    assert_eq!([kept.get("name"), kept.get("service")], [Some("<b>bo"), Some("true")]);
    assert_eq!(again.submit(&kept.with("name", "bo")).await.status, 200);
}

#[tokio::test]
async fn a_draft_outlives_the_sign_in_for_its_user_alone_and_keeps_its_revision() {
    let muster = Muster::start().await;
    muster.person("ada", "default", "member").await;
    muster.api.patch("/users/ada", json!({"admin": true})).await.expect(200);
    let browser = Browser::signed_in(&muster).await;
    let form = browser.form("/teams/default/policy", "Save policy").await.with("max_nodes", 77);
    muster.database.run("DELETE FROM sign_ins").await;
    let next = Form::with_button(&browser.submit(&form).await, "Sign in").get("next").unwrap().to_owned();
    muster.set_policy(json!({"monthly_budget": 500})).await;

    let (ada, again) = (Browser::signed_in_as(&muster, "ada").await, Browser::signed_in(&muster).await);
    assert_eq!(ada.form(&next, "Save policy").await.get("max_nodes"), Some(""));
    let kept = again.form(&next, "Save policy").await;
    assert_eq!(kept.get("max_nodes"), Some("77"));
    assert_eq!(again.submit(&kept).await.status, 412);

    let forged = form.with("_owner", format!("{}.00", text(&muster.api.get("/me").await.expect(200)["id"])));
    assert_eq!(browser.send(&forged).await.header("location"), "/sign-in");
}

#[tokio::test]
async fn a_refused_form_keeps_the_revision_that_it_started_from() {
    let muster = Muster::start().await;
    muster.api.post("/templates", crate::templates::spark()).await.expect(201);
    let browser = Browser::signed_in(&muster).await;
    let form = browser.form("/templates/spark/edit", "Save").await;
    muster.api.put("/templates/spark", with(&crate::templates::spark(), json!({"title": "Theirs"}))).await.expect(200);

    let refused = browser.submit(&form.clone().with("yaml", "[")).await;
    assert_eq!(refused.status, 422);
    let fixed = Form::with_button(&refused, "Save").with("yaml", form.get("yaml").unwrap());
    assert_eq!(browser.submit(&fixed).await.status, 412);
}

#[tokio::test]
async fn a_second_click_on_an_invitation_gets_the_same_sign_in_but_not_much_later() {
    let muster = Muster::start().await;
    let invited = muster.api.post("/users", json!({"name": "ada"})).await.expect(201);
    let mut browser = Browser::signed_in(&muster).await;
    let page = text(&invited["invite_url"]).replace(&muster.server().url, "");
    let form = browser.form(&page, "Set it and sign in").await.with("password", "long enough to pass");
    let first = browser.send(&form).await.header("set-cookie").to_owned();
    browser.cookie = first.split(';').next().unwrap().into();
    assert_eq!(browser.send(&form).await.header("set-cookie"), first);

    muster.database.run("UPDATE form_submissions SET created_at = now() - interval '2 minutes'").await;
    assert_says(browser.submit(&form).await.text, "This link was used");
}
