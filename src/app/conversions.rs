//! Converting other tools' files, and exporting a cluster for them. Neither changes anything.

use super::{
    Actor, App, Error, Result,
    clusters::{Target, find},
    documents,
    history::History,
};
use crate::{
    convert::{
        self,
        export::{self, Program, Subject},
    },
    model::*,
    store::{
        clusters::ClusterRow,
        drifts::{self, DriftRow},
    },
};

pub async fn convert(app: &App, request: ConversionRequest) -> Result<Conversion> {
    Ok(app.compute(move || convert::convert(&request, &|_| None)).await??)
}

fn caveats(cluster: &ClusterRow, history: &History, drift: Option<DriftRow>) -> Vec<String> {
    let is_behind = (history.replacement.is_some() || !history.earlier.is_empty()) && !cluster.state.has_ended();
    let unapplied = cluster.lineage.applied_revision.filter(|_| is_behind).map(|applied| {
        format!(
            "Warning: this is revision {applied}, the last that was applied in full. Revision {} is not applied.",
            cluster.revision
        )
    });
    let drifted = drift.map(|drift| {
        format!(
            "Warning: the cluster was changed outside Muster, and this file does not have those changes: {}.",
            paths_of(&drift.changes)
        )
    });
    unapplied.into_iter().chain(drifted).collect()
}

/// The document that the cluster runs, with the cluster's name.
pub async fn export(app: &App, actor: &Actor, target: &Target, format: ExportFormat) -> Result<(String, String)> {
    let mut db = app.db().await?;
    let cluster = find(&mut db, actor, target).await?;
    let history = History::of(app, &mut db, &cluster).await?;
    let caveats = caveats(&cluster, &history, drifts::of(&mut db, cluster.id).await?);
    let is_there = !cluster.state.has_ended() || cluster.state == ClusterState::Forgotten;
    let applied = history.earlier.first().filter(|_| is_there).unwrap_or(&history.current);
    if format == ExportFormat::Yaml {
        let text =
            serde_saphyr::to_string(&documents::redacted(history.kind, applied)?).map_err(anyhow::Error::from)?;
        // A path can hold a user's key, which must not end the comment.
        let comments = caveats.iter().map(|caveat| format!("# {}\n", caveat.replace(char::is_control, " ")));
        return Ok((cluster.name, comments.chain([text]).collect()));
    }
    let document = Document { spec: history.sized(applied)?, ..applied.clone() };
    let group_ids = cluster.observed.as_ref().and_then(|it| it.outputs.get("group_ids")).cloned().unwrap_or_default();
    let program = Program::of(&Subject {
        kind: history.kind,
        document: &documents::redacted(history.kind, &document)?,
        region: &cluster.region,
        project: cluster.identity.as_deref().filter(|_| history.kind.about().has_projects),
        provider_id: cluster.provider_id.as_deref().filter(|_| is_there),
        group_ids: &group_ids,
        caveats,
    });
    let lacking = format!("neither Terraform nor Pulumi has a resource for {}; use `yaml`", history.kind.about().title);
    let program = program.ok_or_else(|| Error::of_field(Code::Unsupported, "format", lacking))?;
    let text = match format {
        ExportFormat::Terraform => export::terraform(&program),
        _ => export::pulumi(&program).map_err(|error| anyhow::anyhow!("{error}"))?,
    };
    Ok((cluster.name, text))
}
