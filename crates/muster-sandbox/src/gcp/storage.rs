//! Enough of Cloud Storage to read job output and to take uploads. Output is computed from the jobs on each request.

use std::{
    collections::HashMap,
    io::{self, Read},
};

use axum::{
    Json,
    http::{
        StatusCode,
        header::{CONTENT_ENCODING, CONTENT_RANGE},
    },
    response::{AppendHeaders, IntoResponse, Response},
};
use flate2::{Compression, read::GzEncoder};
use serde_json::{Value, json};

use super::{
    dataproc::Dataproc,
    describe::without_zeros,
    identity,
    job::{Job, Output},
    route::{Call, Rpc},
};
use crate::{clock::Moment, cloud::Request, pretence::Pretence};

/// Each part is twice the size of the previous one, so short output has several parts and long output not too many.
const FIRST_PART_BYTES: usize = 32;
const OBJECTS_IN_A_PAGE: usize = 4;

struct Object {
    name: String,
    text: Vec<u8>,
    /// As stored, for an object with `Content-Encoding: gzip`.
    packed: Option<Vec<u8>>,
}

/// Cloud Storage words its errors in an older form than Dataproc, with no `status`.
pub struct Error(StatusCode, String);

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": {"code": self.0.as_u16(), "message": self.1}}))).into_response()
    }
}

/// By bucket and name. They are not saved, and a large one is kept without its content.
pub type Uploads = HashMap<(String, String), Vec<u8>>;

/// `None` unless the call is about an uploaded object. Every bucket takes uploads, unless its name has `denied` in it.
pub fn serve_upload(uploads: &mut Uploads, call: &Call, request: &Request) -> Option<Result<Response, Error>> {
    let place = (call.bucket.clone(), call.name.clone());
    let object = |text: &[u8]| Object { name: call.name.clone(), text: text.into(), packed: None };
    Some(match (call.rpc, uploads.get(&place)) {
        (Rpc::GetObject, Some(text)) if call.parameter("alt") == Some("media") => download(object(text), request),
        (Rpc::GetObject, Some(text)) => Ok(Json(describe(&object(text))).into_response()),
        (Rpc::InsertObject, _) if call.bucket.contains("denied") => {
            Err(Error(StatusCode::FORBIDDEN, "Permission 'storage.objects.create' denied on resource.".into()))
        }
        (Rpc::InsertObject, Some(_)) if call.parameter("ifGenerationMatch") == Some("0") => {
            Err(Error(StatusCode::PRECONDITION_FAILED, "A precondition did not hold.".into()))
        }
        (Rpc::InsertObject, _) => {
            uploads.insert(place, request.body.to_vec());
            Ok(Json(describe(&object(&request.body))).into_response())
        }
        _ => return None,
    })
}

