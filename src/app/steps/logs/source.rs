//! The place where one step's logs are kept.

use async_trait::async_trait;
use muster_core::model::{Fault, Scrubber};
use muster_providers::{ByteStream, Handle, Log, LogPart};
use serde_json::Value;

use super::cursor::Shelf;
use crate::{
    app::{App, Priority, Result, context::cloud::Cloud, documents},
    store::{clusters::ClusterRow, resources, steps::StepRow},
};

pub struct Source<'a> {
    pub(super) cloud: Cloud<'a>,
    pub(super) handle: Handle<Value>,
    uri: String,
}

impl<'a> Source<'a> {
    /// Returns `None` until the provider has reported where the step's logs are.
    pub async fn of(app: &'a App, cluster: &ClusterRow, step: &StepRow) -> Result<Option<Self>> {
        let (Some(resource), Some(uri)) = (step.resource_id, step.log_uri.clone()) else { return Ok(None) };
        let resource = resources::get(&mut *app.db().await?, resource).await?;
        let mut cloud = crate::app::steps::cloud_holding(app, cluster, &resource).await?;
        cloud.scrubber.learn(documents::steps::passwords(documents::steps::open(app, step)?.as_ref()));
        Ok(Some(Self { cloud, handle: resource.handle(), uri }))
    }

    pub fn scrubber(&self) -> &Scrubber {
        &self.cloud.scrubber
    }

    pub async fn log(&self, stream: &str) -> Result<Log, Fault> {
        self.cloud.steps(&self.handle)?.log(Priority::Asked, &self.uri, stream).await
    }
}

#[async_trait]
impl Shelf for Source<'_> {
    async fn open(&self, part: &LogPart, offset: u64) -> Result<ByteStream, Fault> {
        self.cloud.steps(&self.handle)?.read(Priority::Asked, part, offset).await
    }
}
