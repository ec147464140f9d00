//! The extractors for forms with file inputs.

use axum::{
    body::Bytes,
    extract::{FromRequest, Multipart, Request, multipart::MultipartError},
    http::{StatusCode, header},
};
use muster_core::{model::Code, schema::MAX_BODY_BYTES};
use uuid::Uuid;

use super::{
    Site,
    page::PageError,
    visitor::{Fields, Posted, Visitor, too_large},
};
use crate::app::{Error, context::idempotency::drafts};

/// A form, and the content of its `file` input. The content is empty if no file was chosen.
pub struct PostedWithFile<const LIMIT: usize = MAX_BODY_BYTES>(pub Posted, pub Bytes);

/// A form, and each of its parts whose name starts with `file`. The limit is for each of them.
pub struct PostedWithFiles<const LIMIT: usize>(pub Posted, pub Vec<Upload>);

pub struct Upload {
    pub input: String,
    /// Empty for text that was typed.
    pub name: String,
    pub content: Bytes,
}

impl<const LIMIT: usize> FromRequest<Site> for PostedWithFile<LIMIT> {
    type Rejection = PageError;

    async fn from_request(request: Request, site: &Site) -> Result<Self, PageError> {
        let PostedWithFiles::<LIMIT>(posted, mut files) = PostedWithFiles::from_request(request, site).await?;
        Ok(Self(posted, files.pop().map(|file| file.content).unwrap_or_default()))
    }
}

impl<const LIMIT: usize> FromRequest<Site> for PostedWithFiles<LIMIT> {
    type Rejection = PageError;

    async fn from_request(request: Request, site: &Site) -> Result<Self, PageError> {
        let content_type = request.headers().get(header::CONTENT_TYPE);
        if !content_type.is_some_and(|it| it.as_bytes().starts_with(b"multipart/")) {
            return Ok(Self(Posted::from_request(request, site).await?, Vec::new()));
        }
        let (parts, body) = request.into_parts();
        let form = Multipart::from_request(Request::from_parts(parts.clone(), body), site).await;
        let mut form = form.map_err(|error| Error::refused(Code::BadRequest, error.body_text()))?;
        let (mut fields, mut files) = (Vec::new(), Vec::new());
        while let Some(field) = form.next_field().await.map_err(unreadable::<LIMIT>)? {
            let [input, name] = [field.name(), field.file_name()].map(|it| it.unwrap_or_default().to_owned());
            if input.starts_with("file") {
                files.push(Upload { input, name, content: field.bytes().await.map_err(unreadable::<LIMIT>)? });
            } else {
                fields.push((input, field.text().await.map_err(unreadable::<LIMIT>)?));
            }
        }
        // Re-encode the other fields as an ordinary form, so that they get the same checks as every other form.
        let ordinary = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let posted = Posted::from_request(Request::from_parts(parts, ordinary.into()), site).await?;
        if files.iter().any(|file| file.content.len() > LIMIT) {
            Err(too_large(LIMIT).into())
        } else {
            Ok(Self(posted, files))
        }
    }
}

/// Keeps a file for the next form, since a page cannot fill a file input. That form sends the id as `kept_file`.
pub async fn keep(site: &Site, visitor: &Visitor, content: &[u8]) -> Result<Uuid, Error> {
    let id = Uuid::new_v4();
    drafts::keep(&site.app, id, visitor.actor.me.id, content, drafts::LIFE).await.map(|()| id)
}

/// The file that `keep` stored. `None` if the form has no `kept_file`.
pub async fn kept(site: &Site, visitor: &Visitor, fields: &Fields) -> Result<Option<Bytes>, Error> {
    let Some(id) = fields.get("kept_file") else { return Ok(None) };
    let content = drafts::find(&site.app, id.parse().unwrap_or_default(), visitor.actor.me.id).await?;
    let expired = || Error::of_field(Code::InvalidRequest, "file", "is no longer kept; choose it again");
    Ok(Some(content.ok_or_else(expired)?.into()))
}

fn unreadable<const LIMIT: usize>(error: MultipartError) -> Error {
    match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large(LIMIT),
        _ => Error::refused(Code::BadRequest, error.body_text()),
    }
}
