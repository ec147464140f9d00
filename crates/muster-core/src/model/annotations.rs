//! Annotations for the fields of documents and request bodies, used as `#[schemars(transform = in_place)]`.
//!
//! They go into the JSON Schema, where `schema::Shape` finds them. Annotations with a value are written with `extend`:
//!
//! | key | meaning |
//! |---|---|
//! | `default` | what the provider assumes, so that spelling it out is no change |
//! | `examples` | the first one is the form's placeholder |
//! | `x-key` | the field or fields that identify an item of a list |
//! | `x-named-by` | the sibling field that holds this value's key; a key such as `…Password` makes the value a secret |
//! | `x-expected` | what a `pattern` asks for, in words |
//! | `x-computed` | names that the provider fills in; a document that has them gets a warning |

use schemars::Schema;

pub const LONGEST_SLUG: usize = 50;

/// The provider can change this field, and every field inside it, on a running cluster.
pub fn in_place(schema: &mut Schema) {
    schema.insert("x-update".into(), "in_place".into());
}

/// Changing, adding or removing this field needs a new cluster. This is the default if no parent field is annotated.
pub fn replace(schema: &mut Schema) {
    schema.insert("x-update".into(), "replace".into());
}

/// Only Muster reads this field, so changing it needs no call to the provider.
pub fn local(schema: &mut Schema) {
    schema.insert("x-update".into(), "local".into());
}

/// Forms show this field by default.
pub fn basic(schema: &mut Schema) {
    schema.insert("x-basic".into(), true.into());
}

/// This field names instance types, so forms suggest the types that have a price.
pub fn machine(schema: &mut Schema) {
    schema.insert("x-machine".into(), true.into());
}

/// The field's wire format or effect is based on a related cloud, a test double or a guess. The reference page says so.
pub fn unconfirmed(schema: &mut Schema) {
    schema.insert("x-unconfirmed".into(), true.into());
}

/// Comparisons ignore the order of this list, and the letter case of its items.
pub fn unordered(schema: &mut Schema) {
    schema.insert("x-unordered".into(), true.into());
}

/// In this map, values under keys such as `…Password` are secrets.
pub fn properties(schema: &mut Schema) {
    schema.insert("x-properties".into(), true.into());
}

/// The rule for names of clusters, accounts and teams, which appear in URLs and commands.
pub fn slug(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[a-z][a-z0-9-]{0,49}$".into());
    schema.insert("x-expected".into(), "1 to 50 of a-z, 0-9 and -, starting with a letter".into());
}

/// Whether `name` follows the rule of [`slug`].
pub fn is_slug(name: &str) -> bool {
    let is_valid = |letter: u8| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == b'-';
    name.starts_with(|it: char| it.is_ascii_lowercase()) && name.len() <= LONGEST_SLUG && name.bytes().all(is_valid)
}

/// The rule for regions, which become part of a host name.
pub fn region(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[a-z][a-z0-9-]{1,39}$".into());
    schema.insert("x-expected".into(), "a region such as us-east-1".into());
}

/// The rule for names of users. It allows `first.last`.
pub(crate) fn user_name(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[a-z][a-z0-9._-]{0,49}$".into());
    schema.insert("x-expected".into(), "1 to 50 of a-z, 0-9, ., _ and -, starting with a letter".into());
}

pub fn email(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[A-Za-z0-9._%+'=-]{1,64}@[A-Za-z0-9.-]{1,189}$".into());
    schema.insert("x-expected".into(), "an address such as name@example.com".into());
}

pub fn metric_name(schema: &mut Schema) {
    schema.insert("pattern".into(), "^[A-Za-z][A-Za-z0-9_.:-]{0,63}$".into());
    schema.insert(
        "x-expected".into(),
        "a name such as queue_depth: a letter, and up to 63 letters, digits or _.:-".into(),
    );
}
