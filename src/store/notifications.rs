//! Tracks which events have been turned into deliveries, and whether any process can send mail.

use std::ops::RangeInclusive;

use muster_core::model::Notice;

use super::{Db, Result};

/// Locks and returns the range of event ids not yet processed. `None` if there are none, or another worker has the
/// lock.
pub async fn take_turn(db: &mut Db) -> Result<Option<RangeInclusive<i64>>> {
    let query = "SELECT event_id + 1, latest FROM notifier, (SELECT max(id) AS latest FROM events) AS e
                 WHERE event_id < latest FOR UPDATE OF notifier SKIP LOCKED";
    Ok(sqlx::query_as::<_, (i64, i64)>(query).fetch_optional(db).await?.map(|(first, last)| first..=last))
}

pub async fn advance_to(db: &mut Db, event: i64) -> Result<()> {
    sqlx::query("UPDATE notifier SET event_id = $1").bind(event).execute(db).await.map(drop)
}

/// The events among `ids` whose type may match one of `patterns`, oldest first. A cluster that `watch` brought in
/// has none, unless its account asks for them.
pub async fn notices(db: &mut Db, ids: &RangeInclusive<i64>, patterns: &[&str]) -> Result<Vec<Notice>> {
    // A job and its cluster share one failure if both ended together, or if the cluster's reason is the job's error.
    sqlx::query(concat!(
        "SELECT e.id AS event_id, e.type AS event_type, e.message, e.actor, e.created_at, e.job_id,
                t.id AS team_id, t.name AS team, (SELECT requested_by FROM jobs WHERE id = e.job_id) AS requested_by,
                (SELECT jsonb_build_object('id', c.id, 'name', c.name, 'kind', c.kind, 'owner', coalesce((SELECT name FROM users WHERE id = c.owner_id), 'unknown'),
                                           'labels', c.labels,
                            'hourly_cost', CASE WHEN c.state <> 'forgotten' THEN c.hourly_cost END,
                            'ends', (SELECT json_build_object('at', at, 'reason', reason)",
        super::clusters::from_earliest_end!(),
        "))
                 WHERE c.id IS NOT NULL) AS cluster,
                (SELECT part_of FROM jobs WHERE id = e.job_id AND type <> 'terminate') AS run_id,
                EXISTS (SELECT FROM runs JOIN jobs j USING (id) WHERE runs.cluster_id = c.id
                          AND coalesce(j.ended_at >= e.created_at, true)) AS is_in_run,
                (SELECT name FROM steps WHERE cluster_id = c.id AND job_id = e.job_id LIMIT 1) AS step,
                EXISTS (SELECT FROM steps own JOIN steps other USING (cluster_id)
                        WHERE own.job_id = e.job_id AND other.source = 'document' AND other.state = 'failed'
                          AND other.retried_as IS NULL
                          AND coalesce(other.first_attempt, other.id) < coalesce(own.first_attempt, own.id)) AS is_later_failure,
                (SELECT coalesce(j.part_of, j.id) FROM jobs j
                 WHERE e.type = 'cluster.failed' AND j.cluster_id = c.id AND j.state IN ('failed', 'cancelled')
                   AND (j.ended_at > e.created_at - interval '10 seconds'
                        OR r.demise -> 'cause' = j.error
                        OR (r.demise IS NULL AND r.ready_at IS NULL AND r.observed ->> 'reason' IS NULL))
                 ORDER BY j.id DESC LIMIT 1) AS fatal_job_id,
                (SELECT jsonb_build_object('id', id, 'name', name, 'cost', CASE WHEN priced_node_hours > 0 THEN cost END,
                                           'lacks_prices', coalesce(unpriced_node_hours > 0, false),
                                           'date', CASE WHEN pipeline_id IS NOT NULL THEN variables ->> 'date' END)
                 FROM runs LEFT JOIN LATERAL (", super::usage::select_spending!(), ") AS _ ON true
                 WHERE cluster_id = c.id AND (e.type LIKE 'run.%' OR e.type = ANY($4))) AS run,
                (SELECT jsonb_build_object('id', p.id, 'name', p.name, 'owner', u.name)
                 FROM pipelines p JOIN users u ON u.id = p.owner_id WHERE p.id = e.pipeline_id) AS pipeline,
                (SELECT d.job_id FROM diagnoses d JOIN jobs j ON j.id = d.job_id
                 WHERE e.type = ANY($4) AND d.cluster_id = c.id
                   AND (e.job_id IN (j.id, j.part_of) OR (e.type = 'cluster.failed' AND d.step_id IS NULL AND r.ready_at IS NULL))
                 ORDER BY d.job_id LIMIT 1) AS diagnosis_id
         FROM events e LEFT JOIN clusters c ON c.id = e.cluster_id JOIN teams t ON t.id = coalesce(c.team_id, e.team_id)
         LEFT JOIN expiries x ON x.cluster_id = c.id LEFT JOIN resources r ON r.cluster_id = c.id AND r.role = 'current'
         WHERE e.id BETWEEN $1 AND $2 AND e.type LIKE ANY($3)
           AND (c.found_by_watch IS NOT TRUE OR (SELECT watch -> 'notify' = 'true' FROM accounts WHERE id = c.account_id))
         ORDER BY e.id",
    ))
    .bind(ids.start())
    .bind(ids.end())
    .bind(patterns.iter().map(|pattern| pattern.replace('*', "%")).collect::<Vec<_>>())
    .bind(["cluster.failed", "job.failed", "run.failed", "step.failed"])
    .fetch_all(db)
    .await
    .map(super::readable)
}

pub async fn offer_mail(db: &mut Db) -> Result<()> {
    sqlx::query("UPDATE notifier SET mail_seen_at = now()").execute(db).await.map(drop)
}

/// True for a day after `offer_mail`, so that mail is still queued while the process that sends mail is down.
pub async fn has_mail(db: &mut Db) -> Result<bool> {
    let query = "SELECT coalesce(mail_seen_at > now() - interval '1 day', false) FROM notifier";
    sqlx::query_scalar(query).fetch_one(db).await
}
