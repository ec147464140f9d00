//! Reads the documents of one file, each laid over the files that it `extends`.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use muster_core::{
    model::{Document, OBJECT_KEY, ObjectType, UNRESOLVED_MARK},
    schema::{Shape, Tree, decode, parse_all, read_as, shape_of, spells, variables},
};
use muster_providers::kind_named;

use super::{
    Source, bytes_of,
    mistakes::{added_variables, advice_on_quotes, unused},
    name_of,
    origin::{Layer, Origin},
    read_one,
};

const EXTENDS: &str = "extends";
const MAX_BASES: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("the input is empty; expected JSON or YAML")]
struct Empty(PathBuf);

/// Whether `error` is about `file` itself having no document.
pub fn is_empty(error: &anyhow::Error, file: &Path) -> bool {
    error.downcast_ref().is_some_and(|Empty(empty)| empty == file)
}

/// Adds the files that the documents are made from to `parts`.
pub fn documents_in(file: &Path, parts: &mut HashSet<PathBuf>) -> Result<Vec<Source>> {
    let all = layers_in(file, parts)?;
    let several = all.len() > 1;
    let source = |(layer, tree): (Layer, Tree)| {
        let position = if several { format!(", document {}", layer.index + 1) } else { String::new() };
        let (layers, trees): (_, Vec<_>) = with_bases(file, (layer, tree), parts)?.into_iter().unzip();
        let (added, tree) = (added_variables(&trees), merged(trees));
        let origin = Origin::new(name_of(file) + &position, layers, tree.clone());
        if let Some(issue) = unused(&added, &tree) {
            bail!("{}", origin.locate(&issue));
        }
        Ok(Source { origin, tree })
    };
    all.into_iter().map(source).collect()
}

fn layers_in(file: &Path, parts: &mut HashSet<PathBuf>) -> Result<Vec<(Layer, Tree)>> {
    let mut read = || {
        let text: Rc<str> = decode(&bytes_of(file)?).map_err(|issue| anyhow!(issue))?.into();
        if let Some(lacking) = text.lines().find_map(|line| line.strip_prefix("# ")?.strip_prefix(UNRESOLVED_MARK)) {
            bail!("was converted without{lacking}; fill that in, and delete the comment that says so");
        }
        let mut trees = parse_all(&text).map_err(|issue| anyhow!("{issue}{}", advice_on_quotes(&text)))?;
        ensure!(!trees.is_empty(), Empty(file.into()));
        for tree in &mut trees {
            // It tells an editor which schema to use.
            tree.remove("$schema");
            let is_pipeline = tree.get(OBJECT_KEY).and_then(|it| read_as(it).ok()) == Some(ObjectType::Pipeline);
            let document = if is_pipeline { tree.get_mut("document") } else { Some(tree) };
            document.map(|it| inline_configurations(it, folder_of(file), parts)).transpose()?;
        }
        let (lines, folder, file) = (Rc::default(), folder_of(file), name_of(file));
        let layer = |index| Layer {
            file: file.clone(),
            folder: folder.into(),
            text: text.clone(),
            lines: Rc::clone(&lines),
            index,
        };
        Ok(trees.into_iter().enumerate().map(|(index, tree)| (layer(index), tree)).collect())
    };
    read().with_context(|| name_of(file))
}

/// The document, then the document that it extends, and so on.
fn with_bases(file: &Path, top: (Layer, Tree), parts: &mut HashSet<PathBuf>) -> Result<Vec<(Layer, Tree)>> {
    let (mut all, mut file, mut seen) = (vec![top], file.to_owned(), Vec::from_iter(file.canonicalize()));
    while let Some((layer, tree)) = all.last_mut()
        && let Some(named) = tree.remove(EXTENDS).filter(|named| *named != Tree::Null)
    {
        let at = format!("{}: {EXTENDS}", layer.place_of(EXTENDS));
        let named = named.as_text().map(str::trim).filter(|named| !named.is_empty());
        file = tidied(&folder_of(&file).join(named.with_context(|| format!("{at}: expected the path of one file"))?));
        let whole_path = file.canonicalize().ok().filter(|path| path.is_file());
        let whole_path = whole_path.with_context(|| format!("{at}: there is no file {}", file.display()))?;
        let chain = || all.iter().map(|(layer, _)| &*layer.file).collect::<Vec<_>>().join(" → ");
        ensure!(!seen.contains(&whole_path), "{at}: the files form a cycle: {} → {}", chain(), file.display());
        ensure!(all.len() <= MAX_BASES, "{at}: the chain of files is longer than the limit of {MAX_BASES}");
        let several = |_| anyhow!("{at}: {} holds several documents; a file can extend only one", file.display());
        let [base] = layers_in(&file, parts)?.try_into().map_err(several)?;
        parts.insert(whole_path.clone());
        seen.push(whole_path);
        all.push(base);
    }
    Ok(all)
}

/// `a/../b` as `b`, for messages. A link makes that another file, and then the path stays.
fn tidied(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        if part.as_os_str() != ".." || tidy.file_name().is_none() || !tidy.pop() {
            tidy.push(part);
        }
    }
    // A file that is called `-` is not standard input.
    if tidy == Path::new("-") {
        return Path::new(".").join(tidy);
    }
    if tidy.canonicalize().ok() == path.canonicalize().ok() { tidy } else { path.into() }
}

