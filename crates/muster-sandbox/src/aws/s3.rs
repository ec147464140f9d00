//! Enough of S3 to read EMR's logs and to take uploads. The bucket is the first segment of the path.

use std::collections::HashMap;

use axum::{
    body::Bytes,
    http::{HeaderValue, Method, StatusCode},
    response::{IntoResponse, Response},
};
use chrono::{DateTime, SecondsFormat};
use percent_encoding::percent_decode_str;
use serde_json::json;

use super::{
    emr::{Emr, LogFile},
    error::{Error, Result},
    protocol::{self, Form, Service, elements},
    sigv4::sha256_hex,
};
use crate::{
    clock::Moment,
    cloud::{Caller, Operation, Request},
    escaping::percent_encode,
};

const LIST: &str = "ListObjectsV2";
const GET: &str = "GetObject";
const PUT: &str = "PutObject";
const HEAD: &str = "HeadBucket";
pub const OPERATIONS: [&str; 4] = [LIST, GET, PUT, HEAD];
const PAGE_SIZE: usize = 50;
/// The region of a bucket with `abroad` in its name. Any other bucket is in the caller's region.
const ABROAD: &str = "eu-north-1";

/// By account, bucket and key. They are not saved, and a large one is left out.
pub type Uploads = HashMap<[String; 3], Bytes>;

pub fn operation(request: &Request) -> Operation {
    let (bucket, key) = bucket_and_key(request);
    let query = protocol::form(request);
    let name = match request.method {
        Method::GET if !key.is_empty() => GET,
        Method::GET if query.get("list-type").is_some_and(|version| version == "2") => LIST,
        Method::PUT if !key.is_empty() => PUT,
        Method::HEAD if key.is_empty() => HEAD,
        _ => "s3.Other",
    };
    let body = (name == PUT).then(|| request.fingerprint());
    let input = json!({"Bucket": bucket, "Key": key, "Query": query, "Range": request.header("range"), "Body": body});
    Operation { name: name.into(), mutating: name == PUT, input }
}

pub fn serve(
    emr: &mut Emr,
    uploads: &mut Uploads,
    request: &Request,
    caller: &Caller,
    now: Moment,
) -> Result<Response> {
    let (bucket, key) = bucket_and_key(request);
    if bucket.contains("abroad") && caller.region != ABROAD {
        let error = Error::new("PermanentRedirect", "The bucket is in another region.");
        let mut reply = Service::S3.error_reply(error.with_status(StatusCode::MOVED_PERMANENTLY));
        reply.headers_mut().insert("x-amz-bucket-region", HeaderValue::from_static(ABROAD));
        return Ok(reply);
    }
    if bucket.contains("denied") {
        return Err(Error::new("AccessDenied", "Access Denied").with_status(StatusCode::FORBIDDEN));
    }
    let place = [caller.account.clone(), bucket.clone(), key.clone()];
    match operation(request).name.as_str() {
        HEAD => Ok([("x-amz-bucket-region", caller.region.clone())].into_response()),
        PUT => {
            uploads.extend(request.large_body.is_none().then(|| (place, request.body.clone())));
            Ok([("etag", format!("\"{}\"", &request.fingerprint().sha256[..32]))].into_response())
        }
        GET if uploads.contains_key(&place) => get(uploads[&place].to_vec(), request.header("range")),
        LIST => {
            let query = protocol::form(request);
            let prefix = query.get("prefix").map_or("", String::as_str);
            list(&emr.logs(&caller.account, &bucket, prefix, now), prefix, &query)
        }
        GET => {
            let file = emr.logs(&caller.account, &bucket, &key, now).into_iter().find(|file| file.key == key);
            let missing = || Error::new("NoSuchKey", "The key does not exist.").with_status(StatusCode::NOT_FOUND);
            get(file.ok_or_else(missing)?.gzipped(), request.header("range"))
        }
        _ => Err(Error::new("NotImplemented", format!("Of S3, the sandbox simulates only {}.", OPERATIONS.join(", ")))
            .with_status(StatusCode::NOT_IMPLEMENTED)),
    }
}

