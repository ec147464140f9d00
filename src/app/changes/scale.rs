//! Resizing one group, which is a revision of the document that changes only its counts.

use serde_json::json;

use super::{accept, lock, refuse_if_over, refuse_if_stopped};
use crate::{
    app::{
        Actor, App, Error, Result,
        clusters::Target,
        documents::{self, Cause},
        jobs::enqueue,
        kinds,
    },
    model::*,
    providers::Kind,
    schema::{Tree, read},
};

pub async fn scale(app: &App, actor: &Actor, target: &Target, request: &ScaleRequest) -> Result<Accepted> {
    let (mut tx, cluster) = lock(app, actor, target).await?;
    refuse_if_over(&cluster)?;
    refuse_if_stopped(&cluster)?;
    let kind = kinds::stored(&cluster.kind)?;
    let counts = counts_for(&cluster.groups, request)?;
    if counts.iter().any(|(count, to)| count.value != *to) {
        let stored = documents::history(app, &mut tx, &cluster).await?.current;
        let document = with_counts(kind, &stored, &cluster.region, &counts)?;
        let groups = kind.outline(&documents::resolved(kind, &document, &cluster.region)?.spec)?.groups;
        let cause = Cause::Scale { group: &request.group };
        let revision = documents::write(app, &mut tx, actor, cluster.id, &document, &groups, cause).await?;
        let spot = request.spot_count.map(|spot| format!(" on-demand and {spot} spot")).unwrap_or_default();
        tx.emit(
            cluster.id,
            None,
            "cluster.revised",
            format!("Revision {revision}: {} to {}{spot}", request.group, request.count),
        );
    }
    let job = enqueue(&mut tx, actor, cluster.id, JobType::Scale, Some(&request.group)).await?;
    let detail = json!({"group": request.group, "count": request.count, "spot_count": request.spot_count});
    accept(app, tx, actor, "cluster.scale", cluster.id, Some(job), detail).await
}

/// The counts in the document that the request is about, each with its new value.
fn counts_for<'a>(groups: &'a [GroupSpec], request: &ScaleRequest) -> Result<Vec<(&'a Count, u32)>> {
    let Some(group) = groups.iter().find(|group| group.name == request.group) else {
        let names = groups.iter().map(|group| &*group.name).collect::<Vec<_>>().join(", ");
        return Err(
            Issue::new("group", format!("there is no group `{}`; the groups are {names}", request.group)).into()
        );
    };
    if let Some(reason) = &group.fixed_because {
        return Err(Error::of_field(Code::Unsupported, "group", reason));
    }
    if let Some(autoscaler) = &group.scaled_by {
        let message =
            format!("{autoscaler} owns the size of `{}`; change its limits in the document instead", group.name);
        return Err(Error::of_field(Code::Autoscaled, "group", message));
    }
    if request.hold.is_some() {
        return Err(Error::of_field(Code::Unsupported, "hold", "this version of Muster has no autoscaler to pause"));
    }
    match (&group.spot_count, request.spot_count) {
        (None, Some(_)) => {
            Err(Error::of_field(Code::Unsupported, "spot_count", "only a fleet counts spot capacity apart"))
        }
        (Some(spot), Some(to)) => Ok(vec![(&group.count, request.count), (spot, to)]),
        (_, None) => Ok(vec![(&group.count, request.count)]),
    }
}

/// Refuses only faults that the new counts bring, not those that rules added since would find in the old document.
fn with_counts(kind: &dyn Kind, stored: &Document, region: &str, counts: &[(&Count, u32)]) -> Result<Document> {
    let mut value = stored.to_value();
    for (count, to) in counts {
        path::set(&mut value, &count.path, json!(to)).ok_or_else(|| anyhow::anyhow!("no place for {}", count.path))?;
    }
    let document = documents::from_value(value)?;
    let faults = |document: &Document| -> Result<Vec<Issue>> {
        let mut findings = read(kind.document_shape(), &Tree::from(&document.to_value())).1;
        let resolved = documents::resolved(kind, document, region)?;
        findings.follow_with(kind.check(&resolved.spec, &documents::surroundings(document, region))?);
        Ok(findings.errors)
    };
    let (old_faults, mut new_faults) = (faults(stored)?, faults(&document)?);
    new_faults.retain(|fault| !old_faults.contains(fault));
    let about_count = |fault: &Issue| Issue::new("count", format!("{} ({})", fault.message, fault.path));
    if new_faults.is_empty() {
        Ok(document)
    } else {
        Err(new_faults.iter().map(about_count).collect::<Vec<_>>().into())
    }
}
