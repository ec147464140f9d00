//! Says in which file and at which line a document's value was written.

use std::{cell::OnceCell, fmt, path::PathBuf, rc::Rc};

use muster_core::{
    model::{
        Issue, Problem,
        path::{self, Written},
    },
    schema::{Lines, NOTHING_TO_KEEP, Tree, spells, variables},
};

use super::local::LocalFile;

/// Where a document came from.
pub struct Origin {
    name: String,
    /// The document's own file first, then the files that it extends.
    layers: Vec<Layer>,
    /// The document before any `--var` or `${env.NAME}` was put in.
    written: Tree,
    /// The variables that `--var` has set.
    pub set_by_flag: Vec<String>,
    /// The files on this machine that its steps name.
    pub local_files: Vec<LocalFile>,
}

/// One document in one file.
pub struct Layer {
    pub file: String,
    pub folder: PathBuf,
    pub text: Rc<str>,
    /// Of all documents in the file. They are worked out only for an error.
    pub lines: Rc<OnceCell<Vec<Lines>>>,
    pub index: usize,
}

impl Layer {
    /// Such as `etl.yaml:3`, for a key at the top level.
    pub fn place_of(&self, key: &str) -> String {
        place(std::slice::from_ref(self), &[Written::Name(key.into())]).unwrap_or_else(|| self.file.clone())
    }
}

impl Origin {
    pub fn new(name: String, layers: Vec<Layer>, written: Tree) -> Self {
        Self { name, layers, written, set_by_flag: Vec::new(), local_files: Vec::new() }
    }

    /// For a document that no file holds.
    pub fn named(name: String) -> Self {
        Self::new(name, Vec::new(), Tree::Null)
    }

    /// The folder of the file in which the value at this path was written.
    pub fn folder_of(&self, at: &str) -> PathBuf {
        let found = nearest(&self.layers, &path::parse(at).unwrap_or_default());
        found.map(|(layer, _)| layer).or(self.layers.first()).map(|layer| layer.folder.clone()).unwrap_or_default()
    }

    /// The problem, with a line for each of its errors.
    pub fn explain(&self, problem: &Problem) -> String {
        let headline = if problem.has_own_detail() { &problem.detail } else { &problem.title };
        let errors: String = problem.errors.iter().map(|issue| format!("\n  {}", self.locate(issue))).collect();
        format!("{self}: {headline}{errors}")
    }

    /// The same for any error of a request.
    pub fn explain_error(&self, error: &anyhow::Error) -> String {
        error.downcast_ref().map_or_else(|| format!("{self}: {error:#}"), |problem| self.explain(problem))
    }

    /// The issue after its file and line, and with the places where the variables in its value were set.
    pub fn locate(&self, issue: &Issue) -> String {
        let steps = path::parse(&issue.path).unwrap_or_default();
        let value = steps.iter().try_fold(&self.written, |tree, step| match (step, tree) {
            (Written::Item(index), Tree::List(items)) => items.get(*index),
            (Written::Name(name), _) => tree.get(name),
            _ => None,
        });
        let text = value.and_then(Tree::as_text).unwrap_or_default();
        let mut notes: Vec<String> = variables::names_in(text).filter_map(|name| self.source_of(name)).collect();
        notes.dedup();
        if issue.message == NOTHING_TO_KEEP && text.contains(super::environment::OPENING) {
            notes.push(format!("`{text}` is not set"));
        }
        let at = match steps.as_slice() {
            [Written::Name(key), Written::Name(name)] if key == variables::KEY && self.set_by_flag.contains(name) => {
                Some(format!("--var {name}"))
            }
            _ => place(&self.layers, &steps),
        };
        let notes = if notes.is_empty() { String::new() } else { format!(" ({})", notes.join("; ")) };
        format!("{}{issue}{notes}", at.map(|at| at + ": ").unwrap_or_default())
    }

    fn source_of(&self, name: &str) -> Option<String> {
        self.written.get(variables::KEY)?.get(name)?;
        if self.set_by_flag.iter().any(|set| set == name) {
            return Some(format!("`{name}` is set by --var"));
        }
        let at = place(&self.layers, &[variables::KEY, name].map(|key| Written::Name(key.into())))?;
        Some(format!("`{name}` is set at {at}"))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

fn place(layers: &[Layer], steps: &[Written]) -> Option<String> {
    nearest(layers, steps).map(|(layer, lines)| format!("{}:{}", layer.file, lines.line))
}

/// The topmost layer that has the value, or else the nearest value around it. `None` if not even the first step exists.
fn nearest<'a>(layers: &'a [Layer], steps: &[Written]) -> Option<(&'a Layer, &'a Lines)> {
    let mut found: Vec<(&Layer, &Lines)> = layers
        .iter()
        .filter_map(|it| Some((it, it.lines.get_or_init(|| Lines::of(&it.text)).get(it.index)?)))
        .collect();
    let mut nearest = None;
    for step in steps {
        let is_key = |key: &str| match step {
            Written::Name(name) => spells(key, name),
            Written::Item(index) => key == index.to_string(),
            Written::Every => false,
        };
        found = found.into_iter().filter_map(|(layer, lines)| Some((layer, lines.child(&is_key)?))).collect();
        // Only maps are merged. Any other value hides those below it.
        found.truncate(found.iter().take_while(|(_, lines)| lines.is_map).count().max(1));
        let Some(topmost) = found.first() else { break };
        nearest = Some(*topmost);
    }
    nearest
}
