//! The files and variables of a conversion, and a record of which were used.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use muster_core::{
    model::{ConversionRequest, GivenFile, Issue, path},
    schema::parse_text,
};
use regex::Regex;
use serde_json::Value;

use super::{limits::Budget, plain, value::Val};

const TERRAFORM_ENDINGS: [&str; 4] = [".tf", ".tofu", ".tfvars", ".tfvars.json"];
const DATA_ENDINGS: [&str; 4] = [".json", ".yaml", ".yml", ".tfstate"];

pub struct Inputs<'a> {
    /// Keyed by normalised path. The contents have Unix line ends.
    files: BTreeMap<String, String>,
    more: &'a dyn Fn(&str) -> Option<String>,
    request: &'a ConversionRequest,
    used_files: RefCell<BTreeSet<String>>,
    used_answers: RefCell<BTreeSet<String>>,
    warnings: RefCell<Vec<Issue>>,
    pub budget: Budget,
}

/// Whether a file in a folder may describe clusters. Any other matters only if `file()` names it.
pub fn is_read_up_front(name: &str) -> bool {
    has_ending(name, &TERRAFORM_ENDINGS) || has_ending(name, &DATA_ENDINGS)
}

impl<'a> Inputs<'a> {
    pub fn new(request: &'a ConversionRequest, more: &'a dyn Fn(&str) -> Option<String>) -> Result<Self, Issue> {
        let mut files = BTreeMap::new();
        for GivenFile { name, content } in &request.files {
            let text = tidy(content);
            if files.insert(joined("", name), text).is_some() {
                return Err(Issue::new(name, "is given twice; put its folder before each name"));
            }
        }
        if let Some(name) = request.var_files.iter().find(|name| !files.contains_key(&joined("", name))) {
            return Err(Issue::new("var_files", format!("`{name}` is not among the files")));
        }
        let (used_files, used_answers, warnings, budget) = Default::default();
        Ok(Self { files, more, request, used_files, used_answers, warnings, budget })
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// Whether a file is Terraform configuration. Pasted or piped text has no extension, so its content decides.
    pub fn is_configuration(name: &str, text: &str) -> bool {
        static BLOCK: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?m)^\s*(resource|module)\s+["\w][^\n={]*\{"#).expect("a valid pattern"));
        has_ending(name, &[".tf", ".tofu"]) || (is_nameless(name) && BLOCK.is_match(text))
    }

    /// The files that may be JSON or YAML. Data files in downloaded modules are skipped.
    pub fn data_files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files().filter(|(name, text)| {
            !has_ending(name, &TERRAFORM_ENDINGS) && !Self::is_configuration(name, text) && !is_downloaded(name)
        })
    }

    /// Whether a file that cannot be parsed was probably meant for conversion, rather than being an unrelated file.
    pub fn seems_meant(&self, name: &str) -> bool {
        const SIGNS: [&str; 5] =
            ["ReleaseLabel", "terraform_version", "urn:pulumi", "gceClusterConfig", "runtime: yaml"];
        is_read_up_front(name) && self.files.get(name).is_some_and(|text| SIGNS.iter().any(|sign| text.contains(sign)))
    }

    pub fn file(&self, name: &str) -> Option<String> {
        self.used_files.borrow_mut().insert(name.into());
        self.files.get(name).cloned().or_else(|| (self.more)(name).map(|text| tidy(&text)))
    }

    /// The content of a file that was not given. The user can supply it like a variable, and it is never parsed.
    pub fn missing_file(&self, name: &str) -> Val {
        let need = format!("file({})", Value::from(name));
        self.raw_answer(&need).map_or_else(|| Val::reference(&need), Val::from)
    }

    pub fn was_used(&self, name: &str) -> bool {
        self.used_files.borrow().contains(name)
    }

    pub fn is_asked_for(&self, name: &str) -> bool {
        self.request.var_files.iter().any(|asked| joined("", asked) == name)
    }

