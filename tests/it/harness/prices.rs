//! Prices that a test can count on.

use super::{Muster, eventually};

impl Muster {
    /// Makes these the only prices of the kind: US dollars for an hour of a node on demand, with no fee on top.
    /// `spot-mrscaler` goes on borrowing those that `aws-emr` has fetched for other types.
    pub async fn set_prices(&self, kind: &str, prices: &[(&str, f64)]) {
        let sources = format!("SELECT id FROM price_sources WHERE kind = '{kind}'");
        self.database.run(&format!("DELETE FROM prices WHERE source_id IN ({sources})")).await;
        if prices.is_empty() {
            return muster::app::costs::reprice(self.server().app(), kind, None).await;
        }
        let rows: Vec<String> = prices.iter().map(|(name, price)| format!("{name},{price:.6},,0")).collect();
        let csv = format!("instance_type,on_demand,spot,fee\n{}", rows.join("\n"));
        self.api.put(&format!("/prices/uploads/{kind}"), csv).await.expect(200);
    }

    /// For a test whose sums are about machines alone. Call it before any cluster runs.
    pub async fn without_disk_prices(self) -> Self {
        self.database.run("DELETE FROM prices WHERE instance_type LIKE 'disk.%'").await;
        self
    }

    /// Does a worker's chore now, and waits until no read is due or under way.
    pub async fn prices_are_read(&self) {
        eventually("the reading of prices", async || {
            muster::app::costs::prices::read_due(self.server().app()).await.unwrap();
            self.api.items("/prices/sources").await.iter().all(|source| source["pending"] == false).then_some(())
        })
        .await;
    }
}
