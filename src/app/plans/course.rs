//! Decides which job is needed to apply a draft, and finds what would block the change.

use muster_core::model::{Document, JobState, JobType, Problem};
use uuid::Uuid;

use super::{Comparison, Draft};
use crate::{
    app::{
        Error, Result,
        context::preconditions::{refuse_if_over, refuse_if_unapproved, refuse_unless_changeable},
        documents::{self, history::History},
        jobs::ending::refuse_over,
    },
    store::{Db, clusters::ClusterRow, jobs},
};

/// What must happen at the provider to apply a draft.
#[derive(Clone, Copy, PartialEq)]
pub enum Course {
    Start(JobType),
    /// This job is already applying the change.
    CarryOn(Uuid),
    /// No job is needed. `is_applied`: the new revision counts as applied if the previous revision was.
    Rest {
        is_applied: bool,
    },
}

impl Course {
    pub fn job_type(self) -> Option<JobType> {
        if let Self::Start(job_type) = self { Some(job_type) } else { None }
    }
}

/// `replace` consents to a replacement.
pub async fn course_of(db: &mut Db, draft: &Draft, replace: bool) -> Result<Course> {
    let Some((cluster, history)) = &draft.live else { return Ok(Course::Start(JobType::Create)) };
    let Comparison { is_new_revision, is_news_to_provider, .. } = draft.comparison;
    if !is_new_revision && let Some(run) = jobs::run_of(db, cluster.id).await? {
        return Ok(Course::CarryOn(run));
    }
    let under_way =
        jobs::unfinished(db, cluster.id).await?.filter(|job| job.job_type.applies_document() && !job.stopping);
    // A failed create can leave a cluster whose document shows no difference, so check the last job too.
    let last = jobs::last_user_job_if_any(db, cluster.id).await?;
    let has_failed = last.is_some_and(|last| last.job_type.applies_document() && last.state == JobState::Failed);
    let is_retry = has_failed && refuse_unless_changeable(cluster).is_ok();
    Ok(match under_way {
        Some(job) if !is_news_to_provider => Course::CarryOn(job.id),
        // An edit of the document alone, such as turning `protected` on, needs no new consent and gives none.
        _ if is_new_revision && !is_news_to_provider && !replace && history.replacement.is_some() => {
            Course::Rest { is_applied: false }
        }
        _ if draft.comparison.needs_replacement() => Course::Start(JobType::Replace),
        // Undoing a replacement needs no call, but a job must supersede it and record the applied revision.
        _ if draft.comparison.needs_call() || is_retry || history.replacement.is_some() => {
            Course::Start(JobType::Update)
        }
        _ => Course::Rest { is_applied: true },
    })
}

/// What would make `apply` refuse this change, whoever asked for it and with any consent.
pub async fn obstacle(
    db: &mut Db,
    cluster: &ClusterRow,
    history: &History,
    new: &Document,
    change: &Comparison,
) -> Result<Option<Problem>> {
    let check = async {
        // A client that is told "terminating" would retry later, and so run the steps a second time.
        if !change.is_new_revision && jobs::run_of(db, cluster.id).await?.is_some() {
            return Ok(());
        }
        refuse_if_over(cluster)?;
        if change.is_new_revision {
            refuse_if_unapproved(db, cluster).await?;
        }
        // The document of a cluster that `watch` brought in follows the provider, so no edit would last.
        if change.needs_call() || (change.is_new_revision && cluster.found_by_watch) {
            refuse_unless_changeable(cluster)?;
        }
        if change.needs_replacement() && change.is_news_to_provider {
            refuse_over(documents::locks(history, new)?)?;
        }
        Ok(())
    };
    match check.await {
        Err(Error::Refused(problem)) => Ok(Some(*problem)),
        result => result.map(|()| None),
    }
}
