//! Finds the server's own identity, in the order of Google's Application Default Credentials.

use std::path::{Path, PathBuf};

use super::{
    Source,
    credentials::{KeyFile, text},
    key::SigningKey,
};

#[derive(Debug, PartialEq)]
enum Place {
    File(PathBuf),
    MetadataServer,
}

pub async fn source() -> Result<Source, String> {
    match locate(|name| std::env::var(name).ok(), Path::exists)? {
        Place::MetadataServer => Ok(Source::MetadataServer),
        Place::File(path) => {
            let contents = tokio::fs::read(&path).await.map_err(|error| error.to_string());
            contents.and_then(|bytes| in_file(&bytes)).map_err(|why| format!("Cannot use {}: {why}", path.display()))
        }
    }
}

fn locate(variable: impl Fn(&str) -> Option<String>, exists: impl Fn(&Path) -> bool) -> Result<Place, String> {
    let set = |name| variable(name).filter(|value| !value.is_empty());
    if let Some(path) = set("GOOGLE_APPLICATION_CREDENTIALS") {
        return Ok(Place::File(path.into()));
    }
    let in_home = || set("HOME").map(|home| Path::new(&home).join(".config/gcloud"));
    let gcloud = set("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(in_home);
    match gcloud.map(|folder| folder.join("application_default_credentials.json")).filter(|path| exists(path)) {
        Some(path) => Ok(Place::File(path)),
        None if set("NO_GCE_CHECK").is_none_or(|value| value.eq_ignore_ascii_case("false")) => {
            Ok(Place::MetadataServer)
        }
        None => Err("The server has no Google credentials: GOOGLE_APPLICATION_CREDENTIALS is not set, gcloud is not \
                     signed in, and NO_GCE_CHECK rules out the metadata server."
            .into()),
    }
}

fn in_file(bytes: &[u8]) -> Result<Source, String> {
    let file: KeyFile = serde_json::from_slice(bytes).map_err(|_| "it is not a JSON object")?;
    let required = |field| text(&file, field).map(str::to_owned).ok_or_else(|| format!("it has no `{field}`"));
    match required("type")?.as_str() {
        "service_account" => SigningKey::read(&file).map(Source::Key).map_err(|issue| issue.to_string()),
        "authorized_user" => Ok(Source::User {
            client_id: required("client_id")?,
            client_secret: required("client_secret")?,
            refresh_token: required("refresh_token")?,
        }),
        other => Err(format!("Muster reads the types service_account and authorized_user, not {other}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(variables: &[(&str, &str)], gcloud_is_signed_in: bool) -> Result<Place, String> {
        let variable = |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, it)| it.to_string());
        locate(variable, |_| gcloud_is_signed_in)
    }

    #[test]
    fn the_variable_comes_first_then_gcloud_then_the_metadata_server() {
        let (home, named) = (("HOME", "/home/a"), ("GOOGLE_APPLICATION_CREDENTIALS", "/key.json"));
        let file = |path: &str| Ok(Place::File(path.into()));
        assert_eq!(place(&[home, named], true), file("/key.json"));
        assert_eq!(place(&[home], true), file("/home/a/.config/gcloud/application_default_credentials.json"));
        assert_eq!(place(&[home, ("CLOUDSDK_CONFIG", "/g")], true), file("/g/application_default_credentials.json"));
        assert_eq!(place(&[home], false), Ok(Place::MetadataServer));
        assert!(place(&[home, ("NO_GCE_CHECK", "true")], false).unwrap_err().contains("NO_GCE_CHECK"));
    }

    #[test]
    fn a_file_holds_a_key_or_a_user() {
        let account = muster_sandbox::demo_accounts().into_iter().find(|it| it.kind == "gcp-dataproc").unwrap();
        assert!(matches!(in_file(account.credentials["key"].to_string().as_bytes()), Ok(Source::Key(_))));
        let user = br#"{"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}"#;
        assert!(matches!(in_file(user), Ok(Source::User { .. })));
        assert!(in_file(br#"{"type": "external_account"}"#).is_err_and(|why| why.contains("not external_account")));
    }
}
