//! Steps, as Dataproc's jobs.

mod output;
mod reply;
mod request;
mod side_logs;
mod staging;

use std::cmp::Reverse;

use async_trait::async_trait;
use muster_core::model::{Fault, FaultClass, StepSpec, StepType, Timestamp};
use reqwest::Method;
use serde_json::json;
use uuid::Uuid;

use self::{
    reply::{Job, Page},
    request::TOKEN_LABEL,
};
use super::{
    Dataproc,
    adapter_state::AdapterState,
    api::{JOB_MUTATIONS, JOB_READS, gone, parsed},
    errors,
};
use crate::{
    ByteStream, Handle, Log, LogPart, RateLimiter, SideLog, SideProgram, StepAbilities, StepReport, Steps,
    adapter::MAX_LISTED_STEPS,
    faults::{unless_gone, without_effect},
    http::Reply,
};

pub use self::request::check;

/// Dataproc has no job for a script. Pig's `sh` would run one, but hands its line to a shell.
pub const ABILITIES: StepAbilities = StepAbilities {
    types: &[StepType::Spark, StepType::Pyspark, StepType::Jar, StepType::Hive, StepType::SparkSql],
    takes_token: true,
    log_streams: &["output"],
    staging_scheme: Some("gs"),
};

/// The jobs of one cluster. Dataproc keeps them by region, and under the cluster's name, which can be used again.
pub struct Jobs<'a> {
    pub dataproc: &'a Dataproc,
    pub handle: Handle<AdapterState>,
}

impl Jobs<'_> {
    pub async fn count_active(&self, limiter: &dyn RateLimiter) -> Result<usize, Fault> {
        Ok(self.of_cluster(limiter, "ACTIVE").await?.len())
    }

    async fn of_cluster(&self, limiter: &dyn RateLimiter, states: &str) -> Result<Vec<Job>, Fault> {
        let uuid = self.handle.id()?;
        let query = [("clusterName", self.handle.adapter_state.address.name.as_str()), ("jobStateMatcher", states)];
        self.search(limiter, &query, |job| job.is_on(uuid)).await
    }

    /// Reads every page, since Google promises no order.
    async fn search(
        &self,
        limiter: &dyn RateLimiter,
        query: &[(&str, &str)],
        is_wanted: impl Fn(&Job) -> bool + Send + Sync,
    ) -> Result<Vec<Job>, Fault> {
        let (mut found, mut token) = (Vec::new(), String::new());
        loop {
            let query = [query, &[("pageSize", "500"), ("pageToken", token.as_str())]].concat();
            let Page { jobs, next_page_token } = self.dataproc.get(limiter, &self.path(""), &query).await?;
            found.extend(jobs.into_iter().filter(&is_wanted));
            if next_page_token.is_empty() || next_page_token == token {
                return Ok(found);
            }
            token = next_page_token;
        }
    }

    /// Another client's job id can be used again on another cluster, so the job must be on this one. An id with
    /// Muster's token is never used again.
    async fn job(&self, limiter: &dyn RateLimiter, id: &str) -> Result<Option<Job>, Fault> {
        let (uuid, request) = (self.handle.id()?, || self.dataproc.request(Method::GET, &self.path(&format!("/{id}"))));
        let job = unless_gone(parsed::<Job>(self.dataproc.read(limiter, JOB_READS, request).await?))?;
        Ok(job.filter(|job| job.is_on(uuid) || job.token().is_some()))
    }

    async fn post(
        &self,
        limiter: &dyn RateLimiter,
        tail: &str,
        body: serde_json::Value,
        classify: fn(&Reply) -> Fault,
    ) -> Result<(), Fault> {
        let request = self.dataproc.request(Method::POST, &self.path(tail)).json(&body);
        let reply = self.dataproc.exchange(limiter, JOB_MUTATIONS, request).await?;
        if reply.status.is_success() { parsed::<Job>(reply).map(drop) } else { Err(classify(&reply)) }
    }

    async fn needs_stopping(&self, limiter: &dyn RateLimiter, id: &str) -> Result<bool, Fault> {
        Ok(self.job(limiter, id).await?.is_some_and(|job| !job.state().has_ended() && !job.is_being_cancelled()))
    }

    /// Whether nobody is left to write to a job's output, or to mark its end.
    async fn is_abandoned(&self, limiter: &dyn RateLimiter, log_uri: &str) -> Result<bool, Fault> {
        let Some(id) = output::job_id_in(log_uri) else { return Ok(false) };
        match self.job(limiter, id).await? {
            Some(job) if !job.state().has_ended() => Ok(false),
            Some(job) if !job.has_started() => Ok(true),
            _ => {
                let cluster = unless_gone(self.dataproc.cluster(limiter, &self.handle).await)?;
                Ok(cluster.is_none_or(|cluster| cluster.status.state == "STOPPED"))
            }
        }
    }

    fn path(&self, tail: &str) -> String {
        let address = &self.handle.adapter_state.address;
        format!("projects/{}/regions/{}/jobs{tail}", address.project, address.region)
    }
}

