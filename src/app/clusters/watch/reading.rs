//! Reads a watched cluster in full, and records what was read.

use muster_core::model::{
    Account, AccountState, AdoptionRequest, Document, Fault, FaultClass, GroupSpec, Observed, ObservedGroup, Phase,
    labels_among,
};
use muster_providers::{Handle, Inspection, Listed, Observation};
use serde_json::json;

use super::placement;
use crate::{
    app::{
        Actor, App, LockedCluster, Priority, Result,
        clusters::{
            adoption::document::Given,
            observations,
            revisions::{self, Cause},
        },
        context::cloud::{self, Cloud},
        costs,
        documents::{self, history::set_sizes},
        jobs::cluster_state,
    },
    store::{
        clusters::{self, ClusterRow},
        resources::{self, ResourceRow},
        sightings::{self, Sighting},
        watches,
    },
};

/// All that one full read has found.
pub struct Reading {
    pub observation: Observation,
    /// `None` if the provider refused to describe the cluster.
    pub described: Option<(Document, Vec<GroupSpec>)>,
    pub installation: Option<String>,
}

impl Reading {
    pub fn of(cloud: &Cloud<'_>, name: &str, inspection: Box<dyn Inspection>) -> Result<Self> {
        let mut given = given(&cloud.account, &cloud.region, name)?;
        given.take_labels(labels_among(&inspection.profile().tags));
        let installation = inspection.read(None)?.installation;
        let document = given.settle(&*inspection).map(|it| it.document).or_else(|_| given.unchecked(&*inspection))?;
        let (spec, outline) = (
            given.resolved(&document).ok().map(|it| it.spec),
            documents::outline(cloud.kind, &document, &cloud.region),
        );
        let mut observation = cloud.scrub_observation(inspection.adopt(spec.as_ref())?);
        let groups = match outline {
            Ok(outline) => outline.groups,
            Err(_) => {
                observation.profile.gaps.push("Its settings make no document that Muster can read.".into());
                ObservedGroup::outside(&observation.observed.groups, &[]).collect()
            }
        };
        Ok(Self { observation, described: Some((document, groups)), installation })
    }

    /// For a cluster of which only the list tells anything. `last` is what an earlier read has found.
    pub fn refused(
        handle: Handle<serde_json::Value>,
        sighting: Option<&Sighting>,
        last: Option<Observed>,
        fault: &Fault,
    ) -> Self {
        let listed = |sighting: &Sighting| Observed {
            provider_state: sighting.provider_state.clone().unwrap_or_else(|| "LISTED".into()),
            ..last.unwrap_or(Observed { phase: Phase::Ready, reason: None, ..Observed::gone() })
        };
        let mut observation =
            Observation::bare(handle, sighting.filter(|it| it.ended_at.is_none()).map_or_else(Observed::gone, listed));
        observation.profile.name = sighting.map(|sighting| sighting.name.clone());
        observation.profile.gaps = vec![format!("The provider does not describe the cluster. {}", fault.message)];
        Self { observation, described: None, installation: None }
    }

    /// Whether it has the token of one of Muster's calls, or this installation's tag.
    pub async fn has_our_mark(&self, app: &App) -> Result<bool> {
        Ok(match self.observation.profile.token {
            Some(token) if watches::is_our_token(&mut *app.db().await?, token).await? => true,
            _ => self.installation == Some(app.installation.to_string()),
        })
    }
}

pub fn is_refusal(fault: &Fault) -> bool {
    matches!(fault.class, FaultClass::Credentials | FaultClass::Permanent)
}

fn given(account: &Account, region: &str, name: &str) -> Result<Given> {
    let request = AdoptionRequest { name: name.into(), region: Some(region.into()), ..AdoptionRequest::default() };
    Given::new(&request, account, None, None)
}

/// The document of a cluster that the provider does not describe.
pub fn blank(account: &Account, name: &str) -> Result<Document> {
    documents::from_value(json!({"name": name, "kind": account.kind, "account": account.name, "spec": {}}))
}

