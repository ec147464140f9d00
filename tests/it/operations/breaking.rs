//! Finds what would break a program that was written against an earlier OpenAPI document.

use std::collections::HashSet;

use serde_json::{Value, json};

pub fn today() -> Value {
    serde_json::from_str(&muster::api::openapi()).unwrap()
}

pub fn changes(old: &Value, new: &Value) -> Vec<String> {
    let mut comparison = Comparison { old, new, seen: HashSet::new(), found: Vec::new() };
    for (path, methods) in entries(&old["paths"]) {
        for (method, operation) in entries(methods) {
            comparison.operation(operation, &new["paths"][path][method], &format!("{method} {path}"));
        }
    }
    comparison.found
}

/// A request has to be taken still. Of a reply, all that was promised has to come still.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Request,
    Reply,
}

#[derive(Clone)]
struct Comparison<'a> {
    old: &'a Value,
    new: &'a Value,
    seen: HashSet<(String, String, Way)>,
    found: Vec<String>,
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// A lone value counts as a list of one.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(if value.is_null() { &[] } else { std::slice::from_ref(value) }, Vec::as_slice)
}

fn resolved<'a>(root: &'a Value, value: &'a Value) -> &'a Value {
    value["$ref"].as_str().map_or(value, |to| resolved(root, root.pointer(&to[1..]).unwrap()))
}

fn branches(schema: &Value) -> Option<&[Value]> {
    schema.get("anyOf").or(schema.get("oneOf")).map(items)
}

impl Comparison<'_> {
    fn require(&mut self, holds: bool, at: &str, otherwise: impl std::fmt::Display) -> bool {
        self.found.extend((!holds).then(|| format!("{at}: {otherwise}")));
        holds
    }

    fn operation(&mut self, old: &Value, new: &Value, at: &str) {
        if !self.require(old["operationId"] == new["operationId"], at, "is gone, or has another id") {
            return;
        }
        let parameters = |root, of: &Value| -> Vec<Value> {
            items(&of["parameters"]).iter().map(|it| resolved(root, it).clone()).collect()
        };
        let (before, after) = (parameters(self.old, old), parameters(self.new, new));
        let same = |a: &Value, b: &Value| (&a["name"], &a["in"]) == (&b["name"], &b["in"]);
        for parameter in &before {
            let now = after.iter().find(|it| same(it, parameter)).unwrap_or(&Value::Null);
            self.schema(&parameter["schema"], &now["schema"], Way::Request, &format!("{at} {}", parameter["name"]));
        }
        for parameter in after.iter().filter(|it| it["required"] == true) {
            let was = before.iter().any(|it| same(it, parameter) && it["required"] == true);
            self.require(was, at, format_args!("{} is required now", parameter["name"]));
        }
        let replies = entries(&old["responses"]).map(|(status, reply)| (reply, &new["responses"][status], Way::Reply));
        for (old, new, way) in replies.chain([(&old["requestBody"], &new["requestBody"], Way::Request)]) {
            self.require(old.is_null() || !new.is_null(), at, "has lost a reply or its body");
            for (sort, content) in entries(&resolved(self.old, old)["content"]) {
                self.schema(&content["schema"], &resolved(self.new, new)["content"][sort]["schema"], way, at);
            }
        }
    }

    fn schema(&mut self, old: &Value, new: &Value, way: Way, at: &str) {
        let is_known =
            old.get("$ref").is_some() && !self.seen.insert((old["$ref"].to_string(), new["$ref"].to_string(), way));
        if old.is_null() || is_known || !self.require(!new.is_null(), at, "is gone") {
            return;
        }
        let (old, new) = (resolved(self.old, old), resolved(self.new, new));
        if branches(old).or(branches(new)).is_some() {
            for branch in branches(old).unwrap_or(std::slice::from_ref(old)) {
                self.best_of(branch, branches(new).unwrap_or(std::slice::from_ref(new)), way, at);
            }
            return;
        }
        let (narrow, wide) = if way == Way::Request { (old, new) } else { (new, old) };
        let covers = |key: &str, narrow: &Value, wide: &Value| {
            wide[key].is_null()
                || (!narrow[key].is_null() && items(&narrow[key]).iter().all(|it| items(&wide[key]).contains(it)))
        };
        self.require(covers("type", narrow, wide), at, "has another type");
        // Clients are told to expect new words in a reply.
        self.require(covers("enum", old, new) && covers("const", old, new), at, "has lost a value");
        for name in items(&wide["required"]) {
            let change = if way == Way::Request { "is required now" } else { "may be missing now" };
            self.require(items(&narrow["required"]).contains(name), at, format_args!("{name} {change}"));
        }
        if way == Way::Request {
            for (key, sign) in
                [("maximum", 1.0), ("maxLength", 1.0), ("maxItems", 1.0), ("minimum", -1.0), ("minItems", -1.0)]
            {
                let room = |schema: &Value| schema[key].as_f64().map_or(f64::INFINITY, |bound| sign * bound);
                self.require(room(new) >= room(old), at, format_args!("has a tighter {key}"));
            }
            // One more alternative only lets more through.
            let still_matches = |now: &str| {
                old["pattern"].as_str().is_some_and(|was| now == was || now.starts_with(&format!("{was}|")))
            };
            self.require(new["pattern"].as_str().is_none_or(still_matches), at, "has another pattern");
        }
        for (name, property) in entries(&old["properties"]) {
            self.schema(property, &new["properties"][name], way, &format!("{at}.{name}"));
        }
        for key in ["items", "additionalProperties"].into_iter().filter(|key| old[key].is_object()) {
            self.schema(&old[key], &new[key], way, &format!("{at}[]"));
        }
    }

    fn best_of(&mut self, old: &Value, candidates: &[Value], way: Way, at: &str) {
        let tried = |candidate: &Value| {
            let mut trial = self.clone();
            trial.schema(old, candidate, way, at);
            trial
        };
        let namesake = candidates.iter().find(|it| it.get("$ref").is_some() && it["$ref"] == old["$ref"]);
        let candidates = namesake.map_or(candidates, std::slice::from_ref);
        *self = candidates.iter().map(tried).min_by_key(|trial| trial.found.len()).unwrap();
    }
}