fn bucket_and_key(request: &Request) -> (String, String) {
    let path = percent_decode_str(request.uri.path().trim_start_matches('/')).decode_utf8_lossy();
    let (bucket, key) = path.split_once('/').unwrap_or((&path, ""));
    (bucket.into(), key.into())
}

fn list(files: &[LogFile], prefix: &str, query: &Form) -> Result<Response> {
    let invalid = |name: &str| Error::new("InvalidArgument", format!("The value of {name} is not valid."));
    let size = query.get("max-keys").map_or(Ok(PAGE_SIZE), |size| size.parse()).map_err(|_| invalid("max-keys"))?;
    // A token is the last name that was shown, so a listing neither skips nor repeats while files arrive.
    let after = query.get("continuation-token").map(hex::decode).transpose();
    let after = after.map_err(|_| invalid("continuation-token"))?.unwrap_or_default();
    let delimiter = query.get("delimiter").filter(|delimiter| !delimiter.is_empty());
    let folder_end = |key: &str| Some(prefix.len() + key[prefix.len()..].find(delimiter?.as_str())? + delimiter?.len());

    // Keys with a common prefix up to the delimiter collapse into one entry.
    let mut entries: Vec<(&str, Option<&LogFile>)> = (files.iter())
        .map(|file| folder_end(&file.key).map_or((file.key.as_str(), Some(file)), |end| (&file.key[..end], None)))
        .filter(|(name, _)| name.as_bytes() > after.as_slice())
        .collect();
    entries.dedup_by_key(|(name, _)| *name);
    let shown = &entries[..size.min(PAGE_SIZE).min(entries.len())];
    let last = shown.last().filter(|_| shown.len() < entries.len());

    let encoding = query.get("encoding-type");
    let spelt = |name: &str| if encoding.is_some() { percent_encode(name) } else { name.to_owned() };
    let (count, is_truncated) = (shown.len().to_string(), last.is_some().to_string());
    let mut content = elements(&[("Prefix", &spelt(prefix)), ("KeyCount", &count), ("IsTruncated", &is_truncated)]);
    content.extend(encoding.map(|encoding| elements(&[("EncodingType", encoding)])));
    content.extend(last.map(|(name, _)| elements(&[("NextContinuationToken", &hex::encode(name))])));
    content.extend(shown.iter().filter_map(|(name, file)| Some(contents(&spelt(name), (*file)?))));
    for (name, _) in shown.iter().filter(|(_, file)| file.is_none()) {
        content += &format!("<CommonPrefixes>{}</CommonPrefixes>", elements(&[("Prefix", &spelt(name))]));
    }
    Ok(protocol::s3_reply("ListBucketResult", &content))
}

fn contents(key: &str, file: &LogFile) -> String {
    let modified = DateTime::from_timestamp_millis((file.modified * 1000.0).round() as i64).unwrap_or_default();
    let (modified, bytes) = (modified.to_rfc3339_opts(SecondsFormat::Millis, true), file.gzipped());
    let (size, tag) = (bytes.len().to_string(), format!("\"{}\"", &sha256_hex(&bytes)[..32]));
    let fields = elements(&[("Key", key), ("LastModified", &modified), ("ETag", &tag), ("Size", &size)]);
    format!("<Contents>{fields}</Contents>")
}

/// S3 ignores a range that it cannot read.
fn get(bytes: Vec<u8>, range: Option<&str>) -> Result<Response> {
    let size = bytes.len();
    let bounds = |range: &str| match range.strip_prefix("bytes=")?.split_once('-')? {
        ("", last) => Some((size.saturating_sub(last.parse().ok()?), size)),
        (from, "") => Some((from.parse().ok()?, size)),
        (from, to) => Some((from.parse().ok()?, to.parse::<usize>().ok()?.saturating_add(1).min(size))),
    };
    let Some((from, until)) = range.and_then(bounds) else { return Ok(bytes.into_response()) };
    if from >= until {
        let error = Error::new("InvalidRange", "The range lies outside the object.");
        return Err(error.with_status(StatusCode::RANGE_NOT_SATISFIABLE));
    }
    let range = [("content-range", format!("bytes {from}-{}/{size}", until - 1))];
    Ok((StatusCode::PARTIAL_CONTENT, range, bytes[from..until].to_vec()).into_response())
}
