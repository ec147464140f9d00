//! A job's output in Cloud Storage.
//!
//! The output is a series of objects, `<uri>.000000000` and up. The newest object grows until the next appears, and an
//! empty object marks the end.

use futures::{StreamExt, stream};
use muster_core::model::{Fault, FaultClass};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    StatusCode,
    header::{ACCEPT_ENCODING, RANGE},
};
use serde::Deserialize;

use crate::{
    ByteStream, Limit, Log, LogPart, RateLimiter,
    faults::{reclassed, with_code},
    gcp_dataproc::{Dataproc, api::parsed, errors},
    http::Reply,
    rate_limiter::{OnThrottle, within_limits},
};

pub(super) const STORAGE: &str = "https://storage.googleapis.com";
/// Far below the 5000 reads a second that a bucket starts with.
pub(super) const READS: Limit = Limit { name: "storage", burst: 200, per_second: 100.0 };

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listing {
    items: Vec<Object>,
    next_page_token: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    name: String,
    size: String,
    content_encoding: String,
}

impl Dataproc {
    pub(super) async fn list_output(&self, limiter: &dyn RateLimiter, uri: &str) -> Result<Log, Fault> {
        let (bucket, stem) = bucket_and_name(uri)?;
        let (url, prefix) = (objects_url(self.base_of(STORAGE), bucket), format!("{stem}."));
        let (mut objects, mut token) = (Vec::new(), String::new());
        loop {
            let fields = "items(name,size,contentEncoding),nextPageToken";
            let query = [("prefix", prefix.as_str()), ("fields", fields), ("pageToken", &token)];
            let reply = self.read(limiter, READS, || self.http.client.get(&url).query(&query)).await?;
            if !reply.status.is_success() {
                return Err(refusal(&reply, "storage.objects.list", bucket));
            }
            let Listing { items, next_page_token } = parsed(reply)?;
            objects.extend(items);
            if next_page_token.is_empty() || next_page_token == token {
                return series(bucket, stem, objects);
            }
            token = next_page_token;
        }
    }

    /// One object. `None` if it does not exist.
    pub(super) async fn find_object(&self, limiter: &dyn RateLimiter, uri: &str) -> Result<Option<LogPart>, Fault> {
        let (bucket, name) = bucket_and_name(uri)?;
        let url = format!("{}/{}", objects_url(self.base_of(STORAGE), bucket), escaped(name));
        let reply = self.read(limiter, READS, || self.http.client.get(&url)).await?;
        match reply.status {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => {
                let Object { size, content_encoding, .. } = parsed(reply)?;
                Ok(Some(LogPart {
                    uri: uri.into(),
                    size: size.parse().unwrap_or(0),
                    is_gzip: content_encoding == "gzip",
                }))
            }
            _ => Err(refusal(&reply, "storage.objects.get", bucket)),
        }
    }

    pub(super) async fn read_output(
        &self,
        limiter: &dyn RateLimiter,
        part: &LogPart,
        offset: u64,
    ) -> Result<ByteStream, Fault> {
        if offset >= part.size {
            return Ok(stream::empty().boxed());
        }
        let (bucket, name) = bucket_and_name(&part.uri)?;
        let url = format!("{}/{}?alt=media", objects_url(self.base_of(STORAGE), bucket), escaped(name));
        let request = match part.is_gzip {
            // Otherwise Google unpacks the object, and ignores the range.
            true => self.http.client.get(url).header(ACCEPT_ENCODING, "gzip").header(RANGE, format!("bytes={offset}-")),
            // The object may have grown since it was listed, so the range ends at the listed size.
            false => self.http.client.get(url).header(RANGE, format!("bytes={offset}-{}", part.size - 1)),
        };
        let request = self.signed_in(request).await?;
        let download = async {
            let (status, body) = match self.http.download(request).await? {
                Ok(bytes) => return Ok(bytes),
                Err(refused) => refused,
            };
            let reply =
                Reply { status, headers: Default::default(), json: serde_json::from_slice(&body).unwrap_or_default() };
            self.check_answer(&reply).await?;
            let fault = refusal(&reply, "storage.objects.get", bucket);
            // The token was good for the listing, so it has only just been revoked. The next try gets a new one.
            Err(if status == StatusCode::UNAUTHORIZED { reclassed(fault, FaultClass::Transient) } else { fault })
        };
        within_limits(limiter, &[READS], OnThrottle::Drain, download).await
    }
}

