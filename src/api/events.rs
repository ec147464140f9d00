//! Events, as a list or as a stream of server-sent events.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::State,
    http::{HeaderMap, Method, StatusCode, header},
    response::{
        IntoResponse, Response, Sse,
        sse::{self, KeepAlive},
    },
};
use futures::{StreamExt, stream};
use muster_core::model::{Event, EventFilter, EventOrder, EventWindow, Page, Paging};
use tokio::time::Instant;

use super::{
    Route,
    extract::*,
    guard::TokenId,
    reply::{Reply, ok},
};
use crate::{
    app::{
        Actor, App,
        context::{
            events::{self, Follower},
            lookup::Target,
        },
    },
    auth::tokens,
};

const BATCH_EVERY: Duration = Duration::from_millis(100);
const STREAMING: &str = "With `Accept: text/event-stream` the answer is a stream. It starts after `Last-Event-ID` or \
                         `cursor`, or else from now, and misses nothing.";

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/events", of_all)
            .named("event_list", "List or follow events")
            .details(STREAMING)
            .query::<EventFilter>()
            .gives::<Page<Event>>(StatusCode::OK)
            .or_streams(),
        Route::new(Method::GET, "/clusters/{cluster}/events", of_cluster)
            .named("cluster_event_list", "List or follow a cluster's events")
            .details(STREAMING)
            .query::<EventWindow>()
            .gives::<Page<Event>>(StatusCode::OK)
            .or_streams(),
    ]
}

async fn of_all(
    State(app): AppState,
    Extension(actor): Caller,
    Extension(token): Extension<TokenId>,
    headers: HeaderMap,
    Query(filter): Query<EventFilter>,
) -> Reply {
    let cluster = Target::of_filter(filter.cluster.as_deref(), filter.team.as_deref())?;
    answer(app, &actor, token, &headers, cluster, filter.window).await
}

async fn of_cluster(
    State(app): AppState,
    Extension(actor): Caller,
    Extension(token): Extension<TokenId>,
    headers: HeaderMap,
    OnCluster(target, window): OnCluster<EventWindow>,
) -> Reply {
    answer(app, &actor, token, &headers, Some(target), window).await
}

async fn answer(
    app: Arc<App>,
    actor: &Actor,
    token: TokenId,
    headers: &HeaderMap,
    cluster: Option<Target>,
    window: EventWindow,
) -> Reply {
    let accepts = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    if !accepts.contains("text/event-stream") {
        let order = window.order.unwrap_or(EventOrder::Newest);
        return ok(events::list(&app, actor, cluster.as_ref(), order, &window.paging).await?);
    }
    let follower = Follower::start(&app, actor, cluster.as_ref(), &resumed(headers, window.paging)).await?;
    Ok(stream(app, follower, Pace::AtOnce, move |app| async move { tokens::bearer(&app, token.0).await.ok() }))
}

/// Takes the cursor from `Last-Event-ID` if the client is reconnecting.
pub fn resumed(headers: &HeaderMap, paging: Paging) -> Paging {
    let last = headers.get("last-event-id").and_then(|id| id.to_str().ok()).filter(|id| !id.is_empty());
    Paging { cursor: last.map(str::to_owned).or(paging.cursor), ..paging }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    AtOnce,
    /// For the pages that fetch themselves again after any event. Their streams take turns, so that many open tabs
    /// are each a little late, and together no more work than a few.
    InTurns,
}

/// Calls `reader` to authenticate again before every batch, so a revoked token or an ended sign-in ends the stream. Any
/// error also ends the stream: the client reconnects, and resumes after the last event it received.
pub fn stream<F>(
    app: Arc<App>,
    follower: Follower,
    pace: Pace,
    reader: impl Fn(Arc<App>) -> F + Clone + Send + 'static,
) -> Response
where
    F: Future<Output = Option<Actor>> + Send,
{
    // Proxies forward the headers only after the first bytes of the body, so send a comment at once.
    let opening = sse::Event::default().comment(format!("following events after {}", follower.position));
    let batches = stream::unfold((follower, Instant::now()), move |(mut follower, turn)| {
        let (app, reader) = (app.clone(), reader.clone());
        async move {
            // Events that arrive during this wait go out in one batch, which needs only one authentication check.
            tokio::time::sleep_until(turn).await;
            let mut batch = follower.next(&app).await.ok()?;
            if pace == Pace::InTurns && !batch.is_empty() {
                app.shutdown.run_until_cancelled(app.await_turn_of_tab()).await?;
            }
            let teams = reader(app.clone()).await.filter(|_| !app.shutdown.is_cancelled())?.visible_teams();
            batch.retain(|event| teams.as_ref().is_none_or(|teams| teams.contains(&event.team_id)));
            Some((batch, (follower, Instant::now() + BATCH_EVERY)))
        }
    });
    let to_sse =
        |event: Event| sse::Event::default().id(event.id.to_string()).data(serde_json::json!(event).to_string());
    let events = stream::iter([opening]).chain(batches.flat_map(stream::iter).map(to_sse));
    let unbuffered = [("x-accel-buffering", "no")];
    (unbuffered, Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default())).into_response()
}
