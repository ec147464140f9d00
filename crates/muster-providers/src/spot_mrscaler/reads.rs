//! Looking scalers up.

use muster_core::model::{Fault, FaultClass};
use serde_json::Value;

use super::{
    MrScaler,
    api::Route,
    live::{self, Live},
    marks,
};
use crate::{Listed, RateLimiter, adapter::Discovery, faults::without_effect};

impl MrScaler {
    pub(super) async fn scaler(&self, limiter: &dyn RateLimiter, id: &str) -> Result<Value, Fault> {
        Ok(self.api.ask(limiter, Route::Get, id, None).await?.pop().unwrap_or_default())
    }

    pub(super) async fn live(&self, limiter: &dyn RateLimiter, id: &str) -> Result<Live, Fault> {
        let scaler = self.scaler(limiter, id).await?;
        let cluster = self.cluster(limiter, id).await?;
        let instances =
            if cluster.is_null() { Vec::new() } else { self.api.ask(limiter, Route::Instances, id, None).await? };
        Ok(Live { scaler, cluster, instances, seen_at: chrono::Utc::now() })
    }

    pub(super) async fn cluster(&self, limiter: &dyn RateLimiter, id: &str) -> Result<Value, Fault> {
        Ok(live::newest(self.api.ask(limiter, Route::Cluster, id, None).await?))
    }

    /// The id of the scaler that a user means by its id, its name or the id of its EMR cluster.
    pub(super) async fn id_of(&self, limiter: &dyn RateLimiter, text: &str) -> Result<String, Fault> {
        if is_id("simrs-", text) {
            return Ok(text.into());
        }
        let mut ids = Vec::new();
        for Listed { provider_id, name, .. } in self.list(limiter).await? {
            if name == text || (is_id("j-", text) && self.cluster(limiter, &provider_id).await?["id"] == text) {
                ids.push(provider_id);
            }
        }
        match ids.as_slice() {
            [] => Err(self.unknown_scaler()),
            [id] => Ok(id.clone()),
            _ => Err(Fault::permanent(format!("Several scalers match: {}.", ids.join(", "))).with_hint("Give one id.")),
        }
    }

    pub(super) fn unknown_scaler(&self) -> Fault {
        Fault::new(FaultClass::Gone, format!("Spot has no such scaler in {}.", self.region))
    }

    /// Two scalers would each count the other's task nodes as their own.
    pub(super) async fn refuse_second_wrap(
        &self,
        limiter: &dyn RateLimiter,
        cluster: &str,
        token: &str,
    ) -> Result<(), Fault> {
        // Whatever became of the list, the create has not been sent.
        let scalers = self.api.list(limiter).await.map_err(without_effect)?;
        let is_rival =
            |it: &&Value| it["strategy"]["wrapping"]["sourceClusterId"] == cluster && !marks::bears(it, token);
        match scalers.iter().filter(is_rival).find_map(|rival| rival["id"].as_str()) {
            Some(rival) => Err(Fault::permanent(format!("The scaler {rival} already wraps {cluster}."))
                .with_hint("Adopt that scaler, or delete it first.")),
            None => Ok(()),
        }
    }
}

fn is_id(prefix: &str, text: &str) -> bool {
    let is_serial = |rest: &str| (1..=40).contains(&rest.len()) && rest.bytes().all(|it| it.is_ascii_alphanumeric());
    text.strip_prefix(prefix).is_some_and(is_serial)
}

pub fn listed(scaler: &Value) -> Option<Listed> {
    Some(Listed {
        provider_id: scaler["id"].as_str()?.into(),
        name: scaler["name"].as_str().unwrap_or_default().into(),
        provider_state: None,
        created_at: live::time(&scaler["createdAt"]),
        installation: marks::installation(scaler),
    })
}
