//! Works out a cluster's findings, prices them and stores them. Calls no provider.

use std::{collections::HashMap, sync::Arc, time::Duration};

use muster_core::{
    automation::seconds,
    cost::Rates,
    model::{
        APPS_PENDING, APPS_RUNNING, ClusterState, FindingType, HDFS_USED, HOURS_IN_A_MONTH, HumanDuration, NODES_BUSY,
        NODES_PENDING, rounded,
    },
    savings::Remedy,
};
use muster_providers::Located;
use uuid::Uuid;

use super::{
    by_load, by_settings,
    subject::{Candidate, PriceList, Subject},
};
use crate::{
    app::{
        App, Error, Result, automation::metrics, context::backoff::without_panic, costs::prices,
        documents::history::History, plans,
    },
    store::{
        self, Db,
        clusters::{self, ClusterRow},
        findings::{self, NewFinding},
        resources::{self, ResourceRole},
    },
};

const ASSESS_EVERY: Duration = Duration::from_secs(1800);
/// Also the lease of an assessment.
const RETRY_AFTER: Duration = Duration::from_secs(60);
const BATCH: i64 = 100;
/// A week, so that a weekly peak is in it.
const LOAD_REPLAYED: HumanDuration = HumanDuration::days(7);

/// The price lists that one pass has read, by account and region, and their rates in each zone.
#[derive(Default)]
struct Prices {
    lists: HashMap<(Uuid, String), PriceList>,
    in_zones: HashMap<(Uuid, String, Option<String>), Arc<Rates>>,
}

/// Any number of workers can do this at once. While jobs queue up, a call does only one batch.
pub async fn assess_due(app: &App) -> Result<()> {
    loop {
        let due = findings::claim_due(&mut *app.db().await?, BATCH, RETRY_AFTER).await?;
        assess_all(app, &due).await?;
        if due.is_empty() || store::queue::has_backlog(&mut *app.db().await?).await? {
            return Ok(());
        }
    }
}

pub(super) async fn assess_all(app: &App, clusters: &[Uuid]) -> Result<()> {
    let (mut prices, mut versions) = (Prices::default(), Vec::new());
    // Before any price is read, so that new prices cannot be missed.
    for id in clusters {
        versions.extend(findings::version(&mut *app.db().await?, *id).await?.map(|version| (*id, version)));
    }
    for (id, version) in versions {
        match without_panic(assess(app, id, version, &mut prices)).await {
            Err(error) if error.outage().is_none() => {
                tracing::warn!(%error, cluster_id = %id, "cannot work out findings")
            }
            result => result?,
        }
    }
    Ok(())
}

async fn assess(app: &App, id: Uuid, version: i64, prices: &mut Prices) -> Result<()> {
    let mut db = app.db().await?;
    let cluster = clusters::get(&mut db, id).await?;
    let (revision, dismissed) = (cluster.revision, findings::dismissed_types(&mut db, id).await?);
    let again_in = match cluster.state {
        ClusterState::Running | ClusterState::Stopped => Some(ASSESS_EVERY),
        state => (!state.has_ended()).then_some(RETRY_AFTER),
    };
    let subject = match load(app, &mut db, cluster, prices).await {
        // A document that cannot be read gives no finding.
        Err(Error::Provider(_) | Error::Internal(_)) => None,
        subject => subject?,
    };
    drop(db);
    let found = match subject {
        Some(subject) => {
            let work = tokio::task::spawn_blocking(move || priced(&subject, candidates(&subject), &dismissed));
            work.await.map_err(anyhow::Error::from)?
        }
        None => Vec::new(),
    };
    let mut tx = app.begin().await?;
    findings::replace(&mut tx, (id, revision), version, &found, again_in).await?;
    tx.commit().await
}

/// `None` unless the cluster has settled on its newest document.
async fn load(app: &App, db: &mut Db, cluster: ClusterRow, prices: &mut Prices) -> Result<Option<Subject>> {
    let is_up = matches!(cluster.state, ClusterState::Running | ClusterState::Updating | ClusterState::Stopped);
    let Some(observed) =
        cluster.observed.clone().filter(|_| is_up && cluster.lineage.applied_revision == Some(cluster.revision))
    else {
        return Ok(None);
    };
    let history = History::of(app, db, &cluster).await?;
    if history.kind.is_local() {
        return Ok(None);
    }
    let (kind, document) = (history.kind, history.current.clone());
    let (spec, outline) = (history.as_run(&document)?.spec, history.outline(&document)?);
    let mut replication = Vec::new();
    let mut all = resources::of_cluster(db, cluster.id).await?.into_iter();
    let Some(resource) = all.find(|it| it.role == ResourceRole::Current) else { return Ok(None) };
    for group in &outline.groups {
        let copies = kind.replication(&spec, &resource.handle(), &group.name)?;
        replication.extend(copies.map(|copies| (group.name.clone(), copies.0)));
    }
    let (account, region) = (cluster.account_id, cluster.region.clone());
    let list = match prices.lists.get(&(account, region.clone())) {
        Some(list) => list.clone(),
        None => Arc::new(prices::listed(db, account, &region, None).await?),
    };
    prices.lists.insert((account, region.clone()), list.clone());
    let in_zone = prices.in_zones.entry((account, region, observed.zone().map(Into::into)));
    let names = [APPS_RUNNING, APPS_PENDING, NODES_BUSY, NODES_PENDING, HDFS_USED];
    Ok(Some(Subject {
        rates: in_zone.or_insert_with(|| list.1.in_zone(observed.zone()).into()).clone(),
        metrics: metrics::recent(db, &cluster, &names, Some(LOAD_REPLAYED)).await?,
        has_unfinished_steps: !store::steps::unfinished(db, cluster.id).await?.is_empty(),
        now: seconds(store::now(db).await?),
        prices: list,
        identity: resource.identity,
        kind,
        cluster,
        observed,
        document,
        spec,
        outline,
        replication,
    }))
}

