//! Secrets reach the provider, and nothing else.

use serde_json::json;

use crate::{harness::*, pages::Browser};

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
    shown.push(browser.post("/plan", &[("_yaml", &rotated.to_string())]).await.text);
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
async fn redacted_is_not_a_password() {
    let muster = Muster::start().await;
    let document =
        with_spec(&emr(), json!({"kerberos_attributes": {"realm": "R", "kdc_admin_password": "[redacted]"}}));
    let problem = muster.api.post("/clusters", document).await.refused(422, "invalid_document");
    assert_says(&problem["detail"], "kdc_admin_password: there is no stored secret");
}
