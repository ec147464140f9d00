//! The part of S3's API that reading logs and storing uploads need.
//!
//! The bucket always goes into the path, never into the host. A bucket's name therefore cannot send a signed request to
//! another host, and a name with dots causes no certificate error.

use aws_sigv4::http_request::SignableBody;
use futures::stream;
use muster_core::model::{Fault, FaultClass, Timestamp};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, Request, StatusCode, header::HeaderMap};
use serde::Deserialize;

use super::cache::Cache;
use crate::{
    ByteStream, Limit, RateLimiter, ReceivedFile,
    aws::{errors, signing::Signer},
    ends_in_number,
    faults::{reclassed, with_code},
    http::with_file,
    rate_limiter::{OnThrottle, within_limits},
};

/// Far below S3's own limit, so that many readers of logs cannot run up a large bill.
const REQUESTS: Limit = Limit { name: "s3", burst: 200, per_second: 50.0 };
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub struct S3<'a> {
    pub signer: &'a Signer,
    pub limiter: &'a dyn RateLimiter,
    /// Of the buckets that turned out to be elsewhere.
    pub regions: &'a Cache<String>,
}

pub struct Location {
    bucket: String,
    pub key: String,
}

#[derive(Deserialize)]
pub struct Object {
    /// The name within the listed folder.
    #[serde(rename = "Key")]
    pub name: String,
    #[serde(rename = "Size")]
    pub size: u64,
    #[serde(rename = "LastModified")]
    pub modified: Timestamp,
    #[serde(rename = "ETag", default)]
    pub version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    is_truncated: bool,
    #[serde(default)]
    contents: Vec<Object>,
    next_continuation_token: Option<String>,
}

impl Location {
    pub fn parse(uri: &str) -> Result<Self, Fault> {
        let is_bucket = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        // A URL cannot hold these segments: they would lead out of the folder, or out of the bucket.
        let stays_in_folder = |key: &str| key.split('/').all(|segment| segment != "." && segment != "..");
        match uri.strip_prefix("s3://").and_then(|rest| rest.split_once('/')) {
            Some((bucket, key)) if is_bucket(bucket) && stays_in_folder(key) => {
                Ok(Self { bucket: bucket.into(), key: key.into() })
            }
            _ => Err(Fault::permanent(format!("The cluster's `log_uri` names no bucket and folder in S3: {uri}"))),
        }
    }
}

