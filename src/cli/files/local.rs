//! Finds the files on this machine that steps name, and puts a reference to each file's content in its place.

use std::{
    collections::HashMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use muster_core::{
    model::{
        FileKey, Issue, MAX_UPLOAD_BYTES, ObjectType, StepSpec, file_name_fault, is_local_path, path, plain_file_name,
    },
    schema::{Tree, variables},
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Source;

#[derive(Clone, Serialize, Deserialize)]
pub struct LocalFile {
    pub path: PathBuf,
    #[serde(flatten)]
    pub key: FileKey,
}

impl LocalFile {
    /// A step's own program may get another name, since nothing else refers to it by name.
    pub fn read(path: PathBuf, is_program: bool) -> Result<Self> {
        let sha256 = hash_of(&path).with_context(|| path.display().to_string())?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = if is_program { plain_file_name(&name) } else { name.into() };
        match file_name_fault(&name) {
            Some(why) => bail!("{}: {why}. Rename the file", path.display()),
            None => Ok(Self { path, key: FileKey { sha256, name } }),
        }
    }

    pub fn refuse_if_changed(&self) -> Result<()> {
        let now = hash_of(&self.path).with_context(|| self.path.display().to_string())?;
        ensure!(now == self.key.sha256, "{} has changed since the plan was made; plan again", self.path.display());
        Ok(())
    }
}

fn hash_of(path: &Path) -> Result<String> {
    let about = path.metadata()?;
    ensure!(about.is_file(), "it is not a file. To send a folder, pack it into a .zip first");
    ensure!(about.len() <= MAX_UPLOAD_BYTES, "the file is over the limit of {} MiB", MAX_UPLOAD_BYTES >> 20);
    let (mut file, mut hash, mut chunk) = (File::open(path)?, Sha256::new(), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut chunk)? {
        hash.update(&chunk[..length]);
    }
    Ok(hex::encode(hash.finalize()))
}

/// Many documents may name one large file, which is read only once.
#[derive(Default)]
pub struct Finder(HashMap<(PathBuf, bool), LocalFile>);

impl Finder {
    pub fn replace_in_document(&mut self, source: &mut Source) -> Result<()> {
        let (document, at) = match source.object() {
            None => (Some(&mut source.tree), "steps"),
            Some(ObjectType::Pipeline) => (source.tree.get_mut("document"), "document.steps"),
            Some(_) => return Ok(()),
        };
        let declared = document.as_ref().and_then(|it| it.get(variables::KEY)).cloned();
        let Some(Tree::List(steps)) = document.and_then(|it| it.get_mut("steps")) else { return Ok(()) };
        let (folder, origin) = (source.origin.folder_of(at), &mut source.origin);
        for (index, step) in steps.iter_mut().enumerate() {
            let locate = |written: &str| {
                // A path that comes whole from `--var` is relative to where the command runs.
                let is_typed =
                    variables::whole_name(written).is_some_and(|name| origin.set_by_flag.iter().any(|it| it == name));
                (resolved(written, declared.as_ref()), if is_typed { Path::new("") } else { &folder })
            };
            let found = self.replace(step, locate).map_err(|Issue { path: field, message }| {
                anyhow!(origin.locate(&Issue::new(format!("{}.{field}", path::item(at, index)), message)))
            })?;
            origin.local_files.extend(found);
        }
        Ok(())
    }

    /// For a step by itself, whose paths are relative to `folder`.
    pub fn replace_in_step(&mut self, step: &mut Tree, folder: &Path) -> Result<Vec<LocalFile>> {
        self.replace(step, |written| (written.into(), folder)).map_err(|issue| anyhow!(issue))
    }

    /// `locate` gives the path that a text stands for, and the folder that the path is relative to.
    fn replace<'a>(
        &mut self,
        step: &mut Tree,
        locate: impl Fn(&str) -> (String, &'a Path),
    ) -> Result<Vec<LocalFile>, Issue> {
        let mut found = Vec::new();
        StepSpec::each_written_file::<Issue>(step, |at, place| {
            let (text, folder) = locate(place.as_text().unwrap_or_default().trim());
            if !is_local_path(&text) {
                return Ok(());
            }
            let is_program = at == "file";
            let (path, unpacked_as) = text.split_at(text.rfind('#').filter(|_| !is_program).unwrap_or(text.len()));
            let file = self.read(folder.join(path).components().collect(), is_program);
            let file = file.map_err(|error| Issue::new(at, format!("{error:#}")))?;
            *place = Tree::text(file.key.reference() + unpacked_as);
            found.push(file);
            Ok(())
        })?;
        Ok(found)
    }

    fn read(&mut self, path: PathBuf, is_program: bool) -> Result<LocalFile> {
        let slot = (path.clone(), is_program);
        let file = self.0.get(&slot).cloned().map_or_else(|| LocalFile::read(path, is_program), Ok)?;
        self.0.insert(slot, file.clone());
        Ok(file)
    }
}

/// Text whose variables cannot be replaced stays as it is. The server says what is wrong with them.
fn resolved(written: &str, declared: Option<&Tree>) -> String {
    let Some(Tree::Map(all)) = declared else { return written.into() };
    let used = all.iter().filter(|(name, _)| variables::names_in(written).any(|it| it == name)).cloned().collect();
    variables::resolve_text(written, Tree::Map(used)).unwrap_or_else(|_| written.into())
}
