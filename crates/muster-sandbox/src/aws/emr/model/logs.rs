//! The logs that EMR has copied to S3 so far. They are computed from the steps, and are not stored.

use std::{io::Write, time::Duration};

use chrono::DateTime;
use flate2::{Compression, write::GzEncoder};

use super::{
    cluster::Cluster,
    ending::Ending,
    step::{Step, StepState},
    wire_name,
};
use crate::{clock::Moment, pretence::Pretence};

/// A running step's logs are copied this often, and for the last time this long after it has ended.
const COPYING_SECONDS: u64 = 5;
const ROTATION_SECONDS: u64 = 3600;

pub struct LogFile {
    pub key: String,
    /// On the wall clock.
    pub modified: f64,
    text: String,
}

impl LogFile {
    pub fn gzipped(&self) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(self.text.as_bytes()).and_then(|()| encoder.finish()).expect("memory takes every write")
    }
}

/// The key of the cluster's folder, if that is in this bucket.
pub fn folder(cluster: &Cluster, bucket: &str) -> Option<String> {
    let (_, place) = cluster.setup.log_uri.as_deref()?.split_once("://")?;
    let place = format!("{}/{}/", place.trim_end_matches('/'), cluster.id);
    Some(place.strip_prefix(bucket)?.strip_prefix('/')?.to_owned())
}

/// Whether a folder can have keys that start with `prefix`.
pub fn may_hold(folder: &str, prefix: &str) -> bool {
    folder.starts_with(prefix) || prefix.starts_with(folder)
}

pub fn files(cluster: &Cluster, bucket: &str, prefix: &str) -> Vec<LogFile> {
    let Some(folder) = folder(cluster, bucket) else { return Vec::new() };
    let is_near =
        |step: &&Step| step.program.is_in_cluster_mode() || may_hold(&format!("{folder}steps/{}/", step.id), prefix);
    let of_steps = cluster.steps.iter().filter(is_near).filter_map(|step| copied(step, &folder, cluster.now));
    of_steps.flatten().chain(of_bootstrap(cluster, &folder)).filter(|file| file.key.starts_with(prefix)).collect()
}

/// The log of a failed bootstrap action arrives only when the cluster has shut down.
fn of_bootstrap(cluster: &Cluster, folder: &str) -> Option<LogFile> {
    let Some(Ending::BootstrapFailed { number, instance, .. }) = &cluster.ending else { return None };
    let key = format!("{folder}node/{instance}/bootstrap-actions/{number}/stderr.gz");
    Some(LogFile { key, modified: cluster.timeline.ended?, text: Pretence::FAILED_BOOTSTRAP.into() })
}

/// The step's files as of the last copy, if there has been one.
fn copied(step: &Step, folder: &str, now: Moment) -> Option<Vec<LogFile>> {
    let start = Moment { simulated: step.ran_from?, wall: step.started? };
    let end = step.ran_until.zip(step.ended).map(|(simulated, wall)| Moment { simulated, wall });
    let latest = end.unwrap_or(now);
    let is_final = end.is_some_and(|end| now.simulated >= end.simulated + Duration::from_secs(COPYING_SECONDS));
    let ran = latest.simulated.saturating_sub(start.simulated);
    let (elapsed, modified) = if is_final {
        // Just after the end, at whatever speed the clock runs.
        (ran, latest.wall + 0.01)
    } else {
        let copies = Some(ran.as_secs() / COPYING_SECONDS).filter(|copies| *copies > 0)?;
        let elapsed = Duration::from_secs(copies * COPYING_SECONDS);
        (elapsed, start.towards(latest, start.simulated + elapsed).wall)
    };

    let outcome = if is_final { step.state } else { StepState::Running };
    let mut texts = standard_output(&step.program.pretence(), elapsed, start.wall);
    let mut failure = if outcome == StepState::Failed { format!("{}\n", Pretence::FAILURE) } else { String::new() };
    let mut files = Vec::new();
    if step.program.is_in_cluster_mode() {
        let number = Pretence::application_number(step.created);
        let key = format!("{folder}containers/application_{number}/container_{number}_01_000001/stdout.gz");
        files.push(LogFile {
            key,
            modified,
            text: texts.drain(..).map(|(_, text)| text).collect::<String>() + &failure,
        });
        texts.push(("stdout".into(), String::new()));
        failure = if failure.is_empty() { failure } else { Pretence::failed_application(&number) };
    }
    texts.push(("stderr".into(), format!("INFO Starting the simulated step.\n{failure}")));
    texts.push(("controller".into(), format!("INFO The step is {}.\n", wire_name(outcome))));
    let hadoop = if step.program.runner().is_none() { "INFO Simulated: Hadoop runs no job.\n" } else { "" };
    texts.push(("syslog".into(), hadoop.into()));
    let file = |(name, text)| LogFile { key: format!("{folder}steps/{}/{name}.gz", step.id), modified, text };
    Some(texts.into_iter().map(file).chain(files).collect())
}

/// One rotated file for each full hour, named after that hour, followed by the current file.
fn standard_output(pretence: &Pretence, elapsed: Duration, started: f64) -> Vec<(String, String)> {
    let (whole, mut parts, mut from) = (pretence.output(elapsed), Vec::new(), 0);
    for hour in 0..elapsed.as_secs() / ROTATION_SECONDS {
        let until = pretence.output(Duration::from_secs((hour + 1) * ROTATION_SECONDS)).len();
        let began = DateTime::from_timestamp_secs(started as i64 + (hour * ROTATION_SECONDS) as i64);
        parts.push((format!("stdout.{}", began.unwrap_or_default().format("%F-%H")), whole[from..until].to_owned()));
        from = until;
    }
    parts.push(("stdout".into(), whole[from..].to_owned()));
    parts
}
