//! What would be refused with a new version of a template.

use muster_core::{
    model::{Issues, Policy, Preview, Refusal, RefusedType, Team, TemplateDefinition},
    schema::Tree,
};
use uuid::Uuid;

use super::{Refused, compared};
use crate::{
    app::{
        Actor, App, Result, documents,
        templates::{self, Drafted, values_in_use, verdict},
    },
    store::{Db, clusters, policies},
};

pub async fn of_template(app: &App, actor: &Actor, input: &Tree) -> Result<Preview> {
    let mut db = app.db().await?;
    let drafted = templates::draft(app, &mut db, actor, input).await?;
    let mut items = under_policies(app, &mut db, &drafted).await?;
    items.extend(under_template(&mut db, &drafted).await?);
    Ok(Preview { items })
}

/// The live clusters of the template whose values the new version would not take.
pub(in crate::app) async fn under_template(db: &mut Db, drafted: &Drafted) -> Result<Vec<Refusal>> {
    let Some((row, stored)) = &drafted.stored else { return Ok(Vec::new()) };
    let now = launched(db, row.id, stored).await?;
    Ok(compared(&now, launched(db, row.id, &drafted.definition).await?))
}

async fn under_policies(app: &App, db: &mut Db, drafted: &Drafted) -> Result<Vec<Refusal>> {
    let (mut now, mut then) = (Vec::new(), Vec::new());
    for team in verdict::teams_that_launch(db, &drafted.definition).await? {
        let policy = policies::of(db, team.id).await?;
        then.extend(launches(app, db, (&team, &policy), &drafted.definition).await?);
        if let Some((_, stored)) = &drafted.stored {
            now.extend(launches(app, db, (&team, &policy), stored).await?);
        }
    }
    Ok(compared(&now, then))
}

/// The launches of a template that a team's policy would refuse.
pub(super) async fn launches(
    app: &App,
    db: &mut Db,
    (team, policy): (&Team, &Policy),
    definition: &TemplateDefinition,
) -> Result<[Refused; 2]> {
    let Issues { errors, warnings } = verdict::against(app, db, (team, policy), definition).await?;
    let all = [
        ("It could not be launched with its defaults.", errors),
        ("It could not be launched with these values.", warnings),
    ];
    Ok(all.map(|(effect, violations)| Refused {
        refused_type: RefusedType::Template,
        team: team.name.clone(),
        name: definition.name.clone(),
        effect: effect.into(),
        violations,
    }))
}

async fn launched(db: &mut Db, template: Uuid, definition: &TemplateDefinition) -> Result<Vec<Refused>> {
    let all = clusters::launched_from(db, template).await?;
    let blueprint = documents::templates::blueprint(definition)?;
    let judge = |cluster: clusters::ClusterRow| Refused {
        refused_type: RefusedType::Cluster,
        team: cluster.team.clone(),
        name: cluster.name.clone(),
        effect: "It keeps running, but its next update from the template needs other values.".into(),
        violations: blueprint.values(&values_in_use(cluster, definition)).err().unwrap_or_default(),
    };
    Ok(all.into_iter().map(judge).collect())
}
