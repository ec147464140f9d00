//! A rule's path, resolved against the shape of one kind's documents.

use serde_json::Value;

use crate::{
    model::{
        nearest,
        path::{self, Written},
    },
    schema::{Field, ListOrder, Shape, Tree, entry_shape, spells},
};

#[derive(Clone)]
pub struct Selector {
    steps: Vec<Step>,
    /// The shape of the selected values.
    pub shape: &'static Shape,
}

#[derive(Clone)]
enum Step {
    /// `stands_alone`: the parent object needs no other field, so it can be created just to hold this field.
    Field {
        field: &'static Field,
        stands_alone: bool,
    },
    Key(String),
    Item(usize),
    /// `[*]`, with the fields that identify an item. Without any, items are identified by their text or their position.
    Every(&'static [String]),
}

/// One place in a document that a selector names.
pub struct Place<'a> {
    pub path: String,
    /// Identifies the same place in another revision, even if list items before it were added or removed.
    pub id: String,
    /// `Null` if the value is not set.
    pub value: &'a Value,
    /// The provider's default, if the value is not set.
    pub assumed: Option<&'static Value>,
    /// Whether a value can be set here without inventing values for other required fields.
    pub can_be_filled: bool,
}

impl Selector {
    /// The error includes how many segments matched, which shows the kind that the rule was most likely meant for.
    pub fn fit(text: &str, document: &'static Shape) -> Result<Self, (usize, String)> {
        let steps = path::parse(text).map_err(|why| (0, why.to_owned()))?;
        steps.iter().try_fold(Self { steps: Vec::new(), shape: document }, |selector, step| match step {
            Written::Name(name) => selector.into_named(name),
            Written::Item(index) => selector.into_items(Some(*index)),
            Written::Every => selector.into_items(None),
        })
    }

    fn into_named(self, name: &str) -> Result<Self, (usize, String)> {
        let fields: Vec<&'static Field> = match self.shape {
            Shape::Object(object) => object.fields.iter().collect(),
            Shape::Variants(variants) => variants.iter().flat_map(|(_, variant)| &variant.fields).collect(),
            map @ (Shape::Map { .. } | Shape::Any) => {
                return Ok(self.then(Step::Key(name.into()), entry_shape(map, name, [&Value::Null; 2])));
            }
            Shape::List { .. } => {
                return Err(self.misfit(format!("needs `[*]` before `{name}`, to look into the list")));
            }
            _ => return Err(self.misfit(format!("has `{name}` inside a single value"))),
        };
        let Some(field) = fields.iter().find(|field| spells(name, &field.name)) else {
            let advice = nearest(name, fields.iter().map(|field| &*field.name));
            let advice = advice.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            return Err(self.misfit(format!("names the unknown field `{name}`{advice}")));
        };
        let is_needed_anyway = matches!(self.steps.last(), Some(Step::Field { field, .. }) if field.required);
        let stands_alone = is_needed_anyway || fields.iter().all(|other| !other.required || other.name == field.name);
        Ok(self.then(Step::Field { field, stands_alone }, &field.shape))
    }

    fn into_items(self, index: Option<usize>) -> Result<Self, (usize, String)> {
        let keys: &[String] =
            if let Shape::List { order: ListOrder::Keyed(keys), .. } = self.shape { keys } else { &[] };
        let step = index.map_or(Step::Every(keys), Step::Item);
        match (self.shape, index) {
            (Shape::List { item: inner, .. }, _) | (Shape::Map { value: inner, .. }, None) => {
                Ok(self.then(step, inner))
            }
            (Shape::Any, _) => Ok(self.then(step, &Shape::Any)),
            _ => Err(self.misfit("has `[…]` after something that is not a list".into())),
        }
    }

    fn then(mut self, step: Step, shape: &'static Shape) -> Self {
        self.steps.push(step);
        self.shape = if let Shape::Json(inner) = shape { inner } else { shape };
        self
    }

    fn misfit(&self, message: String) -> (usize, String) {
        (self.steps.len(), message)
    }

    /// For a list or a map, selects its items, so that a constraint on single values applies to each item.
    pub fn down_to_items(self) -> Self {
        match self.shape {
            Shape::List { item: inner, .. } | Shape::Map { value: inner, .. } => self.then(Step::Every(&[]), inner),
            _ => self,
        }
    }

    /// The name of the form control for this path. `None` if the path goes into a list or a map.
    pub fn control(&self) -> Option<String> {
        self.steps.iter().try_fold(String::new(), |at, step| match step {
            Step::Field { field, .. } => Some(path::field(&at, &field.name)),
            _ => None,
        })
    }

    pub fn places<'a>(&self, document: &'a Value) -> Vec<Place<'a>> {
        let root =
            Place { path: String::new(), id: String::new(), value: document, assumed: None, can_be_filled: true };
        self.steps.iter().fold(vec![root], |places, step| places.iter().flat_map(|place| place.below(step)).collect())
    }

    /// Sets each unset place to the value that `value_for` returns for the place's id.
    pub fn fill(&self, document: &mut Tree, value_for: &dyn Fn(&str) -> Option<Value>) {
        fill(&self.steps, document, "", value_for);
    }
}

