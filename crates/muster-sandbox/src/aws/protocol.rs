//! The wire protocols: JSON for EMR, CloudWatch and the Price List, and XML for STS, EC2 and S3.

use std::collections::BTreeMap;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{error::Error, estate::IAM_VERSION, prices::EC2_VERSION};
use crate::cloud::Request;

const TARGET_HEADER: &str = "x-amz-target";
const PRICE_LIST: &str = "AWSPriceListService.";
const CLOUD_WATCH: &str = "GraniteServiceVersion20100801.";
const JSON: &str = "application/x-amz-json-1.1";
const XML: &str = "text/xml";
const STS_NAMESPACE: &str = "https://sts.amazonaws.com/doc/2011-06-15/";

pub type Form = BTreeMap<String, String>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Service {
    Emr,
    Sts,
    PriceList,
    CloudWatch,
    Ec2,
    Iam,
    S3,
}

impl Service {
    /// AWS tells its services apart by host name. Here they share one, so the protocol decides.
    pub fn of(request: &Request) -> Self {
        match request.header(TARGET_HEADER) {
            Some(target) if target.starts_with(PRICE_LIST) => Self::PriceList,
            Some(target) if target.starts_with(CLOUD_WATCH) => Self::CloudWatch,
            Some(_) => Self::Emr,
            None if request.header("authorization").is_some_and(|it| it.contains("/s3/aws4_request")) => Self::S3,
            None if form(request).get("Version").is_some_and(|version| version == EC2_VERSION) => Self::Ec2,
            None if form(request).get("Version").is_some_and(|version| version == IAM_VERSION) => Self::Iam,
            None => Self::Sts,
        }
    }

    pub fn signing_name(self) -> &'static str {
        match self {
            Self::Emr => "elasticmapreduce",
            Self::Sts => "sts",
            Self::PriceList => "pricing",
            Self::CloudWatch => "monitoring",
            Self::Ec2 => "ec2",
            Self::Iam => "iam",
            Self::S3 => "s3",
        }
    }

    pub fn error_reply(self, error: Error) -> Response {
        let Error { status, code, message, detail } = error;
        match self {
            Self::Emr | Self::PriceList | Self::CloudWatch => {
                let mut body = json!({"__type": code, "Message": message, "ErrorCode": detail});
                drop_nulls(&mut body);
                reply(status, JSON, Uuid::new_v4(), body.to_string())
            }
            Self::Sts | Self::Iam => {
                let blame = if status.is_server_error() { "Receiver" } else { "Sender" };
                let error = elements(&[("Type", blame), ("Code", &code), ("Message", &message)]);
                let id = Uuid::new_v4();
                let content = format!("<Error>{error}</Error><RequestId>{id}</RequestId>");
                reply(status, XML, id, document("Error", &content))
            }
            Self::S3 => {
                let error = elements(&[("Code", &code), ("Message", &message)]);
                reply(status, XML, Uuid::new_v4(), format!("<Error>{error}</Error>"))
            }
            Self::Ec2 => {
                let (error, id) = (elements(&[("Code", &code), ("Message", &message)]), Uuid::new_v4());
                let content = format!("<Errors><Error>{error}</Error></Errors><RequestID>{id}</RequestID>");
                reply(status, XML, id, format!("<Response>{content}</Response>"))
            }
        }
    }
}

/// The operation that a JSON request names. Another service's target is left whole, and so matches none of EMR's.
pub fn json_operation(request: &Request) -> &str {
    let target = request.header(TARGET_HEADER).unwrap_or_default();
    ["ElasticMapReduce.", PRICE_LIST, CLOUD_WATCH]
        .iter()
        .find_map(|prefix| target.strip_prefix(prefix))
        .unwrap_or(target)
}

pub fn json_reply(mut output: Value) -> Response {
    drop_nulls(&mut output);
    // An operation without output answers with no body at all.
    let body = if output.is_null() { String::new() } else { output.to_string() };
    reply(StatusCode::OK, JSON, Uuid::new_v4(), body)
}

/// The parameters of a query request, from its URL and its body.
pub fn form(request: &Request) -> Form {
    let body = if request.method == axum::http::Method::PUT { &[] } else { &request.body[..] };
    let sources = [request.uri.query().unwrap_or_default().as_bytes(), body];
    sources.into_iter().flat_map(|source| url::form_urlencoded::parse(source).into_owned()).collect()
}

pub fn xml_reply(action: &str, result: &str) -> Response {
    let id = Uuid::new_v4();
    let metadata = format!("<ResponseMetadata><RequestId>{id}</RequestId></ResponseMetadata>");
    reply(StatusCode::OK, XML, id, document(action, &format!("<{action}Result>{result}</{action}Result>{metadata}")))
}

pub fn ec2_reply(action: &str, content: &str) -> Response {
    let (id, namespace) = (Uuid::new_v4(), format!("http://ec2.amazonaws.com/doc/{EC2_VERSION}/"));
    let content = format!("<requestId>{id}</requestId>{content}");
    reply(StatusCode::OK, XML, id, format!("<{action}Response xmlns=\"{namespace}\">{content}</{action}Response>"))
}

pub fn s3_reply(root: &str, content: &str) -> Response {
    let body = format!("<{root} xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">{content}</{root}>");
    reply(StatusCode::OK, XML, Uuid::new_v4(), body)
}

/// A run of XML elements that hold text.
pub fn elements(fields: &[(&str, &str)]) -> String {
    fields.iter().map(|(name, text)| format!("<{name}>{}</{name}>", quick_xml::escape::partial_escape(*text))).collect()
}

fn document(subject: &str, content: &str) -> String {
    format!("<{subject}Response xmlns=\"{STS_NAMESPACE}\">{content}</{subject}Response>")
}

fn reply(status: StatusCode, content_type: &str, request_id: Uuid, body: String) -> Response {
    (status, [("content-type", content_type), ("x-amzn-requestid", &request_id.to_string())], body).into_response()
}

/// AWS leaves out what is unset. Doing that here spares every reply from doing it field by field.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
