//! Prices that are read from providers: which ones, when, and for whom.

use muster::app::costs::prices::rates;
use serde_json::{Value, json};

use crate::{harness::*, prices_billing::groups_of};

const ALL_DUE: &str = "UPDATE price_sources SET next_read_at = now() WHERE origin = 'fetched'";

impl Muster {
    /// `null` if the account has no price for the type. `account` may go on with more of the query.
    pub async fn price(&self, account: &str, instance_type: &str) -> Value {
        let found = self.api.items(&format!("/prices?q={instance_type}&account={account}")).await;
        found.into_iter().find(|price| price["instance_type"] == instance_type).unwrap_or_default()
    }

    async fn price_source(&self, account: &str, region: &str) -> Value {
        let all = self.api.items("/prices/sources").await;
        all.into_iter().find(|it| it["account"] == account && it["region"] == region).unwrap_or_default()
    }
}

pub fn pick(price: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| price[field].clone()).collect()
}

#[tokio::test]
async fn a_new_account_has_its_providers_prices_with_the_fee() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let fields = ["on_demand", "fee", "hourly_cost", "hourly_spot_cost", "vcpus", "memory_gib", "region", "source"];
    let cases = [
        ("aws-emr", "m5.xlarge", json!([0.192, 0.048, 0.24, 0.144, 4.0, 16.0, "us-east-1", "fetched"])),
        ("aws-emr", "r7i.2xlarge", json!([0.56, 0.14, 0.7, 0.42, 8.0, 64.0, "us-east-1", "fetched"])),
        ("aws-emr", "t3.xlarge", json!([0.16, null, null, null, 4.0, 16.0, "us-east-1", "fetched"])),
        ("spot-mrscaler", "m5.xlarge", json!([0.192, 0.048, 0.24, 0.144, 4.0, 16.0, "us-west-2", "borrowed"])),
        ("gcp-dataproc", "n2-standard-4", json!([0.2, 0.04, 0.24, 0.09, 4.0, 16.0, "us-central1", "fetched"])),
        ("gcp-dataproc", "n4-highmem-2", json!([0.14, 0.02, 0.16, 0.055, 2.0, 16.0, "us-central1", "fetched"])),
    ];
    for (account, instance_type, expected) in cases {
        let price = muster.price(account, instance_type).await;
        assert_eq!(pick(&price, &fields), expected, "{instance_type} in {account}");
        assert!(price["simulated"] == true && price["read_at"].is_string());
    }

    let (mut listed, mut page) = (0, muster.api.get("/prices").await.expect(200));
    while let Some(cursor) = page["next_cursor"].as_str() {
        listed += 50;
        page = muster.api.get(&format!("/prices?cursor={cursor}")).await.expect(200);
    }
    assert_eq!(listed + page["items"].as_array().unwrap().len(), 71 + 90 + 71);
    assert_eq!(muster.api.items("/prices?kind=gcp-dataproc&limit=500").await.len(), 90);

    muster.api.post("/teams", json!({"name": "apart"})).await.expect(201);
    let outsider = muster.person("ada", "apart", "maintainer").await;
    assert_eq!((outsider.items("/prices").await, outsider.items("/prices/sources").await), (vec![], vec![]));
    outsider.get("/prices?account=aws-emr").await.refused(404, "not_found");
}

#[tokio::test]
async fn the_sandboxs_own_accounts_have_a_price_for_every_example() {
    let muster = Muster::start_with(|settings| settings.sandbox = true).await;
    let mut db = muster.database.connect().await;
    for kind in cloud_kinds().map(|kind| kind.about().name) {
        let account = muster.api.get(&format!("/accounts/sandbox-{kind}")).await.expect(200);
        for example in files_in(&format!("examples/{kind}")) {
            let groups = groups_of(&document_in(&example));
            let known = rates(&mut db, text(&account["id"]).parse().unwrap(), text(&account["region"]), &groups);
            let known = known.await.unwrap().0;
            let unknown = groups.iter().flat_map(|it| &it.instance_types).find(|name| !known.contains_key(*name));
            assert_eq!(unknown, None, "{}", example.display());
        }
    }
    let invented = muster.price("sandbox-byteplus-emr", "ecs.g3i.xlarge").await;
    assert_eq!(pick(&invented, &["hourly_cost", "source", "simulated"]), json!([0.2, "invented", true]));
    assert_eq!(muster.price("byteplus-emr", "ecs.g3i.xlarge").await, Value::Null);
}

