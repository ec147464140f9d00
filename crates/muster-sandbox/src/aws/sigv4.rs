//! Signature Version 4, from the verifier's side.

use chrono::NaiveDateTime;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use crate::{cloud::Request, escaping::percent_encode};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const TERMINATOR: &str = "aws4_request";

/// What a request claims about its signing.
pub struct Signature<'a> {
    pub access_key_id: &'a str,
    pub region: &'a str,
    /// Seconds since the Unix epoch.
    pub signed_at: f64,
    day: &'a str,
    service: &'a str,
    timestamp: &'a str,
    signed_headers: &'a str,
    digest: &'a str,
}

impl<'a> Signature<'a> {
    /// Reads the `Authorization` and `X-Amz-Date` headers, if they are well formed.
    pub fn of(request: &'a Request) -> Option<Self> {
        let fields = request.header("authorization")?.strip_prefix(ALGORITHM)?;
        let field = |name: &str| fields.split(',').find_map(|field| field.trim().strip_prefix(name)?.strip_prefix('='));
        let credential: Vec<_> = field("Credential")?.split('/').collect();
        let [access_key_id, day, region, service, TERMINATOR] = credential[..] else { return None };
        let signed_headers = field("SignedHeaders").filter(|names| names.split(';').any(|name| name == "host"))?;
        let timestamp = request.header("x-amz-date")?;
        let signed_at = NaiveDateTime::parse_from_str(timestamp, "%Y%m%dT%H%M%SZ").ok()?.and_utc().timestamp() as f64;
        let digest = field("Signature")?;
        Some(Self { access_key_id, region, signed_at, day, service, timestamp, signed_headers, digest })
    }

    pub fn is_scoped_to(&self, service: &str) -> bool {
        self.service == service && !self.region.is_empty() && self.timestamp.get(..8) == Some(self.day)
    }

    pub fn matches(&self, request: &Request, secret: &str) -> bool {
        let scope = [self.day, self.region, self.service, TERMINATOR];
        let key = scope.iter().fold(format!("AWS4{secret}").into_bytes(), |key, part| hmac(&key, part));
        let request_hash = sha256_hex(self.canonical_request(request).as_bytes());
        let string_to_sign = [ALGORITHM, self.timestamp, &scope.join("/"), &request_hash].join("\n");
        hex::encode(hmac(&key, &string_to_sign)) == self.digest
    }

    fn canonical_request(&self, request: &Request) -> String {
        // The path arrives encoded, and every service but S3 has it encoded once more for signing.
        let encode = if self.service == "s3" { str::to_owned } else { percent_encode };
        let path: Vec<_> = request.uri.path().split('/').map(encode).collect();
        let query = canonical_query(request.uri.query().unwrap_or_default());
        let headers: String = self.signed_headers.split(';').map(|name| canonical_header(request, name)).collect();
        let body_hash = request.fingerprint().sha256;
        [request.method.as_str(), &path.join("/"), &query, &headers, self.signed_headers, &body_hash].join("\n")
    }
}

fn canonical_query(query: &str) -> String {
    let decoded = url::form_urlencoded::parse(query.as_bytes());
    let mut pairs: Vec<_> = decoded.map(|(name, value)| [percent_encode(&name), percent_encode(&value)]).collect();
    pairs.sort();
    pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
}

fn canonical_header(request: &Request, name: &str) -> String {
    let squeeze = |value: &[u8]| String::from_utf8_lossy(value).split_whitespace().collect::<Vec<_>>().join(" ");
    let values: Vec<_> = request.headers.get_all(name).iter().map(|value| squeeze(value.as_bytes())).collect();
    format!("{name}:{}\n", values.join(","))
}

fn hmac(key: &[u8], message: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
pub mod tests {
    use axum::http::{HeaderName, HeaderValue, Method};

    use super::*;

    /// 2026-03-01 12:00:00 UTC.
    pub const SIGNED_AT: f64 = 1_772_366_400.0;

    /// Signed by botocore 1.45.8 with the secret `sandbox-secret`.
    pub fn signed_by_botocore() -> Request {
        let authorization = "AWS4-HMAC-SHA256 \
            Credential=SANDBOX123456789012/20260301/eu-west-1/elasticmapreduce/aws4_request, \
            SignedHeaders=content-type;host;x-amz-date;x-amz-target;x-note, \
            Signature=95f16cf087749fd2431f85e4a2a82f4785df88697154214f63283fd0250ba67e";
        let headers = [
            ("authorization", authorization),
            ("content-type", "application/x-amz-json-1.1"),
            ("host", "127.0.0.1:8080"),
            ("x-amz-date", "20260301T120000Z"),
            ("x-amz-target", "ElasticMapReduce.DescribeCluster"),
            ("x-note", "two   spaces"),
        ];
        let header = |(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value));
        Request {
            large_body: None,
            method: Method::POST,
            uri: "/?b=2&a=x%20y".parse().unwrap(),
            headers: headers.into_iter().map(header).collect(),
            body: r#"{"ClusterId":"j-1"}"#.into(),
        }
    }

    fn verifies_after(change: impl FnOnce(&mut Request)) -> bool {
        let mut request = signed_by_botocore();
        change(&mut request);
        Signature::of(&request).is_some_and(|signature| signature.matches(&request, "sandbox-secret"))
    }

    #[test]
    fn botocores_signature_verifies_with_the_right_secret_only() {
        let request = signed_by_botocore();
        let signature = Signature::of(&request).unwrap();
        assert_eq!((signature.region, signature.signed_at), ("eu-west-1", SIGNED_AT));
        assert!(signature.matches(&request, "sandbox-secret"));
        assert!(!signature.matches(&request, "another-secret"));
    }

    #[test]
    fn every_signed_part_counts() {
        assert!(!verifies_after(|request| request.method = Method::PUT));
        assert!(!verifies_after(|request| request.uri = "/x?b=2&a=x%20y".parse().unwrap()));
        assert!(!verifies_after(|request| request.uri = "/?b=3&a=x%20y".parse().unwrap()));
        assert!(!verifies_after(|request| request.body = "{}".into()));
        assert!(!verifies_after(|request| drop(request.headers.remove("x-note"))));
    }

    #[test]
    fn unsigned_headers_do_not_count() {
        assert!(verifies_after(|request| drop(request.headers.insert("user-agent", HeaderValue::from_static("any")))));
    }
}
