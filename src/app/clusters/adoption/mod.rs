//! Finds and adopts clusters that Muster did not create.

pub(super) mod document;

use std::time::Duration;

use muster_core::{
    model::{
        Accepted, Account, Action, AdoptionRequest, Code, Discovered, DiscoveryFilter, Document, EventType, Fault,
        FaultClass, Issue, JobType, Lifetime, Page, Paging, Plan, Problem, Stray, labels_among, paths_of, suggest_name,
    },
    schema::{Tree, read_as},
};
use muster_providers::{Inspection, Observation};
use serde_json::json;
use tokio::time::Instant;
use uuid::Uuid;

use super::{changes::insert_cluster, revisions::Cause};
use crate::{
    app::{
        Actor, App, Error, Priority, Result, Transaction,
        accounts::{listing::Listing, reach},
        context::{
            cloud::{self, Cloud},
            inspections::Reading,
            kinds, lookup,
            preconditions::refuse_if_read_only,
        },
        documents::history::History,
        jobs::queue::{accept, enqueue},
        plans::{self, Draft, Purpose},
    },
    store::{
        self, Db, accounts, clusters, resources,
        sightings::{self, Sighting},
    },
};

pub enum Adoption {
    DryRun(Box<Plan>),
    Accepted(Box<Accepted>),
}

/// The first page reads the provider's list, and the other pages come from that same list.
pub async fn discover(app: &App, actor: &Actor, account: &str, filter: &DiscoveryFilter) -> Result<Page<Discovered>> {
    let (account, window) = (lookup::view_account(app, actor, account).await?, filter.paging.window()?);
    actor.may_look_into(&account)?;
    let region = filter.region.clone().unwrap_or(account.region);
    let cloud = cloud_in(app, account.id, &region).await?;
    if window.after.is_none() {
        Listing::new(app, &cloud, false).fresh(filter.wait.map(|wait| Duration::from_secs(wait.into()))).await?;
    }
    let mut db = app.db().await?;
    let page = window.page(sightings::live(&mut db, cloud.site(), &window).await?, |it| it.provider_id.clone());
    let ids: Vec<&str> = page.items.iter().map(|listed| &*listed.provider_id).collect();
    let owners = resources::owners(&mut db, &cloud.identity, &region, &ids).await?;
    Ok(page.map(|Sighting { provider_id, name, provider_state, created_at, listed_at, .. }| {
        let owner = owners.iter().find(|owner| owner.provider_id == provider_id);
        Discovered {
            suggested_name: suggest_name(&name),
            managed: owner.is_some_and(|owner| !owner.found_by_watch),
            cluster_id: owner.filter(|owner| actor.role_in(owner.team_id).is_some()).map(|owner| owner.cluster_id),
            region: region.clone(),
            provider_id,
            name,
            provider_state,
            created_at,
            listed_at,
        }
    }))
}

pub async fn strays(app: &App, actor: &Actor, paging: &Paging) -> Result<Page<Stray>> {
    actor.may_oversee()?;
    let all = sightings::strays(&mut *app.db().await?).await?;
    Ok(paging.window()?.page_of_all(all, |stray| format!("{}/{}/{}", stray.account, stray.region, stray.provider_id)))
}

