//! From a template and values to a cluster document. Values are set in the tree: no text is spliced or interpreted.

mod bounds;
mod place;

use std::collections::BTreeMap;

pub use bounds::{extremes, sample, settle};
pub use place::Place;
use serde_json::Value;

use crate::{
    model::{Issue, Parameter, ParameterValue, REDACTED, nearest, path},
    schema::{Shape, Tree, read, read_as, redact},
};

/// Parameter values by name.
pub type Values = BTreeMap<String, Value>;

/// A document, and the places in it that each parameter fills.
pub struct Blueprint<'a> {
    shape: &'static Shape,
    document: Tree,
    slots: Vec<(&'a Parameter, Place)>,
    parameters: Vec<&'a Parameter>,
}

impl<'a> Blueprint<'a> {
    /// The parameters must have passed [`settle`].
    pub fn new(shape: &'static Shape, document: Tree, parameters: Vec<&'a Parameter>) -> Result<Self, Issue> {
        let mut slots = Vec::new();
        for parameter in &parameters {
            for written in &parameter.paths {
                let place = Place::find(shape, &document, written);
                slots.push((*parameter, place.map_err(|why| Issue::new(at(&parameter.name), why))?));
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

    pub fn render(&self, values: &Values) -> Tree {
        let mut document = self.document.clone();
        for (parameter, place) in &self.slots {
            if let (Some(value), Some(spot)) = (values.get(&parameter.name), place.within(&mut document)) {
                *spot = value.into();
            }
        }
        document
    }

    /// The places where these values would count as secrets, such as a property called `…password`.
    pub fn secrets_among(&self, values: &Values) -> Vec<(&'a Parameter, &str)> {
        let shown = redact(self.shape, &read(self.shape, &self.render(values)).0);
        let hidden = self.slots.iter().filter(|(_, place)| *place.value_in(&shown) == REDACTED);
        hidden.map(|(parameter, place)| (*parameter, place.path.as_str())).collect()
    }

    pub(crate) fn parameter_at(&self, path: &str) -> Option<&'a Parameter> {
        self.slots.iter().find(|(_, place)| place.path == path).map(|(parameter, _)| *parameter)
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
