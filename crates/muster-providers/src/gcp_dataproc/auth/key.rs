//! A service account's key, and the assertions that it signs.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use muster_core::model::Issue;
use serde_json::json;

use super::{
    GOOGLE_TOKEN_URL, SCOPE,
    credentials::{KeyFile, text},
};

pub struct SigningKey {
    email: String,
    id: Option<String>,
    key: EncodingKey,
}

impl SigningKey {
    /// An error names the field of the file, and quotes nothing of it.
    pub fn read(file: &KeyFile) -> Result<Self, Issue> {
        if text(file, "type") != Some("service_account") {
            let message = "must be `service_account`; other files would have the server open addresses or run programs";
            return Err(Issue::new("type", message));
        }
        let required = |field| text(file, field).ok_or_else(|| Issue::new(field, "is required"));
        let (email, pem) = (required("client_email")?.to_owned(), required("private_key")?);
        // A key that went through an environment variable often has its line ends spelled out.
        let pem = pem.replace("\\n", "\n");
        let key = EncodingKey::from_rsa_pem(pem.as_bytes()).ok().filter(|_| pem.trim_end().ends_with("-----"));
        let key = Self { email, id: text(file, "private_key_id").map(Into::into), key: key.ok_or_else(unusable)? };
        key.assertion(0).map(|_| key)
    }

    pub fn assertion(&self, now: i64) -> Result<String, Issue> {
        let mut header = Header::new(Algorithm::RS256);
        header.kid = self.id.clone();
        // The audience is Google's wherever the assertion is sent.
        let claims = json!({"iss": self.email, "scope": SCOPE, "aud": GOOGLE_TOKEN_URL, "iat": now, "exp": now + 3600});
        jsonwebtoken::encode(&header, &claims, &self.key).map_err(|_| unusable())
    }
}

fn unusable() -> Issue {
    Issue::new("private_key", "is not an RSA private key in PEM; give the whole file as Google issued it")
}
