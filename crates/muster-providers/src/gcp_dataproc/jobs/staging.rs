//! Stores uploaded files in Cloud Storage.

use muster_core::model::Fault;
use reqwest::{StatusCode, header::CONTENT_TYPE};

use super::output::{READS, STORAGE, bucket_and_name, escaped};
use crate::{
    RateLimiter, ReceivedFile,
    gcp_dataproc::{Dataproc, errors},
    http::with_file,
};

impl Dataproc {
    /// Never overwrites an object, since that would take the permission to delete.
    pub(in crate::gcp_dataproc) async fn store(
        &self,
        limiter: &dyn RateLimiter,
        uri: &str,
        file: &ReceivedFile<'_>,
    ) -> Result<(), Fault> {
        // Only a shortcut: an account that may only create objects cannot look.
        if let Ok(Some(_)) = self.find_object(limiter, uri).await {
            return Ok(());
        }
        let (bucket, name) = bucket_and_name(uri)?;
        let request =
            self.http.client.post(format!("{}/upload/storage/v1/b/{}/o", self.base_of(STORAGE), escaped(bucket)));
        let request = request.query(&[("uploadType", "media"), ("name", name), ("ifGenerationMatch", "0")]);
        let request = with_file(request.header(CONTENT_TYPE, "application/octet-stream"), file).await?;
        let reply = self.exchange(limiter, READS, request).await?;
        match reply.status {
            status if status.is_success() || status == StatusCode::PRECONDITION_FAILED => Ok(()),
            status if status.is_server_error() => Err(errors::of_reply(&reply)),
            _ => Err(Fault::permanent(format!(
                "Cloud Storage did not store the file in `{bucket}`, the bucket of the account's `staging_uri`. {}",
                reply.json["error"]["message"].as_str().unwrap_or("It gave no reason.")
            ))
            .with_hint("The bucket must exist, and the account needs the role Storage Object Creator on it.")),
        }
    }
}
