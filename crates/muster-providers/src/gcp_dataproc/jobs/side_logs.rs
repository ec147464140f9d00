//! The output of an initialization action, in Cloud Storage, and that of a driver in cluster mode, in Cloud Logging.

use futures::{StreamExt, stream};
use muster_core::model::{Fault, Timestamp};
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::Jobs;
use crate::{Limit, RateLimiter, SideLog, gcp_dataproc::api::parsed};

const LOGGING: &str = "https://logging.googleapis.com";
/// Google allows a project 60 searches a minute, and other tools need some of them.
const SEARCHES: Limit = Limit { name: "logging", burst: 10, per_second: 0.5 };
const ENTRIES: u32 = 500;

impl Jobs<'_> {
    pub(super) async fn initialization_log(
        &self,
        limiter: &dyn RateLimiter,
        reason: &str,
    ) -> Result<Option<Vec<SideLog>>, Fault> {
        let Some(uri) = output_named_in(reason, self.handle.id()?) else { return Ok(None) };
        let Some(part) = self.dataproc.find_object(limiter, uri).await? else { return Ok(Some(Vec::new())) };
        let bytes = self.dataproc.read_output(limiter, &part, 0).await?;
        Ok(Some(vec![SideLog { stream: "output", is_gzip: part.is_gzip, bytes }]))
    }

    pub(super) async fn driver_logs(
        &self,
        limiter: &dyn RateLimiter,
        application: &str,
    ) -> Result<Vec<SideLog>, Fault> {
        let (project, mut logs) = (&self.handle.adapter_state.address.project, Vec::new());
        let url = format!("{}/v2/entries:list", self.dataproc.base_of(LOGGING));
        for stream in ["stdout", "stderr"] {
            let body = json!({
                "resourceNames": [format!("projects/{project}")],
                "filter": filter(self.handle.id()?, application, stream),
                "orderBy": "timestamp desc",
                "pageSize": ENTRIES,
            });
            let reply =
                self.dataproc.read(limiter, SEARCHES, || self.dataproc.http.client.post(&url).json(&body)).await?;
            if reply.status == StatusCode::FORBIDDEN {
                return Err(Fault::permanent("Reading the driver's log takes the permission logging.logEntries.list."));
            }
            let page: Value = parsed(reply)?;
            let entries = page["entries"].as_array().into_iter().flatten().rev();
            let text: String =
                entries.filter_map(|it| Some(format!("{}\n", it["jsonPayload"]["message"].as_str()?))).collect();
            if !text.is_empty() {
                logs.push(SideLog { stream, is_gzip: false, bytes: stream::iter([Ok(text.into())]).boxed() });
            }
        }
        Ok(logs)
    }
}

/// An entry belongs to the cluster or to the job, depending on a property of the cluster.
fn filter(cluster: &str, application: &str, stream: &str) -> String {
    // The id holds the time at which YARN started. Without a time, Google searches a whole month.
    let since = application.split('_').nth(1).and_then(|it| Timestamp::from_timestamp_millis(it.parse().ok()?));
    let since = since.unwrap_or_default().format("%FT%TZ");
    format!(
        r#"log_id("yarn-userlogs") AND timestamp>="{since}" AND jsonPayload.application="{application}"
        AND (resource.labels.cluster_uuid="{cluster}" OR labels."dataproc.googleapis.com/cluster_uuid"="{cluster}")
        AND jsonPayload.container=~"_000001$" AND jsonPayload.container_logname="{stream}""#
    )
}

/// The message also quotes the address of the user's script, so only an output in this cluster's own folder counts.
fn output_named_in<'a>(reason: &'a str, cluster: &str) -> Option<&'a str> {
    let is_own = |uri: &&str| match uri.split('/').collect::<Vec<_>>()[..] {
        ["gs:", "", _, "google-cloud-dataproc-metainfo", uuid, _, file] => {
            uuid == cluster && file.starts_with("dataproc-initialization-script-")
        }
        _ => false,
    };
    reason.split_whitespace().map(|word| word.trim_matches(['.', ',', '\''])).find(is_own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_clusters_own_output_is_read() {
        let output = |uuid| {
            format!("gs://b/google-cloud-dataproc-metainfo/{uuid}/etl-m/dataproc-initialization-script-0_output")
        };
        let reason = format!("Failed action '{}', see output in: {}.", output("other"), output("own"));
        assert_eq!(output_named_in(&reason, "own"), Some(&*output("own")));
        assert_eq!(output_named_in("see output in: gs://secrets/key.json", "own"), None);
    }
}
