//! The crates hold the lower layers apart. These tests hold the layers inside the application's crate.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::file;

/// From the top. A module uses only those after it.
const MODULES: &str = "cli server proxy web api worker auth app store notifications crypto logging";
/// The same for the features in `app/`, which therefore have no import cycle.
const FEATURES: &str = "operations emr_endpoint interfaces objects previews findings pipelines runs templates clusters plans automation jobs \
                        steps uploads policies accounts costs secrets documents identity notifications context";

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs") && !path.ends_with("tests.rs")).collect()
}

/// Each path that starts with `crate` or `super` in the code of `module`, from the crate's root and without braces.
fn paths_in(code: &str, module: &[&str]) -> Vec<String> {
    let code = Regex::new(r"//.*").unwrap().replace_all(code, "");
    let (braces, mut paths) = (Regex::new(r"([\w:]+::)\{([^{}]*)\}").unwrap(), Vec::new());
    let mut code = code.into_owned();
    while braces.is_match(&code) {
        let spread = |found: &regex::Captures| {
            found[2].split(',').map(|name| format!("{}{}", &found[1], name.trim())).collect::<Vec<_>>().join(",")
        };
        code = braces.replace_all(&code, spread).into_owned();
    }
    for found in Regex::new(r"\b(crate::|(?:super::)+)([\w:]+)").unwrap().captures_iter(&code) {
        let kept = if &found[1] == "crate::" { 0 } else { module.len() - found[1].matches("super").count() };
        paths.push([&module[..kept], &[&found[2]]].concat().join("::"));
    }
    paths
}

/// Each use of an earlier entry of `order` by a later one, among the modules whose paths start with `parent`.
fn upward_uses(parent: &str, order: &str) -> Vec<String> {
    let rank = |path: &str| {
        let name = path.strip_prefix(parent)?.split("::").next();
        order.split(' ').position(|known| Some(known) == name)
    };
    let mut faults = Vec::new();
    for source in sources(&file("src").join(parent.trim_end_matches(':'))) {
        let name = source.strip_prefix(file("src")).unwrap().with_extension("");
        let module: Vec<_> = name.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
        if [vec!["lib"], vec!["main"], vec![parent.trim_end_matches(':')]].contains(&module) {
            continue;
        }
        let own = rank(&module.join("::")).unwrap_or_else(|| panic!("{name:?} has no place in the order"));
        let code = std::fs::read_to_string(&source).unwrap();
        let mut used = paths_in(code.split("#[cfg(test)]\nmod tests {").next().unwrap(), &module);
        used.retain(|path| rank(path).is_some_and(|rank| rank < own));
        faults.extend(used.iter().map(|path| format!("{name:?} uses {path}")));
    }
    faults
}

#[test]
fn paths_are_found_in_every_way_of_writing_them() {
    let code = "use crate::{\n a::{x, y::{z}},\n b\n};\nuse super::super::c;\nfn f() { super::d::e(1) } // crate::g";
    assert_eq!(paths_in(code, &["m", "n", "o"]), ["a::x", "a::y::z", "b", "m::c", "m::n::d::e"]);
}

#[test]
fn no_module_uses_one_above_it() {
    assert_eq!(upward_uses("", MODULES), [""; 0]);
}

#[test]
fn no_feature_uses_one_above_it() {
    assert_eq!(upward_uses("app::", FEATURES), [""; 0]);
}

#[test]
fn all_sql_is_in_the_store() {
    let mut others = sources(&file("src"));
    others.retain(|source| {
        let code = std::fs::read_to_string(source).unwrap();
        !source.starts_with(file("src/store")) && (code.contains("sqlx::query") || code.contains("QueryBuilder"))
    });
    assert_eq!(others, [] as [PathBuf; 0]);
}
