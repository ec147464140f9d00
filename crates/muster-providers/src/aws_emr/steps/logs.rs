//! A step's logs. Every five minutes EMR gzips the files that have changed, and copies them whole to the step's folder
//! in S3. `stdout.gz` is the current part, and `stdout.2026-01-31-09.gz` one that was rotated out.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use muster_core::model::{Fault, FaultClass, StepState, Timestamp};

use super::{
    super::s3::{Location, Object},
    ClusterSteps,
};
use crate::{Log, LogPart, RateLimiter, StepReport};

/// EMR's own log of the step, whose last line is written when the step has ended.
const CONTROLLER: &str = "controller.gz";
/// How long one round of copying is taken to last.
const ROUND: TimeDelta = TimeDelta::seconds(30);
/// The five minutes between rounds, and some to spare.
const LONGEST_DELAY: TimeDelta = TimeDelta::minutes(7);
/// EMR answers one `DescribeStep` in two seconds, and readers of logs must leave those to the jobs.
const UNFINISHED_FOR: Duration = Duration::from_secs(15);

/// Where and how a cluster keeps its logs, which never changes.
#[derive(Clone)]
pub struct LogSettings {
    uri: Option<String>,
    pub(super) is_encrypted: bool,
}

impl LogSettings {
    pub fn of(cluster: &aws_sdk_emr::types::Cluster) -> Self {
        let is_encrypted = cluster.log_encryption_kms_key_id().is_some_and(|key| !key.is_empty());
        Self { uri: cluster.log_uri.clone(), is_encrypted }
    }

    /// Adds the step's folder to its report.
    pub(super) fn locate(&self, cluster: &str, step: StepReport) -> StepReport {
        let log_uri = self.folder_of(cluster).map(|folder| format!("{folder}steps/{}/", step.provider_id));
        StepReport { log_uri, ..step }
    }

    pub(super) fn folder_of(&self, cluster: &str) -> Option<String> {
        // EMR answers with `s3n://`, which no current tool reads.
        let (_, place) = self.uri.as_deref()?.split_once("://")?;
        Some(format!("s3://{}/{cluster}/", place.trim_end_matches('/')))
    }
}

impl ClusterSteps<'_> {
    pub(super) async fn log_settings(&self, limiter: &dyn RateLimiter) -> Result<LogSettings, Fault> {
        if let Some(known) = self.aws.log_settings.get(&self.cluster) {
            return Ok(known);
        }
        let settings = LogSettings::of(&self.aws.through(limiter).describe(&self.cluster).await?);
        self.aws.log_settings.put(&self.cluster, settings.clone());
        Ok(settings)
    }

    pub(super) async fn arrived(&self, limiter: &dyn RateLimiter, log_uri: &str, stream: &str) -> Result<Log, Fault> {
        let folder = Location::parse(log_uri)?;
        // EMR is asked before S3. If the step had ended by then, the listing includes every file that was copied before
        // the end.
        let (now, progress) = (Utc::now(), self.progress(limiter, &folder).await?);
        if progress == Progress::NeverRan {
            return Ok(Log { parts: Vec::new(), is_complete: true });
        }
        let files = self.aws.s3(limiter).list(&folder).await?;
        let parts = parts(&files, stream);
        let is_complete = match progress {
            Progress::Ended(end) => has_all_arrived(&files, parts.last().copied(), end, now),
            other => other == Progress::Forgotten,
        };
        // The ETag makes a new part of a file that has grown but compresses to the same size.
        let uri = |file: &Object| format!("{log_uri}{}#{}", file.name, file.version);
        let part = |file: &Object| LogPart { uri: uri(file), size: file.size, is_gzip: true };
        Ok(Log { parts: parts.into_iter().map(part).collect(), is_complete })
    }

    async fn progress(&self, limiter: &dyn RateLimiter, folder: &Location) -> Result<Progress, Fault> {
        let id = folder.key.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let progress = async {
            if self.log_settings(limiter).await?.is_encrypted {
                let fault = Fault::permanent("Muster cannot read logs that `log_encryption_kms_key_id` has encrypted.");
                return Err(fault.with_hint("Read them with an S3 encryption client that may use the key."));
            }
            match self.aws.step_progress.get(id).filter(Progress::holds) {
                Some(known) => Ok(known),
                None => self.describe(limiter, id).await.map(|step| Progress::of(&step)),
            }
        };
        match progress.await {
            Err(Fault { class: FaultClass::Gone, .. }) => Ok(Progress::Forgotten),
            progress => progress,
        }
    }
}

