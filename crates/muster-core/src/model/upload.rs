//! Files from a user's machine, and their places in an account's staging folder.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const MAX_UPLOAD_BYTES: u64 = 256 << 20;
/// In a step, `upload:SHA256/NAME` stands for the place of that file in the folder of the step's team and account.
const REFERENCE: &str = "upload:";
const LONGEST_NAME: usize = 200;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct UploadQuery {
    /// The account whose clusters will read the file.
    pub account: String,
    /// The file's name, without a folder.
    pub name: String,
    /// Optional if you are in only one team.
    pub team: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Upload {
    /// For a step's `file`, `jars`, `py_files`, `files` or `archives`.
    pub uri: String,
    pub sha256: String,
    /// In bytes.
    pub size: u64,
}

/// A file, by its content and its name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileKey {
    pub sha256: String,
    pub name: String,
}

impl FileKey {
    pub fn reference(&self) -> String {
        format!("{REFERENCE}{}/{}", self.sha256, self.name)
    }

    /// The file that `text` refers to, and an archive's `#FOLDER` after it. `None` if `text` is no reference.
    pub fn in_reference(text: &str) -> Option<Result<(Self, &str), &'static str>> {
        let rest = text.strip_prefix(REFERENCE)?;
        let (file, folder) = rest.split_at(rest.find('#').unwrap_or(rest.len()));
        let parts = file.split_once('/').filter(|(sha256, name)| is_sha256(sha256) && file_name_fault(name).is_none());
        let key = parts.map(|(sha256, name)| (Self { sha256: sha256.into(), name: name.into() }, folder));
        Some(key.ok_or("expected `upload:SHA256/NAME`, for a file that was sent to `POST /files`"))
    }

    /// `staging` ends in `/`.
    pub fn uri(&self, staging: &str, team: &str) -> String {
        format!("{staging}{team}/{}/{}", self.sha256, self.name)
    }
}

/// Whether the command line uploads the file that a step names so.
pub fn is_local_path(text: &str) -> bool {
    text.starts_with("./") || text.starts_with("../")
}

fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// Hadoop reads other characters in a URI as a pattern, an escape or a separator.
fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "._-+=".contains(letter)
}

pub fn file_name_fault(name: &str) -> Option<String> {
    let is_valid = name.len() <= LONGEST_NAME && name.chars().all(is_plain) && name.contains(|it| it != '.');
    (!is_valid).then(|| format!("a file's name has 1 to {LONGEST_NAME} of A-Z, a-z, 0-9 and `._-+=`, and no folder"))
}

/// For a step's own program, whose name nothing else depends on.
pub fn plain_file_name(name: &str) -> String {
    name.replace(|letter| !is_plain(letter), "_")
}

/// A `staging_uri` with one `/` at its end.
pub fn staging_folder(written: &str, scheme: &str) -> Result<String, String> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[a-z0-9][a-z0-9._-]{1,220}(/[A-Za-z0-9_=-][A-Za-z0-9._=-]*)*$").expect("a valid pattern")
    });
    let place = written.trim().split_once("://").filter(|(own, _)| own.eq_ignore_ascii_case(scheme));
    let place = place.map(|(_, place)| place.trim_end_matches('/')).filter(|place| PLACE.is_match(place));
    let expected = || format!("expected `{scheme}://BUCKET/FOLDER/`, where FOLDER has letters, digits and `._-=/`");
    place.map(|place| format!("{scheme}://{place}/")).ok_or_else(expected)
}

/// The uploads that `text` may name, each as the path before its team, and that team. `//`, `..` and escapes are resolved.
pub fn uploads_named_in(text: &str) -> Vec<(String, String)> {
    let (text, mut path, mut found) = (percent_decode_str(text).decode_utf8_lossy(), Vec::new(), Vec::new());
    for segment in text.split('/') {
        match (segment, path.split_last()) {
            ("" | ".", _) => {}
            ("..", _) => _ = path.pop(),
            (_, Some((team, before))) if is_sha256(segment) => {
                found.push((format!("/{}/", <[&str]>::join(before, "/")), (*team).to_owned()));
                path.push(segment);
            }
            _ => path.push(segment),
        }
    }
    found
}

/// Whether a path from [`uploads_named_in`] ends in this staging folder. The scheme may differ, as `s3a:` does.
pub fn is_staging_folder(path: &str, staging: &str) -> bool {
    path.ends_with(staging.split_once(":/").map_or(staging, |(_, place)| place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_is_recognised_however_its_uri_is_spelled() {
        let teams_in = |text: &str| -> Vec<String> {
            let all = uploads_named_in(&text.replace("SHA", &"a".repeat(64))).into_iter();
            all.filter(|(path, _)| is_staging_folder(path, "s3://acme/staging/")).map(|(_, team)| team).collect()
        };
        for text in [
            "s3://acme/staging/data/SHA/job.py",
            "--jars=s3a://acme/staging/data/SHA/a.jar",
            "s3://acme//staging/./ml/../%64ata/SHA/job.py",
        ] {
            assert_eq!(teams_in(text), ["data"], "{text}");
        }
        assert_eq!(teams_in("s3://acme/staging/ml/SHA/a.py,s3://acme/staging/data/SHA/b.py"), ["ml", "data"]);
        for text in
            ["s3://acme/artifacts/sha256/SHA/a.jar", "s3://not-acme/staging/data/SHA/a", "s3://acme/staging/x/y"]
        {
            assert!(teams_in(text).is_empty(), "{text}");
        }
    }

    #[test]
    fn names_and_folders_cannot_lead_elsewhere() {
        for name in ["", ".", "..", "a/b.py", "../a.py", "a b.py", "a,b.jar", "a%2Fb", "*.py"] {
            assert!(file_name_fault(name).is_some(), "{name}");
        }
        assert_eq!(file_name_fault(&plain_file_name("Größe (1).py")), None);
        assert_eq!(staging_folder(" S3://acme/a/b", "s3").as_deref(), Ok("s3://acme/a/b/"));
        for folder in ["gs://acme/", "s3://acme/../b", "s3://acme//b", "acme/b", "s3://acme/a b", "s3://"] {
            assert!(staging_folder(folder, "s3").is_err(), "{folder}");
        }
    }
}
