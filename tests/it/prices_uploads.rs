//! Prices that an admin uploads, through the API and the page.

use serde_json::{Value, json};

use crate::{
    harness::{
        process::{python, run},
        *,
    },
    pages::Browser,
    prices_sources::pick,
};

const UPLOAD: &str = "/prices/uploads/aws-emr";
const SHOWN: &[&str] = &["hourly_cost", "hourly_spot_cost", "source"];

#[tokio::test]
async fn an_upload_wins_whole_until_it_is_replaced_or_removed() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let saved = "Our rates;;;\r\nInstance Type;Region;On-Demand;Spot;EMR Fee;Contact\r\n\
        m5.xlarge;;1,5;0,5;0,25;\r\nm5.xlarge;eu-west-1;2;;0;\r\nm5.2xlarge;;1;;;\r\nx9.huge;;9;;;\r\nm5.4xlarge;;n/a\r\n";
    let receipt = muster.api.put(UPLOAD, saved).await.expect(200);
    let counts = pick(&receipt, &["kind", "prices", "without_fee", "ignored_columns", "skipped_lines", "warnings"]);
    assert_eq!(counts, json!(["aws-emr", 4, 2, ["Contact"], [7], []]));
    let cases = [
        ("aws-emr", "m5.xlarge", json!([1.75, 0.75, "uploaded"])),
        ("aws-emr&region=eu-west-1", "m5.xlarge", json!([2.0, null, "uploaded"])),
        ("aws-emr", "m5.2xlarge", json!([1.096, null, "uploaded"])),
        ("aws-emr", "x9.huge", json!([null, null, "uploaded"])),
        ("aws-emr", "m5.4xlarge", json!([0.96, 0.576, "fetched"])),
        ("spot-mrscaler", "m5.xlarge", json!([0.24, 0.144, "borrowed"])),
    ];
    for (account, instance_type, expected) in cases {
        assert_eq!(pick(&muster.price(account, instance_type).await, SHOWN), expected, "{instance_type} in {account}");
    }

    let problem = muster.api.put(UPLOAD, "type,price\na,1\nb,-1\nc,2 €").await.refused(422, "invalid_request");
    assert_says(&problem["errors"][0], "line 3, column `price`: `-1` is negative");
    assert_says(&problem["errors"][1], "line 4");
    assert_eq!(muster.price("aws-emr", "m5.xlarge").await["hourly_cost"], 1.75);

    let racing = ["type,price\na,1\nb,1", "type,price\nb,2\nc,2"].map(|csv| muster.api.put(UPLOAD, csv));
    assert!(futures::future::join_all(racing).await.iter().all(|reply| reply.status == 200));
    let sources = muster.api.items("/prices/sources").await;
    assert_eq!(pick(&sources[0], &["source", "prices"]), json!(["uploaded", 2]));

    muster.set_prices("aws-emr", &[("m5.xlarge", 0.5)]).await;
    assert_eq!(muster.price("aws-emr", "m5.xlarge").await["hourly_cost"], 0.5);
    muster.api.delete(UPLOAD).await.expect(204);
    muster.api.delete(UPLOAD).await.refused(404, "not_found");
    assert_eq!(muster.price("aws-emr", "m5.xlarge").await, Value::Null);

    muster
        .api
        .put("/prices/uploads/gcp-dataproc", "machine type,vCPUs,price\nn2-custom-6-8192,6,0.3")
        .await
        .expect(200);
    assert_eq!(muster.price("gcp-dataproc", "n2-custom-6-8192").await["hourly_cost"], 0.36);
}

#[tokio::test]
async fn everybody_sees_prices_and_only_admins_change_them() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let (ada, csv) = (muster.person("ada", "default", "maintainer").await, "type,price\na,1");
    muster.api.put(UPLOAD, csv).await.expect(200);
    let browser = Browser::signed_in_as(&muster, "ada").await;
    let attempts = [
        ada.put(UPLOAD, csv).await,
        ada.delete(UPLOAD).await,
        ada.post("/accounts/aws-emr/prices/refresh", "").await,
        browser.post("/prices/uploads", &[("kind", "aws-emr"), ("csv", csv)]).await,
        browser.post("/prices/uploads/aws-emr/remove", &[]).await,
        browser.post("/prices/refresh", &[("account", "aws-emr")]).await,
    ];
    assert_eq!(attempts.map(|reply| reply.status), [403; 6]);
    let page = browser.get("/prices?account=aws-emr&q=M5.x").await.text;
    assert!(page.contains("$0.2400") && page.contains("leave out") && !page.contains("Upload a CSV"), "{page}");
    let mistyped = browser.get("/prices?region=US+East").await;
    assert!(mistyped.status == 422 && mistyped.text.contains(r#"value="US East""#), "{}", mistyped.text);
}

#[tokio::test]
async fn chromium_uploads_pastes_refreshes_and_removes() {
    let (muster, home) = (Muster::start().await, tempfile::TempDir::new().unwrap());
    let screenshots = std::env::var_os("MUSTER_TEST_SCREENSHOTS");
    run(python("browser_prices.py", home.path()).arg(muster.sign_in_link().await).args(screenshots), "").await.exits(0);
    assert_eq!(muster.price("aws-emr", "m5.xlarge").await["source"], "fetched");
    assert_eq!(muster.price("byteplus-emr", "ecs.g3i.xlarge").await["hourly_cost"], 0.3);
}
