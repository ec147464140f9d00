//! Finds clusters that Muster has no handle on.

use muster_core::model::{Fault, FaultClass};
use regex::Regex;
use uuid::Uuid;

use super::{
    Dataproc,
    adapter_state::{AdapterState, Address},
    api::gone,
    labels,
    live::{Live, is_past_create},
    replies::{Cluster, Page},
    rules::is_host_name,
    spec::PROJECT_ID,
    writes::handle_of,
};
use crate::{Handle, ListPage, Listed, RateLimiter, faults::reclassed};

impl Dataproc {
    pub(super) async fn list_page(&self, limiter: &dyn RateLimiter, token: Option<&str>) -> Result<ListPage, Fault> {
        let Page { clusters, next_page_token } = self.page(limiter, "200", token.unwrap_or_default()).await?;
        let next = Some(next_page_token).filter(|next| !next.is_empty() && Some(next.as_str()) != token);
        Ok(ListPage { items: clusters.into_iter().map(listed).collect(), next })
    }

    async fn listed_as(&self, limiter: &dyn RateLimiter, uuid: &str) -> Result<Option<Listed>, Fault> {
        let mut token = None;
        loop {
            let ListPage { items, next } = self.list_page(limiter, token.as_deref()).await?;
            let found = items.into_iter().find(|it| it.provider_id.eq_ignore_ascii_case(uuid));
            if found.is_some() || next.is_none() {
                return Ok(found);
            }
            token = next;
        }
    }

    /// `text` is a UUID, a name, or `projects/P/regions/R/clusters/NAME`.
    pub(super) async fn look_up(
        &self,
        limiter: &dyn RateLimiter,
        text: &str,
    ) -> Result<(Handle<AdapterState>, Live), Fault> {
        // Dataproc has no call that takes a UUID.
        let listed = match Uuid::try_parse(text) {
            Ok(_) => self.listed_as(limiter, text).await?,
            Err(_) => None,
        };
        let name = listed.as_ref().map_or(text, |it| &it.name);
        let address = address_in(name, &self.project, &self.region).ok_or_else(gone)?;
        let is_in_other_project = address.project != self.project;
        let holder = self.cluster_named(limiter, &address).await.map_err(|fault| match fault.class {
            // A mistyped project says nothing about the account's credentials.
            FaultClass::Credentials if is_in_other_project => reclassed(fault, FaultClass::Gone),
            _ => fault,
        })?;
        let matches_input = |holder: &Cluster| listed.as_ref().is_none_or(|it| it.provider_id == holder.cluster_uuid);
        let cluster = holder.filter(matches_input).ok_or_else(gone)?;

        let mut handle = handle_of(&cluster, address);
        // Somebody else's cluster in ERROR is no failed create for Muster to clear away.
        handle.adapter_state.has_run = is_past_create(&cluster.status.state) || cluster.status.state == "ERROR";
        Ok((handle, Live { cluster: Some(cluster), operation: None, warnings: Vec::new(), is_in_other_project }))
    }
}

fn listed(cluster: Cluster) -> Listed {
    Listed {
        created_at: cluster.created_at(),
        ended_at: None,
        weight: cluster.groups().iter().map(|(_, group)| f64::from(group.num_instances)).sum(),
        installation: labels::installation(&cluster.labels),
        provider_id: cluster.cluster_uuid,
        name: cluster.cluster_name,
        provider_state: Some(cluster.status.state),
    }
}

/// The parts go into a URL, so each must have the form that Google gives it.
fn address_in(text: &str, own_project: &str, region: &str) -> Option<Address> {
    let (project, name) = match text.split('/').collect::<Vec<_>>()[..] {
        [name] => (own_project, name),
        ["projects", project, "regions", named, "clusters", name] if named == region => (project, name),
        _ => return None,
    };
    let is_valid = is_host_name(name) && Regex::new(PROJECT_ID).is_ok_and(|form| form.is_match(project));
    is_valid.then(|| Address { project: project.into(), region: region.into(), name: name.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_the_region_become_addresses() {
        let path = |text| address_in(text, "own", "us-east1").map(|address| address.cluster());
        assert_eq!(path("etl").unwrap(), "projects/own/regions/us-east1/clusters/etl");
        let full = "projects/other/regions/us-east1/clusters/etl";
        assert_eq!(path(full).unwrap(), full);
        let elsewhere = "projects/own/regions/us-west1/clusters/etl";
        for text in ["", "..", "etl:stop", "etl?a=b", "a/b", "projects/../regions/us-east1/clusters/etl", elsewhere] {
            assert_eq!(path(text), None, "{text}");
        }
    }
}
