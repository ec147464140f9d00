//! Everything that depends on the installation's secret key, and password hashing.

use anyhow::{Context, Result, anyhow};
use argon2::{Argon2, PasswordHasher, PasswordVerifier, password_hash::phc::PasswordHash};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, Payload},
};
use hmac::{Hmac, Mac};
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;

const SEAL_FORMAT: u8 = 1;
const NONCE_BYTES: usize = 24;
const SIGNING_PLACE: &str = "the signing key";

/// The key from which one key for each purpose is derived.
#[derive(Clone)]
pub struct SecretKey {
    secret: [u8; 32],
    /// The key for tokens and sign-ins. A rotation can carry it over to the new secret, so that they stay valid.
    signing: [u8; 32],
}

impl SecretKey {
    fn new(secret: [u8; 32]) -> Self {
        Self { secret, signing: derive(&secret, "signing", b"") }
    }

    pub fn generate() -> Self {
        Self::new(rand::random())
    }

    pub fn from_base64(text: &str) -> Result<Self> {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self::new).context(
            "a secret key is 32 bytes in base64, as from `openssl rand -base64 32`; a database in use needs its own",
        )
    }

    pub fn to_base64(&self) -> String {
        BASE64_STANDARD.encode(self.secret)
    }

    /// A fingerprint that identifies this key without revealing it.
    pub fn check(&self) -> [u8; 32] {
        derive(&self.secret, "key check", b"")
    }

    /// A keyed digest of `data`. Digests for different purposes are independent.
    pub fn digest(&self, purpose: &str, data: &[u8]) -> [u8; 32] {
        derive(&self.signing, purpose, data)
    }

    /// The signing key, encrypted with `successor`.
    /// Given to `with_signing`, it keeps digests the same after a rotation.
    pub fn signing_for(&self, successor: &Self) -> Result<Vec<u8>> {
        successor.seal(SIGNING_PLACE, &self.signing)
    }

    pub fn with_signing(self, sealed: Option<&[u8]>) -> Result<Self> {
        let signing = sealed.map(|sealed| self.open(SIGNING_PLACE, sealed)).transpose()?;
        Ok(Self { signing: signing.unwrap_or(self.signing), ..self })
    }

    /// Encrypts `value` with `place`, such as a row, as associated data. A copy in another place fails to decrypt.
    pub fn seal(&self, place: &str, value: &impl Serialize) -> Result<Vec<u8>> {
        self.encrypt(place, &serde_json::to_vec(value)?)
    }

    pub fn open<T: DeserializeOwned>(&self, place: &str, sealed: &[u8]) -> Result<T> {
        serde_json::from_slice(&self.decrypt(place, sealed)?).with_context(|| format!("cannot read {place}"))
    }

    pub fn encrypt(&self, place: &str, plain: &[u8]) -> Result<Vec<u8>> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: plain, aad: place.as_bytes() };
        let sealed = self.cipher().encrypt(&nonce.into(), payload).map_err(|_| anyhow!("cannot encrypt {place}"))?;
        Ok([&[SEAL_FORMAT], &nonce[..], &sealed].concat())
    }

    pub fn decrypt(&self, place: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let decrypt = || {
            let (nonce, msg) = sealed.strip_prefix(&[SEAL_FORMAT])?.split_first_chunk::<NONCE_BYTES>()?;
            self.cipher().decrypt(&XNonce::from(*nonce), Payload { msg, aad: place.as_bytes() }).ok()
        };
        decrypt().with_context(|| format!("cannot decrypt {place}"))
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&derive(&self.secret, "encryption", b"").into())
    }
}

fn derive(key: &[u8; 32], purpose: &str, data: &[u8]) -> [u8; 32] {
    let mac = <Hmac<Sha256> as KeyInit>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.chain_update(purpose).chain_update([0]).chain_update(data).finalize().into_bytes().into()
}

/// 256 random bits, safe in a URL or a cookie.
pub fn random_secret() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())
}

pub fn hash_password(password: &str) -> Result<String> {
    let hash = with_argon2(|argon2| argon2.hash_password(password.as_bytes()));
    Ok(hash.map_err(|error| anyhow!("cannot hash the password: {error}"))?.to_string())
}

pub fn password_matches(password: &str, hash: &str) -> bool {
    PasswordHash::new(hash)
        .is_ok_and(|hash| with_argon2(|argon2| argon2.verify_password(password.as_bytes(), &hash).is_ok()))
}

/// A hash takes 19 MiB, which the allocator would otherwise keep from the system.
fn with_argon2<T>(work: impl FnOnce(Argon2) -> T) -> T {
    let result = work(Argon2::default());
    mimalloc::collect(true);
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_value_opens_only_with_its_key_and_in_its_place() {
        let key = SecretKey::generate();
        let sealed = key.seal("account 1", &"hunter2").unwrap();
        assert_eq!(key.open::<String>("account 1", &sealed).unwrap(), "hunter2");
        assert!(key.open::<String>("account 2", &sealed).is_err());
        assert!(key.open::<String>("account 1", &sealed[..10]).is_err());
        assert!(SecretKey::generate().open::<String>("account 1", &sealed).is_err());
    }

    #[test]
    fn a_key_of_the_wrong_length_is_refused() {
        assert!(SecretKey::from_base64(&format!("{}\n", SecretKey::generate().to_base64())).is_ok());
        assert!(SecretKey::from_base64("c2hvcnQ=").is_err());
    }
}