/// Reads a watched cluster in full. A read is dropped if something else has written in the meantime.
pub async fn read_again(
    app: &App,
    cloud: &Cloud<'_>,
    cluster: &ClusterRow,
    resource: &ResourceRow,
    priority: Priority,
) -> Result<()> {
    let Some(watch) = watches::of(&mut *app.db().await?, cluster.id).await? else { return Ok(()) };
    let (provider_id, name) = (resource.handle().id()?.to_owned(), cluster.provider_name.clone().unwrap_or_default());
    let listed = Listed { provider_id, name, ..Listed::default() };
    let reading = match cloud.inspect_listed(priority, &listed, watch.lacks_past).await {
        Ok(inspection) => Ok(Reading::of(cloud, &cluster.name, inspection)?),
        Err(fault) if is_refusal(&fault) => {
            // Refused credentials say nothing about one cluster.
            if fault.class == FaultClass::Credentials
                && cloud::suspect(app, cloud.account.id).await? == AccountState::Error
            {
                return Err(fault.into());
            }
            let sighting = sightings::find(&mut *app.db().await?, cloud.site(), &listed.provider_id).await?;
            Ok(Reading::refused(resource.handle(), sighting.as_ref(), resource.observed.clone(), &fault))
        }
        Err(fault) => Err(fault),
    };
    let is_ours = match &reading {
        Ok(reading) => {
            reading.has_our_mark(app).await?
                && !sightings::was_forgotten(&mut *app.db().await?, &cluster.region, &listed.provider_id).await?
        }
        Err(_) => false,
    };
    let mut tx = app.lock_cluster(cluster.id).await?;
    let fresh = clusters::get(&mut tx, cluster.id).await?;
    if !fresh.found_by_watch
        || fresh.state.has_ended()
        || resources::get(&mut tx, resource.id).await?.version != resource.version
    {
        return Ok(());
    }
    match reading {
        Ok(_) if is_ours => {
            sightings::set_tagged(&mut tx, cloud.site(), &listed.provider_id, true).await?;
            watches::forget(
                &mut tx,
                vec![cluster.id],
                "It carries this installation's tag, so it is listed as a stray.",
            )
            .await?;
        }
        Ok(reading) => {
            // A provider tells less about a cluster that is ending, and that is no change of its settings.
            let is_ending = reading.observation.observed.phase.is_over() && !fresh.groups.is_empty();
            if let Some((document, groups)) = reading.described.as_ref().filter(|_| !is_ending) {
                revise(&mut tx, cloud, &fresh, document, groups).await?;
            }
            record(&mut tx, cloud, resource, reading, watch.lacks_past).await?;
        }
        Err(fault) => {
            observations::record(&mut tx, cloud, &fresh, resource, Err(fault)).await?;
            cluster_state::update(&mut tx).await?;
        }
    }
    tx.commit().await
}

/// Writes a revision if the provider's settings have changed. A size that the provider's autoscaler sets is no change.
pub async fn revise(
    tx: &mut LockedCluster<'_>,
    cloud: &Cloud<'_>,
    cluster: &ClusterRow,
    new: &Document,
    groups: &[GroupSpec],
) -> Result<()> {
    let old = documents::load(tx.app(), tx, cluster.id, cluster.revision).await.ok();
    let autoscaled: Vec<_> = cluster.groups.iter().filter(|group| group.scaled_by.is_some()).cloned().collect();
    let mut at_old_sizes = new.to_value();
    set_sizes(&mut at_old_sizes, groups, &autoscaled);
    let differs =
        |old: &Document| old.labels != new.labels || (old.spec != new.spec && old.spec != at_old_sizes["spec"]);
    // Groups that could not be read this time are still there.
    if old.as_ref().is_none_or(differs) && (cluster.groups.is_empty() || !groups.is_empty()) {
        revisions::write(tx, &Actor::system(), new, groups, Cause::Drift).await?;
        resources::rebase(tx, cluster.id).await?;
        placement::place(tx, &cloud.account).await?;
    }
    Ok(())
}

/// Records the observation, with the state, the cost and the past that follow from it.
pub async fn record(
    tx: &mut LockedCluster<'_>,
    cloud: &Cloud<'_>,
    resource: &ResourceRow,
    reading: Reading,
    lacks_past: bool,
) -> Result<()> {
    let (id, profile) = (tx.id(), reading.observation.profile.clone());
    let (cluster, phase) = (clusters::get(tx, id).await?, reading.observation.observed.phase);
    observations::record(tx, cloud, &cluster, resource, Ok(reading.observation)).await?;
    cluster_state::update(tx).await?;
    // The nodes of a starting cluster are billed, but do not run yet. Their time is counted once they do.
    let is_sized = reading.described.is_some_and(|(_, groups)| !groups.is_empty() || profile.gaps.is_empty());
    let has_past = lacks_past && is_sized && phase != Phase::Starting;
    let is_final = has_past && profile.gaps.is_empty();
    if let Some(from) = cloud.watched_from().filter(|_| has_past) {
        costs::record_past(tx, resource.id, &profile, from).await?;
    }
    Ok(watches::note_read(tx, id, &profile.gaps, is_final.then_some(cloud.account.version)).await?)
}
