//! The template that a cluster was launched from, as it is now.

use std::collections::BTreeMap;

use muster_core::{
    model::{Code, Template, TemplateDefinition, path},
    templating::Blueprint,
};
use uuid::Uuid;

use super::{open, shown};
use crate::{
    app::{
        Actor, App, Error, Result,
        clusters::{self, Target},
        kinds,
    },
    store::{
        Db,
        clusters::ClusterRow,
        templates::{self, TemplateRow},
    },
};

pub async fn of_cluster(app: &App, actor: &Actor, cluster: Uuid) -> Result<Template> {
    let mut db = app.db().await?;
    let cluster = clusters::find(&mut db, actor, &Target::new(cluster)).await?;
    let gone = || Error::refused(Code::NotFound, "The template that the cluster was launched from has been deleted.");
    shown(app, &newest(&mut db, &cluster).await?.ok_or_else(gone)?)
}

/// For the path of each group's size, the most that the template gives it. Once that is deleted, what it gave at the launch.
pub(in crate::app) async fn size_bounds(app: &App, db: &mut Db, cluster: &ClusterRow) -> Result<BTreeMap<String, u32>> {
    let mut bounds = cluster.origin.as_ref().map(|origin| origin.largest.clone()).unwrap_or_default();
    let Some(row) = newest(db, cluster).await? else { return Ok(bounds) };
    let definition = open(app, &row)?;
    let TemplateDefinition { document, parameters, .. } = &definition;
    let shape = kinds::stored(definition.kind())?.document_shape();
    let blueprint = Blueprint::new(shape, document.into(), parameters.iter().collect())?;
    for (at, most) in &mut bounds {
        let fixed = || path::get(document, at)?.as_u64()?.try_into().ok();
        *most = blueprint.most_at(at).or_else(fixed).unwrap_or(*most);
    }
    Ok(bounds)
}

pub(super) async fn newest(db: &mut Db, cluster: &ClusterRow) -> Result<Option<TemplateRow>> {
    let Some(origin) = &cluster.origin else { return Ok(None) };
    let name_or_id = origin.template_id.map_or_else(|| origin.template.name.clone(), |id| id.to_string());
    let found = templates::find(db, &name_or_id, Some(&[cluster.team_id])).await?;
    Ok(found.into_iter().max_by_key(|row| row.team.is_some()))
}