/// Dataproc puts the output under `…/jobs/ID/`.
pub fn job_id_in(uri: &str) -> Option<&str> {
    let (_, from_cluster_on) = uri.split_once("/google-cloud-dataproc-metainfo/")?;
    Some(from_cluster_on.split_once("/jobs/")?.1.split_once('/')?.0)
}

/// The parts up to the empty end marker, or up to a missing part. Text after a gap would move once the gap is filled.
fn series(bucket: &str, stem: &str, objects: Vec<Object>) -> Result<Log, Fault> {
    let mut parts = Vec::new();
    for object in objects {
        if object.name != format!("{stem}.{:09}", parts.len()) {
            continue;
        }
        let (uri, is_gzip) = (format!("gs://{bucket}/{}", object.name), object.content_encoding == "gzip");
        match object.size.parse() {
            Ok(0) => return Ok(Log { parts, is_complete: true }),
            Ok(size) => parts.push(LogPart { uri, size, is_gzip }),
            Err(_) => return Err(Fault::new(FaultClass::Transient, format!("Cloud Storage gave no size for {uri}."))),
        }
    }
    Ok(Log { parts, is_complete: false })
}

/// A bucket that is closed to the account says nothing about its right to run clusters.
fn refusal(reply: &Reply, permission: &str, bucket: &str) -> Fault {
    let reason = reply.json["error"]["message"].as_str();
    let fault = match (reply.status, reason) {
        (StatusCode::FORBIDDEN, _) => Fault::permanent(format!(
            "Reading the log takes the permission {permission} on the bucket {bucket}. Cloud Storage says: {}",
            reason.unwrap_or("Forbidden.")
        ))
        .with_hint("Grant the account the role Storage Object Viewer on that bucket."),
        (StatusCode::NOT_FOUND, Some(reason)) => {
            Fault::permanent(format!("The log is no longer in the bucket {bucket}. Cloud Storage says: {reason}"))
        }
        _ => errors::of_reply(reply),
    };
    with_code(fault, reply.json["error"]["status"].as_str())
}

pub(super) fn bucket_and_name(uri: &str) -> Result<(&str, &str), Fault> {
    let parts = uri.strip_prefix("gs://").and_then(|rest| rest.split_once('/'));
    parts.ok_or_else(|| Fault::permanent(format!("The log is not in Cloud Storage, but at {uri}.")))
}

fn objects_url(base: &str, bucket: &str) -> String {
    format!("{base}/storage/v1/b/{}/o", escaped(bucket))
}

/// A name is one segment of the path, whatever it holds.
pub(super) fn escaped(name: &str) -> String {
    utf8_percent_encode(name, NON_ALPHANUMERIC).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes_of(objects: &[(&str, u64)]) -> (Vec<u64>, bool) {
        let object = |(end, size): &(&str, u64)| Object {
            name: format!("out.{end}"),
            size: size.to_string(),
            ..Object::default()
        };
        let log = series("bucket", "out", objects.iter().map(object).collect()).unwrap();
        (log.parts.iter().map(|part| part.size).collect(), log.is_complete)
    }

    #[test]
    fn a_series_ends_at_an_empty_part_and_pauses_at_a_gap() {
        assert_eq!(sizes_of(&[]), (vec![], false));
        assert_eq!(sizes_of(&[("000000000", 5), ("000000000.tmp", 9), ("000000001", 7)]), (vec![5, 7], false));
        assert_eq!(sizes_of(&[("000000000", 5), ("000000001", 0)]), (vec![5], true));
        assert_eq!(sizes_of(&[("000000000", 5), ("000000002", 7), ("000000003", 0)]), (vec![5], false));
    }

    #[test]
    fn a_name_cannot_leave_its_place_in_the_url() {
        let (bucket, name) = bucket_and_name("gs://b/../a b/ü?x=1#+%").unwrap();
        assert_eq!((bucket, escaped(name).as_str()), ("b", "%2E%2E%2Fa%20b%2F%C3%BC%3Fx%3D1%23%2B%25"));
    }

    #[test]
    fn the_job_is_found_in_its_uri_even_if_it_or_the_bucket_is_called_jobs() {
        assert_eq!(job_id_in("gs://jobs/google-cloud-dataproc-metainfo/uuid/jobs/jobs/driveroutput"), Some("jobs"));
        assert_eq!(job_id_in("gs://jobs/elsewhere/driveroutput"), None);
    }
}
