//! Rules on what a document says.

use serde_json::Value;

use super::{
    demand::{DEMANDS, Demand, is_blank, plain, read_value},
    selector::{Place, Selector},
};
use crate::{
    model::{Issue, Rule, path},
    schema::{Shape, Tree},
};

/// These fields select the rules that apply, so no rule can fill them in.
const PLACING: [&str; 3] = ["name", "kind", "team"];

/// The rules that apply to one kind, with their values parsed by that kind's schema.
pub struct Rulebook(Vec<Fitted>);

struct Fitted {
    path: String,
    selector: Selector,
    demand: Demand,
    default: Option<Value>,
    message: Option<String>,
}

/// The document that a live cluster has now.
pub struct Before<'a> {
    pub document: &'a Value,
    /// Whether the change adds machines. If so, existing violations are no longer tolerated.
    pub grows: bool,
    /// The paths of the sizes that go down.
    pub shrunk: Vec<&'a str>,
}

/// Validates the rules themselves. A rule that fits no kind is an error: it is a typo that would silently allow all.
pub fn check_rules(rules: &[Rule], kinds: &[(&str, &'static Shape)]) -> Vec<Issue> {
    let check = |(index, rule): (usize, &Rule)| {
        let meant = kinds.iter().filter(|(name, _)| rule.is_for(name));
        let (fitting, misfits): (Vec<_>, Vec<_>) =
            meant.map(|(name, shape)| (name, Selector::fit(&rule.path, shape))).partition(|(_, it)| it.is_ok());
        let tried: Vec<_> =
            fitting.into_iter().flat_map(|(name, it)| it.map(|it| (name, Fitted::new(rule, it).err()))).collect();
        let nearest = misfits.into_iter().filter_map(|(_, it)| it.err()).max_by_key(|(steps, why)| (*steps, why.len()));
        let fault = match (tried.iter().find_map(|(name, fault)| Some((name, fault.clone()?))), nearest) {
            (Some((name, Issue { path, message })), _) if tried.iter().any(|(_, fault)| fault.is_none()) => {
                Issue::new(path, format!("for {name}, {message}; give the rule a `kind`"))
            }
            (Some((_, fault)), _) => fault,
            _ if !tried.is_empty() => return None,
            (None, Some((_, why))) => Issue::new("path", why),
            (None, None) => {
                let names = kinds.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
                Issue::new("kind", format!("must be one of {names}"))
            }
        };
        let at = path::item("rules", index);
        Some(Issue::new(if fault.path.is_empty() { at } else { format!("{at}.{}", fault.path) }, fault.message))
    };
    rules.iter().enumerate().filter_map(check).collect()
}

impl Rule {
    fn is_for(&self, kind: &str) -> bool {
        self.kind.as_ref().is_none_or(|own| own.trim().eq_ignore_ascii_case(kind))
    }
}

impl Rulebook {
    pub fn new(rules: &[Rule], kind: &str, document: &'static Shape) -> Self {
        let fit = |rule: &Rule| Fitted::new(rule, Selector::fit(&rule.path, document).ok()?).ok();
        Self(rules.iter().filter(|rule| rule.is_for(kind)).filter_map(fit).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fills in fixed values and defaults. A live cluster keeps its stored values, so that a new rule does not change
    /// it.
    pub fn fill(&self, document: &mut Tree, stored: Option<&Value>) {
        // Two passes: a later rule may create the parent object that an earlier rule needs.
        for Fitted { selector, default, .. } in self.0.iter().chain(&self.0) {
            let Some(default) = default else { continue };
            let known = stored.map(|stored| selector.places(stored)).unwrap_or_default();
            selector.fill(document, &|id| match known.iter().find(|place| place.id == id) {
                Some(place) => Some(place.value.clone()).filter(|value| !value.is_null()),
                None => Some(default.clone()),
            });
        }
    }

    /// `resolved` is `written` with the name and the region filled in. Messages never quote a value from the document.
    pub fn violations(&self, written: &Value, resolved: &Value, before: Option<&Before>) -> Vec<Issue> {
        let mut found = Vec::new();
        for rule @ Fitted { selector, demand, .. } in &self.0 {
            let selector = demand.scope(selector);
            let old = before.map(|before| selector.places(before.document)).unwrap_or_default();
            let is_excused = |place: &Place, as_written: &Value| {
                let is_unchanged = old.iter().any(|old| old.id == place.id && old.value == as_written);
                before.is_some_and(|it| it.shrunk.contains(&&*place.path) || (is_unchanged && !it.grows))
            };
            let own = selector.places(written);
            for place in selector.places(resolved) {
                let as_written = own.iter().find(|it| it.path == place.path).map_or(&Value::Null, |it| it.value);
                let is_met = match demand {
                    Demand::Forbidden => is_blank(as_written),
                    demand => demand.is_met_at(&place, selector.shape),
                };
                if !is_met && !is_excused(&place, as_written) {
                    found.push(Issue::new(place.path, format!("{demand}{}", rule.why())));
                }
            }
        }
        found
    }

    /// Each rule as its path and a sentence.
    pub fn in_words(&self) -> Vec<Issue> {
        self.0.iter().map(Fitted::in_words).collect()
    }

    /// Like `in_words`, but only the rules that no form control can show.
    pub fn beyond_controls(&self) -> Vec<Issue> {
        self.0.iter().filter(|rule| rule.selector.control().is_none()).map(Fitted::in_words).collect()
    }

    /// For each rule on a field that has a control in forms: its name, the demand and the default.
    pub fn on_controls(&self) -> impl Iterator<Item = (String, &Demand, Option<&Value>)> {
        self.0.iter().filter_map(|rule| Some((rule.selector.control()?, &rule.demand, rule.default.as_ref())))
    }
}

impl Fitted {
    fn in_words(&self) -> Issue {
        let default = self.default.as_ref().filter(|_| !matches!(self.demand, Demand::Fixed(_)));
        let default = default.map(|value| format!(", and is `{}` unless set", plain(value))).unwrap_or_default();
        Issue::new(&self.path, format!("{}{default}{}", self.demand, self.why()))
    }

    fn why(&self) -> String {
        self.message.as_ref().map(|message| format!(". {message}")).unwrap_or_default()
    }

    fn new(rule: &Rule, selector: Selector) -> Result<Self, Issue> {
        let demand = Demand::of(rule, &selector)?;
        let given = rule.default.as_ref().map(|value| read_value("default", value, selector.shape)).transpose()?;
        let default = match (&demand, given) {
            (Demand::Fixed(_) | Demand::Forbidden, Some(_)) => {
                return Err(Issue::new("default", "makes no sense for a field that is fixed or forbidden"));
            }
            (Demand::Nothing, None) => return Err(Issue::new("", format!("needs {DEMANDS}, or a `default`"))),
            (Demand::Fixed(value), None) => Some(value.clone()),
            (_, given) => given,
        };
        if default.is_some() && selector.control().is_some_and(|name| PLACING.contains(&&*name)) {
            return Err(Issue::new("path", "cannot be filled in; use `one_of` or `pattern`"));
        }
        let shape = demand.scope(&selector).shape;
        let items = match &default {
            Some(Value::Array(items)) if demand.is_on_items() => items.iter().collect(),
            Some(Value::Object(entries)) if demand.is_on_items() => entries.values().collect(),
            default => Vec::from_iter(default),
        };
        if !items.into_iter().all(|value| demand.is_met_by(value, shape)) {
            return Err(Issue::new("default", demand.to_string()));
        }
        Ok(Self { path: rule.path.clone(), selector, demand, default, message: rule.message.clone() })
    }
}