#[async_trait]
impl Steps for Jobs<'_> {
    async fn submit(&self, limiter: &dyn RateLimiter, token: Uuid, step: &StepSpec) -> Result<String, Fault> {
        // Dataproc places a job by the cluster's name alone, so check that the name still belongs to this cluster.
        let cluster = self.dataproc.cluster(limiter, &self.handle).await.map_err(without_effect)?;
        match self.post(limiter, ":submit", request::body(token, step, &cluster), errors::of_submit).await {
            // The job's id contains the token. If the id is taken, the job is Muster's first try, whose `requestId`
            // Dataproc has forgotten.
            Err(fault) if !errors::is_name_taken(&fault) => Err(fault),
            _ => Ok(request::job_id(token, &step.name)),
        }
    }

    async fn find(&self, limiter: &dyn RateLimiter, token: Uuid, _: Timestamp) -> Result<Option<String>, Fault> {
        let filter = format!("labels.{TOKEN_LABEL} = {token}");
        let found = self.search(limiter, &[("filter", filter.as_str())], |job| job.token() == Some(token)).await?;
        Ok(found.first().map(|job| job.id().to_owned()))
    }

    async fn list(&self, limiter: &dyn RateLimiter) -> Result<Vec<StepReport>, Fault> {
        let mut reports: Vec<_> = self.of_cluster(limiter, "ALL").await?.iter().map(Job::report).collect();
        reports.sort_by_key(|report| Reverse(report.created_at));
        reports.truncate(MAX_LISTED_STEPS);
        Ok(reports)
    }

    async fn report(&self, limiter: &dyn RateLimiter, provider_id: &str) -> Result<StepReport, Fault> {
        let missing = || Fault { message: format!("Dataproc has no job {provider_id}."), ..gone() };
        Ok(self.job(limiter, provider_id).await?.ok_or_else(missing)?.report())
    }

    async fn cancel(&self, limiter: &dyn RateLimiter, provider_id: &str) -> Result<(), Fault> {
        if !self.needs_stopping(limiter, provider_id).await? {
            return Ok(());
        }
        match self.post(limiter, &format!("/{provider_id}:cancel"), json!({}), errors::of_reply).await {
            // The job has ended meanwhile, or is in SETUP_DONE, where Dataproc refuses a cancel.
            Err(fault) if errors::is_wrong_state(&fault) => match self.needs_stopping(limiter, provider_id).await? {
                true => Err(Fault::new(FaultClass::Transient, "Dataproc stops a job only once it has been set up.")),
                false => Ok(()),
            },
            result => result,
        }
    }

    async fn log(&self, limiter: &dyn RateLimiter, log_uri: &str, _: &str) -> Result<Log, Fault> {
        // In this order: the listing then holds all that was written before.
        let is_abandoned = self.is_abandoned(limiter, log_uri).await?;
        let log = self.dataproc.list_output(limiter, log_uri).await?;
        Ok(Log { is_complete: log.is_complete || is_abandoned, ..log })
    }

    async fn read(&self, limiter: &dyn RateLimiter, part: &LogPart, offset: u64) -> Result<ByteStream, Fault> {
        self.dataproc.read_output(limiter, part, offset).await
    }

    async fn side_logs(&self, limiter: &dyn RateLimiter, of: SideProgram<'_>) -> Result<Option<Vec<SideLog>>, Fault> {
        match of {
            SideProgram::Bootstrap { reason } => self.initialization_log(limiter, reason).await,
            SideProgram::Driver { application } => self.driver_logs(limiter, application).await.map(Some),
        }
    }
}
