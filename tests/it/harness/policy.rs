//! Setting a team's policy, and reading what it refused.

use serde_json::Value;

use super::{Muster, Reply, text};

impl Muster {
    /// An EMR node of type `m5.xlarge` costs $1 an hour, and one of `r5.xlarge` $2.
    pub async fn with_policy(policy: Value) -> Self {
        let muster = Self::start().await;
        muster.set_prices("aws-emr", &[("m5.xlarge", 1.0), ("r5.xlarge", 2.0)]).await;
        muster.set_policy(policy).await;
        muster
    }

    pub async fn set_policy(&self, policy: Value) {
        self.api.put("/teams/default/policy", policy).await.expect(200);
    }
}

impl Reply {
    /// The paths of the violations that it was refused for.
    #[track_caller]
    pub fn against_policy(&self) -> Vec<String> {
        let problem = self.refused(403, "policy_violation");
        problem["errors"].as_array().unwrap().iter().map(|error| text(&error["path"]).into()).collect()
    }
}