pub fn serve(dataproc: &Dataproc, call: &Call, request: &Request, email: &str, now: Moment) -> Result<Response, Error> {
    let is_listing = call.rpc == Rpc::ListObjects;
    let mut users = dataproc.clusters.rows().filter(|it| it.staging_bucket() == call.bucket).peekable();
    if users.peek().is_none() {
        return Err(Error(StatusCode::NOT_FOUND, "The specified bucket does not exist.".into()));
    }
    if call.bucket.contains("denied") || !users.any(|it| identity::may_act_in(email, &it.project)) {
        return Err(Error(StatusCode::FORBIDDEN, format!("{email} does not have access to the bucket.")));
    }
    let prefix = if is_listing { call.parameter("prefix").unwrap_or_default() } else { &call.name };
    let is_near = |job: &&Job| job.output_name().starts_with(prefix) || prefix.starts_with(&job.output_name());
    let mut objects = Vec::new();
    for job in dataproc.jobs.rows().filter(|job| job.bucket == call.bucket).filter(is_near) {
        objects.extend(parts(job, now).map_err(|error| Error(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?);
    }
    for cluster in dataproc.clusters.rows().filter(|it| it.initialization_output() == call.name) {
        objects.push(Object {
            name: cluster.initialization_output(),
            text: Pretence::FAILED_BOOTSTRAP.into(),
            packed: None,
        });
    }
    objects.retain(|it| it.name.starts_with(prefix));
    if is_listing {
        return Ok(Json(list(call, objects)).into_response());
    }
    match objects.into_iter().find(|it| it.name == call.name) {
        None => Err(Error(StatusCode::NOT_FOUND, format!("No such object: {}/{}", call.bucket, call.name))),
        Some(object) if call.parameter("alt") == Some("media") => download(object, request),
        Some(object) => Ok(Json(describe(&object)).into_response()),
    }
}

/// The job's output objects. The last one grows, unless it is gzipped. An empty object marks the end, if the cluster
/// lasted long enough to write it.
fn parts(job: &Job, now: Moment) -> io::Result<Vec<Object>> {
    let Some(Output { text, is_whole }) = job.output(now) else { return Ok(Vec::new()) };
    let is_packed = job.arguments.iter().any(|argument| argument == "gzip");
    let name = |index: usize| format!("{}.{index:09}", job.output_name());
    let (mut parts, mut rest) = (Vec::new(), text.as_bytes());
    while !rest.is_empty() {
        let room = FIRST_PART_BYTES << parts.len();
        if is_packed && !is_whole && rest.len() < room {
            break;
        }
        let (text, later) = rest.split_at(room.min(rest.len()));
        let packed = is_packed.then(|| gzipped(text)).transpose()?;
        parts.push(Object { name: name(parts.len()), text: text.into(), packed });
        rest = later;
    }
    if is_whole && !job.was_cut_off {
        parts.push(Object { name: name(parts.len()), text: Vec::new(), packed: None });
    }
    Ok(parts)
}

fn gzipped(text: &[u8]) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    GzEncoder::new(text, Compression::fast()).read_to_end(&mut packed)?;
    Ok(packed)
}

fn list(call: &Call, mut objects: Vec<Object>) -> Value {
    objects.retain(|it| call.parameter("pageToken").is_none_or(|last| it.name.as_str() > last));
    objects.sort_by(|a, b| a.name.cmp(&b.name));
    let token = objects.get(OBJECTS_IN_A_PAGE).map(|_| &objects[OBJECTS_IN_A_PAGE - 1].name);
    let items: Value = objects.iter().take(OBJECTS_IN_A_PAGE).map(describe).collect();
    without_zeros(json!({"items": items, "nextPageToken": token}))
}

fn describe(Object { name, text, packed }: &Object) -> Value {
    let size = packed.as_ref().unwrap_or(text).len().to_string();
    without_zeros(json!({"name": name, "size": size, "contentEncoding": packed.as_ref().map(|_| "gzip")}))
}

/// For a caller that does not accept gzip, a gzipped object is sent decompressed and in full, ignoring any range.
fn download(Object { text, packed, .. }: Object, request: &Request) -> Result<Response, Error> {
    let takes_gzip = request.header("accept-encoding").is_some_and(|it| it.contains("gzip"));
    let (stored, encoding) = match packed {
        Some(_) if !takes_gzip => return Ok(text.into_response()),
        Some(packed) => (packed, AppendHeaders(Some((CONTENT_ENCODING, "gzip")))),
        None => (text, AppendHeaders(None)),
    };
    let Some(range) = request.header("range") else { return Ok((encoding, stored).into_response()) };
    let unmet = || Error(StatusCode::RANGE_NOT_SATISFIABLE, "The requested range cannot be satisfied.".into());
    let (first, last) = bounds(range, stored.len()).ok_or_else(unmet)?;
    let range = [(CONTENT_RANGE, format!("bytes {first}-{last}/{}", stored.len()))];
    Ok((StatusCode::PARTIAL_CONTENT, encoding, range, stored[first..=last].to_vec()).into_response())
}

fn bounds(range: &str, size: usize) -> Option<(usize, usize)> {
    let (first, last) = range.strip_prefix("bytes=")?.split_once('-')?;
    let end = size.checked_sub(1)?;
    let (first, last) = (first.parse().ok()?, if last.is_empty() { end } else { end.min(last.parse().ok()?) });
    (first <= last).then_some((first, last))
}
