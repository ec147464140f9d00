//! The steps of a cluster, for the engine.

use std::{io::SeekFrom, path::PathBuf};

use async_trait::async_trait;
use futures::TryStreamExt;
use muster_core::model::{Fault, FaultClass, StepSpec, StepType, Timestamp};
use tokio::{
    fs::File,
    io::{AsyncReadExt, AsyncSeekExt},
};
use tokio_util::io::ReaderStream;
use url::Url;
use uuid::Uuid;

use super::{blocking, cluster::Cluster, fault, run::Run};
use crate::{ByteStream, Log, LogPart, RateLimiter, StepAbilities, StepReport, Steps, adapter::MAX_LISTED_STEPS};

pub const ABILITIES: StepAbilities = StepAbilities {
    types: &[StepType::Spark, StepType::Pyspark, StepType::Hive, StepType::Script, StepType::SparkSql],
    takes_token: true,
    log_streams: &["output"],
    staging_scheme: None,
};
const CHUNK_BYTES: usize = 256 << 10;

impl Cluster {
    fn run_named(&self, provider_id: &str) -> Result<Run, Fault> {
        provider_id.parse().map(|token| self.run(token)).map_err(|_| unknown())
    }

    /// From a `log_uri` that ends in `<token>/output`. The data folder may have moved since.
    fn run_logging_to(&self, log_uri: &str) -> Result<Run, Fault> {
        self.run_named(log_uri.rsplit('/').nth(1).unwrap_or_default())
    }
}

#[async_trait]
impl Steps for Cluster {
    async fn submit(&self, _: &dyn RateLimiter, token: Uuid, step: &StepSpec) -> Result<String, Fault> {
        let (cluster, step) = (self.clone(), step.clone());
        blocking(FaultClass::Permanent, move || cluster.run(token).start(&cluster, &step)).await?;
        Ok(token.to_string())
    }

    async fn find(&self, _: &dyn RateLimiter, token: Uuid, _: Timestamp) -> Result<Option<String>, Fault> {
        Ok(self.run(token).process.started_at().map(|_| token.to_string()))
    }

    async fn list(&self, _: &dyn RateLimiter) -> Result<Vec<StepReport>, Fault> {
        let cluster = self.clone();
        let reports = move || Ok(cluster.runs().iter().take(MAX_LISTED_STEPS).filter_map(Run::report).collect());
        blocking(FaultClass::Transient, reports).await
    }

    async fn report(&self, _: &dyn RateLimiter, provider_id: &str) -> Result<StepReport, Fault> {
        let run = self.run_named(provider_id)?;
        // A crash may have cut a stop short.
        blocking(FaultClass::Transient, move || run.finish_stop().map(|()| run.report())).await?.ok_or_else(unknown)
    }

    async fn cancel(&self, _: &dyn RateLimiter, provider_id: &str) -> Result<(), Fault> {
        let run = self.run_named(provider_id)?;
        blocking(FaultClass::Transient, move || run.begin_stop("").and_then(|()| run.finish_stop())).await
    }

    async fn log(&self, _: &dyn RateLimiter, log_uri: &str, _: &str) -> Result<Log, Fault> {
        let run = self.run_logging_to(log_uri)?;
        let log = move || {
            // Before the size, so that a complete log has all of its bytes.
            let is_complete = run.report().is_none_or(|report| report.state.has_ended());
            let part = |file: PathBuf| {
                let size = file.metadata().ok()?.len();
                Some(LogPart { uri: Url::from_file_path(file).ok()?.into(), size, is_gzip: false })
            };
            Ok(Log { parts: Vec::from_iter(part(run.process.output())), is_complete })
        };
        blocking(FaultClass::Transient, log).await
    }

    async fn read(&self, _: &dyn RateLimiter, part: &LogPart, offset: u64) -> Result<ByteStream, Fault> {
        let unreadable = |error: std::io::Error| fault(FaultClass::Transient, &error.into());
        let mut file = File::open(self.run_logging_to(&part.uri)?.process.output()).await.map_err(unreadable)?;
        file.seek(SeekFrom::Start(offset)).await.map_err(unreadable)?;
        let listed = file.take(part.size.saturating_sub(offset));
        Ok(Box::pin(ReaderStream::with_capacity(listed, CHUNK_BYTES).map_err(unreadable)))
    }
}

fn unknown() -> Fault {
    Fault::new(FaultClass::Gone, "The host has no record of this step.")
}