impl<'a> Place<'a> {
    fn below(&self, step: &Step) -> Vec<Place<'a>> {
        let is_set = !self.value.is_null();
        let at = |extend: &dyn Fn(&str) -> String, value, can_be_filled| Place {
            path: extend(&self.path),
            id: extend(&self.id),
            value,
            assumed: None,
            can_be_filled,
        };
        match (step, self.value) {
            (Step::Field { field, stands_alone }, value) => {
                let can_be_filled = is_set || (self.can_be_filled && *stands_alone);
                let place = at(&|parent| path::field(parent, &field.name), &value[&field.name], can_be_filled);
                vec![Place { assumed: field.default.as_ref().filter(|_| is_set), ..place }]
            }
            (Step::Key(key), value) => vec![at(&|parent| path::key(parent, key), &value[key], self.can_be_filled)],
            (Step::Item(index), value) => {
                vec![at(&|parent| path::item(parent, *index), &value[index], !value[index].is_null())]
            }
            (Step::Every(keys), Value::Array(items)) => {
                let place = |(index, item): (usize, &'a Value)| Place {
                    id: id_of_item(&self.id, index, keys, &Tree::from(item)),
                    ..at(&|parent| path::item(parent, index), item, true)
                };
                items.iter().enumerate().map(place).collect()
            }
            (Step::Every(_), Value::Object(entries)) => {
                entries.iter().map(|(key, value)| at(&|parent| path::key(parent, key), value, true)).collect()
            }
            (Step::Every(_), _) => Vec::new(),
        }
    }
}

fn id_of_item(list: &str, index: usize, keys: &[String], item: &Tree) -> String {
    let names: Vec<&str> = keys.iter().filter_map(|key| item.text_of(key)).chain(item.as_text()).collect();
    if names.is_empty() { path::item(list, index) } else { path::key(list, &names.join(" ")) }
}

fn fill(steps: &[Step], tree: &mut Tree, at: &str, value_for: &dyn Fn(&str) -> Option<Value>) {
    let is_unset = *tree == Tree::Null || tree.as_text().is_some_and(|text| text.trim().is_empty());
    let Some((step, rest)) = steps.split_first() else {
        if let (true, Some(value)) = (is_unset, value_for(at)) {
            *tree = Tree::from(&value);
        }
        return;
    };
    let (name, at, stands_alone) = match (step, &mut *tree) {
        (Step::Field { field, stands_alone }, _) => (&field.name, path::field(at, &field.name), *stands_alone),
        (Step::Key(key), _) => (key, path::key(at, key), true),
        (Step::Item(index), Tree::List(items)) if *index < items.len() => {
            return fill(rest, &mut items[*index], &path::item(at, *index), value_for);
        }
        (Step::Every(keys), Tree::List(items)) => {
            for (index, item) in items.iter_mut().enumerate() {
                let id = id_of_item(at, index, keys, item);
                fill(rest, item, &id, value_for);
            }
            return;
        }
        _ => return,
    };
    let is_it = |key: &str| key == name || (matches!(step, Step::Field { .. }) && spells(key, name));
    if let Tree::Map(entries) = tree
        && let Some((_, child)) = entries.iter_mut().find(|(key, _)| is_it(key))
    {
        return fill(rest, child, &at, value_for);
    }
    let mut child = Tree::Null;
    fill(rest, &mut child, &at, value_for);
    match tree {
        _ if child == Tree::Null => {}
        Tree::Map(entries) => entries.push((name.clone(), child)),
        _ if is_unset && stands_alone => *tree = Tree::Map(vec![(name.clone(), child)]),
        _ => {}
    }
}
