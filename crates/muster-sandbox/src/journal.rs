//! The state file: a line of JSON for each change, so that saving costs the same with one cluster or thousands.
//!
//! A line counts once its newline is written, which makes each change atomic under `kill -9`. When the file has
//! doubled, the newest line of each record goes to a new file that is renamed over the old one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::NamedTempFile;

const HEADER: &str = "{\"format\":\"muster-sandbox/1\"}\n";
/// Growth that never triggers compaction, so that a small file is not rewritten all the time.
const SLACK_BYTES: u64 = 4 << 20;

/// The newest version of one record. `null` removes it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub owner: String,
    pub id: String,
    pub record: Value,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    /// Where the last complete line ends.
    length: u64,
    compact_at: u64,
}

impl Journal {
    /// Opens or creates the file, compacts it, and gives the records that it holds.
    pub fn open(path: &Path) -> anyhow::Result<(Self, Vec<Entry>)> {
        let entries = read(path)?;
        let text = HEADER.to_owned() + &lines(&entries)?;
        let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let mut draft = NamedTempFile::new_in(folder)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        let length = text.len() as u64;
        let file = draft.persist(path)?;
        Ok((Self { path: path.to_owned(), file, length, compact_at: 2 * length + SLACK_BYTES }, entries))
    }

    pub fn append(&mut self, entries: &[Entry]) -> anyhow::Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let text = lines(entries)?;
        self.file.seek(SeekFrom::Start(self.length))?;
        if let Err(error) = self.file.write_all(text.as_bytes()) {
            // A partial line is harmless only at the end of the file, so remove it before the next write.
            self.file.set_len(self.length)?;
            return Err(error.into());
        }
        self.length += text.len() as u64;
        if self.length > self.compact_at {
            (*self, _) = Self::open(&self.path)?;
        }
        Ok(())
    }
}

fn lines(entries: &[Entry]) -> serde_json::Result<String> {
    entries.iter().map(|entry| serde_json::to_string(entry).map(|line| line + "\n")).collect()
}

fn read(path: &Path) -> anyhow::Result<Vec<Entry>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        outcome => outcome?,
    };
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    let body = bytes.strip_prefix(HEADER.as_bytes()).context("it is not a state file of this version")?;
    let mut newest = BTreeMap::new();
    let complete_lines = body.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    for (line, number) in complete_lines.zip(2..) {
        let entry: Entry = serde_json::from_slice(line).with_context(|| format!("line {number} is damaged"))?;
        newest.insert((entry.owner.clone(), entry.id.clone()), entry);
    }
    Ok(newest.into_values().filter(|entry| !entry.record.is_null()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(id: &str, record: impl Into<Value>) -> Entry {
        Entry { owner: "aws".into(), id: id.into(), record: record.into() }
    }

    #[test]
    fn the_newest_version_of_each_record_survives() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/state");
        let (mut journal, _) = Journal::open(&path).unwrap();
        journal.append(&[entry("a", 1), entry("b", 1)]).unwrap();
        journal.append(&[entry("a", 2), entry("b", Value::Null)]).unwrap();
        assert_eq!(Journal::open(&path).unwrap().1, [entry("a", 2)]);
    }

    #[test]
    fn a_write_cut_short_loses_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        let (mut journal, _) = Journal::open(&path).unwrap();
        journal.append(&[entry("a", 1), entry("a", 2)]).unwrap();
        journal.file.set_len(journal.length - 5).unwrap();

        let (mut journal, _) = Journal::open(&path).unwrap();
        journal.append(&[entry("b", 3)]).unwrap();
        assert_eq!(Journal::open(&path).unwrap().1, [entry("a", 1), entry("b", 3)]);
    }

    #[test]
    fn rewriting_a_record_does_not_grow_the_file_without_end() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state");
        let (mut journal, _) = Journal::open(&path).unwrap();
        for _ in 0..40 {
            journal.append(&[entry("a", "x".repeat(SLACK_BYTES as usize / 32))]).unwrap();
        }
        journal.append(&[entry("a", "last")]).unwrap();
        assert!(fs::metadata(&path).unwrap().len() < SLACK_BYTES / 2);
        assert_eq!(Journal::open(&path).unwrap().1, [entry("a", "last")]);
    }

    #[test]
    fn some_other_file_is_refused_and_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("notes");
        fs::write(&path, "my notes").unwrap();
        assert!(Journal::open(&path).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "my notes");
    }
}
