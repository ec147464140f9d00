//! From a template and values to a cluster document. Values are set in the tree, and are never interpreted.

mod bounds;
mod place;

use std::{borrow::Cow, collections::BTreeMap};

pub use bounds::{extremes, sample, settle};
pub use place::{Place, Slot};
use serde_json::Value;

use crate::{
    model::{Issue, Parameter, ParameterValue, nearest, path},
    schema::{Shape, Tree, read, read_as, secret_paths, variables},
};

/// Parameter values by name.
pub type Values = BTreeMap<String, Value>;

/// A document, and the places in it that each parameter fills.
pub struct Blueprint<'a> {
    shape: &'static Shape,
    document: Tree,
    slots: Vec<(&'a Parameter, Slot)>,
    parameters: Vec<&'a Parameter>,
}

impl<'a> Blueprint<'a> {
    /// The parameters must have passed [`settle`].
    pub fn new(shape: &'static Shape, document: Tree, parameters: Vec<&'a Parameter>) -> Result<Self, Issue> {
        let mut slots = Vec::new();
        for parameter in &parameters {
            for written in &parameter.paths {
                let slot = Slot::find(shape, &document, written);
                slots.push((*parameter, slot.map_err(|why| Issue::new(at(&parameter.name), why))?));
            }
        }
        Ok(Self { shape, document, slots, parameters })
    }

    /// A value for every parameter: what was given, within its bounds, or else the default.
    pub fn values(&self, given: &BTreeMap<String, ParameterValue>) -> Result<Values, Vec<Issue>> {
        let (mut values, mut errors) = (Values::new(), Vec::new());
        for parameter in &self.parameters {
            let text = given.get(&parameter.name).map(ToString::to_string).filter(|text| !text.trim().is_empty());
            let value = match (text, &parameter.default) {
                (Some(text), _) => bounds::accept(parameter, &text),
                (None, Some(default)) => Ok(default.0.clone()),
                (None, None) => Err("is required".into()),
            };
            match value {
                Ok(value) => _ = values.insert(parameter.name.clone(), value),
                Err(why) => errors.push(Issue::new(at(&parameter.name), why)),
            }
        }
        let exposed = "looks like a secret, and everybody in the team can read a cluster's parameters";
        errors.extend(self.secrets_among(&values).iter().map(|(it, _)| Issue::new(at(&it.name), exposed)));
        errors.extend(given.keys().filter_map(|name| self.stranger(name)));
        if errors.is_empty() { Ok(values) } else { Err(errors) }
    }

    /// The cluster's document.
    pub fn render(&self, values: &Values) -> Result<Tree, Vec<Issue>> {
        variables::resolve(self.shape, &self.filled(values)).map(Cow::into_owned)
    }

    /// The template's document with the values set, and its variables not yet replaced.
    pub fn filled(&self, values: &Values) -> Tree {
        let (mut document, has_variables) = (self.document.clone(), variables::are_declared(&self.document));
        for (parameter, slot) in &self.slots {
            let Some(value) = values.get(&parameter.name) else { continue };
            let (spot, value) = match (&slot.variable, value) {
                (Some(name), _) => (variables::declaration(&mut document, name), value.into()),
                (None, Value::String(text)) if has_variables => {
                    (slot.places[0].within(&mut document), Tree::text(variables::escaped(text)))
                }
                (None, _) => (slot.places[0].within(&mut document), value.into()),
            };
            if let Some(spot) = spot {
                *spot = value;
            }
        }
        document
    }

    /// The places where these values would count as secrets, such as a property called `…password`.
    pub fn secrets_among(&self, values: &Values) -> Vec<(&'a Parameter, &str)> {
        let secrets = self.secret_paths(values);
        self.places().filter(|(_, path)| secrets.iter().any(|secret| secret == path)).collect()
    }

    /// The paths of all secrets in the cluster's document.
    pub fn secret_paths(&self, values: &Values) -> Vec<String> {
        self.render(values).map(|tree| secret_paths(self.shape, &read(self.shape, &tree).0)).unwrap_or_default()
    }

    /// The parameter that sets the value at `path`, or the variable with this path.
    pub fn parameter_at(&self, path: &str) -> Option<&'a Parameter> {
        // A parameter that names the place overwrites any variable there, so it comes first.
        let named = self.slots.iter().map(|(parameter, slot)| (*parameter, slot.path.as_str()));
        named.chain(self.places()).find(|(_, own)| *own == path).map(|(parameter, _)| parameter)
    }

    fn places(&self) -> impl Iterator<Item = (&'a Parameter, &str)> {
        self.slots
            .iter()
            .flat_map(|(parameter, slot)| slot.places.iter().map(|place| (*parameter, place.path.as_str())))
    }

    /// The largest number that a parameter can put at `path`, if one fills it.
    pub fn most_at(&self, path: &str) -> Option<u32> {
        let size = |(_, value): (String, Value)| read_as::<u32>(&Tree::from(&value)).ok();
        extremes(self.parameter_at(path)?).into_iter().filter_map(size).max()
    }

    /// Changes the path of each issue about a field that a parameter fills to the path of that parameter.
    pub fn attribute(&self, issues: &mut Vec<Issue>) {
        for issue in issues.iter_mut() {
            if let Some(parameter) = self.parameter_at(&issue.path) {
                issue.path = at(&parameter.name);
            }
        }
        issues.dedup();
    }

    fn stranger(&self, name: &str) -> Option<Issue> {
        let known: Vec<&str> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
        let advice = match nearest(name, known.iter().copied()) {
            _ if known.contains(&name) => return None,
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "the template has none".into(),
            None => format!("the template has {}", known.join(", ")),
        };
        Some(Issue::new(at(name), format!("unknown parameter; {advice}")))
    }
}

/// Where a parameter's value is in a launch request.
pub fn at(name: &str) -> String {
    path::field("parameters", name)
}
