//! The template that a cluster was launched from, as it is now.

use muster_core::model::{Code, Template};
use uuid::Uuid;

use super::shown;
use crate::app::{
    Actor, App, Error, Result,
    context::lookup::{self, Target},
    documents::templates::newest,
};

pub async fn of_cluster(app: &App, actor: &Actor, cluster: Uuid) -> Result<Template> {
    let mut db = app.db().await?;
    let cluster = lookup::find_cluster(&mut db, actor, &Target::new(cluster)).await?;
    let gone = || Error::refused(Code::NotFound, "The template that the cluster was launched from has been deleted.");
    shown(app, &newest(&mut db, &cluster).await?.ok_or_else(gone)?)
}
