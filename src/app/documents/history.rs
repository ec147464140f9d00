//! The documents that one resource of a cluster follows, and the desired specs that an adapter gets from them.

use anyhow::anyhow;
use muster_core::{
    automation::AutomationSpec,
    model::{Document, GroupSpec, INSTALLATION_TAG, Issues, RESERVED_TAG_PREFIX, SetSizes, Tags, path},
    schema::{
        Difference, Shape, Update, diff, merge, patched,
        references::{self, SecretValues},
        restore,
    },
};
use muster_providers::{Defaults, DesiredChange, DesiredSpec, Kind, Outline, SpecContext};
use serde_json::{Value, json};

use super::sizes;
use crate::{
    app::{App, Result, context::kinds, documents},
    store::{
        Db,
        clusters::{self, ClusterRow},
        intents,
        resources::Lineage,
        revisions::{self, Sealed},
    },
};

/// A resource's documents, as stored and with their secrets.
#[derive(Clone)]
pub struct History {
    pub kind: &'static dyn Kind,
    /// The documents from the last fully applied one up to, but not including, `current`. Any may be partly applied.
    pub earlier: Vec<Document>,
    /// The newest document that can be applied to this resource in place.
    pub current: Document,
    /// A newer document that needs a replacement resource.
    pub replacement: Option<Document>,
    /// Sizes set by the autoscaler or by schedules. `sizes::set_for` decides whether one overrides a document's count.
    pub set_sizes: SetSizes,
    pub defaults: Defaults,
    /// The values of the team's secrets that the documents refer to.
    pub secret_values: SecretValues,
    region: String,
    identity: Option<String>,
    own_tags: Tags,
    applied_fallback: Option<AppliedFallback>,
}

/// A resource's spec as written, and the same spec with the fallback that succeeded.
#[derive(Clone)]
struct AppliedFallback {
    written: Value,
    taken: Value,
}

impl History {
    /// The history of the cluster's current resource.
    pub async fn of(app: &App, db: &mut Db, cluster: &ClusterRow) -> Result<Self> {
        let mut lineage = cluster.lineage;
        // An unanswered create may have made the resource, from the revision that was current when it was sent.
        if lineage.applied_revision.is_none() && cluster.identity.is_some() {
            lineage.applied_revision = intents::create_in_doubt(db, cluster.id).await?;
        }
        Self::along(app, db, cluster, lineage).await
    }

    pub async fn along(app: &App, db: &mut Db, cluster: &ClusterRow, lineage: Lineage) -> Result<Self> {
        let applied = lineage.applied_revision.unwrap_or(cluster.revision);
        let rows = revisions::unapplied(db, cluster.id, applied, cluster.revision).await?;
        Self::of_revisions(app, db, cluster, lineage, &rows).await
    }

    /// Like `of`, for a caller that has the revisions from the applied one to the newest. Reads them if `rows` is empty.
    pub async fn with_revisions(app: &App, db: &mut Db, cluster: &ClusterRow, rows: &[Sealed]) -> Result<Self> {
        match rows {
            [] => Self::of(app, db, cluster).await,
            rows => Self::of_revisions(app, db, cluster, cluster.lineage, rows).await,
        }
    }

    async fn of_revisions(
        app: &App,
        db: &mut Db,
        cluster: &ClusterRow,
        lineage: Lineage,
        rows: &[Sealed],
    ) -> Result<Self> {
        let applied = lineage.applied_revision.unwrap_or(cluster.revision);
        let mut all =
            rows.iter().map(|row| documents::open(app, cluster.id, row).map(|it| documents::as_placed(it, cluster)));
        let first = all.next().ok_or_else(|| anyhow!("revision {applied} of cluster {} is missing", cluster.id))??;
        let own = [("cluster", &cluster.name), ("team", &cluster.team), ("owner", &cluster.owner)];
        let mut own_tags = Tags::from(own.map(|(key, value)| (format!("{RESERVED_TAG_PREFIX}:{key}"), value.clone())));
        own_tags.insert(INSTALLATION_TAG.into(), app.installation.to_string());
        let mut history = Self {
            kind: kinds::stored(&cluster.kind)?,
            earlier: Vec::new(),
            current: first.clone(),
            replacement: None,
            set_sizes: cluster.set_sizes.clone(),
            defaults: if cluster.has_terraform_defaults { Defaults::Terraform } else { Defaults::Provider },
            secret_values: SecretValues::default(),
            region: cluster.region.clone(),
            identity: cluster.identity.clone(),
            own_tags,
            applied_fallback: None,
        };
        if let Some(index) = lineage.fallback {
            let origin = documents::load(app, db, cluster.id, lineage.made_from.unwrap_or(applied)).await?;
            let taken = with_fallback(history.kind, &origin, index, &cluster.region)?;
            history.applied_fallback = taken.map(|taken| AppliedFallback { written: origin.spec, taken });
        }
        let later = all.collect::<anyhow::Result<Vec<_>>>()?;
        let mut specs = history.applied_fallback.iter().map(|fallback| &fallback.taken);
        if specs.any(references::mentions_any) || later.iter().chain([&first]).any(refers_to_secrets) {
            history.secret_values = documents::secrets::of_cluster(app, db, cluster.id).await?;
        }
        for document in later {
            history.replacement = None;
            if history.differences(&first, &document)?.iter().any(|it| it.update == Update::Replace) {
                history.replacement = Some(document);
            } else {
                history.earlier.push(std::mem::replace(&mut history.current, document));
            }
        }
        history.drop_void_sizes()?;
        Ok(history)
    }

