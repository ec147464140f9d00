//! The last step of every change to a document: the team's policy allows it, refuses it, or requires approval.

use muster_core::model::{Code, Document, EventType, GroupSpec, HumanDuration, JobType, Origin, Plan};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    app::{
        Actor, App, Error, LockedCluster, Result, automation,
        clusters::{
            approvals,
            revisions::{self, Cause},
        },
        documents::history::History,
        jobs::queue::enqueue_as,
        plans,
        policies::admission::AdmissionRequest,
    },
    store::{
        self,
        clusters::{self, ClusterRow},
        jobs,
    },
};

/// Everything needed to carry out a change, at once or after approval.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub revision: Option<Revised>,
    pub job_type: Option<JobType>,
    /// The group that a scale request names.
    pub resize: Option<String>,
    /// If that group is automated: its new size, and how long to pause the autoscaler.
    #[serde(rename = "steered")]
    pub automated: Option<(u32, Option<HumanDuration>)>,
    pub origin: Option<Origin>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Revised {
    pub document: Document,
    pub groups: Vec<GroupSpec>,
    /// Describes the change in the cluster's timeline.
    pub summary: String,
}

pub enum Submitted {
    /// The change was made. Holds the job's id, if the change needed a job.
    Enacted(Option<Uuid>),
    AwaitsApproval(Uuid),
}

impl Submitted {
    pub fn job(&self) -> Option<Uuid> {
        match *self {
            Self::Enacted(job) => job,
            Self::AwaitsApproval(job) => Some(job),
        }
    }
}

impl Proposal {
    pub fn admission_request<'a>(
        &'a self,
        app: &'a App,
        cluster: &'a ClusterRow,
        history: &'a History,
    ) -> AdmissionRequest<'a> {
        AdmissionRequest {
            document: self.revision.as_ref().map_or(history.newest(), |revised| &revised.document),
            // While its create awaits approval, a cluster is only a placeholder, and does not count as live.
            live: (self.job_type != Some(JobType::Create)).then_some((cluster, history)),
            job_type: self.job_type,
            resize: self.resize.as_deref(),
            origin: self.origin.as_ref(),
            ..AdmissionRequest::of(app, cluster, history, JobType::Update)
        }
    }

    pub fn summary(&self) -> Option<String> {
        let of_resize = || self.resize.as_ref().map(|group| format!("{group} to its size in the document"));
        self.revision.as_ref().map(|revised| revised.summary.clone()).or_else(of_resize)
    }

    /// Makes the change, or requests approval if the policy requires that. `plan` builds the plan for the approver.
    pub async fn submit(
        self,
        tx: &mut LockedCluster<'_>,
        actor: &Actor,
        (cluster, history): (&ClusterRow, &History),
        plan: impl FnOnce() -> Result<Plan>,
    ) -> Result<Submitted> {
        let admission_request = self.admission_request(tx.app(), cluster, history);
        let Some(reason) = admission_request.admit(tx, actor).await?.approval else {
            return Ok(Submitted::Enacted(self.enact(tx, actor, cluster, Uuid::now_v7()).await?));
        };
        let mut plan = plan()?;
        admission_request.price(tx, &mut plan).await?;
        // An approval needs a job. Here the job would be a replacement, to which this edit gives no consent.
        if self.job_type.is_none() && history.replacement.is_some() {
            let detail = "This edit needs approval, and a replacement is under way or has failed. \
                          Wait for it to end, or ask for it again with this document.";
            return Err(Error::refused(Code::Conflict, detail));
        }
        let job_type = self.job_type.unwrap_or(JobType::Update);
        let proposal = Self { job_type: Some(job_type), ..self };
        approvals::request(tx, actor, (job_type, &proposal), plan, reason).await.map(Submitted::AwaitsApproval)
    }

    /// Writes the revision, and queues the job as `job`.
    pub async fn enact(
        &self,
        tx: &mut LockedCluster<'_>,
        actor: &Actor,
        cluster: &ClusterRow,
        job: Uuid,
    ) -> Result<Option<Uuid>> {
        if let Some(origin) = &self.origin {
            clusters::set_origin(tx, cluster.id, origin).await?;
        }
        if let Some(Revised { document, groups, summary }) = &self.revision {
            let cause = match (&self.resize, self.job_type) {
                (Some(group), _) => Cause::Scale { group },
                (None, Some(JobType::Replace)) => Cause::Replace,
                (None, _) => Cause::Update,
            };
            let revision = revisions::write(tx, actor, document, groups, cause).await?;
            if self.resize.is_none() {
                let resized: Vec<String> =
                    plans::resized(&cluster.groups, groups).map(|(_, it)| it.name.clone()).collect();
                store::revisions::forget_scaling(tx, cluster.id, &resized).await?;
            }
            tx.emit(None, EventType::ClusterRevised, format!("Revision {revision}: {summary}"));
        }
        if let Some((group, (size, hold))) = self.resize.as_ref().zip(self.automated) {
            automation::edits::scaled_by_hand(tx, group, size, hold).await?;
        }
        let Some(job_type) = self.job_type else { return Ok(None) };
        enqueue_as(tx, actor, job, job_type, self.resize.as_deref()).await?;
        if let Some(summary) = self.summary() {
            jobs::set_summary(tx, job, &summary).await?;
        }
        Ok(Some(job))
    }
}
