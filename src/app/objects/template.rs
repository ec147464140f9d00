//! `object: template`.

use muster_core::{
    model::{Change, Paging, TemplateDefinition},
    schema::{Shape, Tree, diff, shape_of, variables},
};
use serde_json::{Value, json};

use super::{Comparison, change, changes_below};
use crate::{
    app::{
        Actor, App, Result,
        context::{idempotency::Revisioned, kinds},
        previews,
        templates::{self, Address},
    },
    store::{self, Db},
};

pub struct Edit {
    pub(super) drafted: templates::Drafted,
    body: Tree,
}

pub(super) async fn draft(app: &App, db: &mut Db, actor: &Actor, body: &Tree) -> Result<(Comparison, super::Edit)> {
    let drafted = templates::draft(app, db, actor, body).await?;
    let (row, stored) = drafted.stored.as_ref().map(|(row, stored)| (row, stored)).unzip();
    let comparison = Comparison {
        name: drafted.definition.name.clone(),
        team: drafted.definition.team.clone(),
        account: None,
        revision: row.map(|row| templates::shown(app, row)).transpose()?.map(|template| template.revision()),
        changes: changes(stored, &drafted.definition)?,
        warnings: drafted.admit(app, db).await?,
        refusals: previews::under_template(db, &drafted).await?,
    };
    Ok((comparison, super::Edit::Template(Edit { drafted, body: body.clone() }.into())))
}

fn changes(old: Option<&TemplateDefinition>, new: &TemplateDefinition) -> Result<Vec<Change>> {
    let (shape, outside) = (kinds::stored(new.kind())?.document_shape(), |it: &TemplateDefinition| {
        json!(TemplateDefinition { document: Value::Null, ..it.clone() })
    });
    let mut changes =
        changes_below("", diff(shape_of::<TemplateDefinition>(), &old.map(outside).into(), &outside(new)));
    changes.retain(|change| !["name", "team"].contains(&&*change.path));
    // Another kind keeps its secrets in other places, so its document is not shown.
    let before = old.filter(|old| old.kind() == new.kind()).map_or(&Value::Null, |old| &old.document);
    changes.extend(changes_below("document.", diff(shape, before, &new.document)));
    let by_name = Shape::Map { value: Box::new(Shape::Any), properties: false };
    let of_variables = diff(&by_name, &before[variables::KEY], &new.document[variables::KEY]);
    changes.extend(changes_below("document.variables", of_variables));
    // A default that is written out is no longer filled in by a policy.
    if changes.is_empty() && old != Some(new) {
        changes.push(change("document", "as it was written", "the same settings in other words"));
    }
    Ok(changes)
}

impl Edit {
    pub async fn apply(self, app: &App, actor: &Actor) -> Result<()> {
        match self.drafted.stored {
            Some((row, _)) => templates::replace(app, actor, &Address::new(row.id), &self.body).await.map(drop),
            None => templates::create(app, actor, &self.body).await.map(drop),
        }
    }
}

pub async fn export(app: &App, db: &mut Db, actor: &Actor) -> Result<Vec<Value>> {
    let rows = store::templates::list(db, actor.maintained_teams().as_deref(), &Paging::all().window()?).await?;
    let managed = rows.iter().filter(|row| templates::manages(actor, row.team.as_deref()));
    managed.map(|row| Ok(json!(templates::shown(app, row)?.definition))).collect()
}