    /// Drops automated sizes that apply to none of the documents. Otherwise, restoring an old count would also restore
    /// the size with which a schedule once overrode that count.
    fn drop_void_sizes(&mut self) -> Result<()> {
        let mut standing = SetSizes::new();
        for document in self.all().filter(|_| !self.set_sizes.is_empty()) {
            let mut groups = self.written_groups(document)?;
            groups.retain(|group| sizes::set_for(&self.set_sizes, document, group).is_some());
            standing.extend(groups.into_iter().map(|group| (group.name.clone(), self.set_sizes[&group.name])));
        }
        self.set_sizes = standing;
        Ok(())
    }

    pub fn newest(&self) -> &Document {
        self.replacement.as_ref().unwrap_or(&self.current)
    }

    pub fn all(&self) -> impl Iterator<Item = &Document> {
        self.earlier.iter().chain([&self.current]).chain(&self.replacement)
    }

    /// `document` as this resource would run it, with its defaults filled in.
    pub fn as_run(&self, document: &Document) -> Result<Document> {
        Ok(Document { spec: self.resolve(&self.sized(document)?, document)?, ..document.clone() })
    }

    /// The document's spec, with the applied fallback and the automated sizes.
    pub fn sized(&self, document: &Document) -> Result<Value> {
        let mut sized = json!({"spec": self.with_applied_fallback(document)});
        if self.set_sizes.keys().any(|group| document.automates(group)) {
            for group in self.written_groups(document)? {
                if let Some(size) = sizes::set_for(&self.set_sizes, document, &group) {
                    sizes::write(&mut sized, &group, size);
                }
            }
        }
        Ok(sized["spec"].take())
    }

    pub fn with_applied_fallback(&self, document: &Document) -> Value {
        match &self.applied_fallback {
            Some(AppliedFallback { written, taken }) => merge(spec_shape(self.kind), written, &document.spec, taken),
            None => document.spec.clone(),
        }
    }

    /// The document's groups with the sizes that the document gives, ignoring automated sizes.
    pub fn written_groups(&self, document: &Document) -> Result<Vec<GroupSpec>> {
        Ok(self.kind.outline(&self.resolve(&self.with_applied_fallback(document), document)?)?.groups)
    }

    pub fn resolve(&self, spec: &Value, document: &Document) -> Result<Value> {
        let context =
            SpecContext { identity: self.identity.clone(), ..documents::spec_context(document, &self.region) };
        Ok(self.kind.resolve(spec, &context)?)
    }

    pub fn outline(&self, document: &Document) -> Result<Outline> {
        let (mut outline, plan) = (self.kind.outline(&self.as_run(document)?.spec)?, AutomationSpec::of(document));
        if outline.groups.iter().any(|group| plan.most(&group.name).is_some()) {
            // A count that is written above the bounds, as by `scale` with `hold`, has to pass the team's limits too.
            for (group, written) in outline.groups.iter_mut().zip(self.written_groups(document)?) {
                if plan.most(&group.name).is_some() {
                    group.billing.ceiling = Some(group.largest().max(written.total()));
                }
            }
            plan.mark(&mut outline.groups);
        }
        Ok(outline)
    }

    /// What going from one document to the other would change about this resource.
    pub fn differences(&self, old: &Document, new: &Document) -> Result<Vec<Difference>> {
        // The account may have been renamed, and the cluster moved to another team. A document can do neither.
        let old = Document { account: new.account.clone(), team: new.team.clone(), ..self.as_run(old)? };
        let (shape, [mut old, new]) = (self.kind.document_shape(), self.comparable([old, self.as_run(new)?]));
        // Supplying a secret that adoption could not read is not a change.
        restore(shape, &mut old, &new);
        // Nor is moving a password from the document into a secret.
        self.secret_values.align(shape, &mut old, &new);
        Ok(diff(shape, &old, &new))
    }

    /// The kind's errors and warnings about changing one resolved spec into the other in place.
    pub fn check_change(&self, mut old: Value, new: &Value) -> Result<Issues> {
        self.secret_values.align(spec_shape(self.kind), &mut old, new);
        Ok(self.kind.check_change(&old, new)?)
    }