impl S3<'_> {
    /// The objects right inside a folder, whose key ends in `/`.
    pub async fn list(&self, folder: &Location) -> Result<Vec<Object>, Fault> {
        let (mut objects, mut token) = (Vec::new(), None::<String>);
        loop {
            let onward = token.map(|token| format!("continuation-token={}&", utf8_percent_encode(&token, IN_QUERY)));
            let (onward, prefix) = (onward.unwrap_or_default(), utf8_percent_encode(&folder.key, IN_QUERY));
            let page =
                self.page(&folder.bucket, &format!("?{onward}delimiter=%2F&list-type=2&prefix={prefix}")).await?;
            let name = |key: &str| key.rsplit('/').next().unwrap_or_default().to_owned();
            objects.extend(page.contents.into_iter().map(|object| Object { name: name(&object.name), ..object }));
            token = page.next_continuation_token.filter(|_| page.is_truncated);
            if token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// The first objects at any depth below a folder, each named by its path within the folder.
    pub async fn first_below(&self, folder: &Location) -> Result<Vec<Object>, Fault> {
        let query = format!("?list-type=2&prefix={}", utf8_percent_encode(&folder.key, IN_QUERY));
        let within = |object: Object| Some(Object { name: object.name.strip_prefix(&folder.key)?.into(), ..object });
        Ok(self.page(&folder.bucket, &query).await?.contents.into_iter().filter_map(within).collect())
    }

    /// The signature covers the file's hash, so S3 stores exactly this content or nothing.
    pub async fn write(&self, object: &Location, file: &ReceivedFile<'_>) -> Result<(), Fault> {
        let Location { bucket, key } = object;
        let write = async {
            self.locate(bucket).await?;
            let (path, payload) =
                (format!("/{}", utf8_percent_encode(key, IN_PATH)), SignableBody::Precomputed(file.sha256.into()));
            let request = with_file(self.signed(Method::PUT, bucket, &path, payload).await?, file).await?;
            let (status, _, body) = self.signer.http()?.exchange(request.build()).await?;
            if status.is_success() { Ok(()) } else { Err(refusal_of_write(status, &body, bucket)) }
        };
        within_limits(self.limiter, &[REQUESTS], OnThrottle::Drain, write).await
    }

    /// Finds the bucket's region before a large body goes to the wrong one. Even a refusal names the region.
    async fn locate(&self, bucket: &str) -> Result<(), Fault> {
        if self.regions.get(bucket).is_none() {
            let request = self.signed(Method::HEAD, bucket, "", SignableBody::Bytes(&[])).await?;
            let (_, headers, _) = self.signer.http()?.exchange(request.build()).await?;
            bucket_region(&headers).into_iter().for_each(|region| self.regions.put(bucket, region.into()));
        }
        Ok(())
    }

    /// The object's bucket has been listed before, so its region is known.
    pub async fn read(&self, object: &Location, offset: u64) -> Result<ByteStream, Fault> {
        let (path, range) = (format!("/{}", utf8_percent_encode(&object.key, IN_PATH)), format!("bytes={offset}-"));
        let range = (offset > 0).then_some(("range", range.as_str()));
        let download = async {
            let request = self.request(&object.bucket, &path, range.as_slice()).await?;
            match self.signer.http()?.download(Ok(request)).await? {
                Ok(bytes) => Ok(bytes),
                Err((StatusCode::RANGE_NOT_SATISFIABLE, _)) => Ok(Box::pin(stream::empty()) as ByteStream),
                Err((status, body)) => Err(refusal(status, &body, "s3:GetObject", &object.bucket)),
            }
        };
        within_limits(self.limiter, &[REQUESTS], OnThrottle::Drain, download).await
    }

    async fn page(&self, bucket: &str, query: &str) -> Result<Listing, Fault> {
        let ask = || within_limits(self.limiter, &[REQUESTS], OnThrottle::Drain, self.ask_for_page(bucket, query));
        let (asked_in, mut reply) = (self.region_of(bucket), ask().await);
        if reply.is_err() && self.region_of(bucket) != asked_in {
            reply = ask().await;
        }
        quick_xml::de::from_reader(reply?.as_slice())
            .map_err(|error| Fault::new(FaultClass::Transient, format!("S3's list of logs cannot be read: {error}")))
    }

    /// A refusal may name the bucket's region, which is kept for the next request.
    async fn ask_for_page(&self, bucket: &str, query: &str) -> Result<Vec<u8>, Fault> {
        let (status, headers, body) = self.signer.http()?.exchange(Ok(self.request(bucket, query, &[]).await?)).await?;
        if status.is_success() {
            return Ok(body);
        }
        if let Some(region) = bucket_region(&headers) {
            self.regions.put(bucket, region.into());
        }
        Err(refusal(status, &body, "s3:ListBucket", bucket))
    }

    async fn request(&self, bucket: &str, rest: &str, headers: &[(&str, &str)]) -> Result<Request, Fault> {
        let (region, url) = self.address(bucket, rest);
        self.signer.request("s3", &region, &url, headers, None).await
    }

    async fn signed(
        &self,
        method: Method,
        bucket: &str,
        rest: &str,
        payload: SignableBody<'_>,
    ) -> Result<reqwest::RequestBuilder, Fault> {
        let (region, url) = self.address(bucket, rest);
        self.signer.signed(("s3", &region), method, &url, &[], payload).await
    }

    /// The bucket's region, and the URL there.
    fn address(&self, bucket: &str, rest: &str) -> (String, String) {
        let region = self.region_of(bucket);
        let url = format!("{}/{bucket}{rest}", self.signer.origin("s3", &region));
        (region, url)
    }

    fn region_of(&self, bucket: &str) -> String {
        self.regions.get(bucket).unwrap_or_else(|| self.signer.region().into())
    }
}

/// The header's value goes into a host name, so anything but a plain region name is ignored.
fn bucket_region(headers: &HeaderMap) -> Option<&str> {
    let is_label = |text: &str| text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    headers.get("x-amz-bucket-region")?.to_str().ok().filter(|region| is_label(region) && ends_in_number(region))
}

fn refusal_of_write(status: StatusCode, body: &[u8], bucket: &str) -> Fault {
    let fault = errors::of_reply(status.as_u16(), None, None, &String::from_utf8_lossy(body));
    if status.is_server_error() {
        return fault;
    }
    Fault::permanent(format!(
        "S3 did not store the file in `{bucket}`, the bucket of the account's `staging_uri`. {fault}"
    ))
    .with_hint("The bucket must exist, and the account needs s3:PutObject on that folder.")
}

/// A bucket that is closed to the account says nothing about the account's keys.
fn refusal(status: StatusCode, body: &[u8], permission: &str, bucket: &str) -> Fault {
    let fault = errors::of_reply(status.as_u16(), None, None, &String::from_utf8_lossy(body));
    let code = fault.provider_code.clone();
    let fault = match code.as_deref().unwrap_or_default() {
        "AccessDenied" | "AllAccessDisabled" => {
            Fault::permanent(format!("Reading the log takes {permission} on the bucket `{bucket}`. {fault}"))
                .with_hint("Grant it to the account, with kms:Decrypt if the bucket is encrypted with a key of yours.")
        }
        "NoSuchBucket" => Fault::permanent(format!("The bucket `{bucket}` of the cluster's `log_uri` does not exist.")),
        _ if fault.class == FaultClass::OutcomeUnknown => reclassed(fault, FaultClass::Transient),
        // Only EMR's own calls may put the account in error.
        _ if matches!(fault.class, FaultClass::Credentials | FaultClass::Permanent) => {
            Fault::permanent(format!("S3 refused to read from the bucket `{bucket}`. {fault}"))
        }
        _ => fault,
    };
    with_code(fault, code.as_deref())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_an_address_nor_a_reply_can_steer_a_request() {
        let is_taken = |uri| Location::parse(uri).is_ok();
        assert!(is_taken("s3://logs.example/a b/?#%2e%2e/j-1/"));
        let strays = ["s3://a@b/x", "s3://a:1/x", "s3://a?/x", "s3://../x", "s3:///x", "s3://a/../b/x", "https://a/x"];
        assert_eq!(strays.map(is_taken), [false; 7]);

        let is_followed = |region: &str| {
            let header = ("x-amz-bucket-region".parse().unwrap(), region.parse().unwrap());
            bucket_region(&HeaderMap::from_iter([header])).is_some()
        };
        assert_eq!(["eu-west-1", "a.invalid/-1", ""].map(is_followed), [true, false, false]);
    }
}
