//! Reading events, as a list or as they happen.

use std::{sync::Arc, time::Duration};

use tokio::sync::watch;
use uuid::Uuid;

use super::{
    Actor, App, Result,
    clusters::{Target, find},
};
use crate::{model::*, store::events};

/// Signals can be lost, so whoever waits for one looks at least this often.
const POLL: Duration = Duration::from_secs(5);

pub async fn list(
    app: &App,
    actor: &Actor,
    cluster: Option<&Target>,
    order: EventOrder,
    paging: &Paging,
) -> Result<Page<Event>> {
    let (cluster, window) = (cluster_id(app, actor, cluster).await?, paging.window()?);
    let rows = events::list(&mut *app.db().await?, actor.visible_teams().as_deref(), cluster, order, &window).await?;
    Ok(window.page(rows, |event| event.id))
}

pub async fn latest_id(app: &App) -> Result<i64> {
    Ok(events::latest_id(&mut *app.db().await?).await?)
}

/// Reads events as they are committed. It holds no database connection while it waits.
pub struct Follower {
    app: Arc<App>,
    cluster: Option<Uuid>,
    window: Window<i64>,
    signal: watch::Receiver<()>,
}

impl Follower {
    /// Starts after the event that `paging` has as its cursor, or else from now.
    pub async fn start(app: Arc<App>, actor: &Actor, cluster: Option<&Target>, paging: &Paging) -> Result<Self> {
        let (signal, mut window) = (app.signals.events.subscribe(), paging.window()?);
        if window.after.is_none() {
            window.after = Some(latest_id(&app).await?);
        }
        Ok(Self { cluster: cluster_id(&app, actor, cluster).await?, app, window, signal })
    }

    /// The id of the last event that it has passed.
    pub fn position(&self) -> i64 {
        self.window.after.unwrap_or_default()
    }

    /// The next events that `actor` may see. If there are none it waits a while, and returns none.
    pub async fn next(&mut self, actor: &Actor) -> Result<Vec<Event>> {
        let teams = actor.visible_teams();
        let batch =
            events::list(&mut *self.app.db().await?, teams.as_deref(), self.cluster, EventOrder::Oldest, &self.window)
                .await?;
        match batch.last() {
            Some(last) => self.window.after = Some(last.id),
            None => something_happened(&self.app, &mut self.signal).await,
        }
        Ok(batch)
    }
}

/// Returns when it is worth looking again.
pub(super) async fn something_happened(app: &App, signal: &mut watch::Receiver<()>) {
    _ = app.shutdown.run_until_cancelled(tokio::time::timeout(POLL, signal.changed())).await;
}

async fn cluster_id(app: &App, actor: &Actor, target: Option<&Target>) -> Result<Option<Uuid>> {
    match target {
        Some(target) => Ok(Some(find(&mut *app.db().await?, actor, target).await?.id)),
        None => Ok(None),
    }
}