    /// Spells out the defaults that a schema cannot state, so that writing one into the document is no change.
    pub fn comparable(&self, resolved: [Document; 2]) -> [Value; 2] {
        let unset = |it: &Document| self.kind.differing_default(&it.spec).filter(|default| default.is_unset(&it.spec));
        // If neither document sets the switch, a default that is unknown for one of the releases is no change.
        let both = unset(&resolved[0]).zip(unset(&resolved[1]));
        let is_unknown = both.is_some_and(|(old, new)| old.at_provider.is_none() || new.at_provider.is_none());
        resolved.map(|it| if is_unknown { it } else { Document { spec: self.spelled_out(it.spec), ..it } }.to_value())
    }

    fn spelled_out(&self, mut spec: Value) -> Value {
        if let Some(default) = self.kind.differing_default(&spec) {
            default.spell_out(&mut spec, self.defaults);
        }
        spec
    }

    pub fn desired(&self, document: &Document) -> Result<DesiredSpec<Value>> {
        self.as_run(document).map(|as_run| self.desired_as_is(as_run))
    }

    pub fn desired_as_is(&self, Document { spec, labels: mut tags, .. }: Document) -> DesiredSpec<Value> {
        tags.extend(self.own_tags.clone());
        // The provider applies its own defaults, so only Terraform's are sent.
        let spec = if self.defaults == Defaults::Terraform { self.spelled_out(spec) } else { spec };
        DesiredSpec { spec: self.secret_values.filled(spec), tags }
    }

    /// The change from the earlier documents to the current one, on a cluster that has been ready.
    pub fn change(&self) -> Result<DesiredChange<Value>> {
        let earlier = self.earlier.iter().map(|document| self.desired(document)).collect::<Result<_>>()?;
        Ok(DesiredChange {
            now: self.desired(&self.current)?,
            earlier,
            resize: Vec::new(),
            is_new: false,
            is_successor: false,
        })
    }

    pub fn secrets(&self) -> impl Iterator<Item = String> {
        self.all().flat_map(|document| documents::secrets(self.kind, document)).chain(self.secret_values.texts())
    }

    /// Why a cluster made from `new` cannot start before the current cluster ends. `None` if both can run together.
    pub fn coexistence_conflict(&self, new: &Document, has_been_ready: bool) -> Result<Option<String>> {
        let (old, new) = (self.as_run(&self.current)?, self.resolve(&new.spec, new)?);
        let unfinished = || (!has_been_ready).then(|| "The old cluster never came up.".into());
        Ok(self.kind.coexistence_conflict(&old.spec, &new)?.or_else(unfinished))
    }
}

fn refers_to_secrets(document: &Document) -> bool {
    let fallbacks = document.provisioning.iter().flat_map(|it| &it.fallbacks).map(|patch| &patch.0);
    fallbacks.chain([&document.spec]).any(references::mentions_any)
        || document.steps.iter().flat_map(|step| step.properties.values()).any(|it| it.contains(references::OPENING))
}

/// The document's spec with the fallback at `index` applied. The sizes come from the main spec,
/// since `scale` changes them only there.
pub fn with_fallback(kind: &dyn Kind, document: &Document, index: i32, region: &str) -> Result<Option<Value>> {
    let Some(patch) = document.provisioning.as_ref().and_then(|it| it.fallback(index)) else { return Ok(None) };
    let other = Document { spec: patched(&document.spec, patch), ..document.clone() };
    let sizes = documents::outline(kind, document, region)?.groups;
    let mut value = other.to_value();
    set_sizes(&mut value, &documents::outline(kind, &other, region)?.groups, &sizes);
    Ok(Some(value["spec"].take()))
}

/// Copies to the document's `groups` the counts of the same-named groups in `sizes`. Equal counts are not written.
pub fn set_sizes(document: &mut Value, groups: &[GroupSpec], sizes: &[GroupSpec]) {
    for group in groups {
        let namesake = sizes.iter().find(|it| it.name == group.name);
        for (count, wanted) in group.counts().zip(namesake.into_iter().flat_map(GroupSpec::counts)) {
            if count.value != wanted.value {
                path::set(document, &count.path, json!(wanted.value));
            }
        }
    }
}

/// Updates the groups that lists show, after another resource has become the current one.
pub async fn regroup(app: &App, db: &mut Db, id: uuid::Uuid) -> Result<()> {
    let cluster = clusters::get(db, id).await?;
    let history = History::of(app, db, &cluster).await?;
    Ok(clusters::set_groups(db, id, &history.outline(&history.current)?.groups).await?)
}

/// Like `regroup`, but ignores a document that cannot be read, so that the job can still end.
pub async fn regroup_if_readable(app: &App, db: &mut Db, id: uuid::Uuid) -> Result<()> {
    match regroup(app, db, id).await {
        Err(error @ crate::app::Error::Database(_)) => Err(error),
        _ => Ok(()),
    }
}

pub fn spec_shape(kind: &dyn Kind) -> &'static Shape {
    kind.document_shape().field("spec").map_or(&Shape::Any, |field| &field.shape)
}
