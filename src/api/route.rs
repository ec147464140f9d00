//! One entry in the route table.

use std::sync::Arc;

use axum::{
    handler::Handler,
    http::{Method, StatusCode},
    routing::{MethodFilter, MethodRouter},
};
use muster_core::schema::{MAX_BODY_BYTES, Shape, shape_of};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::handler::on;
use crate::app::App;

pub(super) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub struct Route {
    pub method: Method,
    /// Below `/api/v1`.
    pub path: &'static str,
    /// Such as `cluster_create`. With dots for the underscores, this is also the action in the audit log.
    pub id: &'static str,
    pub needs_token: bool,
    pub changes_something: bool,
    pub(super) summary: &'static str,
    pub(super) details: &'static str,
    pub(super) query: Option<&'static Shape>,
    pub(super) body: Option<Body>,
    pub(super) max_body_bytes: usize,
    /// The first status is also used when an idempotent request is replayed.
    pub(super) replies: Vec<(StatusCode, Option<SchemaOf>)>,
    pub(super) streams: bool,
    /// Whether `?format=csv` turns the reply into a file.
    pub(super) has_csv: bool,
    pub(super) is_text: bool,
    /// Whether replies with a body have an `ETag`, and changes accept `If-Match`. Cluster routes do this separately.
    pub(super) has_revision: bool,
    pub(super) handler: MethodRouter<Arc<App>>,
}

pub(super) enum Body {
    Of(SchemaOf),
    /// A cluster document of any kind.
    Document,
    Csv,
    /// Any bytes. The handler reads them as they arrive, and enforces its own limit.
    File,
}

impl Route {
    pub(super) fn new<H: Handler<T, Arc<App>>, T: 'static>(method: Method, path: &'static str, handler: H) -> Self {
        let filter = MethodFilter::try_from(method.clone()).expect("a standard method");
        Self {
            changes_something: method != Method::GET,
            handler: on(filter, handler),
            method,
            path,
            id: "",
            summary: "",
            details: "",
            needs_token: true,
            query: None,
            body: None,
            max_body_bytes: MAX_BODY_BYTES,
            replies: Vec::new(),
            streams: false,
            has_csv: false,
            is_text: false,
            has_revision: false,
        }
    }

    pub(super) fn named(self, id: &'static str, summary: &'static str) -> Self {
        Self { id, summary, ..self }
    }

    pub(super) fn details(self, details: &'static str) -> Self {
        Self { details, ..self }
    }

    pub(super) fn query<Query: JsonSchema + 'static>(self) -> Self {
        Self { query: Some(shape_of::<Query>()), ..self }
    }

    pub(super) fn takes(self, body: Body) -> Self {
        Self { body: Some(body), ..self }
    }

    pub(super) fn takes_json<T: JsonSchema>(self) -> Self {
        self.takes(Body::Of(SchemaGenerator::subschema_for::<T>))
    }

    pub(super) fn up_to(self, max_body_bytes: usize) -> Self {
        Self { max_body_bytes, ..self }
    }

    pub(super) fn gives<T: JsonSchema>(mut self, status: StatusCode) -> Self {
        self.replies.push((status, Some(SchemaGenerator::subschema_for::<T>)));
        self
    }

    pub(super) fn gives_nothing(self) -> Self {
        Self { replies: vec![(StatusCode::NO_CONTENT, None)], ..self }
    }

    pub(super) fn gives_text(self) -> Self {
        Self { replies: vec![(StatusCode::OK, None)], is_text: true, ..self }
    }

    pub(super) fn with_revision(self) -> Self {
        Self { has_revision: true, ..self }
    }

    pub(super) fn or_streams(self) -> Self {
        Self { streams: true, ..self }
    }

    pub(super) fn or_csv(self) -> Self {
        Self { has_csv: true, ..self }
    }

    pub(super) fn changing_nothing(self) -> Self {
        Self { changes_something: false, ..self }
    }

    pub(super) fn without_token(self) -> Self {
        Self { needs_token: false, ..self }
    }

    pub(super) fn names_a_cluster(&self) -> bool {
        self.path.contains("{cluster}")
    }
}
