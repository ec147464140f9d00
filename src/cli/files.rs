//! Reads what `-f` names: files, folders or standard input, each with any number of documents.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};

use crate::schema::{MAX_BODY_BYTES, Tree, decode, parse, parse_all};

/// A file may hold many documents, each within the server's limit.
const MAX_FILE_BYTES: usize = 32 * MAX_BODY_BYTES;

#[derive(clap::Args)]
pub struct Files {
    /// A JSON or YAML file, a folder of them, or - for standard input
    #[arg(short = 'f', long = "file", required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub struct Source {
    /// Where it came from, for messages.
    pub origin: String,
    pub tree: Tree,
}

impl Files {
    pub fn read(&self) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        for file in self.paths.iter().map(|path| files_in(path)).collect::<Result<Vec<_>>>()?.concat() {
            let trees = documents_in(&file).with_context(|| name_of(&file))?;
            let several = trees.len() > 1;
            sources.extend(trees.into_iter().enumerate().map(|(index, tree)| {
                let position = if several { format!(", document {}", index + 1) } else { String::new() };
                Source { origin: name_of(&file) + &position, tree }
            }));
        }
        Ok(sources)
    }
}

pub fn read_one(file: &Path) -> Result<Tree> {
    bytes_of(file).and_then(|bytes| parse(&bytes).map_err(|issue| anyhow!(issue))).with_context(|| name_of(file))
}

fn files_in(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_document = |file: &PathBuf| {
        let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
        let hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        file.is_file() && !hidden && ["json", "yaml", "yml"].iter().any(|known| ending == *known)
    };
    let entries = fs::read_dir(path).with_context(|| name_of(path))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(is_document);
    files.sort();
    ensure!(!files.is_empty(), "{} holds no .json, .yaml or .yml file", path.display());
    Ok(files)
}

fn documents_in(file: &Path) -> Result<Vec<Tree>> {
    let mut trees = decode(&bytes_of(file)?).and_then(|text| parse_all(&text)).map_err(|issue| anyhow!(issue))?;
    ensure!(!trees.is_empty(), "the input is empty; expected JSON or YAML");
    for tree in &mut trees {
        inline_configurations(tree, file.parent().unwrap_or(Path::new("")))?;
    }
    Ok(trees)
}

/// The server opens no file, so one that `spec.configurations` names is sent along in its place.
fn inline_configurations(document: &mut Tree, beside: &Path) -> Result<()> {
    let Some(field) = document.get_mut("spec").and_then(|spec| spec.get_mut("configurations")) else { return Ok(()) };
    let is_path = |text: &&str| {
        !text.trim().is_empty() && !text.trim_start().starts_with(['[', '{', '-']) && !text.contains("://")
    };
    if let Some(path) = field.as_text().map(|text| text.trim_start_matches("file://")).filter(is_path) {
        let file = [beside.join(path), path.into()].into_iter().find(|file| file.is_file());
        *field = read_one(&file.with_context(|| format!("spec.configurations: there is no file {path}"))?)?;
    }
    Ok(())
}

fn bytes_of(file: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if file == "-" { Box::new(std::io::stdin()) } else { Box::new(fs::File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= MAX_FILE_BYTES, "the file is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(bytes)
}

fn name_of(file: &Path) -> String {
    if file == "-" { "standard input".into() } else { file.display().to_string() }
}
