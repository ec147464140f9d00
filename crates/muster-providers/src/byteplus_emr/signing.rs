//! How an account's keys sign a request.

use hmac::{Hmac, KeyInit, Mac};
use muster_core::model::Timestamp;
use sha2::{Digest, Sha256};

use crate::keys::Credentials;

/// A POST, as far as its signature covers it.
pub struct Unsigned<'a> {
    pub service: &'a str,
    pub region: &'a str,
    pub host: &'a str,
    pub path: &'a str,
    /// Sorted and percent-encoded.
    pub query: &'a str,
    pub content_type: &'a str,
    pub body: &'a str,
}

/// All the headers that the request needs.
pub fn sign(keys: &Credentials, request: &Unsigned, now: Timestamp) -> Vec<(&'static str, String)> {
    let Credentials::Keys { access_key_id, secret_access_key, session_token } = keys;
    let (time, body_hash) = (now.format("%Y%m%dT%H%M%SZ").to_string(), hash(request.body));
    // In the order of their names. Pasted keys often bring a line end along.
    let mut headers = vec![
        ("content-type", request.content_type.to_owned()),
        ("host", request.host.to_owned()),
        ("x-content-sha256", body_hash.clone()),
        ("x-date", time.clone()),
    ];
    headers.extend(session_token.iter().map(|token| ("x-security-token", token.expose().trim().to_owned())));

    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let canonical = ["POST", request.path, request.query, &lines, &names, &body_hash].join("\n");
    let scope = format!("{}/{}/{}/request", now.format("%Y%m%d"), request.region, request.service);
    let key = scope.split('/').fold(secret_access_key.expose().trim().as_bytes().to_vec(), mac);
    let signature = hex::encode(mac(key, &["HMAC-SHA256", &time, &scope, &hash(&canonical)].join("\n")));

    let proof = format!("Credential={access_key_id}/{scope}, SignedHeaders={names}, Signature={signature}");
    headers.push(("authorization", format!("HMAC-SHA256 {proof}")));
    headers
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

fn mac(key: Vec<u8>, message: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_official_signer() {
        let keys = r#"{"type": "keys", "access_key_id": "AKTESTEXAMPLE", "secret_access_key": "test-secret-key\n"}"#;
        let request = Unsigned {
            service: "cloudcontrol",
            region: "ap-southeast-1",
            host: "cloudcontrol.ap-southeast-1.byteplusapi.com",
            path: "/",
            query: "Action=GetResource&Version=2025-06-01",
            content_type: "application/json",
            body: r#"{"TypeName":"Byteplus::EMR::Cluster","Identifier":"emr-1"}"#,
        };
        let keys: Credentials = serde_json::from_str(keys).unwrap();
        assert_eq!(
            sign(&keys, &request, "2026-01-02T03:04:05Z".parse().unwrap()).pop().unwrap().1,
            "HMAC-SHA256 Credential=AKTESTEXAMPLE/20260102/ap-southeast-1/cloudcontrol/request, \
             SignedHeaders=content-type;host;x-content-sha256;x-date, \
             Signature=e44617d1ae8fba777c70dbf881081c4e54c26ef2f75f369b32fa0a22348d63ca"
        );
    }
}