/// Reads a cluster from its provider, and records the cluster unchanged. Writes nothing if any part fails.
///
/// A cluster that `watch` brought in keeps its record, and with that its history and its costs.
pub async fn adopt(app: &App, actor: &Actor, input: &Tree) -> Result<Adoption> {
    let request: AdoptionRequest = read_as(input)?;
    let (dry_run, observe_only) = (request.dry_run == Some(true), request.observe_only == Some(true));
    if !dry_run {
        actor.may_write()?;
    }
    let account = lookup::view_account(app, actor, &request.account).await?;
    actor.may_look_into(&account)?;
    refuse_if_read_only(&account.name, account.read_only && !observe_only)?;
    let former = former_settings(app, actor, &account, &request).await?;
    let mut given = document::Given::new(&request, &account, input.get("document"), former)?;
    let cloud = cloud_in(app, account.id, &given.region).await?;
    let (provider_id, reads_once) = (request.provider_id.trim(), request.read_once == Some(true));
    let Reading { inspection, at } = match app.inspections.take(&cloud, provider_id).filter(|_| reads_once && !dry_run)
    {
        Some(reading) => reading,
        None => Reading { inspection: inspect(&cloud, provider_id, &given.region).await?, at: Instant::now() },
    };
    let owner = resources::owners(&mut *app.db().await?, &cloud.identity, &given.region, &[inspection.provider_id()?])
        .await?
        .pop();
    let watched = owner
        .filter(|it| it.found_by_watch && !observe_only && actor.role_in(it.team_id).is_some())
        .map(|owner| owner.cluster_id);
    if watched.is_some() {
        given.take_labels(labels_among(&inspection.profile().tags));
    }
    let settled = given.settle(&*inspection)?;

    plans::read_policies(app, actor, &Tree::from(&settled.document.to_value())).await?;
    let mut tx = app.begin().await?;
    if let Some(id) = watched {
        accounts::hold(&mut tx, account.id).await?;
        clusters::lock(&mut tx, id).await?;
        // The record may belong to another account of the same identity.
        if !dry_run {
            actor.may_change(&clusters::get(&mut tx, id).await?)?;
        }
    }
    let mut draft = plans::draft(app, &mut tx, actor, &Tree::from(&settled.document.to_value()), Purpose::Adopt).await;
    if let Err(Error::Refused(problem)) = &mut draft
        && problem.code == Code::InvalidDocument
    {
        problem.detail = document::INCOMPLETE.into();
    }
    let mut draft = draft?;
    let is_ours = settled.installation.as_ref().map(|id| *id == app.installation.to_string());
    refuse_if_taken(&mut tx, actor, &cloud, inspection.provider_id()?, is_ours == Some(true), watched).await?;

    draft.plan.action = Action::of(&settled.differences);
    draft.plan.changes = settled.differences.clone();
    draft.plan.warnings.extend(settled.warnings);
    if is_ours == Some(false) && !observe_only {
        let warning =
            "carries the tag of another Muster installation. If that one still manages it, the two will fight";
        draft.plan.warnings.push(Issue::new("provider_id", warning));
    }
    // A cluster that is only watched is outside the team's policy.
    let admission_request = draft.admission_request(app, Some(JobType::Adopt));
    if dry_run {
        let mut plan = draft.plan.clone();
        match observe_only {
            true => admission_request.price(&mut tx, &mut plan).await?,
            false => admission_request.annotate(&mut tx, actor, &mut plan).await?,
        }
        plan.hourly_cost.from = plan.hourly_cost.to;
        if reads_once {
            app.inspections.keep(&cloud, provider_id, Reading { inspection, at });
        }
        return Ok(Adoption::DryRun(plan.into()));
    }
    if !observe_only {
        admission_request.admit(&mut tx, actor).await?;
    }
    let observation = inspection.adopt(Some(&given.resolved(&draft.document)?.spec))?;
    record(tx, actor, &cloud, draft, (observation, at), observe_only, watched)
        .await
        .map(|accepted| Adoption::Accepted(accepted.into()))
}

/// The Muster-only settings, such as schedules, that this cluster had when it was forgotten. The provider has none of
/// them.
async fn former_settings(
    app: &App,
    actor: &Actor,
    account: &Account,
    request: &AdoptionRequest,
) -> Result<Option<Tree>> {
    let mut db = app.db().await?;
    let former = clusters::forgotten(&mut db, account.id, request.provider_id.trim()).await?;
    let Some(former) = former.filter(|former| actor.role_in(former.team_id).is_some()) else { return Ok(None) };
    let Ok(document) = crate::app::documents::load(app, &mut db, former.id, former.revision).await else {
        return Ok(None);
    };
    // Drop `after_steps`, since an adopted cluster cannot continue a run.
    let lifetime = document.lifetime.map(|lifetime| Lifetime { after_steps: None, keep_on_failure: None, ..lifetime });
    let Document { autoscaling, schedules, protected, description, .. } = document;
    let lifetime = lifetime.filter(|lifetime| *lifetime != Lifetime::default());
    let kept = json!({
        "autoscaling": autoscaling, "schedules": schedules, "lifetime": lifetime, "protected": protected,
        "description": description,
    });
    Ok(Some(Tree::from(&muster_core::schema::patched(&json!({}), &kept))))
}

pub(in crate::app) async fn cloud_in<'a>(app: &'a App, account: Uuid, region: &str) -> Result<Cloud<'a>> {
    let settings = cloud::settings_of(app, &accounts::get(&mut *app.db().await?, account).await?)?;
    let errors = reach::region_faults(kinds::stored(&settings.kind)?, &settings, region)?;
    if errors.is_empty() { Cloud::open(app, account, region).await } else { Err(errors.into()) }
}

