//! Clusters that others run: read-only accounts, `watch`, the inventory, their costs and their findings.

mod costs;
mod findings;
mod inventory;
mod listing;
mod read_only;
mod rights;
mod watching;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{
    process::{python, run},
    *,
};

const DAY: u32 = 86_400;

/// What `start_estate.py` starts, some days old, and watched by the read-only accounts `aws` and `gcp`.
/// The team `data` has both accounts, and `web` has neither. Returns the API as `dana` of `data` sees it.
async fn estate(muster: &Muster, more: Value) -> Http {
    muster.remove_accounts().await;
    for team in ["data", "web"] {
        muster.team(team).await;
    }
    muster.person("wes", "web", "maintainer").await;
    let (dana, home) = (muster.person("dana", "data", "member").await, tempfile::TempDir::new().unwrap());
    let input = json!({"url": muster.cloud.url(), "key": muster.account("any", "gcp-dataproc")["credentials"]["key"]});
    run(&mut python("start_estate.py", home.path()), &input.to_string()).await.exits(0);
    muster.cloud.control(Method::POST, "/clock", json!({"advance_seconds": 60})).await;
    for (index, item) in muster.cloud.inventory().await.iter().filter(|it| it["cloud"] == "aws").enumerate() {
        meddle(muster, item, json!({"action": "age", "seconds": DAY + 7000 * index as u32})).await;
        let change = match text(&item["name"]) {
            "ended" => json!({"action": "terminate"}),
            "managed scaling" => json!({"action": "resize", "group": "task", "count": 9}),
            _ => continue,
        };
        meddle(muster, item, change).await;
        muster.cloud.control(Method::POST, "/clock", json!({"advance_seconds": 60})).await;
        meddle(muster, item, json!({"action": "age", "seconds": 3 * DAY})).await;
    }
    muster.cloud.forget_calls().await;
    let watch = json!({"team_tag": "Team", "owner_tag": "Owner", "history": "60d"});
    for (name, kind, abroad) in [("aws", "aws-emr", "eu-west-1"), ("gcp", "gcp-dataproc", "europe-west1")] {
        let settings = json!({"regions": [abroad], "teams": ["default", "data"], "watch": watch});
        muster.watch(name, kind, with(&settings, more.clone())).await;
        for region in muster.has_watched(name).await {
            assert_eq!(region["problems"], json!([]));
        }
    }
    dana
}

/// Acts on an item of the sandbox's inventory.
async fn meddle(muster: &Muster, item: &Value, action: Value) {
    muster.cloud.meddle(&json!({"provider_id": item["id"]}), action).await;
}

/// Leaves a cluster at the provider that Muster does not have. It keeps Muster's tags, which must not hide it.
async fn foreign(muster: &Muster, document: &Value) -> Value {
    let cluster = muster.running(document).await;
    muster.forget(text(&cluster["id"])).await;
    muster.cloud.forget_calls().await;
    cluster
}

fn path_of(cluster: &Value) -> String {
    format!("/clusters/{}", text(&cluster["id"]))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!(expected > 0.0 && (found / expected - 1.0).abs() <= share, "found {found}, expected {expected}");
}

fn denied() -> Value {
    json!({"reject": {"code": "AccessDeniedException", "message": "not authorized to perform this"}})
}