/// `trees` has the topmost first.
fn merged(mut trees: Vec<Tree>) -> Tree {
    let object = trees.iter().find_map(|tree| tree.get(OBJECT_KEY));
    let shape = match (object, trees.iter().find_map(|tree| tree.text_of("kind")).and_then(kind_named)) {
        (Some(_), _) => &Shape::Any,
        (None, Some(kind)) => kind.document_shape(),
        (None, None) => shape_of::<Document>(),
    };
    // The document of a template or a pipeline merges as a cluster's does.
    let has_document = trees.len() > 1 && object.and_then(|it| read_as(it).ok()).is_some_and(ObjectType::has_document);
    let documents: Vec<Tree> =
        trees.iter_mut().filter(|_| has_document).filter_map(|it| it.remove("document")).collect();
    let mut whole =
        trees.into_iter().rev().reduce(|base, patch| patched(shape, &base, patch, true)).unwrap_or(Tree::Null);
    if !documents.is_empty() {
        whole.set("document", merged(documents));
    }
    whole
}

/// A JSON merge patch (RFC 7386) in which a field may have either spelling. Under `variables`, `null` stays a value.
fn patched(shape: &Shape, base: &Tree, patch: Tree, is_top: bool) -> Tree {
    let Tree::Map(given) = patch else { return patch };
    let shape = if let Shape::Json(inner) = shape { inner } else { shape };
    let fields = if let Shape::Object(object) = shape { &*object.fields } else { &[] };
    let field_of = |key: &str| fields.iter().find(|field| spells(key, &field.name));
    let name_of = |key: &str| field_of(key).map_or(key, |field| &field.name).to_owned();
    let inherited = if let Tree::Map(entries) = base { &**entries } else { &[] };
    let overridden: HashSet<String> = given.iter().map(|(key, _)| name_of(key)).collect();
    let mut entries: Vec<_> =
        inherited.iter().filter(|(key, _)| !overridden.contains(&name_of(key))).cloned().collect();
    for (key, value) in given.into_iter().filter(|(_, value)| *value != Tree::Null) {
        let name = name_of(&key);
        let below = inherited.iter().find(|(own, _)| name_of(own) == name).map_or(&Tree::Null, |(_, tree)| tree);
        let value = match (value, below) {
            (Tree::Map(own), Tree::Map(declared)) if is_top && key == variables::KEY => {
                let kept = declared.iter().filter(|(name, _)| own.iter().all(|(own, _)| own != name));
                Tree::Map(kept.chain(&own).cloned().collect())
            }
            (own, _) if is_top && key == variables::KEY => own,
            (own, _) => patched(field_of(&key).map_or(&Shape::Any, |field| &field.shape), below, own, false),
        };
        entries.push((key, value));
    }
    Tree::Map(entries)
}

/// The server reads no files, so a path in `spec.configurations` is replaced with that file's content.
fn inline_configurations(document: &mut Tree, beside: &Path, parts: &mut HashSet<PathBuf>) -> Result<()> {
    let Some(field) = document.get_mut("spec").and_then(|spec| spec.get_mut("configurations")) else { return Ok(()) };
    let is_path = |text: &&str| {
        !text.trim().is_empty() && !text.trim_start().starts_with(['[', '{', '-']) && !text.contains("://")
    };
    if let Some(path) = field.as_text().map(|text| text.trim_start_matches("file://")).filter(is_path) {
        let file = [beside.join(path), path.into()].into_iter().find(|file| file.is_file());
        let file = file.with_context(|| format!("spec.configurations: there is no file {path}"))?;
        *field = read_one(&file)?;
        parts.insert(file.canonicalize()?);
    }
    Ok(())
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

#[cfg(test)]
mod tests {
    use muster_core::schema::parse_text;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn fields_merge_in_either_spelling_and_keys_of_maps_only_as_written() {
        let base = "{kind: aws-emr, variables: {a: 1, b: 2}, description: x, labels: {costCentre: a}, steps: [1, 2],
                     spec: {core_instance_group: {instance_type: m5, instance_count: 2}, log_uri: s3}}";
        let patch = "{variables: {b: null}, description: null, labels: {cost_centre: b}, steps: [{a: null}],
                      spec: {coreInstanceGroup: {instanceCount: 3}, logUri: null}}";
        let whole = merged([patch, base].map(|text| parse_text(text).unwrap()).into());
        let expected = json!({
            "kind": "aws-emr", "variables": {"a": 1, "b": null}, "labels": {"costCentre": "a", "cost_centre": "b"},
            "steps": [{"a": null}], "spec": {"coreInstanceGroup": {"instance_type": "m5", "instanceCount": 3}},
        });
        assert_eq!(serde_json::from_str::<Value>(&whole.to_string()).unwrap(), expected);

        let templates = [format!("{{document: {patch}}}"), format!("{{object: template, document: {base}}}")];
        let whole = merged(templates.map(|text| parse_text(&text).unwrap()).into());
        assert_eq!(serde_json::from_str::<Value>(&whole.to_string()).unwrap()["document"], expected);
    }
}