#[tokio::test]
async fn a_failed_read_keeps_the_old_prices_and_the_account_and_is_tried_again() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    let before = muster.price("aws-emr", "m5.xlarge").await;
    let denied = json!({"reject": {"code": "UnauthorizedOperation", "message": "Not with sandbox-secret"}});
    muster.cloud.fail("DescribeSpotPriceHistory", denied, 100).await;
    muster.api.post("/accounts/aws-emr/prices/refresh", "").await.expect(200);
    muster.prices_are_read().await;

    let source = muster.price_source("aws-emr", "us-east-1").await;
    assert_eq!(pick(&source, &["error", "prices"]), json!(["UnauthorizedOperation: Not with [redacted]", 82]));
    assert_eq!(muster.price("aws-emr", "m5.xlarge").await, before);
    assert_eq!(muster.api.get("/accounts/aws-emr").await.expect(200)["status"]["state"], "ok");

    muster.cloud.clear_faults().await;
    muster.cloud.forget_calls().await;
    muster.prices_are_read().await;
    assert_eq!(muster.cloud.calls().await.len(), 0, "nothing is due yet");
    muster.database.run(ALL_DUE).await;
    futures::future::join_all((0..4).map(|_| muster.prices_are_read())).await;
    let calls = muster.cloud.calls().await;
    let first_pages = calls.iter().filter(|call| call["operation"] == "DescribeSpotPriceHistory");
    assert_eq!(first_pages.filter(|call| call["request"]["NextToken"].is_null()).count(), 2, "once for each region");
    assert_eq!(muster.price_source("aws-emr", "us-east-1").await["error"], Value::Null);
    assert_ne!(muster.price("aws-emr", "m5.xlarge").await["read_at"], before["read_at"]);
}

#[tokio::test]
async fn a_region_is_read_once_a_cluster_runs_there_or_an_admin_asks() {
    let muster = Muster::start().await;
    assert_eq!(muster.price("aws-emr&region=eu-west-1", "m5.xlarge").await, Value::Null);
    muster.running(&with_spec(&emr(), json!({"region": "eu-west-1"}))).await;
    eventually("the worker's read", async || {
        muster.price("aws-emr&region=eu-west-1", "m5.xlarge").await["fee"].as_f64()
    })
    .await;

    for region in ["europe-west1", "nowhere-north1"] {
        muster.api.post(&format!("/accounts/gcp-dataproc/prices/refresh?region={region}"), "").await.expect(200);
    }
    muster.prices_are_read().await;
    assert_eq!(muster.price("gcp-dataproc&region=europe-west1", "n2-standard-4").await["on_demand"], 0.22);
    assert_says(&muster.price_source("gcp-dataproc", "nowhere-north1").await["error"], "lists no prices");
    muster.database.run(ALL_DUE).await;
    muster.prices_are_read().await;
    assert_eq!(muster.price_source("gcp-dataproc", "nowhere-north1").await, Value::Null);

    muster.api.post("/accounts/aws-emr/prices/refresh?region=a.example/", "").await.refused(422, "invalid_request");
    for account in ["spot-mrscaler", "byteplus-emr"] {
        muster.api.post(&format!("/accounts/{account}/prices/refresh"), "").await.refused(422, "unsupported");
    }
}

#[tokio::test]
async fn simulated_prices_never_count_for_a_real_account() {
    let muster = Muster::start_with(|settings| settings.no_worker = true).await;
    muster.set_account("spot-mrscaler", json!({"simulated": false})).await;
    assert_eq!(muster.price("spot-mrscaler", "m5.xlarge").await, Value::Null);

    muster.cloud.fail("GetProducts", json!("server_error"), 100).await;
    muster.set_account("aws-emr", json!({"simulated": false})).await;
    for account in ["aws-emr", "spot-mrscaler"] {
        assert_eq!(muster.price(account, "m5.xlarge").await, Value::Null, "{account}");
    }

    muster.cloud.clear_faults().await;
    muster.database.run(ALL_DUE).await;
    muster.prices_are_read().await;
    assert_eq!(muster.price("spot-mrscaler", "m5.xlarge").await["simulated"], false);
    muster.api.delete("/accounts/aws-emr").await.expect(204);
    muster.prices_are_read().await;
    assert_eq!(muster.price("spot-mrscaler", "m5.xlarge").await, Value::Null);
}
