//! Checks `SDK-HMAC-SHA256` signatures, over whichever headers the client says that it has signed.

use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use crate::{cloud::Request, escaping::percent_encode};

const SCHEME: &str = "SDK-HMAC-SHA256";

/// What an `Authorization` header says.
pub struct Claim<'a> {
    pub key: &'a str,
    headers: &'a str,
    signature: &'a str,
}

impl<'a> Claim<'a> {
    pub fn of(request: &'a Request) -> Option<Self> {
        let parts = request.header("authorization")?.strip_prefix(SCHEME)?;
        let part = |name: &str| parts.split(',').find_map(|part| part.trim().strip_prefix(name));
        Some(Self { key: part("Access=")?, headers: part("SignedHeaders=")?, signature: part("Signature=")? })
    }

    pub fn covers(&self, header: &str) -> bool {
        self.headers.split(';').any(|name| name == header)
    }

    pub fn holds(&self, request: &Request, secret: &str) -> bool {
        let date = request.header("x-sdk-date").unwrap_or_default();
        let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        mac.update(format!("{SCHEME}\n{date}\n{}", hex::encode(Sha256::digest(self.canonical(request)))).as_bytes());
        hex::decode(self.signature).is_ok_and(|signature| mac.verify_slice(&signature).is_ok())
    }

    fn canonical(&self, request: &Request) -> String {
        let segments =
            request.uri.path().split('/').map(|it| percent_encode(&percent_decode_str(it).decode_utf8_lossy()));
        let mut path = segments.collect::<Vec<_>>().join("/");
        if !path.ends_with('/') {
            path.push('/');
        }
        let mut pairs: Vec<_> = url::form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes()).collect();
        pairs.sort();
        let query: Vec<_> =
            pairs.iter().map(|(name, value)| percent_encode(name) + "=" + &percent_encode(value)).collect();
        let line = |name| format!("{name}:{}\n", request.header(name).unwrap_or_default().trim());
        let lines: String = self.headers.split(';').map(line).collect();
        let body = hex::encode(Sha256::digest(&request.body));
        format!("{}\n{path}\n{}\n{lines}\n{}\n{body}", request.method, query.join("&"), self.headers)
    }
}

#[cfg(test)]
mod tests {
    use axum::http::{HeaderName, Method};

    use super::*;

    #[test]
    fn a_request_from_the_vendors_signer_holds_with_its_secret_only() {
        let authorization = "SDK-HMAC-SHA256 Access=EXAMPLEAK, SignedHeaders=content-type;host;x-project-id;x-sdk-date, \
                             Signature=721f37d52faf8b07ea57a14505d7ec18f5701d39816752c78c12d4294701a994";
        let headers = [
            ("host", "cce.eu-west-0.prod-cloud-ocb.orange-business.com"),
            ("content-type", "application/json"),
            ("x-project-id", "p1"),
            ("x-sdk-date", "20250102T030405Z"),
            ("authorization", authorization),
        ];
        let request = Request {
            large_body: None,
            method: Method::POST,
            uri: "/api/v3/projects/p1/clusters/c1/nodepools?b=x%20y&a=1".parse().unwrap(),
            headers: headers.iter().map(|(name, it)| (HeaderName::from_static(name), it.parse().unwrap())).collect(),
            body: r#"{"kind":"NodePool"}"#.into(),
        };
        let claim = Claim::of(&request).unwrap();
        assert_eq!(["EXAMPLESK", "OTHERSK"].map(|secret| claim.holds(&request, secret)), [true, false]);
    }
}
