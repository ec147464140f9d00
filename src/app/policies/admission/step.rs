//! Applies the policy's rules on `steps` to a step that is submitted separately, so that it cannot bypass them.

use muster_core::{
    model::{Document, Issue, StepSpec, path},
    policy::Rulebook,
    schema::{Tree, read},
};
use muster_providers::Kind;
use serde_json::json;

use super::{is_limited_to_templates, refuse};
use crate::{
    app::{Actor, Result, documents::history::History},
    store::{Db, clusters::ClusterRow, policies},
};

pub async fn with_step_defaults(
    db: &mut Db,
    cluster: &ClusterRow,
    kind: &dyn Kind,
    step: &StepSpec,
) -> Result<StepSpec> {
    let mut document = Tree::from(&json!({"steps": [step]}));
    rules_of(db, cluster, kind).await?.fill(&mut document, None);
    let filled = read(kind.document_shape(), &document).0["steps"][0].take();
    Ok(serde_json::from_value(filled).map_err(|_| anyhow::anyhow!("a step does not fit its own shape"))?)
}

pub async fn may_run(db: &mut Db, cluster: &ClusterRow, history: &History, step: &StepSpec) -> Result<()> {
    let document = Document { steps: vec![step.clone()], ..history.newest().clone() }.to_value();
    let found = rules_of(db, cluster, history.kind).await?.violations(&document, &document, None);
    let of_step = |Issue { path, message }| match path.strip_prefix("steps[0].") {
        Some(field) => Some(Issue::new(field, message)),
        None => path::is_within(&path, "steps").then_some(Issue { path, message }),
    };
    refuse(&cluster.team, found.into_iter().filter_map(of_step).collect())
}

/// A step can print any secret that it is given.
pub async fn may_refer_to_secrets(db: &mut Db, actor: &Actor, cluster: &ClusterRow) -> Result<()> {
    let is_limited = is_limited_to_templates(actor, &cluster.team, &policies::of(db, cluster.team_id).await?);
    let why = "the team's members may only launch templates, so they cannot refer to secrets";
    refuse(&cluster.team, Vec::from_iter(is_limited.then(|| Issue::new("policy.templates_only", why))))
}

async fn rules_of(db: &mut Db, cluster: &ClusterRow, kind: &dyn Kind) -> Result<Rulebook> {
    Ok(Rulebook::new(&policies::of(db, cluster.team_id).await?.rules, &cluster.kind, kind.document_shape()))
}
