//! The forms under Settings change only what they were asked to.

use serde_json::json;

use super::{Form, why_disabled};
use crate::{harness::*, pages::Browser, prices_sources::pick};

#[tokio::test]
async fn an_account_with_blank_teams_is_granted_to_nobody() {
    let muster = Muster::start().await;
    let browser = Browser::signed_in(&muster).await;
    browser.submit(&browser.form("/accounts/aws-emr", "Save").await.with("teams", "")).await;
    assert_eq!(muster.api.get("/accounts/aws-emr").await.expect(200)["teams"], json!([]));
    assert_eq!(browser.form("/accounts/new/aws-emr", "Connect").await.get("teams"), Some("default"));
}

#[tokio::test]
async fn saving_the_form_as_it_is_keeps_the_credentials_of_every_kind() {
    let muster = Muster::start().await;
    let browser = Browser::signed_in(&muster).await;
    for path in cloud_kinds().map(|kind| format!("/accounts/{}", kind.about().name)) {
        let before = muster.api.get(&path).await.expect(200);
        let saved = browser.submit(&browser.form(&path, "Save").await).await;
        assert_eq!(saved.status, 200, "{path}: {}", saved.gist());
        assert_eq!(muster.api.get(&path).await.expect(200), before);
    }
}

#[tokio::test]
async fn new_keys_keep_the_role_and_its_external_id() {
    let (muster, role) = (Muster::start().await, "arn:aws:iam::210987654321:role/external");
    let credentials = json!({"credentials": {"role_arn": role, "external_id": "sandbox-external-id"}});
    muster.api.post("/accounts", with(&muster.account("assumed", "aws-emr"), credentials)).await.expect(201);
    let browser = Browser::signed_in(&muster).await;
    let page = browser.get("/accounts/assumed").await;
    assert!(!page.text.contains("sandbox-external-id"));
    let form = Form::with_button(&page, "Save");
    assert_eq!([form.get("credentials.type"), form.get("credentials.role_arn")], [Some("keys"), Some(role)]);

    let identity = async || muster.api.get("/accounts/assumed").await.expect(200)["status"]["identity"].take();
    let keys = form
        .with("credentials.access_key_id", "SANDBOX000000000002")
        .with("credentials.secret_access_key", "sandbox-secret");
    assert_eq!(browser.submit(&keys).await.status, 200);
    assert_eq!(identity().await, "210987654321");
    browser.submit(&browser.form("/accounts/assumed", "Save").await.with("credentials.role_arn", "")).await;
    assert_eq!(identity().await, "000000000002");
}

#[tokio::test]
async fn adding_a_member_again_changes_no_role_and_removing_one_is_confirmed() {
    let muster = Muster::start().await;
    let mia = muster.person("mia", "default", "maintainer").await;
    let browser = Browser::signed_in(&muster).await;
    let refused = browser.submit(&browser.form("/teams/default", "Add member").await.with("user", "mia")).await;
    assert_says(&refused.text, "is already in the team, as a maintainer");
    let question = browser.press(&refused, "Remove mia").await;
    assert_eq!(mia.get("/me").await.expect(200)["teams"][0]["role"], "maintainer");
    browser.press(&question, "Remove").await;
    assert_eq!(mia.get("/me").await.expect(200)["teams"], json!([]));

    let question = browser.submit(&browser.form("/users/mia", "Revoke test").await).await;
    mia.get("/me").await.expect(200);
    browser.press(&question, "Revoke").await;
    mia.get("/me").await.expect(401);
}

#[tokio::test]
async fn what_a_viewer_cannot_do_is_disabled_with_the_reason() {
    let muster = Muster::start().await;
    muster.running(&emr()).await;
    muster.succeeds(muster.scale("etl", "core", 3).await).await;
    muster.person("vic", "default", "viewer").await;
    let browser = Browser::signed_in_as(&muster, "vic").await;
    let cases = [
        ("/accounts/aws-emr", "Save", "Only an admin"),
        ("/accounts/aws-emr", "Check now", "Only an admin"),
        ("/accounts/aws-emr", "Remove aws-emr", "Only an admin"),
        ("/accounts/aws-emr/discover", "Adopt", "Only a team's members"),
        ("/clusters/etl/revisions", "Go back to this", "Viewers can only read"),
        ("/clusters/etl/edit", "See the plan", "Viewers can only read"),
    ];
    for (path, button, reason) in cases {
        assert_says(why_disabled(&browser.get(path).await, button), reason);
    }
}

#[tokio::test]
async fn a_sheet_is_previewed_and_leaves_what_it_lacks() {
    let (muster, upload) = (Muster::start().await, "/prices/uploads/aws-emr");
    let costs = async || pick(&muster.price("aws-emr", "m5.xlarge").await, &["hourly_cost", "hourly_spot_cost"]);
    let browser = Browser::signed_in(&muster).await;
    let sheet = "Instance Type,On-Demand Price\nm5.xlarge,0.2\nfree.one,0";
    let preview = browser.submit(&browser.form("/prices", "Upload").await.with("csv", sheet)).await;
    assert_says(&preview.text, "$0.2400 → $0.2480");
    assert_says(&preview.text, "<code>free.one</code> is $0");
    assert_eq!(costs().await, json!([0.24, 0.144]));
    browser.press(&preview, "Use these prices anyway").await;
    assert_eq!(costs().await, json!([0.248, 0.144]));

    muster.api.put(upload, "type,price,spot,fee\nm5.xlarge,1,0.5,0.25").await.expect(200);
    muster.api.put(upload, "type,price\nm5.xlarge,2").await.expect(200);
    assert_eq!(costs().await, json!([2.25, 0.75]));

    let regional = "type,Region Name,price\nm5.xlarge,Asia Pacific (Tokyo),3";
    assert_says(muster.api.put(upload, regional).await.refused(422, "invalid_request"), "`Region Name` is ignored");
    let dry_run = muster.api.put(&format!("{upload}?dry_run=true"), regional).await.expect(200);
    assert_eq!(
        (pick(&dry_run["changes"][0], &["from", "to"]), costs().await),
        (json!([2.25, 3.25]), json!([2.25, 0.75]))
    );
    muster.api.put(&format!("{upload}?confirm=true"), regional).await.expect(200);
    assert_eq!(costs().await, json!([3.25, 0.75]));
}
