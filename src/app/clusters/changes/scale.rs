//! Resizing one group, which is a revision of the document that changes only its counts.

use std::collections::BTreeSet;

use muster_core::{
    model::{
        Accepted, Action, Change, Code, Count, Document, Effect, GroupSpec, Issue, JobType, OWN_AUTOSCALER, Plan,
        Problem, ScaleRequest, path,
    },
    schema::Update,
};
use muster_providers::Kind;
use serde_json::json;

use super::proposal::{Proposal, Revised};
use crate::{
    app::{
        Actor, App, Error, Result,
        context::{
            lookup::{Target, lock_cluster},
            preconditions::{refuse_if_unapproved, refuse_unless_changeable},
        },
        documents::{self, history::History, validation},
        jobs::queue::accept,
        policies::admission::Room,
    },
    store::{clusters::ClusterRow, jobs},
};

pub async fn scale(app: &App, actor: &Actor, target: &Target, request: &ScaleRequest) -> Result<Accepted> {
    let (mut tx, cluster) = lock_cluster(app, actor, target).await?;
    refuse_unless_changeable(&cluster)?;
    refuse_if_unapproved(&mut tx, &cluster).await?;
    let history = History::of(app, &mut tx, &cluster).await?;
    if history.replacement.is_some() {
        let detail = "The newest document takes a replacement, which is under way or has failed. \
                      See that through, or go back to the revision that is applied.";
        return Err(Error::refused(Code::Conflict, detail));
    }
    if jobs::unfinished(&mut tx, cluster.id).await?.is_none_or(|job| job.stopping || !job.job_type.applies_document()) {
        refuse_to_revive(&cluster, &history, &request.group)?;
    }
    let counts = counts_for(&cluster.groups, request)?;
    let size = counts.iter().map(|(_, to)| to).sum();
    let automated = history.current.automates(&request.group).then_some((size, request.hold));
    // Sizes up to the group's maximum were admitted earlier, but the team may have used up its budget since.
    if automated.is_some()
        && let Some(room) = Room::of(&mut tx, &cluster).await?
    {
        room.admit(&cluster, &request.group, size)?;
    }
    let mut revision = None;
    if counts.iter().any(|(count, to)| count.value != *to) {
        let document = with_counts(history.kind, &history.current, &cluster.region, &counts)?;
        let spot = request.spot_count.map(|spot| format!(" on-demand and {spot} spot")).unwrap_or_default();
        let summary = format!("{} to {}{spot}", request.group, request.count);
        revision = Some(Revised { groups: history.outline(&document)?.groups, document, summary });
    }
    let proposal = Proposal {
        revision,
        job_type: Some(JobType::Scale),
        resize: Some(request.group.clone()),
        automated,
        origin: None,
    };
    let plan = || plan_of(&cluster, &history, &counts);
    let job = proposal.submit(&mut tx, actor, (&cluster, &history), plan).await?.job();
    let detail =
        json!({"group": request.group, "count": request.count, "spot_count": request.spot_count, "hold": request.hold});
    accept(app, tx, actor, "cluster.scale", job, detail).await
}

fn plan_of(cluster: &ClusterRow, history: &History, counts: &[(&Count, u32)]) -> Result<Plan> {
    let change = |(count, to): &(&Count, u32)| Change {
        path: count.path.clone(),
        from: json!(count.value),
        to: json!(to),
        effect: Effect::InPlace,
    };
    let document = with_counts(history.kind, &history.current, &cluster.region, counts)?;
    Ok(Plan {
        action: Action::Update,
        cluster_id: Some(cluster.id),
        base_revision: Some(cluster.revision),
        changes: counts.iter().filter(|(count, to)| count.value != *to).map(change).collect(),
        ..Plan::to_create(documents::redacted(history.kind, &document)?, cluster.simulated)
    })
}

/// Refuses a scale that would also resend an earlier failed change, since a job applies the whole document.
fn refuse_to_revive(cluster: &ClusterRow, history: &History, group: &str) -> Result<()> {
    let asked_for = |path: &str| {
        cluster.groups.iter().filter(|it| it.name == group).flat_map(GroupSpec::counts).any(|count| count.path == path)
    };
    let mut unapplied = BTreeSet::new();
    for earlier in &history.earlier {
        let differences = history.differences(earlier, &history.current)?.into_iter();
        unapplied
            .extend(differences.filter(|it| it.update == Update::InPlace && !asked_for(&it.path)).map(|it| it.path));
    }
    if unapplied.is_empty() {
        return Ok(());
    }
    let detail = "An earlier change did not finish, and scaling would send it again. Apply a document first, with that change or without.";
    let errors = unapplied.into_iter().map(|path| Issue::new(path, "is not applied")).collect();
    Err(Problem { errors, ..Problem::new(Code::Conflict, detail) }.into())
}

/// The counts in the document that the request is about, each with its new value.
fn counts_for<'a>(groups: &'a [GroupSpec], request: &ScaleRequest) -> Result<Vec<(&'a Count, u32)>> {
    if groups.is_empty() {
        return Err(Error::of_field(Code::Unsupported, "group", "this cluster has no group that Muster can scale"));
    }
    let Some(group) = groups.iter().find(|group| group.name == request.group) else {
        let names = groups.iter().map(|group| &*group.name).collect::<Vec<_>>().join(", ");
        return Err(Issue::new(
            "group",
            format!("there is no group `{}` in the document; the groups are {names}", request.group),
        )
        .into());
    };
    if let Some(reason) = &group.fixed_because {
        return Err(Error::of_field(Code::Unsupported, "group", reason));
    }
    if let Some(autoscaler) = &group.scaled_by {
        let message =
            format!("{autoscaler} owns the size of `{}`; change that autoscaler's limits instead", group.name);
        return Err(Error::of_field(Code::Autoscaled, "group", message));
    }
    match (group.is_autoscaled, request.hold) {
        (true, None) => {
            let message = format!(
                "{OWN_AUTOSCALER} sizes `{}`; pause it with `hold`, as in `--hold 2h`, or change its bounds",
                group.name
            );
            return Err(Error::of_field(Code::Autoscaled, "group", message));
        }
        (false, Some(_)) => {
            return Err(
                Issue::new("hold", format!("pauses {OWN_AUTOSCALER}, which does not size `{}`", group.name)).into()
            );
        }
        _ => {}
    }
    match (&group.spot_count, request.spot_count) {
        (None, Some(_)) => {
            Err(Error::of_field(Code::Unsupported, "spot_count", "only a fleet counts spot capacity apart"))
        }
        (Some(spot), Some(to)) => Ok(vec![(&group.count, request.count), (spot, to)]),
        // Automation may have set a spot capacity that is not in the document, so write it too.
        (Some(spot), None) if group.billing.ceiling.is_some() => {
            Ok(vec![(&group.count, request.count), (spot, spot.value)])
        }
        (_, None) => Ok(vec![(&group.count, request.count)]),
    }
}

fn with_counts(kind: &dyn Kind, stored: &Document, region: &str, counts: &[(&Count, u32)]) -> Result<Document> {
    let mut value = stored.to_value();
    for (count, to) in counts {
        path::set(&mut value, &count.path, json!(to)).ok_or_else(|| anyhow::anyhow!("no place for {}", count.path))?;
    }
    let document = documents::from_value(value)?;
    let new_faults = validation::new_faults(kind, stored, &document, region)?;
    let about_count = |fault: &Issue| Issue::new("count", format!("{} ({})", fault.message, fault.path));
    if new_faults.is_empty() {
        Ok(document)
    } else {
        Err(new_faults.iter().map(about_count).collect::<Vec<_>>().into())
    }
}
