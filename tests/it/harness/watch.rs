//! Accounts that watch what others run.

use serde_json::{Value, json};

use super::{Muster, eventually, text, with};

impl Muster {
    /// Connects the sandbox's account of `kind` again, read-only and watched, and waits until all is read.
    pub async fn watch(&self, name: &str, kind: &str, settings: Value) {
        let watching = json!({"read_only": true, "watch": {"team": "default"}, "refresh_seconds": 1});
        self.api
            .post("/accounts?verify=true", with(&with(&self.account(name, kind), watching), settings))
            .await
            .expect(201);
        self.has_watched(name).await;
    }

    /// Waits until the account's clusters and prices are read, and returns its regions.
    pub async fn has_watched(&self, account: &str) -> Vec<Value> {
        let regions = eventually(account, async || {
            let regions = self.api.items(&format!("/accounts/{account}/regions")).await;
            regions.iter().all(|it| it["complete"] == true || it["problems"] != json!([])).then_some(regions)
        });
        let regions = regions.await;
        eventually("the account's prices", async || {
            muster::app::costs::prices::read_due(self.server().app()).await.unwrap();
            let sources = self.api.items("/prices/sources").await;
            sources.iter().all(|source| source["account"] != account || source["pending"] == false).then_some(())
        })
        .await;
        regions
    }

    /// The watched cluster with this name at the provider, once it is there.
    pub async fn watched(&self, provider_name: &str) -> Value {
        let listed = eventually(provider_name, async || {
            let all = self.api.items("/clusters?limit=500&ended=false").await;
            all.into_iter().find(|it| it["provider_name"] == provider_name && it["found_by_watch"] == true)
        });
        self.cluster(text(&listed.await["id"])).await
    }
}