    /// Picks among per-environment files of values: the files named in `var_files`, or else the only candidate.
    pub fn choose<'n>(&self, candidates: Vec<&'n str>) -> Vec<&'n str> {
        let is_asked_for = |asked: &String| candidates.iter().copied().find(|name| **name == joined("", asked));
        let chosen: Vec<&str> = self.request.var_files.iter().filter_map(is_asked_for).collect();
        self.used_files.borrow_mut().extend(candidates.iter().map(ToString::to_string));
        match (&candidates[..], chosen.is_empty()) {
            (_, false) | ([], _) => chosen,
            ([only], _) => {
                self.warn(only, "is the only file of its sort, so its values were used");
                candidates
            }
            (several, _) => {
                self.warn(&several.join(", "), "none of these was used; give only one, or name it with --var-file");
                chosen
            }
        }
    }

    /// The value that the user gave for `need`, unparsed.
    pub fn raw_answer(&self, need: &str) -> Option<&'a Value> {
        let given = &self.request.variables;
        let (key, value) = given.get_key_value(need).or_else(|| given.get_key_value(&format!("var.{need}")))?;
        self.used_answers.borrow_mut().insert(key.clone());
        Some(value)
    }

    /// The user's value for `need`, or else an unknown. Text that spells a list, map, number or boolean is parsed.
    pub fn answer(&self, need: &str) -> Val {
        let Some(given) = self.raw_answer(need) else { return Val::reference(need) };
        let spelled = given.as_str().filter(|text| text.trim_start().starts_with(['[', '{']) || is_literal(text));
        let in_data = |text| Some(Val::from(&plain("", &parse_text(text).ok()?).ok()?));
        spelled
            .and_then(|text| super::terraform::constant(text).or_else(|| in_data(text)))
            .unwrap_or_else(|| given.into())
    }

    pub fn warn(&self, about: &str, message: impl Into<String>) {
        let (warning, mut all) = (Issue::new(about, message), self.warnings.borrow_mut());
        if all.len() < 200 && !all.contains(&warning) {
            all.push(warning);
        }
    }

    /// Call this last: it adds warnings about variables and files that were not used.
    pub fn warnings(&self) -> Vec<Issue> {
        for name in self.request.variables.keys().filter(|name| !self.used_answers.borrow().contains(name.as_str())) {
            self.warn(&path::key("variables", name), "is not needed for any cluster");
        }
        for name in self.request.var_files.iter().filter(|name| !self.was_used(&joined("", name))) {
            self.warn(name, "belongs to no configuration among the files");
        }
        self.warnings.take()
    }
}

/// Whether `text` is a boolean, or a number that keeps its spelling when parsed (unlike `2.10` or `007`).
fn is_literal(text: &str) -> bool {
    text.parse::<bool>().is_ok() || text.parse::<f64>().is_ok_and(|it| it.abs() < 1e15 && it.to_string() == text)
}

/// Normalises line ends and removes the byte order mark, which scripts often leave in a file's content.
fn tidy(text: &str) -> String {
    muster_core::schema::decode_lossy(text.as_bytes()).replace("\r\n", "\n")
}

pub fn has_ending(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.to_lowercase().ends_with(ending))
}

fn is_nameless(name: &str) -> bool {
    !base_of(name).contains('.') || has_ending(name, &[".txt", ".hcl"])
}

pub fn is_downloaded(name: &str) -> bool {
    name.split('/').any(|part| part == ".terraform")
}

pub fn folder_of(name: &str) -> &str {
    name.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub fn base_of(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

/// Resolves `path` relative to `folder`, and removes `.` and `..` where possible.
pub fn joined(folder: &str, path: &str) -> String {
    let folder = if path.starts_with('/') { "" } else { folder };
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(path.split(['/', '\\'])).filter(|part| !["", "."].contains(part)) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    let root = if path.starts_with('/') || folder.starts_with('/') { "/" } else { "" };
    format!("{root}{}", parts.join("/"))
}
