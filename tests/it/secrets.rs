//! Secrets reach the provider, and nothing else.

use serde_json::json;

use crate::{harness::*, pages::Browser, sign_on::provider::Provider};

#[tokio::test]
async fn planted_secrets_show_in_no_reply_page_or_table() {
    let muster = Muster::start().await;
    let document = with(&document_in(&file("examples/aws-emr/high-availability.yaml")), json!({"name": "etl"}));
    let secrets =
        ["change-this-kdc-password", "change-this-metastore-password", "sandbox-secret", "rotated-kdc-password"];
    let echo =
        json!({"reject": {"code": "ValidationException", "message": format!("Bad: {}", secrets[..3].join(" "))}});
    muster.cloud.fail_once("RunJobFlow", echo).await;
    let error = muster.fails(muster.api.post("/clusters", &document).await).await;
    assert_eq!(error["message"], "ValidationException: Bad: [redacted] [redacted] [redacted]");

    let keyed = muster.api.request(reqwest::Method::POST, "/clusters").header("idempotency-key", "k").json(&document);
    let cluster = muster.succeeds(Reply::to(keyed).await).await;
    let sent = &muster.cloud.take_writes().await.1[1];
    secrets[..2].iter().for_each(|secret| assert_says(sent, secret));
    assert_eq!(
        muster.api.post("/plans", &cluster["document"]).await.expect(200)["action"],
        "none",
        "[redacted] keeps them"
    );

    let rotated = with_spec(&document, json!({"kerberos_attributes": {"kdc_admin_password": secrets[3]}}));
    let plan = muster.api.post("/plans", &rotated).await;
    assert_eq!(plan.expect(200)["changes"][0]["path"], "spec.kerberos_attributes.kdc_admin_password");

    let browser = Browser::signed_in(&muster).await;
    let mut shown = vec![plan.text, muster.put(&rotated).await.text, muster.database.dump().await];
    shown.push(muster.api.post("/plans", with(&document, json!({"name": "new"}))).await.text);
    shown.push(browser.plan_edit("etl", &rotated.to_string()).await.text);
    for path in ["/clusters/etl", "/clusters/etl/revisions", "/events", "/jobs", "/accounts"] {
        shown.push(muster.api.get(path).await.expect(200).to_string());
    }
    for path in ["/clusters/etl", "/clusters/etl/edit", "/jobs", "/accounts/aws-emr"] {
        shown.push(browser.get(path).await.text);
    }
    for secret in secrets {
        // The dump spells binary columns in hex.
        let leak = shown.iter().find(|text| text.contains(secret) || text.contains(&hex::encode(secret)));
        assert_eq!(leak, None, "{secret}");
    }
}

#[tokio::test]
async fn no_secret_of_the_portal_shows_in_a_reply_page_log_notification_or_table() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let (receiver, mut mailbox, provider) = (Receiver::start().await, Mailbox::start().await, Provider::start().await);
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut serve = muster.command();
    serve.args(["serve", "--listen", "127.0.0.1:0", "--webhook-allow", "127.0.0.1", "--mail-from", "m@example.com"]);
    serve.envs([("MUSTER_LOG", "debug,muster=trace"), ("MUSTER_SMTP_URL", &mailbox.url)]).stderr(log.reopen().unwrap());
    let mut server = process::Running::start(&mut serve);
    let url = server.says("running at").await;
    let api = Http::new(&format!("{url}/api/v1"), muster.api.token.as_deref());
    let browser = Browser::signed_in(&muster).await.at(&url);

    let mut shown = Vec::new();
    let hook = json!({"name": "all", "type": "webhook", "url": receiver.url("/planted-path"), "events": ["*"]});
    let signing_key = api.post("/webhooks", hook).await.expect(201)["secret"].take();
    let sign_on = json!({"issuer": provider.issuer, "client_id": "muster", "client_secret": "planted-client-secret"});
    shown.push(api.put("/sso", sign_on).await.expect(200).to_string());
    browser.post("/sign-in", &[("name", "planted-as-a-name"), ("password", "planted-password")]).await.expect(401);

    let kerberos = json!({"kerberos_attributes": {"realm": "R", "kdc_admin_password": "planted-kdc-password"}});
    let template = json!({"name": "secure", "document": with(&with_spec(&emr(), kerberos), json!({"name": null}))});
    shown.push(api.post("/templates", template).await.expect(201).to_string());
    muster.set_policy(json!({"approval_above_hourly_cost": 0})).await;
    let ada = api.as_bearer_of(muster.person("ada", "default", "member").await.token.as_deref());
    let echo = json!({"reject": {"code": "ValidationException", "message": "planted-kdc-password sandbox-secret"}});
    muster.cloud.fail_once("RunJobFlow", echo).await;
    for outcome in ["failed", "succeeded"] {
        let accepted = ada.post("/templates/secure/launch", json!({"name": "etl"})).await.expect(202);
        let approved = api.post(&format!("/approvals/{}/approve", text(&accepted["job"]["id"])), "").await.expect(200);
        assert_eq!(muster.ended(&accepted["job"]).await["state"], outcome);
        shown.extend([accepted.to_string(), approved.to_string()]);
    }
    let larger = json!({"core_instance_group": {"instance_count": 5}, "kerberos_attributes": {"kdc_admin_password": "planted-anew"}});
    let replacement = with_spec(&muster.cluster("etl").await["document"], larger);
    shown.push(ada.put("/clusters/etl?replace=true", replacement).await.expect(202).to_string());
    ada.post("/clusters/etl/scale", json!({"group": "core", "count": "planted-by-mistake"})).await.expect(422);

    for route in muster::api::routes().iter().filter(|route| route.method == "GET") {
        let holes = [("{cluster}", "etl"), ("{template}", "secure"), ("{webhook}", "all"), ("{account}", "aws-emr")];
        shown.push(
            api.get(&holes.iter().fold(route.path.to_owned(), |path, (hole, it)| path.replace(hole, it))).await.text,
        );
    }
    let pages = browser.crawl().await;
    assert!(pages.len() > 40, "{:?}", pages.keys());
    shown.extend(pages.into_values());
    muster.has_notified().await;
    let (calls, mail) = (receiver.at("/planted-path"), mailbox.take().await);
    assert!(calls.iter().any(|call| call.body.contains("[redacted] [redacted]")) && !mail.is_empty());
    shown.extend(calls.into_iter().map(|call| call.body).chain(mail.iter().map(ToString::to_string)));
    server.end(nix::sys::signal::Signal::SIGTERM).await;
    shown.extend([std::fs::read_to_string(log.path()).unwrap(), muster.database.dump().await]);
    assert_says(&shown[shown.len() - 2], "DEBUG");

    let signature_of = |api: &Http| api.token.as_ref().unwrap().rsplit('.').next().unwrap().to_owned();
    let cookie = browser.cookie.split('=').nth(1).unwrap();
    for secret in
        ["planted", "sandbox-secret", &text(&signing_key)[6..], &signature_of(&api), &signature_of(&ada), cookie]
    {
        let mut lines = shown.iter().flat_map(|text| text.lines());
        assert_eq!(lines.find(|line| line.contains(secret) || line.contains(&hex::encode(secret))), None, "{secret}");
    }
}

#[tokio::test]
async fn redacted_is_not_a_password() {
    let muster = Muster::start().await;
    let document =
        with_spec(&emr(), json!({"kerberos_attributes": {"realm": "R", "kdc_admin_password": "[redacted]"}}));
    let problem = muster.api.post("/clusters", document).await.refused(422, "invalid_document");
    assert_says(&problem["detail"], "kdc_admin_password: there is no stored secret");
}