fn candidates(subject: &Subject) -> Vec<Candidate> {
    let mut found = Vec::from_iter(by_settings::end_of_support(subject, plans::today()));
    // A setting that could not be read may be the very timer or autoscaler that seems to be missing.
    if subject.cluster.state != ClusterState::Stopped && subject.cluster.gaps.is_empty() {
        found.extend([by_load::idle, by_settings::no_idle_timeout].into_iter().filter_map(|rule| rule(subject)));
        // With a fallback or with drift, the machines that run are not those that an edit would change.
        if subject.cluster.lineage.fallback.is_none() && !subject.cluster.drifted {
            let rules = [
                by_load::oversized,
                by_settings::on_demand_tasks,
                by_settings::cheaper_instance_type,
                by_settings::cheaper_disks,
            ];
            found.extend(
                rules.into_iter().filter_map(|rule| rule(subject)).filter(|it| subject.accepts(&it.remedy.edits)),
            );
        }
    }
    found
}

fn priced(subject: &Subject, candidates: Vec<Candidate>, dismissed: &[FindingType]) -> Vec<NewFinding> {
    let cluster = &subject.cluster;
    let now = subject.hourly_with(&[]);
    let hourly_saving = |remedies: &[&Remedy]| match remedies.iter().any(|it| it.ends_cluster) {
        true => cluster.hourly_cost,
        false => Some(now? - subject.hourly_with(remedies)?),
    };
    let hours_left = cluster.ends.and(cluster.expires_at).map(|end| ((seconds(end) - subject.now) / 3600.0).max(0.0));
    // Nothing tells how often a cluster that ends after its steps is started again.
    let hours =
        (!subject.is_transient()).then(|| hours_left.map_or(HOURS_IN_A_MONTH, |left| left.min(HOURS_IN_A_MONTH)));
    let monthly = |hourly: Option<f64>| Some((hourly? * hours? * 100.0).round() / 100.0);

    let mut all = Vec::new();
    for candidate in &candidates {
        let saving = match candidate.finding_type {
            FindingType::NoIdleTimeout | FindingType::EndOfSupport => None,
            FindingType::Idle | FindingType::Oversized => hourly_saving(&[&candidate.remedy]),
            // These are findings only if the prices show a saving.
            _ => match hourly_saving(&[&candidate.remedy]).filter(|saving| *saving > 1e-6) {
                None => continue,
                saving => saving,
            },
        };
        all.push((saving, candidate));
    }
    all.sort_by(|a, b| b.0.unwrap_or(0.0).total_cmp(&a.0.unwrap_or(0.0)));

    let (mut followed, mut saved) = (Vec::new(), 0.0);
    let mut found = Vec::new();
    for (saving, Candidate { finding_type, summary, evidence, remedy }) in all {
        let before = saved;
        if saving.is_some() && !dismissed.contains(finding_type) {
            followed.push(remedy);
            saved = monthly(hourly_saving(&followed)).unwrap_or(0.0).max(before);
        }
        let mut evidence = evidence.as_object().cloned().unwrap_or_default();
        evidence.retain(|_, value| !value.is_null());
        evidence.extend(saving.map(|saving| ("hourly_saving".into(), rounded(saving).into())));
        evidence.extend(
            saving
                .and(hours)
                .filter(|it| *it < HOURS_IN_A_MONTH)
                .map(|hours| ("hours_to_maximum_age".into(), hours.round().into())),
        );
        let located = Located {
            provider_id: cluster.provider_id.as_deref().unwrap_or_default(),
            name: cluster.provider_name.as_deref().unwrap_or_default(),
            region: &cluster.region,
            identity: &subject.identity,
        };
        let advice = subject.kind.saving_rules().map(|rules| (rules.advice)(*finding_type, located));
        found.push(NewFinding {
            finding_type: *finding_type,
            summary: summary.clone(),
            at_provider: advice
                .or_else(|| Some("Make the change in the provider's console, or where the cluster is defined.".into())),
            edits: Some(remedy.edits.clone()).filter(|edits| !edits.is_empty() && subject.accepts(edits)),
            monthly_saving: monthly(saving),
            added_saving: saved - before,
            evidence,
        });
    }
    found
}