#[test]
fn additions_pass_and_each_sort_of_break_is_found() {
    let document = today();
    let after = |patch: Value| changes(&document, &muster_core::schema::patched(&document, &patch)).join("\n");
    let of = |name: &str, patch: Value| after(json!({"components": {"schemas": {name: patch}}}));
    assert_eq!(of("Cluster", json!({"properties": {"colour": {"type": "string"}}})), "");
    for (found, words) in [
        (after(json!({"paths": {"/api/v1/jobs": null}})), "get /api/v1/jobs: is gone"),
        (
            after(json!({"paths": {"/api/v1/jobs": {"get": {"parameters": []}}}})),
            r#"get /api/v1/jobs "state": is gone"#,
        ),
        (of("Cluster", json!({"properties": {"owner": null}})), ".owner: is gone"),
        (
            of("Cluster", json!({"properties": {"revision": {"type": ["integer", "null"]}}})),
            ".revision: has another type",
        ),
        (of("Cluster", json!({"required": []})), r#""id" may be missing now"#),
        (of("ScaleRequest", json!({"required": ["group", "count", "hold"]})), r#""hold" is required now"#),
        (of("ScaleRequest", json!({"properties": {"count": {"maximum": 5}}})), "has a tighter maximum"),
        (of("ScaleRequest", json!({"properties": {"group": {"pattern": "^a$"}}})), "has another pattern"),
        (of("JobState", json!({"enum": ["queued"]})), "has lost a value"),
    ] {
        crate::harness::assert_says(found, words);
    }
}
