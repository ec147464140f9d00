//! Reads what a form sent, as changes to the tree that it was laid out from.

use muster_core::{
    model::{Issue, path},
    schema::{Field, Shape, Tree, spells},
};

use super::{
    Lists, Piece, items_of,
    spelling::{Spelling, with_plain_line_ends},
};
use crate::web::visitor::Fields;

pub struct Edited {
    pub tree: Tree,
    /// The raw input of controls that could not be parsed. `tree` keeps their previous values.
    pub unread: Fields,
    pub errors: Vec<Issue>,
}

/// Reads a flat form. Blank controls are omitted, and so are objects whose controls are all blank.
pub fn read(shape: &Shape, fields: &Fields) -> Result<Tree, Vec<Issue>> {
    let Edited { tree, errors, .. } = Reader::new(fields, Lists::AsYaml).run(shape, &Tree::Null);
    if errors.is_empty() { Ok(tree) } else { Err(errors) }
}

/// Applies the changed controls to `base`. A control that was not submitted counts as unchanged.
pub fn edit(shape: &Shape, fields: &Fields, base: &Tree) -> Edited {
    Reader::new(fields, Lists::Itemised).run(shape, base)
}

/// Appends a blank item to the list at `add`, and removes the item at `remove`.
pub fn resize(shape: &Shape, base: &Tree, add: Option<&str>, remove: Option<&str>) -> Tree {
    let nothing = Fields::default();
    Reader { add, remove, ..Reader::new(&nothing, Lists::Itemised) }.run(shape, base).tree
}

struct Reader<'a> {
    fields: &'a Fields,
    lists: Lists,
    add: Option<&'a str>,
    remove: Option<&'a str>,
    unread: Fields,
    errors: Vec<Issue>,
}

impl<'a> Reader<'a> {
    fn new(fields: &'a Fields, lists: Lists) -> Self {
        Self { fields, lists, add: None, remove: None, unread: Fields::default(), errors: Vec::new() }
    }

    fn run(mut self, shape: &Shape, base: &Tree) -> Edited {
        let tree = or_blank_object(self.value(shape, base, ""));
        Edited { tree, unread: self.unread, errors: self.errors }
    }

    fn value(&mut self, shape: &Shape, base: &Tree, at: &str) -> Tree {
        match Piece::of(shape, base, self.lists) {
            Piece::Object(members) => self.object(&members, base, at),
            Piece::List { item, most } => self.list(item, most, base, at),
            Piece::Control(spelling) => self.control(spelling, shape, base, at),
        }
    }

    /// Unknown keys are kept, so that document validation reports them.
    fn object(&mut self, members: &[Field], base: &Tree, at: &str) -> Tree {
        let mut entries = if let Tree::Map(entries) = base { entries.clone() } else { Vec::new() };
        let had_entries = !entries.is_empty();
        for (index, field) in members.iter().enumerate() {
            let old = base.get(&field.name).unwrap_or(&Tree::Null);
            let new = self.value(&field.shape, old, &path::field(at, &field.name));
            match entries.iter().position(|(key, _)| spells(key, &field.name)) {
                _ if new == *old => {}
                Some(place) if new == Tree::Null => _ = entries.remove(place),
                Some(place) => entries[place].1 = new,
                None => {
                    let is_later = |(key, _): &(String, Tree)| members[index..].iter().any(|it| spells(key, &it.name));
                    let place = entries.iter().position(is_later).unwrap_or(entries.len());
                    entries.insert(place, (field.name.clone(), new));
                }
            }
        }
        match (entries.is_empty(), had_entries) {
            (false, _) => Tree::Map(entries),
            (true, true) => Tree::Null,
            (true, false) => base.clone(),
        }
    }

    fn list(&mut self, shape: &Shape, most: usize, base: &Tree, at: &str) -> Tree {
        let mut items = Vec::new();
        for (index, item) in items_of(base).iter().enumerate() {
            let at = path::item(at, index);
            if self.remove != Some(&at) {
                items.push(or_blank_object(self.value(shape, item, &at)));
            }
        }
        if self.add == Some(at) && items.len() < most {
            items.push(Tree::Map(Vec::new()));
        }
        match (items.is_empty(), items_of(base).is_empty()) {
            (false, _) => Tree::List(items),
            (true, false) => Tree::Null,
            (true, true) => base.clone(),
        }
    }

    fn control(&mut self, spelling: Spelling, shape: &Shape, base: &Tree, at: &str) -> Tree {
        let is_changed = |typed: &&str| with_plain_line_ends(typed) != with_plain_line_ends(&spelling.write(base));
        let Some(typed) = self.fields.sent(at).filter(is_changed) else { return base.clone() };
        spelling.read(shape, typed).unwrap_or_else(|message| {
            self.unread.set(at, typed);
            self.errors.push(Issue::new(at, message));
            base.clone()
        })
    }
}

fn or_blank_object(tree: Tree) -> Tree {
    if tree == Tree::Null { Tree::Map(Vec::new()) } else { tree }
}
