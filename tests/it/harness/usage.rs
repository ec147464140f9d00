//! A past in the ledger of usage, without waiting for it.

use super::Muster;

impl Muster {
    /// Moves all usage back, so that what runs now has run this much longer.
    pub async fn pass_hours(&self, hours: u32) {
        let back = format!("interval '{hours} hours'");
        let update = format!("UPDATE usage_spans SET started_at = started_at - {back}, ended_at = ended_at - {back}");
        self.database.run(&update).await;
    }

    /// Has the team spend this much more, in the first second of this month.
    pub async fn spend(&self, team: &str, dollars: f64) {
        let insert = format!(
            "INSERT INTO usage_spans (resource_id, cluster_id, cluster, team_id, owner_id, account_id, kind, labels,
                                      simulated, hourly_cost, priced_nodes, unpriced_nodes, started_at, ended_at)
             SELECT gen_random_uuid(), gen_random_uuid(), 'earlier', t.id, u.id, a.id, a.kind, '{{}}',
                    a.simulated, {dollars} * 3600.0, 1, 0, first_day, first_day + interval '1 second'
             FROM teams t, users u, accounts a, date_trunc('month', now(), 'UTC') AS first_day
             WHERE t.name = '{team}' AND u.name = 'admin' AND a.name = 'aws-emr'"
        );
        self.database.run(&insert).await;
    }
}
