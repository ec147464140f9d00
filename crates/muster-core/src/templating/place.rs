//! The places in a document that a parameter may fill.

use crate::{
    model::{
        ParameterType, nearest,
        path::{self, Written},
    },
    schema::{Field, Object, Shape, Tree, spells, variables},
};

/// A place for one plain value.
pub struct Place {
    /// The path in the form that plans and errors use.
    pub path: String,
    shape: &'static Shape,
    steps: Vec<Step>,
}

/// What one of a parameter's `paths` means: one place, or a variable and all the places where the variable stands.
pub struct Slot {
    /// The path in the form that plans and errors use.
    pub path: String,
    pub(super) variable: Option<String>,
    pub(super) places: Vec<Place>,
}

impl Slot {
    /// The error says why no parameter can have this path.
    pub fn find(root: &'static Shape, document: &Tree, written: &str) -> Result<Self, String> {
        let name = match path::parse(written)?.as_slice() {
            [Written::Name(key), Written::Name(name)] if key == variables::KEY => name.clone(),
            _ => {
                let place = Place::find(root, document, written)?;
                return Ok(Self { path: place.path.clone(), variable: None, places: vec![place] });
            }
        };
        let mut places = Vec::new();
        for used in variables::uses(root, document).into_iter().filter(|used| used.name == name) {
            let place =
                Place::find(root, document, &used.path).map_err(|why| format!("`{name}` is used where {why}"))?;
            if !used.is_whole && !matches!(place.shape, Shape::Text { .. }) {
                return Err(format!("`{name}` must be the whole value of `{}`, so that its bounds hold", place.path));
            }
            places.push(place);
        }
        if places.is_empty() {
            return Err(format!("the document does not declare and use the variable `{name}`"));
        }
        Ok(Self { path: path::field(variables::KEY, &name), variable: Some(name), places })
    }

    /// The error says why a parameter of this type does not fit here.
    pub fn takes(&self, value_type: ParameterType) -> Result<(), String> {
        self.places.iter().try_for_each(|place| place.takes(value_type))
    }
}

enum Step {
    Field(&'static str),
    Key(String),
    Item(usize),
}

impl Place {
    /// The error says why no parameter can have this path.
    pub fn find(root: &'static Shape, document: &Tree, written: &str) -> Result<Self, String> {
        let steps = path::parse(written)?;
        let place =
            steps.into_iter().try_fold(Self { path: String::new(), shape: root, steps: Vec::new() }, Self::step)?;
        let fault = match place.shape {
            _ if ["name", "kind", "team"].contains(&place.path.as_str()) => "cannot be set by a parameter",
            Shape::Secret => "is a secret, which no parameter can set",
            Shape::Json(_) | Shape::Any => "holds JSON, which no parameter can set",
            shape if !shape.is_scalar() => "is a structure; name one value within it",
            _ if place.within(&mut document.clone()).is_none() => "lies in a list item that the document does not have",
            _ => return Ok(place),
        };
        Err(format!("`{}` {fault}", place.path))
    }

    /// The error says why a parameter of this type does not fit here.
    pub fn takes(&self, value_type: ParameterType) -> Result<(), String> {
        use ParameterType as Type;
        let fitting: &[Type] = match self.shape {
            _ if self.path == "account" => &[Type::Choice],
            Shape::Boolean => &[Type::Boolean, Type::Choice],
            Shape::Integer(_) => &[Type::Integer, Type::Choice],
            Shape::Number(_) => &[Type::Integer, Type::Number, Type::Choice],
            Shape::Text { .. } => return Ok(()),
            _ => &[Type::Choice],
        };
        let types = fitting.iter().map(Type::to_string).collect::<Vec<_>>().join(" or ");
        let fault = format!("`{}` takes a parameter of the type {types}", self.path);
        if fitting.contains(&value_type) { Ok(()) } else { Err(fault) }
    }

    /// The value at this place. Creates missing objects on the way, but never a list item.
    pub(super) fn within<'a>(&self, document: &'a mut Tree) -> Option<&'a mut Tree> {
        self.steps.iter().try_fold(document, |parent, step| {
            if *parent == Tree::Null {
                *parent = Tree::Map(Vec::new());
            }
            match (step, parent) {
                (Step::Item(index), Tree::List(items)) => items.get_mut(*index),
                (Step::Key(key), Tree::Map(entries)) => {
                    if entries.iter().all(|(known, _)| known != key) {
                        entries.push((key.clone(), Tree::Null));
                    }
                    entries.iter_mut().find(|(known, _)| known == key).map(|(_, value)| value)
                }
                (Step::Field(name), object) => {
                    if object.get(name).is_none() {
                        object.set(name, Tree::Null);
                    }
                    object.get_mut(name)
                }
                _ => None,
            }
        })
    }

    fn step(mut self, written: Written) -> Result<Self, String> {
        let at = &self.path;
        let (path, shape, step): (_, &'static Shape, _) = match (self.shape, written) {
            (_, Written::Every) => return Err("has `[*]`; list each path separately".into()),
            (Shape::Object(object), Written::Name(name)) => {
                let field = field_of(object, at, &name)?;
                (path::field(at, &field.name), &field.shape, Step::Field(&field.name))
            }
            (Shape::Map { value, .. }, Written::Name(key)) => (path::key(at, &key), value, Step::Key(key)),
            (Shape::List { item, .. }, Written::Item(index)) => (path::item(at, index), item, Step::Item(index)),
            (Shape::List { .. }, _) => return Err(format!("`{at}` is a list; name an item, as in `{at}[0]`")),
            (Shape::Json(_) | Shape::Patch(_) | Shape::Any, _) => {
                return Err(format!("`{at}` holds JSON, which no parameter can reach into"));
            }
            (_, Written::Item(_)) => return Err(format!("there is no list at `{}`", path::item(at, 0))),
            (_, Written::Name(name)) => return Err(format!("there is no field `{}`", path::field(at, &name))),
        };
        self.steps.push(step);
        Ok(Self { path, shape, steps: self.steps })
    }
}

fn field_of(object: &'static Object, at: &str, name: &str) -> Result<&'static Field, String> {
    let Some(field) = object.fields.iter().find(|field| spells(name, &field.name)) else {
        let near = nearest(name, object.fields.iter().map(|field| field.name.as_str()));
        let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        return Err(format!("there is no field `{}`{advice}", path::field(at, name)));
    };
    // A user who could rename a property called `…password` could then read its value.
    if object.fields.iter().any(|other| other.named_by.as_ref() == Some(&field.name)) {
        return Err(format!("`{}` decides whether a value is a secret, so no parameter can set it", field.name));
    }
    Ok(field)
}
