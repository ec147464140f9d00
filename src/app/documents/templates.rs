//! Opens stored templates, and finds the template that a cluster was launched from.

use std::collections::BTreeMap;

use muster_core::{
    model::{TemplateDefinition, path},
    templating::Blueprint,
};
use uuid::Uuid;

use crate::{
    app::{App, Result, context::kinds},
    store::{
        Db,
        clusters::ClusterRow,
        templates::{self, TemplateRow},
    },
};

/// Decrypts a template's definition, with its secrets.
pub fn open(app: &App, row: &TemplateRow) -> Result<TemplateDefinition> {
    Ok(app.key.open(&place(row.id, row.version), &row.definition)?)
}

pub fn blueprint(definition: &TemplateDefinition) -> Result<Blueprint<'_>> {
    let shape = kinds::stored(definition.kind())?.document_shape();
    Ok(Blueprint::new(shape, (&definition.document).into(), definition.parameters.iter().collect())?)
}

pub fn place(id: Uuid, version: i32) -> String {
    format!("version {version} of template {id}")
}

/// The largest size that the template allows at each group's count path. If the template is deleted, the bounds from
/// the launch.
pub async fn size_bounds(app: &App, db: &mut Db, cluster: &ClusterRow) -> Result<BTreeMap<String, u32>> {
    let mut bounds = cluster.origin.as_ref().map(|origin| origin.largest.clone()).unwrap_or_default();
    let Some(row) = newest(db, cluster).await? else { return Ok(bounds) };
    let definition = open(app, &row)?;
    let (blueprint, document) = (blueprint(&definition)?, &definition.document);
    for (at, most) in &mut bounds {
        let fixed = || path::get(document, at)?.as_u64()?.try_into().ok();
        *most = blueprint.most_at(at).or_else(fixed).unwrap_or(*most);
    }
    Ok(bounds)
}

pub async fn newest(db: &mut Db, cluster: &ClusterRow) -> Result<Option<TemplateRow>> {
    let Some(origin) = &cluster.origin else { return Ok(None) };
    let name_or_id = origin.template_id.map_or_else(|| origin.template.name.clone(), |id| id.to_string());
    let found = templates::find(db, &name_or_id, Some(&[cluster.team_id])).await?;
    Ok(found.into_iter().max_by_key(|row| row.team.is_some()))
}
