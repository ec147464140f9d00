//! Enforces a cluster's maximum age, its own or its team's: warns, terminates and extends. Also warns before a
//! provider's own timer runs out.

use chrono::TimeDelta;
use muster_core::{
    automation::{in_utc, notice, seconds},
    model::{
        Cluster, ClusterState, Code, Document, Ends, EventType, ExtendRequest, HumanDuration, Issue, JobGoal, JobType,
        Observed, Problem, ProviderTimer, Timestamp,
    },
};
use serde_json::json;
use uuid::Uuid;

use crate::{
    app::{
        Actor, App, Error, LockedCluster, Result, automation,
        context::{
            backoff::{Pass, Task},
            kinds,
            lookup::{Target, lock_cluster},
            notice::{give_notice, notice_for},
            preconditions::refuse_if_over,
        },
        documents::{self, history::History, with_document},
        jobs::{
            ending::obstacle_to_end,
            queue::{accept, enqueue},
        },
    },
    store::{
        self, Db, audit,
        clusters::{self, ClusterRow},
        expiries::{self, Expiry},
        jobs,
    },
};

/// The pause after a terminate that failed or was cancelled. It doubles each time, up to about five hours.
const AGAIN_AFTER: TimeDelta = TimeDelta::minutes(10);
/// The pause after finding that the cluster may not be ended. An edit triggers an earlier check.
const REMIND_AFTER: TimeDelta = TimeDelta::days(1);
const LONGEST_EXTENSION: HumanDuration = HumanDuration::days(365);

/// `by_policy` is the team's maximum age.
pub(in crate::app) async fn start(
    db: &mut Db,
    cluster: Uuid,
    by_policy: Option<HumanDuration>,
    document: &Document,
) -> Result<()> {
    if by_policy.or(document.max_age()).is_some() {
        expiries::insert(db, cluster, by_policy, document.max_age()).await?;
        note_locks(db, cluster, document).await?;
    }
    Ok(())
}

/// Updates the expiry after an edit. A cluster that is already past the new age still gets its warning first.
pub(in crate::app) async fn follow(db: &mut Db, cluster: Uuid, document: &Document) -> Result<()> {
    let notice = document.max_age().map_or(0.0, |age| notice(age.seconds()));
    expiries::set_own_life(db, cluster, document.max_age(), notice).await?;
    note_locks(db, cluster, document).await
}

/// Records whether a setting in the spec blocks termination, so that lists need not open the document.
async fn note_locks(db: &mut Db, id: Uuid, document: &Document) -> Result<()> {
    let Some(expiry) = expiries::of(db, id).await? else { return Ok(()) };
    let cluster = clusters::get(db, id).await?;
    let is_held =
        documents::outline(kinds::stored(&cluster.kind)?, document, &cluster.region)?.termination_lock.is_some();
    if is_held != expiry.is_held {
        expiries::set_held(db, id, is_held).await?;
    }
    Ok(())
}

/// Call after each observation of the current resource. `cluster` is the row from before that observation.
pub async fn follow_provider(tx: &mut LockedCluster<'_>, cluster: &ClusterRow, observed: &Observed) -> Result<()> {
    let before = cluster.observed.as_ref();
    if before.is_some_and(|before| before.is_protected) && !observed.is_protected {
        give_notice(tx, cluster.id).await?;
    }
    let Some(timer) = observed.timer else { return Ok(()) };
    let warn_at = warn_of_timer_at(cluster, timer);
    let was_warned = before.is_some_and(|before| before.timer == Some(timer)) && cluster.observed_at >= Some(warn_at);
    if !was_warned && store::now(tx).await? >= warn_at {
        let unless = if timer.since.is_some() { " unless it gets work" } else { "" };
        let message = format!("The provider's own timer ends it at {}{unless}.", timer.ends_at.format("%F %R UTC"));
        tx.emit(None, EventType::ClusterExpiring, message);
    }
    Ok(())
}

