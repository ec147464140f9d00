//! The template that a cluster was launched from, as it is now.

use std::collections::BTreeMap;

use muster_core::{
    model::{Code, Template, TemplateDefinition, path},
    templating::Blueprint,
};
use uuid::Uuid;

use super::shown;
use crate::{
    app::{
        Actor, App, Error, Result, clusters,
        context::{
            kinds,
            lookup::{self, Target},
        },
        documents::templates::{newest, open},
    },
    store::{
        Db,
        clusters::ClusterRow,
        templates::{self, TemplateRow},
    },
};

pub async fn of_cluster(app: &App, actor: &Actor, cluster: Uuid) -> Result<Template> {
    let mut db = app.db().await?;
    let cluster = lookup::find_cluster(&mut db, actor, &Target::new(cluster)).await?;
    let gone = || Error::refused(Code::NotFound, "The template that the cluster was launched from has been deleted.");
    shown(app, &newest(&mut db, &cluster).await?.ok_or_else(gone)?)
}
