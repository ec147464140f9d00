//! Checks a stored or generated document against the rules of its kind.

use muster_core::{
    model::{Code, Document, Issue, Problem},
    schema::{Tree, read},
};
use muster_providers::Kind;

use crate::app::{Error, Result, documents};

/// The errors that the schema and the kind's rules find in an already parsed document.
pub fn faults(kind: &dyn Kind, document: &Document, region: &str) -> Result<Vec<Issue>> {
    let mut issues = read(kind.document_shape(), &Tree::from(&document.to_value())).1;
    if issues.errors.is_empty() {
        let resolved = documents::resolved(kind, document, region)?;
        issues = kind.check(&resolved.spec, &documents::spec_context(document, region))?;
    }
    Ok(issues.errors)
}

/// The errors that the change introduces. Errors that newer rules also find in the old document are left out.
pub fn new_faults(kind: &dyn Kind, old: &Document, new: &Document, region: &str) -> Result<Vec<Issue>> {
    let (known, mut found) = (faults(kind, old, region)?, faults(kind, new, region)?);
    found.retain(|fault| !known.contains(fault));
    Ok(found)
}

pub fn invalid(errors: Vec<Issue>) -> Error {
    Problem::of_fields(Code::InvalidDocument, errors).into()
}