pub fn warn_of_timer_at(cluster: &ClusterRow, timer: ProviderTimer) -> Timestamp {
    timer.ends_at - notice_for((timer.ends_at - timer.since.unwrap_or(cluster.created_at)).as_seconds_f64())
}

/// How long Muster waits before it terminates the cluster once more by itself.
pub async fn pause_after_terminate(db: &mut Db, cluster: Uuid) -> Result<TimeDelta> {
    Ok(AGAIN_AFTER * (1 << (jobs::failed_terminates(db, cluster).await? - 1).clamp(0, 5)))
}

pub async fn enforce(app: &App) -> Result<()> {
    if crate::app::context::lookup::pause_reason(app).await?.is_some() {
        return Ok(());
    }
    let due = expiries::due(&mut *app.db().await?).await?;
    if due.is_empty() {
        return Ok(());
    }
    let pass = Pass::begin(app, Task::Expiry).await?;
    for cluster in due {
        pass.attempt(cluster, cluster, look_at(app, cluster)).await?;
    }
    Ok(())
}

async fn look_at(app: &App, id: Uuid) -> Result<()> {
    let system = Actor::system();
    let (mut tx, cluster) = lock_cluster(app, &system, &Target::new(id)).await?;
    let Some(expiry) = expiries::of(&mut tx, id).await?.filter(|expiry| expiry.is_due) else { return Ok(()) };
    let Some(expires_at) = expiry.expires_at.filter(|_| !cluster.state.has_ended()) else {
        expiries::set_next_check(&mut tx, id, None, None).await?;
        return tx.commit().await;
    };
    let (now, is_own) = (expiry.now, expiry.policy_at != Some(expires_at));
    let limit = if is_own { "its maximum age" } else { "the team's maximum age" };
    let warn_at = expires_at - notice_for((expires_at - expiry.started_at).as_seconds_f64());
    if let Ok(history) = History::of(app, &mut tx, &cluster).await {
        note_locks(&mut tx, id, history.newest()).await?;
    }
    let obstacle = obstacle_to_end(&mut tx, &cluster).await?;

    if now < expires_at {
        let (warns, when) =
            (now >= warn_at && cluster.state != ClusterState::Terminating, expires_at.format("%F %R UTC"));
        // Once the obstacle is gone, users need the warning that the cluster will really end.
        let warned_of = if obstacle.is_some() { expiry.started_at } else { expires_at };
        if warns && expiry.warned_of != Some(warned_of) {
            let way_out = if is_own { " unless it is extended" } else { "" };
            let message = match &obstacle {
                Some(why) => format!("It reaches {limit} at {when}, but protection holds it. {why}"),
                None => format!("It reaches {limit} at {when}, and is then terminated{way_out}."),
            };
            tx.emit(None, EventType::ClusterExpiring, message);
        }
        let next = if now < warn_at { warn_at } else { expires_at };
        expiries::set_next_check(&mut tx, id, Some(next), warns.then_some(warned_of).or(expiry.warned_of)).await?;
        return tx.commit().await;
    }
    let pause = if obstacle.is_some() { REMIND_AFTER } else { pause_after_terminate(&mut tx, id).await? };
    expiries::set_next_check(&mut tx, id, Some(now + pause), expiry.warned_of).await?;
    let is_being_forgotten =
        jobs::unfinished(&mut tx, id).await?.is_some_and(|job| job.job_type.goal() == JobGoal::Forget);
    match obstacle {
        _ if cluster.state == ClusterState::Terminating || is_being_forgotten => {}
        Some(why) => tx.emit(None, EventType::ClusterExpired, format!("It is past {limit}, but runs on: {why}")),
        None => {
            tx.emit(None, EventType::ClusterExpired, format!("It has reached {limit}, and is being terminated."));
            let job = enqueue(&mut tx, &system, JobType::Terminate, None).await?;
            jobs::set_summary(&mut tx, job, &format!("It reached {limit}.")).await?;
            let detail = json!({"expires_at": expires_at});
            return accept(app, tx, &system, "cluster.expire", Some(job), detail).await.map(drop);
        }
    }
    tx.commit().await
}

