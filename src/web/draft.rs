//! A document on its way through the editor and the plan page.
//!
//! The pages carry it in a hidden field, encrypted: it may hold secrets, and what is applied must be
//! exactly what was planned.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use muster_core::{
    model::{Cluster, Code, Document, Issue, Plan},
    schema::{MAX_BODY_BYTES, Tree, parse_text, read, rebased, restore},
};
use muster_providers::Kind;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Site,
    form::{self, Edited},
    visitor::{Fields, Visitor, too_large},
};
use crate::app::{
    Error, Result,
    clusters::{self, revisions},
    context::{kinds, lookup::Target},
    documents::{self, validation},
    plans,
};

/// Fields of the page itself. The underscore keeps them apart from a document's.
const YAML: &str = "_yaml";
const FORM: &str = "_form";

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Draft {
    /// The YAML as typed, including comments, until the form changes the document.
    pub text: String,
    pub is_in_form: bool,
    /// The live cluster that the text came from, and its revision.
    pub opened: Option<(Uuid, i32)>,
    /// The cluster and revision that the plan was made against.
    pub planned: Option<(Uuid, i32)>,
    /// The controls of the form that could not be read, as they were typed, and why.
    #[serde(skip)]
    pub unread: (Fields, Vec<Issue>),
}

impl Draft {
    pub fn in_form(tree: &Tree) -> Self {
        Self { text: tree.to_yaml(), is_in_form: true, ..Self::default() }
    }

    pub fn of_document(document: &Document) -> Self {
        Self { text: document.to_yaml(), is_in_form: true, ..Self::default() }
    }

    /// Edits `cluster` if it is live, and otherwise starts a new cluster. Uses the account's current name, because the
    /// account may have been renamed since `document` was stored.
    pub fn of_cluster(cluster: &Cluster, document: &Document) -> Self {
        let document = Document { account: Some(cluster.account.clone()), ..document.clone() };
        let opened = (!cluster.state.has_ended()).then_some((cluster.id, cluster.revision));
        Self { opened, ..Self::of_document(&document) }
    }

    /// The draft from the page's hidden field, with the submitted input applied.
    pub fn posted(site: &Site, visitor: &Visitor, fields: &Fields) -> Result<Self> {
        let mut draft = match fields.sent("sealed") {
            Some(sealed) => {
                let sealed = BASE64_URL_SAFE_NO_PAD.decode(sealed).unwrap_or_default();
                let opened = site.app.key.open(&place(visitor), &sealed);
                opened.map_err(|_| Error::refused(Code::BadRequest, "This page is out of date. Start again."))?
            }
            None => Self::default(),
        };
        if let Some(text) = fields.sent(YAML) {
            (draft.text, draft.is_in_form) = (text.into(), false);
        } else if fields.sent(FORM).is_some() {
            let (kind, base) = draft.for_form()?;
            let Edited { tree, unread, errors } = form::edit(kind.document_shape(), fields, &base);
            draft.change(&base, &tree);
            draft.unread = (unread, errors);
        }
        Ok(draft)
    }

    pub fn seal(&self, site: &Site, visitor: &Visitor) -> Result<String> {
        Ok(BASE64_URL_SAFE_NO_PAD.encode(site.app.key.seal(&place(visitor), self)?))
    }

    pub fn tree(&self) -> Result<Tree> {
        if self.text.len() > MAX_BODY_BYTES {
            return Err(too_large(MAX_BODY_BYTES));
        }
        let written = parse_text(&self.text).map_err(|issue| validation::invalid(vec![issue]))?;
        Ok(documents::without_variables(&written)?.into_owned())
    }

    /// Like `tree`, but fails if any form input could not be parsed and so is missing from the document.
    pub fn whole(&self) -> Result<Tree> {
        if self.unread.1.is_empty() { self.tree() } else { Err(validation::invalid(self.unread.1.clone())) }
    }

    /// The kind and tree that a form needs. Fails if the document cannot be parsed or names no known kind.
    pub fn for_form(&self) -> Result<(&'static dyn Kind, Tree)> {
        let tree = self.tree()?;
        let kind = tree.text_of("kind").and_then(|name| kinds::named(name).ok());
        let unknown = || Error::of_field(Code::InvalidDocument, "kind", "must name a kind before a form can show it");
        Ok((kind.ok_or_else(unknown)?, tree))
    }

    pub fn change(&mut self, old: &Tree, new: &Tree) {
        if old != new {
            self.text = new.to_yaml();
        }
    }

    /// The paths of `[redacted]` placeholders in a new cluster's document. A new cluster has no stored secrets.
    pub fn missing_secrets(&self) -> Vec<String> {
        let Some((kind, tree)) = self.for_form().ok().filter(|_| self.opened.is_none()) else { return Vec::new() };
        let shape = kind.document_shape();
        restore(shape, &mut read(shape, &tree).0, &serde_json::Value::Null)
            .into_iter()
            .map(|issue| issue.path)
            .collect()
    }

    /// Refuses a new document that would update an existing cluster, and an edit that names a different cluster.
    pub async fn plan(&self, site: &Site, visitor: &Visitor) -> Result<Plan> {
        let (app, actor, mut tree) = (&site.app, &visitor.actor, self.tree()?);
        let Some((id, _)) = self.opened else {
            let plan = plans::plan(app, actor, &tree).await?;
            let taken = format!("the team already has a live cluster called `{}`", plan.document.name);
            return if plan.cluster_id.is_none() {
                Ok(plan)
            } else {
                Err(Error::of_field(Code::NameTaken, "name", taken))
            };
        };
        let cluster = clusters::view(app, actor, &Target::new(id)).await?;
        if cluster.state.has_ended() {
            return Err(Error::refused(
                Code::Conflict,
                "The cluster has ended since you opened it, and cannot be edited.",
            ));
        }
        let mut faults = Vec::new();
        for (field, own) in [("name", &cluster.name), ("team", &cluster.team)] {
            match tree.text_of(field) {
                Some(typed) if typed.trim() != own => {
                    faults.push(Issue::new(
                        field,
                        format!("cannot change from `{own}`; for a second cluster, choose New cluster"),
                    ));
                }
                _ => tree.set(field, Tree::text(own)),
            }
        }
        if faults.is_empty() { plans::plan(app, actor, &tree).await } else { Err(validation::invalid(faults)) }
    }

    /// Merges changes that others have made since the editor was opened, so that this edit does not undo them.
    pub async fn catch_up(&mut self, site: &Site, visitor: &Visitor) -> Result<()> {
        let (Some((id, opened)), Ok((kind, tree))) = (self.opened, self.for_form()) else { return Ok(()) };
        let (target, (mine, issues)) = (Target::new(id), read(kind.document_shape(), &tree));
        let cluster = clusters::view(&site.app, &visitor.actor, &target).await?;
        let is_behind = cluster.revision != opened && issues.errors.is_empty() && mine["name"] == cluster.name;
        if let Some(theirs) = cluster.document.filter(|_| is_behind) {
            let original = revisions::view(&site.app, &visitor.actor, &target, opened).await?.document;
            self.text = Tree::from(&rebased(&original.to_value(), &mine, &theirs.to_value())).to_yaml();
            self.opened = Some((id, cluster.revision));
        }
        Ok(())
    }
}

fn place(visitor: &Visitor) -> String {
    format!("a draft of user {}", visitor.actor.me.id)
}
