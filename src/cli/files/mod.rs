//! Reads what `-f` names: files, folders or standard input, each with any number of documents.

mod environment;
pub mod local;
mod mistakes;
mod origin;
mod overlay;

use std::{
    collections::HashSet,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use muster_core::{
    model::{OBJECT_KEY, ObjectType},
    schema::{MAX_BODY_BYTES, Tree, decode, parse, read_as, variables},
};

pub use self::{environment::places_of_secrets, origin::Origin, overlay::folder_of};
use super::assignment;

/// A file may hold many documents, each within the server's limit.
const MAX_FILE_BYTES: usize = 32 * MAX_BODY_BYTES;

/// The key that holds a plan file's format version.
pub const PLAN_FORMAT: &str = "muster_plan_format";

#[derive(clap::Args)]
pub struct Files {
    /// A JSON or YAML file, a folder of them, or - for standard input
    #[arg(short = 'f', long = "file", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also read the folders within a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A value for each document that declares this variable; repeat it for each
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<(String, String)>,
    /// Keep the stored value where the variable of an ${env.NAME} is not set
    #[arg(long)]
    keep_secrets: bool,
}

pub struct Source {
    pub origin: Origin,
    pub tree: Tree,
}

impl Source {
    /// `None` for a cluster, and for an `object` that the server will refuse.
    pub fn object(&self) -> Option<ObjectType> {
        read_as(self.tree.get(OBJECT_KEY)?).ok()
    }
}

impl Files {
    pub fn are_named(&self) -> bool {
        !self.paths.is_empty() || !self.variables.is_empty()
    }

    pub fn read(&self) -> Result<Vec<Source>> {
        let (mut parts, mut read, mut seen) = (HashSet::new(), Vec::new(), HashSet::new());
        for path in &self.paths {
            let files = if path.is_dir() { files_in(path, self.recursive)? } else { vec![path.clone()] };
            let advice = if self.recursive { "" } else { "; -R reads the folders within it too" };
            ensure!(!files.is_empty(), "{} holds no .json, .yaml or .yml file{advice}", path.display());
            for file in files.into_iter().filter(|file| !is_only_a_base(file)) {
                let whole_path = file.canonicalize().unwrap_or_else(|_| file.clone());
                if !seen.insert(whole_path.clone()) {
                    continue;
                }
                let sources = match overlay::documents_in(&file, &mut parts) {
                    Err(error) if path.is_dir() && overlay::is_empty(&error, &file) => {
                        eprintln!("note: {} is empty, and is skipped", name_of(&file));
                        continue;
                    }
                    sources => sources?,
                };
                let is_plan = sources.iter().any(|source| source.tree.get(PLAN_FORMAT).is_some());
                ensure!(!is_plan || path.is_dir(), "{} is a saved plan; apply it with --plan", name_of(&file));
                read.extend((!is_plan).then_some((whole_path, sources)));
            }
        }
        // A file that another extends, or includes through `spec.configurations`, is not a document itself.
        let (bases, wholes): (Vec<_>, Vec<_>) = read.into_iter().partition(|(file, _)| parts.contains(file));
        for base in bases.iter().flat_map(|(_, sources)| sources).filter(|it| it.tree.get("name").is_some()) {
            eprintln!(
                "note: {} is not applied, because another file extends it. To apply both, let both extend a _base.yaml",
                base.origin
            );
        }
        let mut sources: Vec<Source> = wholes.into_iter().flat_map(|(_, sources)| sources).collect();
        ensure!(!sources.is_empty(), "there is nothing to apply: each file is empty, or only for others to extend");
        self.set_variables(&mut sources)?;
        environment::fill_all(&mut sources, self.keep_secrets)?;
        let mut finder = local::Finder::default();
        sources.iter_mut().try_for_each(|source| finder.replace_in_document(source))?;
        Ok(sources)
    }

    fn set_variables(&self, sources: &mut [Source]) -> Result<()> {
        for (name, value) in &self.variables {
            let mut is_declared = false;
            for source in &mut *sources {
                let (is_pipeline, Source { origin, tree }) = (source.object() == Some(ObjectType::Pipeline), source);
                let document = if is_pipeline { tree.get_mut("document") } else { Some(tree) };
                if let Some(declared) = document.and_then(|it| variables::declaration(it, name)) {
                    (*declared, is_declared) = (Tree::bare(value), true);
                    origin.set_by_flag.push(name.clone());
                }
            }
            ensure!(is_declared, "--var {name}: no document declares `{name}` in its `variables`");
        }
        Ok(())
    }
}

fn is_only_a_base(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.starts_with('_') && (name.ends_with(".yaml") || name.ends_with(".yml"))
}

pub fn read_one(file: &Path) -> Result<Tree> {
    bytes_of(file).and_then(|bytes| parse(&bytes).map_err(|issue| anyhow!(issue))).with_context(|| name_of(file))
}

/// One cluster's document, with its variables replaced.
pub fn read_document(file: &Path) -> Result<Tree> {
    let sources = overlay::documents_in(file, &mut HashSet::new())?;
    let [only] = sources.try_into().map_err(|_| anyhow!("{} holds several documents; give one", name_of(file)))?;
    let resolved = crate::app::documents::without_variables(&only.tree);
    Ok(resolved.map_err(|error| anyhow!(only.origin.explain(&error.into_problem())))?.into_owned())
}

/// The body for an object's own route, from a file that `apply` would take too.
pub fn read_object(file: &Path, object: ObjectType) -> Result<Tree> {
    let mut sources = overlay::documents_in(file, &mut HashSet::new())?;
    ensure!(sources.len() == 1, "{} holds several documents; give one", name_of(file));
    let is_other = sources[0].tree.get(OBJECT_KEY).is_some() && sources[0].object() != Some(object);
    ensure!(!is_other, "{}: `{OBJECT_KEY}` must be `{object}`, or be left out", name_of(file));
    sources[0].tree.set(OBJECT_KEY, Tree::text(object.to_string()));
    environment::fill_all(&mut sources, false)?;
    let Source { origin, tree } = sources.remove(0);
    let resolved = crate::app::objects::body_of(object, &tree);
    resolved.map_err(|error| anyhow!(origin.explain(&error.into_problem())))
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
