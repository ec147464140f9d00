//! Reads a form's body before the handler runs, to identify the form and detect a repeated submission.

use std::time::Duration;

use axum::{
    body::Bytes,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request},
    http::{HeaderMap, header},
};
use futures::StreamExt;
use muster_core::model::Code;
use sha2::{Digest, Sha256};

use super::ENVELOPE;
use crate::{
    app::{Error, Result},
    web::visitor::Fields,
};

/// How long to keep draining an oversized body. Browsers read the response only after they have sent everything.
const DISCARD_FOR: Duration = Duration::from_secs(5);

pub struct Body {
    /// The raw body for the handler. An oversized body is cut just past the limit, so the handler still refuses it.
    pub bytes: Bytes,
    /// Without files.
    pub fields: Fields,
    /// A hash of the fields and files. A hash of `bytes` would not work: the multipart boundary differs each time.
    pub digest: String,
}

struct Part {
    name: String,
    is_file: bool,
    content: Bytes,
}

impl Body {
    pub async fn read(headers: &HeaderMap, body: axum::body::Body, limit: usize) -> Result<Self> {
        let bytes = up_to(body, limit).await?;
        let parts = match headers.get(header::CONTENT_TYPE).filter(|it| it.as_bytes().starts_with(b"multipart/")) {
            Some(content_type) => {
                let mut request = Request::new(bytes.clone().into());
                request.headers_mut().insert(header::CONTENT_TYPE, content_type.clone());
                DefaultBodyLimit::disable().apply(&mut request);
                multipart(request).await
            }
            None => encoded(&bytes, bytes.len() > limit),
        };
        let mut digest = Sha256::new();
        for Part { name, content, .. } in parts.iter().filter(|part| !ENVELOPE.contains(&part.name.as_str())) {
            for piece in [name.as_bytes(), content] {
                digest.update((piece.len() as u64).to_be_bytes());
                digest.update(piece);
            }
        }
        let typed = parts.into_iter().filter(|part| !part.is_file);
        let fields = typed.map(|part| (part.name, String::from_utf8_lossy(&part.content).into_owned())).collect();
        Ok(Self { bytes, fields, digest: hex::encode(digest.finalize()) })
    }
}

async fn up_to(body: axum::body::Body, limit: usize) -> Result<Bytes> {
    let (mut chunks, mut read) = (body.into_data_stream(), Vec::new());
    while read.len() <= limit {
        match chunks.next().await {
            Some(Ok(chunk)) => read.extend_from_slice(&chunk),
            Some(Err(_)) => return Err(Error::refused(Code::BadRequest, "Only part of the form arrived.")),
            None => return Ok(read.into()),
        }
    }
    let discard = async move { while let Some(Ok(_)) = chunks.next().await {} };
    tokio::spawn(tokio::time::timeout(DISCARD_FOR, discard));
    Ok(read.into())
}

fn encoded(bytes: &[u8], is_cut: bool) -> Vec<Part> {
    let part = |(name, value): (String, String)| Part { name, is_file: false, content: value.into() };
    let mut parts: Vec<Part> = url::form_urlencoded::parse(bytes).into_owned().map(part).collect();
    parts.truncate(parts.len().saturating_sub(is_cut.into()));
    parts
}

/// Returns the parts before the first parse error. The handler reports that error.
async fn multipart(request: Request) -> Vec<Part> {
    let mut parts = Vec::new();
    let Ok(mut form) = Multipart::from_request(request, &()).await else { return parts };
    while let Ok(Some(field)) = form.next_field().await {
        let (name, is_file) = (field.name().unwrap_or_default().to_owned(), field.file_name().is_some());
        let Ok(content) = field.bytes().await else { break };
        parts.push(Part { name, is_file, content });
    }
    parts
}
