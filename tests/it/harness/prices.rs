//! Prices that a test can count on.

use super::Muster;

impl Muster {
    /// Makes these the only prices of the kind: US dollars for an hour of a node on demand, with no fee on top.
    pub async fn set_prices(&self, kind: &str, prices: &[(&str, f64)]) {
        self.database.run(&format!("DELETE FROM prices WHERE kind = '{kind}'")).await;
        for (instance_type, price) in prices {
            self.database.run(&format!("INSERT INTO prices VALUES ('{kind}', '{instance_type}', {price})")).await;
        }
        muster::app::costs::reprice(self.server().app(), kind).await.unwrap();
    }
}
