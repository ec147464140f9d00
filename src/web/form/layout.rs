//! Lays a shape out as sections of controls: the few basic ones first, and the rest folded away.

use askama::Template;
use muster_core::{
    model::{Issue, Problem, path},
    schema::{Field, Shape, Tree},
};

use super::{
    Lists, Piece, Spelling,
    control::{Control, Widget, label},
    items_of,
};
use crate::web::visitor::Fields;

/// A list item with at most this many controls shows all of them.
const FEW_CONTROLS: usize = 8;

#[derive(Default)]
pub struct Form {
    /// Sections that are always visible. Each collapses its advanced fields.
    pub cards: Vec<Section>,
    /// Folded, below the cards.
    pub more: Vec<Section>,
}

/// An object, a list, or an item of one.
#[derive(Template)]
#[template(path = "form_section.html")]
pub struct Section {
    pub path: String,
    pub title: String,
    pub help: String,
    pub role: Role,
    pub is_basic: bool,
    pub controls: Vec<Control>,
    pub sections: Vec<Section>,
    pub errors: Vec<String>,
}

#[derive(PartialEq)]
pub enum Role {
    Object,
    /// Holds the label of the add button, or `None` if the list is full.
    List(Option<String>),
    Item,
}

impl Form {
    /// A flat form. `fields` is the input, `problem` holds its errors, and paths in `omitted` get no control.
    pub fn new(shape: &Shape, fields: &Fields, problem: Option<&Problem>, omitted: &[&str]) -> Self {
        Layout { lists: Lists::AsYaml, typed: fields, omitted }.form(shape, &Tree::Null, problem)
    }

    /// A form that shows `tree`. Values in `typed` override the tree's.
    pub fn of_tree(shape: &Shape, tree: &Tree, typed: &Fields, problem: Option<&Problem>, omitted: &[&str]) -> Self {
        Layout { lists: Lists::Itemised, typed, omitted }.form(shape, tree, problem)
    }

    /// Turns a control into a required, always visible drop-down list. A single option is preselected.
    pub fn offer(&mut self, name: &str, options: Vec<(String, String)>) {
        let Some(control) = self.control(name) else { return };
        if let ([(only, _)], "") = (options.as_slice(), &*control.value) {
            control.value = only.clone();
        }
        (control.required, control.is_basic, control.help) = (true, true, String::new());
        control.widget = Widget::Select(options);
    }

    pub fn make_optional(&mut self, section: &str, help: &str) {
        for section in self.cards.iter_mut().filter(|it| it.path == section) {
            section.help = help.into();
            section.controls.iter_mut().for_each(|control| control.required = false);
        }
    }

    /// Puts the cursor into the last item of a list.
    pub fn focus_on_last_of(&mut self, list: &str) {
        let last = self.sections().find_map(|section| section.find(list)).and_then(|list| list.sections.last_mut());
        if let Some(first) = last.and_then(|item| item.all_controls().find(|control| control.is_basic)) {
            first.has_focus = true;
        }
    }

    pub fn controls(&mut self) -> impl Iterator<Item = &mut Control> {
        self.sections().flat_map(Section::all_controls)
    }

    pub fn control(&mut self, name: &str) -> Option<&mut Control> {
        self.controls().find(|control| control.name == name)
    }

    fn sections(&mut self) -> impl Iterator<Item = &mut Section> {
        self.cards.iter_mut().chain(&mut self.more)
    }

    /// Sorts `section` and its basic subsections into `cards`, and the other sections into `more`.
    fn deal(&mut self, mut section: Section) {
        let mut inner = Vec::new();
        if section.role == Role::Object && section.sections.iter().any(|it| it.is_basic) {
            let folded;
            (inner, folded) = std::mem::take(&mut section.sections).into_iter().partition(|it| it.is_basic);
            self.more.extend(folded);
        }
        if section.role != Role::Object || section.controls.iter().any(|control| control.is_basic) {
            self.cards.push(section);
        } else if !section.is_empty() {
            section.controls.iter_mut().for_each(|control| control.is_basic = true);
            self.more.push(Section { is_basic: false, ..section });
        }
        inner.into_iter().for_each(|section| self.deal(section));
    }
}

impl Section {
    /// A collapsed section starts open if it contains a value or an error.
    pub fn is_open(&self) -> bool {
        self.role == Role::Item
            || !self.errors.is_empty()
            || self.controls.iter().any(is_worth_seeing)
            || self.sections.iter().any(Self::is_open)
    }

    pub fn shown_controls(&self) -> Vec<&Control> {
        self.controls.iter().filter(|control| control.is_basic).collect()
    }

    pub fn folded_controls(&self) -> Vec<&Control> {
        self.controls.iter().filter(|control| !control.is_basic).collect()
    }

    fn folded_sections(&self) -> Vec<&Self> {
        self.sections.iter().filter(|section| !section.is_basic).collect()
    }

    /// Whether the "More" part starts open. `None` if the section has no such part.
    fn rest(&self) -> Option<bool> {
        let (controls, sections) = (self.folded_controls(), self.folded_sections());
        let has_rest = self.is_basic && controls.len() + sections.len() > 0;
        has_rest.then(|| controls.into_iter().any(is_worth_seeing) || sections.into_iter().any(Self::is_open))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.role == Role::Object && self.controls.is_empty() && self.sections.is_empty() && self.errors.is_empty()
    }