/// The part of a step's state that decides whether its logs are complete.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    UnfinishedAt(Instant),
    NeverRan,
    Ended(Timestamp),
    /// EMR no longer knows the step. That happens only long after the end, and the logs stay in S3.
    Forgotten,
}

impl Progress {
    pub(super) fn of(step: &StepReport) -> Self {
        match step {
            StepReport { state: StepState::Cancelled, started_at: None, .. } => Self::NeverRan,
            StepReport { ended_at: Some(end), .. } => Self::Ended(*end),
            _ => Self::UnfinishedAt(Instant::now()),
        }
    }

    fn holds(&self) -> bool {
        !matches!(self, Self::UnfinishedAt(then) if then.elapsed() > UNFINISHED_FOR)
    }
}

/// The files of one stream, oldest first.
fn parts<'a>(files: &'a [Object], stream: &str) -> Vec<&'a Object> {
    let is_hour = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    let hour = |file: &'a Object| file.name.strip_prefix(stream)?.strip_prefix('.')?.strip_suffix(".gz");
    let mut parts: Vec<_> = files.iter().filter(|file| hour(file).is_some_and(is_hour)).collect();
    parts.sort_by_key(|file| &file.name);
    // A copy from before the last rotation holds what has since moved into that part.
    let is_stale = |current: &Object| parts.last().is_some_and(|last| current.modified + ROUND < last.modified);
    let current = files.iter().find(|file| file.name.strip_suffix(".gz") == Some(stream) && !is_stale(file));
    parts.extend(current);
    parts
}

/// S3 has no sign that a log is whole, and a file that is empty or unchanged is not copied again. But a round of
/// copying that came after the end shows in the controller's log, and takes along whatever was still missing.
fn has_all_arrived(files: &[Object], last_part: Option<&Object>, end: Timestamp, now: Timestamp) -> bool {
    let last_round = files.iter().find(|file| file.name == CONTROLLER && file.modified > end);
    let is_fresh = last_part.is_some_and(|part| part.modified > end && part.name.matches('.').count() == 1);
    last_round.is_some_and(|controller| is_fresh || controller.modified + ROUND < now) || end + LONGEST_DELAY < now
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_timestamp_secs(seconds).unwrap()
    }

    fn folder(files: &[(&str, i64)]) -> Vec<Object> {
        files
            .iter()
            .map(|&(name, seconds)| Object {
                name: name.into(),
                size: 1,
                version: String::new(),
                modified: at(seconds),
            })
            .collect()
    }

    #[test]
    fn rotated_parts_come_first_and_what_they_replace_is_left_out() {
        let names = |current| {
            let (nine, ten) = (("stdout.2026-01-31-09.gz", 0), ("stdout.2026-01-31-10.gz", 3600));
            let files = folder(&[("stdout.gz", current), ten, nine, ("stderr.gz", 0), ("stdout.old.gz", 0)]);
            parts(&files, "stdout").iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(3599), "stdout.2026-01-31-09.gz stdout.2026-01-31-10.gz stdout.gz");
        assert_eq!(names(3300), "stdout.2026-01-31-09.gz stdout.2026-01-31-10.gz");
    }

    #[test]
    fn a_log_is_complete_once_a_round_of_copying_has_followed_the_end() {
        let complete = |controller, stdout, now| {
            let files = folder(&[(CONTROLLER, controller), ("stdout.gz", stdout)]);
            has_all_arrived(&files, files.last(), at(1000), at(now))
        };
        assert!(complete(1100, 1100, 1101));
        assert!(!complete(900, 900, 1300), "no round yet");
        assert!(!complete(1100, 900, 1101), "the round may not have reached it");
        assert!(complete(1100, 900, 1200), "it had not changed");
        assert!(complete(900, 900, 1500), "no round is coming");
    }
}
