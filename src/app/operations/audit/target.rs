//! Finds the name of what a refused request was about, so that a search for the name finds the refusal.

use std::time::Duration;

use muster_core::model::Job;

use crate::app::{
    Actor, App, Result,
    context::lookup,
    identity::{teams, users},
    jobs,
    notifications::webhooks,
    pipelines, templates,
};

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub team: Option<String>,
}

impl Target {
    /// The object that the first parameter of `route` names in `path`. `None` if the actor cannot see that object.
    pub async fn in_path(app: &App, actor: &Actor, route: &str, path: &str) -> Option<Self> {
        let (parameter, name) = route.split('/').zip(path.split('/')).find(|(part, _)| part.starts_with('{'))?;
        let is_job = ["/jobs/", "/runs/", "/approvals/"].iter().any(|start| route.starts_with(start));
        Self::find(app, actor, if is_job { "{job}" } else { parameter }, name).await.ok()?
    }

    async fn find(app: &App, actor: &Actor, parameter: &str, name: &str) -> Result<Option<Self>> {
        let (name, team) = match parameter {
            "{cluster}" => of_cluster(app, actor, name).await?,
            "{job}" => {
                let Job { cluster_id, .. } = jobs::view(app, actor, name, Duration::ZERO).await?;
                of_cluster(app, actor, &cluster_id.to_string()).await?
            }
            "{template}" => {
                let definition = templates::view(app, actor, &templates::Address::new(name)).await?.definition;
                (definition.name, definition.team)
            }
            "{pipeline}" => {
                let definition = pipelines::view(app, actor, &templates::Address::new(name)).await?.definition;
                (definition.name, definition.team)
            }
            "{webhook}" => webhooks::view(app, actor, name).await.map(|webhook| (webhook.name, webhook.team))?,
            "{team}" => teams::view(app, actor, name).await.map(|team| (team.name.clone(), Some(team.name)))?,
            "{account}" => (lookup::view_account(app, actor, name).await?.name, None),
            "{user}" => (users::view(app, actor, name).await?.name, None),
            "{kind}" => (name.into(), None),
            _ => return Ok(None),
        };
        Ok(Some(Self { name, team }))
    }
}

async fn of_cluster(app: &App, actor: &Actor, name: &str) -> Result<(String, Option<String>)> {
    let cluster = lookup::find_cluster(&mut *app.db().await?, actor, &lookup::Target::new(name)).await?;
    Ok((cluster.name, Some(cluster.team)))
}
