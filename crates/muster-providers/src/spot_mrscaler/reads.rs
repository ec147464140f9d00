//! Looking scalers up.

use muster_core::model::{Fault, FaultClass};
use serde_json::Value;

use super::{
    MrScaler,
    api::Route,
    live::Live,
    markers,
    replies::{Cluster, Instance, Scaler, Summary},
};
use crate::{ListQuery, Listed, RateLimiter, adapter::Discovery, decode::decode, faults::without_effect};

impl MrScaler {
    pub(super) async fn scaler(&self, limiter: &dyn RateLimiter, id: &str) -> Result<Scaler, Fault> {
        let item = self.api.ask(limiter, Route::Get, id, None).await?.pop().unwrap_or_default();
        Scaler::read(item).map_err(|why| Route::Get.unreadable(why))
    }

    pub(super) async fn live(&self, limiter: &dyn RateLimiter, id: &str) -> Result<Live, Fault> {
        let scaler = self.scaler(limiter, id).await?;
        let cluster = newest(&self.api.ask(limiter, Route::Cluster, id, None).await?)?;
        let items =
            if cluster.is_some() { self.api.ask(limiter, Route::Instances, id, None).await? } else { Vec::new() };
        let instances = Instance::read_all(&items, &scaler).map_err(|why| Route::Instances.unreadable(why))?;
        Ok(Live { scaler, cluster, instances, seen_at: chrono::Utc::now() })
    }

    /// The search goes through other people's scalers too, so an unreadable cluster counts as no match.
    async fn runs_cluster(&self, limiter: &dyn RateLimiter, scaler: &str, cluster: &str) -> Result<bool, Fault> {
        let items = self.api.ask(limiter, Route::Cluster, scaler, None).await?;
        Ok(newest(&items).ok().flatten().is_some_and(|newest| newest.id == cluster))
    }

    /// The id of the scaler that a user means by its id, its name or the id of its EMR cluster.
    pub(super) async fn id_of(&self, limiter: &dyn RateLimiter, text: &str) -> Result<String, Fault> {
        if is_id("simrs-", text) {
            return Ok(text.into());
        }
        let mut ids = Vec::new();
        for Listed { provider_id, name, .. } in self.list(limiter, &ListQuery::default()).await?.items {
            if name == text || (is_id("j-", text) && self.runs_cluster(limiter, &provider_id, text).await?) {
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
        // The create has not been sent yet, so a failure here leaves nothing in doubt.
        let scalers = self.api.list(limiter).await.map_err(without_effect)?;
        match scalers.iter().find(|scaler| scaler.wraps(cluster) && !markers::has_token(scaler, token)) {
            Some(other) => {
                Err(Fault::permanent(format!("The scaler {} already wraps {cluster}.", other.required_id()?))
                    .with_hint("Adopt that scaler, or delete it first."))
            }
            None => Ok(()),
        }
    }
}

fn is_id(prefix: &str, text: &str) -> bool {
    let is_serial = |rest: &str| (1..=40).contains(&rest.len()) && rest.bytes().all(|it| it.is_ascii_alphanumeric());
    text.strip_prefix(prefix).is_some_and(is_serial)
}

/// The cluster of the latest attempt, in case Spot lists earlier attempts too.
fn newest(items: &[Value]) -> Result<Option<Cluster>, Fault> {
    let clusters: Result<Vec<Cluster>, _> = items.iter().map(decode).collect();
    Ok(clusters.map_err(|why| Route::Cluster.unreadable(why))?.into_iter().max_by_key(|cluster| cluster.created_at))
}

/// `None` for an item without an id, which nobody could adopt.
pub fn listed(scaler: &Summary) -> Option<Listed> {
    let provider_id = scaler.id.clone()?;
    Some(Listed {
        name: scaler.name.clone().unwrap_or_else(|| provider_id.clone()),
        provider_id,
        provider_state: None,
        created_at: scaler.created_at,
        installation: markers::installation(scaler),
        ..Listed::default()
    })
}
