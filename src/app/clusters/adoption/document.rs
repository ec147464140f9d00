//! The document with which an adopted cluster starts out.

use muster_core::{
    model::{Account, AdoptionRequest, Change, Code, Document, Issue, Problem, Tags},
    schema::{Scope, Shape, Tree, completed, diff, parse_text, patched, read, restore},
};
use muster_providers::{DesiredSpec, Inspection, Kind};
use serde_json::{Value, json};

use crate::app::{
    Result,
    context::kinds,
    documents::{self, drift::compare, validation},
};

pub const INCOMPLETE: &str = "What the provider tells does not make a valid document. Give the rest in `document`.";

/// What the request says about the cluster, which may be as little as its name.
pub struct Given {
    kind: &'static dyn Kind,
    value: Value,
    warnings: Vec<Issue>,
    /// The request has a spec that is complete enough to create a cluster.
    is_whole: bool,
    pub region: String,
}

pub struct Settled {
    /// The document that matches the cluster as it runs.
    pub document: Document,
    /// The changes that would turn the running cluster into the given document.
    pub differences: Vec<Change>,
    pub warnings: Vec<Issue>,
    pub installation: Option<String>,
}

impl Given {
    /// `former` is used if the request has no document.
    pub fn new(
        request: &AdoptionRequest,
        account: &Account,
        document: Option<&Tree>,
        former: Option<Tree>,
    ) -> Result<Self> {
        let kind = kinds::stored(&account.kind)?;
        let mut tree = match document {
            Some(Tree::Scalar { text, .. }) if !text.trim().is_empty() => {
                parse_text(text).map_err(|issue| Issue::new("document", issue.message))?
            }
            None | Some(Tree::Null | Tree::Scalar { .. }) => former.unwrap_or(Tree::Map(Vec::new())),
            Some(tree) => tree.clone(),
        };
        tree = documents::with_kinds_shape(&tree, kind.document_shape(), |kind| kind.document_shape())?.into_owned();
        if tree.text_of("kind").is_some_and(|name| !name.eq_ignore_ascii_case(&account.kind)) {
            return Err(validation::invalid(vec![Issue::new(
                "kind",
                format!("the account is of kind {}", account.kind),
            )]));
        }
        let of_request = [("name", &request.name), ("kind", &account.kind), ("account", &account.name)];
        for (field, text) in of_request.into_iter().chain(request.team.iter().map(|team| ("team", team))) {
            tree.set(field, Tree::text(text));
        }
        let shape = kind.document_shape();
        let (mut value, issues) = read(&Shape::Patch(Box::new(shape.clone())), &tree);
        if !issues.errors.is_empty() {
            return Err(validation::invalid(issues.errors));
        }
        let written_region = value["spec"]["region"].as_str().map(str::to_owned);
        let region = request.region.clone().or(written_region).unwrap_or_else(|| account.region.clone());
        let has_spec = value["spec"].as_object().is_some_and(|spec| !spec.is_empty());
        if region != account.region || !value["spec"]["region"].is_null() {
            value["spec"]["region"] = json!(region);
        }
        let (whole, faults) = read(shape, &Tree::from(&value));
        let is_whole = has_spec
            && faults.errors.is_empty()
            && validation::faults(kind, &documents::from_value(whole.clone())?, &region)?.is_empty();
        Ok(Self { kind, value: if is_whole { whole } else { value }, warnings: issues.warnings, is_whole, region })
    }

    /// Makes the cluster's tags its labels, unless the request has a whole document or labels of its own.
    pub fn take_labels(&mut self, labels: Tags) {
        if !self.is_whole && self.value["labels"].is_null() && !labels.is_empty() {
            self.value["labels"] = json!(labels);
        }
    }

    /// The provider's values as they are, for a watched cluster that makes no valid document.
    pub fn unchecked(&self, inspection: &dyn Inspection) -> Result<Document> {
        let mut value = self.value.clone();
        value["spec"] = patched(&json!({}), &inspection.read(None).map_or(json!({}), |found| found.spec));
        documents::from_value(value)
    }

    pub fn resolved(&self, document: &Document) -> Result<Document> {
        documents::resolved(self.kind, document, &self.region)
    }

    pub fn settle(&self, inspection: &dyn Inspection) -> Result<Settled> {
        let (shape, unprompted) = (self.kind.document_shape(), inspection.read(None)?);
        let mut found = json!({"spec": unprompted.spec});
        // A tag that the spec repeated would hide every later change of the label.
        if let Some(Value::Object(tags)) = inspection.profile().tags_field.and_then(|it| found["spec"].get_mut(it)) {
            tags.retain(|key, value| self.is_whole || self.value["labels"][key] != *value);
        }
        let mut value = if self.is_whole { self.value.clone() } else { self.completed_with(&found)? };
        let unknown = restore(shape, &mut value, &found);
        let written = documents::from_value(value)?;

        let declared = self.resolved(&written)?;
        let mut actual_spec =
            inspection.read(Some(&DesiredSpec { spec: declared.spec.clone(), tags: declared.labels.clone() }))?;
        // Do not compare tags: the labels come from Muster, and have not been sent to the provider yet.
        actual_spec.tags = None;
        let actual = compare::actual(self.kind, &declared, &actual_spec, Scope::All)?;
        let differences = diff(shape, &actual.to_value(), &declared.to_value());

        let unknown = unknown.into_iter().map(|it| Issue::new(it.path, "is not known; give it before a replacement"));
        let gaps = if self.is_whole { actual_spec.gaps } else { unprompted.gaps };
        Ok(Settled {
            document: compare::rewritten(self.kind, &written, &actual, |document| self.resolved(document))?,
            differences: differences.into_iter().map(Change::from).collect(),
            warnings: self.warnings.iter().cloned().chain(gaps).chain(unknown).collect(),
            installation: unprompted.installation,
        })
    }

    /// Fills in the rest from the provider's values, except those that are implied, such as the document's own name.
    fn completed_with(&self, found: &Value) -> Result<Value> {
        let shape = self.kind.document_shape();
        let (mut value, issues) = read(shape, &Tree::from(&completed(shape, &self.value, found)));
        if !issues.errors.is_empty() {
            return Err(Problem { errors: issues.errors, ..Problem::new(Code::InvalidDocument, INCOMPLETE) }.into());
        }
        let resolved = |value: &Value| self.resolved(&documents::from_value(value.clone())?).map(|it| it.to_value());
        let meaning = resolved(&value)?;
        let fields: Vec<String> = value["spec"].as_object().into_iter().flat_map(|it| it.keys().cloned()).collect();
        for field in fields.iter().filter(|field| self.value["spec"][field].is_null()) {
            let mut without = value.clone();
            without["spec"].as_object_mut().map(|spec| spec.shift_remove(field));
            if resolved(&without).is_ok_and(|it| diff(shape, &it, &meaning).is_empty()) {
                value = without;
            }
        }
        Ok(value)
    }
}