    fn all_controls(&mut self) -> Box<dyn Iterator<Item = &mut Control> + '_> {
        Box::new(self.controls.iter_mut().chain(self.sections.iter_mut().flat_map(Self::all_controls)))
    }

    fn find(&mut self, at: &str) -> Option<&mut Self> {
        if self.path == at { Some(self) } else { self.sections.iter_mut().find_map(|section| section.find(at)) }
    }

    fn take_error(&mut self, issue: &Issue) {
        let is_taken = self.all_controls().any(|control| control.take_error(issue));
        if let Some(section) = self.find(&issue.path).filter(|_| !is_taken && !issue.path.is_empty()) {
            section.errors.push(issue.message.clone());
        }
    }
}

fn is_worth_seeing(control: &Control) -> bool {
    !control.value.is_empty() || !control.errors.is_empty()
}

struct Layout<'a> {
    lists: Lists,
    typed: &'a Fields,
    omitted: &'a [&'a str],
}

impl Layout<'_> {
    fn form(&self, shape: &Shape, tree: &Tree, problem: Option<&Problem>) -> Form {
        let mut root = blank("", "General".into(), "", true);
        self.fill(&mut root, &super::members(shape), tree, true);
        problem.iter().flat_map(|problem| &problem.errors).for_each(|issue| root.take_error(issue));
        let mut form = Form::default();
        form.deal(root);
        form
    }

    /// A field is required only if its parents are too, up to the nearest list item, which the user chose to add.
    fn fill(&self, section: &mut Section, members: &[Field], tree: &Tree, is_required: bool) {
        let is_few = members.iter().filter(|field| field.shape.is_scalar()).count() <= FEW_CONTROLS;
        for field in members {
            let (at, value) = (path::field(&section.path, &field.name), tree.get(&field.name).unwrap_or(&Tree::Null));
            let is_marked = section.is_basic && (field.basic || (section.role == Role::Item && field.required));
            let title = match at.as_str() {
                "spec" => "Cluster".into(),
                "spec.steps" => "Steps, in the provider's own terms".into(),
                _ => label(&field.name),
            };
            let mut inner = blank(&at, title, if at == "spec" { "" } else { &field.description }, is_marked);
            match Piece::of(&field.shape, value, self.lists) {
                _ if self.omitted.contains(&at.as_str()) => continue,
                Piece::Control(spelling) => {
                    let is_shown = is_marked || !section.is_basic || (section.role == Role::Item && is_few);
                    let control = self.control(at, field, spelling, value);
                    section.controls.push(Control {
                        required: is_required && field.required,
                        is_basic: is_shown,
                        ..control
                    });
                    continue;
                }
                Piece::Object(members) if at.contains('[') => {
                    // A list item has no card to collapse fields into, so a nested object shows all its fields or none.
                    inner.is_basic = false;
                    self.fill(&mut inner, &members, value, is_required && field.required);
                    inner.is_basic = is_marked;
                }
                Piece::Object(members) => self.fill(&mut inner, &members, value, is_required && field.required),
                Piece::List { item, most } => self.fill_list(&mut inner, field, item, most, value),
            }
            if !inner.is_empty() {
                section.sections.push(inner);
            }
        }
    }

    fn fill_list(&self, list: &mut Section, field: &Field, shape: &Shape, most: usize, tree: &Tree) {
        let noun = field.name.strip_suffix("ies").map(|stem| format!("{stem}y"));
        let noun = noun.as_deref().or(field.name.strip_suffix('s')).unwrap_or("entry");
        list.role = Role::List((items_of(tree).len() < most).then(|| label(&format!("add_{noun}"))));
        for (index, value) in items_of(tree).iter().enumerate() {
            let (at, title) = (path::item(&list.path, index), format!("{} {}", label(noun), index + 1));
            let mut item = Section { role: Role::Item, ..blank(&at, title, "", true) };
            match Piece::of(shape, value, self.lists) {
                Piece::Object(members) => self.fill(&mut item, &members, value, true),
                Piece::List { item: inner, most } => {
                    self.fill_list(&mut item, field, inner, most, value);
                    item.role = Role::Item;
                }
                Piece::Control(spelling) => {
                    let whole = Field { shape: shape.clone(), example: None, basic: true, ..field.clone() };
                    let control = self.control(at.clone(), &whole, spelling, value);
                    item.controls.push(Control { label: item.title.clone(), ..control });
                }
            }
            list.sections.push(item);
        }
    }

    fn control(&self, at: String, field: &Field, spelling: Spelling, value: &Tree) -> Control {
        // A secret is never sent back to the browser, not even one that was just typed.
        let is_secret =
            spelling == Spelling::Secret || (spelling == Spelling::Yaml && path::is_within(&at, "credentials"));
        let typed = self.typed.sent(&at).filter(|_| !is_secret);
        let shown = typed.map_or_else(|| spelling.write(value), Into::into);
        Control { is_secret, ..Control::new(at, field, spelling, shown) }
    }
}

fn blank(at: &str, title: String, help: &str, is_basic: bool) -> Section {
    Section {
        path: at.into(),
        title,
        help: help.into(),
        role: Role::Object,
        is_basic,
        controls: Vec::new(),
        sections: Vec::new(),
        errors: Vec::new(),
    }
}