/// Postpones the ends that the document's `lifetime` sets. The team's maximum age does not change.
pub async fn extend(app: &App, actor: &Actor, target: &Target, ExtendRequest { by }: ExtendRequest) -> Result<Cluster> {
    let (mut tx, cluster) = lock_cluster(app, actor, target).await?;
    refuse_if_over(&cluster)?;
    if by.0 > LONGEST_EXTENSION.0 {
        return Err(Issue::new("by", format!("is over the limit of {LONGEST_EXTENSION}")).into());
    }
    let by_metrics = extend_by_metrics(&mut tx, cluster.id, by).await?;
    let by_age = match expiries::of(&mut tx, cluster.id).await? {
        Some(expiry) => extend_by_age(&mut tx, &cluster, &expiry, by, by_metrics.is_some()).await?,
        None => None,
    };
    let mut said: Vec<String> = by_age.into_iter().chain(by_metrics).collect();
    if said.is_empty() {
        let detail =
            format!("`{}` has no `lifetime` that is running out, so there is nothing to extend.", cluster.name);
        return Err(Error::refused(Code::Conflict, detail));
    }
    let row = clusters::get(&mut tx, cluster.id).await?;
    let detail = json!({"id": cluster.id, "by": by, "expires_at": row.expires_at});
    let reply = with_document(app, &mut tx, row).await?;
    said.extend(reply.ends.as_ref().and_then(Ends::despite_extension));
    tx.emit(None, EventType::ClusterExtended, format!("Extended by {by}. {}", said.join(" ")));
    tx.commit_for(
        actor,
        audit::Entry { action: "cluster.extend", team: Some(&cluster.team), target: &cluster.name, detail },
        reply,
    )
    .await
}

/// This function and `extend_by_age` each describe what they extended, or return `None` if nothing.
async fn extend_by_metrics(tx: &mut LockedCluster<'_>, id: Uuid, by: HumanDuration) -> Result<Option<String>> {
    if !store::automation::of(tx, id).await?.is_some_and(|(plan, _)| plan.may_end()) {
        return Ok(None);
    }
    let (outlook, now) = (automation::outlook(tx, id).await?, store::now(tx).await?);
    let ends = [outlook.extended_until, outlook.idle.and_then(|idle| idle.ends_at)];
    let until = seconds(ends.into_iter().flatten().fold(now, Timestamp::max)) + by.seconds();
    automation::edits::change(tx, |memory| memory.extend(until)).await?;
    Ok(Some(format!("Neither idleness nor a condition ends it before {}.", in_utc(until))))
}

/// Refuses to go past the team's limit, unless the request has also extended something else (`has_other_use`).
async fn extend_by_age(
    db: &mut Db,
    cluster: &ClusterRow,
    expiry: &Expiry,
    by: HumanDuration,
    has_other_use: bool,
) -> Result<Option<String>> {
    let Some(from) = expiry.own_at.or(expiry.policy_at) else { return Ok(None) };
    let wanted = from.max(expiry.now) + by.0;
    let limit = expiry.policy_at.filter(|limit| wanted > *limit);
    let at = limit.unwrap_or(wanted);
    let when = at.format("%F %R UTC");
    if limit.is_some() && !has_other_use {
        let issue =
            Issue::new("policy.max_age", format!("the team's maximum age ends the cluster at {when} at the latest"));
        return Err(Problem::of_fields(Code::PolicyViolation, vec![issue]).in_team(&cluster.team).into());
    }
    if expiry.own_at.is_some() {
        expiries::extend(db, cluster.id, Some(at)).await?;
    }
    Ok(Some(format!("It reaches {} maximum age at {when}.", if limit.is_some() { "the team's" } else { "its" })))
}