async fn inspect(cloud: &Cloud<'_>, provider_id: &str, region: &str) -> Result<Box<dyn Inspection>> {
    match cloud.inspect(Priority::Asked, provider_id).await {
        Err(fault) if fault.class == FaultClass::Gone => {
            let message = format!("`{}` has no cluster `{provider_id}` in {region}", cloud.account.name);
            Err(Issue::new("provider_id", message).into())
        }
        Err(fault) if fault.class == FaultClass::Permanent => {
            let Fault { message, hint, .. } = fault;
            Err(Issue::new("provider_id", [Some(message), hint].into_iter().flatten().collect::<Vec<_>>().join(" "))
                .into())
        }
        Err(fault) => Err(fault.into()),
        Ok(inspection) if inspection.is_over() => {
            Err(Issue::new("provider_id", "the cluster is ending or has ended").into())
        }
        Ok(inspection) => Ok(inspection),
    }
}

async fn refuse_if_taken(
    db: &mut Db,
    actor: &Actor,
    cloud: &Cloud<'_>,
    provider_id: &str,
    has_our_tag: bool,
    watched: Option<Uuid>,
) -> Result<()> {
    let region = &cloud.region;
    match resources::owners(db, &cloud.identity, region, &[provider_id]).await?.pop() {
        Some(owner) if owner.found_by_watch && Some(owner.cluster_id) == watched => {}
        Some(owner) => {
            let cluster = clusters::get(db, owner.cluster_id).await?;
            return Err(taken(actor.is_in_any(std::slice::from_ref(&cluster.team)).then_some(&cluster.name)));
        }
        None if watched.is_some() => {
            return Err(Error::refused(Code::Conflict, "The cluster was changed meanwhile. Try again."));
        }
        None => {}
    }
    if has_our_tag && resources::has_unnamed(db, &cloud.identity, region).await? {
        let message = "carries Muster's tags, and may be a cluster that it is creating right now; try again shortly";
        return Err(Error::of_field(Code::Conflict, "provider_id", message));
    }
    Ok(())
}

fn taken(owner: Option<&String>) -> Error {
    let named = owner.map_or("another cluster".into(), |name| format!("the cluster `{name}`"));
    let errors = vec![Issue::new("provider_id", format!("already belongs to {named}"))];
    Problem { conflicting_cluster: owner.cloned(), ..Problem::of_fields(Code::Conflict, errors) }.into()
}

async fn record(
    tx: Transaction<'_>,
    actor: &Actor,
    cloud: &Cloud<'_>,
    draft: Draft,
    (observation, read_at): (Observation, Instant),
    observe_only: bool,
    watched: Option<Uuid>,
) -> Result<Accepted> {
    let Observation { handle, observed, profile, .. } = cloud.scrub_observation(observation);
    let (app, provider_id) = (tx.app(), handle.id()?);
    let mut tx = insert_cluster(tx, actor, &draft, Cause::Adopt, watched).await?;
    let id = tx.id();
    clusters::set_observe_only(&mut tx, id, observe_only).await?;
    crate::app::automation::lifetime::start(&mut tx, id, None, &draft.document).await?;
    let resource = match watched {
        Some(_) => resources::rebase(&mut tx, id).await,
        None => resources::insert_adopted(&mut tx, id, &cloud.identity, &draft.outline.region, &handle).await,
    };
    let resource = match resource {
        Err(error) if store::violates(&error, resources::OWNER_INDEX) => return Err(taken(None)),
        result => result?,
    };
    resources::set_observed(&mut tx, resource, &handle, &observed).await?;
    resources::backdate_observation(&mut tx, resource, read_at.elapsed()).await?;
    clusters::set_profile(&mut tx, id, profile.name.as_deref(), profile.release.as_deref()).await?;

    let manner = if observe_only { ", only to watch it" } else { "" };
    tx.emit(None, EventType::ClusterAdopted, format!("Adopted {provider_id} in {}{manner}", cloud.account.name));
    if !draft.plan.changes.is_empty() {
        let message = format!("Took the provider's values over the document's: {}", paths_of(&draft.plan.changes));
        tx.emit(None, EventType::ClusterRevised, message);
    }
    let job = enqueue(&mut tx, actor, JobType::Adopt, None).await?;
    let cluster = clusters::get(&mut tx, id).await?;
    let history = History::of(app, &mut tx, &cluster).await?;
    let mut missing = history.desired(&history.current)?.tags;
    missing.retain(|key, value| !observe_only && profile.tags.get(key) != Some(value));
    store::jobs::set_missing_tags(&mut tx, job, &Vec::from_iter(missing.into_keys())).await?;
    let detail = json!({"account": cloud.account.name, "provider_id": provider_id, "observe_only": observe_only});
    accept(app, tx, actor, "adoption.create", Some(job), detail).await
}
