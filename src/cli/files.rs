//! Reads what `-f` names: files, folders or standard input, each with any number of documents.

use std::{
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use muster_core::{
    model::UNRESOLVED_MARK,
    schema::{MAX_BODY_BYTES, Tree, decode, parse, parse_all},
};

/// A file may hold many documents, each within the server's limit.
const MAX_FILE_BYTES: usize = 32 * MAX_BODY_BYTES;

/// The key that holds a plan file's format version, and the version that this release writes.
pub const PLAN_FILE: (&str, u64) = ("muster_plan_format", 1);

#[derive(clap::Args)]
pub struct Files {
    /// A JSON or YAML file, a folder of them, or - for standard input
    #[arg(short = 'f', long = "file", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also read the folders within a folder
    #[arg(short = 'R', long)]
    recursive: bool,
}

pub struct Source {
    /// Where it came from, for messages.
    pub origin: String,
    pub tree: Tree,
}

impl Files {
    pub fn read(&self) -> Result<Vec<Source>> {
        let (mut sources, mut inlined, mut read) = (Vec::new(), Vec::new(), Vec::new());
        for path in &self.paths {
            let files = if path.is_dir() { files_in(path, self.recursive)? } else { vec![path.clone()] };
            let advice = if self.recursive { "" } else { "; -R reads the folders within it too" };
            ensure!(!files.is_empty(), "{} holds no .json, .yaml or .yml file{advice}", path.display());
            for file in files {
                let trees = documents_in(&file, &mut inlined).with_context(|| name_of(&file))?;
                let is_plan = trees.iter().any(|tree| tree.get(PLAN_FILE.0).is_some());
                ensure!(!is_plan || path.is_dir(), "{} is a saved plan; apply it with --plan", name_of(&file));
                read.extend((!is_plan).then_some((trees, file)));
            }
        }
        // A file that a document includes through `spec.configurations` is not a document itself.
        read.retain(|(_, file)| !file.canonicalize().is_ok_and(|file| inlined.contains(&file)));
        for (trees, file) in read {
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

pub fn read_document(file: &Path) -> Result<Tree> {
    let trees = documents_in(file, &mut Vec::new()).with_context(|| name_of(file))?;
    let [only] = trees.try_into().map_err(|_| anyhow!("{} holds several documents; give one", name_of(file)))?;
    Ok(only)
}

/// Reads a file that Muster wrote. A shell or an editor may have saved it in another encoding since.
pub fn read_json(file: &Path) -> Result<serde_json::Value> {
    let text =
        bytes_of(file).and_then(|bytes| decode(&bytes).map(|text| text.to_string()).map_err(|issue| anyhow!(issue)));
    Ok(serde_json::from_str(&text.with_context(|| name_of(file))?).unwrap_or_default())
}

fn files_in(folder: &Path, recursive: bool) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<std::io::Result<Vec<_>>>());
    let mut files = Vec::new();
    for entry in entries.with_context(|| name_of(folder))? {
        let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        // A link to a folder is not followed: it could lead in a circle.
        if !is_hidden && recursive && entry.file_type()?.is_dir() {
            files.extend(files_in(&path, true)?);
        } else if !is_hidden && path.is_file() && ["json", "yaml", "yml"].iter().any(|known| ending == *known) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Adds the files that the documents name to `inlined`.
fn documents_in(file: &Path, inlined: &mut Vec<PathBuf>) -> Result<Vec<Tree>> {
    let text = decode(&bytes_of(file)?).map_err(|issue| anyhow!(issue))?;
    if let Some(lacking) = text.lines().find_map(|line| line.strip_prefix("# ")?.strip_prefix(UNRESOLVED_MARK)) {
        bail!("was converted without{lacking}; fill that in, and delete the comment that says so");
    }
    let mut trees = parse_all(&text).map_err(|issue| anyhow!(issue))?;
    ensure!(!trees.is_empty(), "the input is empty; expected JSON or YAML");
    for tree in &mut trees {
        inline_configurations(tree, file.parent().unwrap_or(Path::new("")), inlined)?;
    }
    Ok(trees)
}

/// The server reads no files, so a path in `spec.configurations` is replaced with that file's content.
fn inline_configurations(document: &mut Tree, beside: &Path, inlined: &mut Vec<PathBuf>) -> Result<()> {
    let Some(field) = document.get_mut("spec").and_then(|spec| spec.get_mut("configurations")) else { return Ok(()) };
    let is_path = |text: &&str| {
        !text.trim().is_empty() && !text.trim_start().starts_with(['[', '{', '-']) && !text.contains("://")
    };
    if let Some(path) = field.as_text().map(|text| text.trim_start_matches("file://")).filter(is_path) {
        let file = [beside.join(path), path.into()].into_iter().find(|file| file.is_file());
        let file = file.with_context(|| format!("spec.configurations: there is no file {path}"))?;
        *field = read_one(&file)?;
        inlined.push(file.canonicalize()?);
    }
    Ok(())
}

fn bytes_of(file: &Path) -> Result<Vec<u8>> {
    bytes_within(file, MAX_FILE_BYTES)
}

pub fn bytes_within(file: &Path, limit: usize) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if file == "-" { Box::new(std::io::stdin()) } else { Box::new(fs::File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "the file is over the limit of {} MiB", limit >> 20);
    Ok(bytes)
}

pub fn name_of(file: &Path) -> String {
    if file == "-" { "standard input".into() } else { file.display().to_string() }
}
