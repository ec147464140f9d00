//! Clusters.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::{
    model::{
        Accepted, Cluster, ClusterPatch, ClusterQuery, Format, Inventory, InventoryQuery, Node, Page, Paging,
        Recording, Revision, ScaleRequest,
    },
    schema::read_as,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    extract::*,
    plans::Consent,
    reply::{Reply, accepted, csv_file, ok, with_status},
    route::{Body, Route},
};
use crate::app::{
    Error,
    clusters::{self, changes, inventory, revisions},
    documents::recording,
};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/clusters", list)
            .named("cluster_list", "List clusters, newest first")
            .query::<ClusterQuery>()
            .gives::<Page<Cluster>>(StatusCode::OK)
            .or_csv(),
        Route::new(Method::GET, "/inventory", count)
            .named("inventory_view", "Count clusters, their nodes and their hourly cost")
            .details("It takes the filters of the list of clusters.")
            .query::<InventoryQuery>()
            .gives::<Inventory>(StatusCode::OK),
        Route::new(Method::POST, "/clusters", create)
            .named("cluster_create", "Create a cluster")
            .details("409 if the team has a live cluster of this name.")
            .query::<CreateQuery>()
            .takes(Body::Document)
            .gives::<Accepted>(StatusCode::ACCEPTED),
        Route::new(Method::GET, "/clusters/{cluster}/recording", view_recording)
            .named("recording_view", "Read the requests and replies of a cluster that was created with `record`")
            .details("Exchanges are kept for 7 days. For admins.")
            .gives::<Recording>(StatusCode::OK),
        Route::new(Method::GET, "/clusters/{cluster}", view)
            .named("cluster_view", "Read a cluster, with its document")
            .gives::<Cluster>(StatusCode::OK),
        Route::new(Method::PUT, "/clusters/{cluster}", apply)
            .named("cluster_update", "Create a cluster, or update it to match a document")
            .details("200 with `job: null` if the provider needs no call. 409 with the plan if it needs a new cluster.")
            .query::<Consent>()
            .takes(Body::Document)
            .gives::<Accepted>(StatusCode::ACCEPTED)
            .gives::<Accepted>(StatusCode::OK),
        Route::new(Method::PATCH, "/clusters/{cluster}", patch)
            .named("cluster_patch", "Change a cluster's team or owner, or whether Muster only watches it")
            .takes_json::<ClusterPatch>()
            .gives::<Cluster>(StatusCode::OK),
        Route::new(Method::DELETE, "/clusters/{cluster}", terminate)
            .named("cluster_terminate", "Terminate a cluster, or forget it")
            .details("Terminating loses its HDFS data, and gets 409 while it is protected or only watched.")
            .query::<DeleteQuery>()
            .gives::<Accepted>(StatusCode::ACCEPTED),
        Route::new(Method::POST, "/clusters/{cluster}/scale", scale)
            .named("cluster_scale", "Resize a node group")
            .details("Asking for the current size resumes a suspended group. 409 if an autoscaler owns the group.")
            .takes_json::<ScaleRequest>()
            .gives::<Accepted>(StatusCode::ACCEPTED),
        Route::new(Method::POST, "/clusters/{cluster}/stop", stop)
            .named("cluster_stop", "Stop a cluster's machines, keeping their disks")
            .details("Work that is running fails. 422 where the kind or the spec cannot stop.")
            .gives::<Accepted>(StatusCode::ACCEPTED),
        Route::new(Method::POST, "/clusters/{cluster}/start", start)
            .named("cluster_start", "Start a stopped cluster")
            .gives::<Accepted>(StatusCode::ACCEPTED),
        Route::new(Method::POST, "/clusters/{cluster}/refresh", refresh)
            .named("cluster_refresh", "Read a cluster from its provider now")
            .gives::<Accepted>(StatusCode::ACCEPTED),
        Route::new(Method::GET, "/clusters/{cluster}/nodes", nodes)
            .named("cluster_node_list", "List the machines that the provider reports for a cluster now")
            .query::<Paging>()
            .gives::<Page<Node>>(StatusCode::OK),
        Route::new(Method::GET, "/clusters/{cluster}/revisions", revisions)
            .named("cluster_revision_list", "List the versions of a cluster's document, newest first")
            .query::<Paging>()
            .gives::<Page<Revision>>(StatusCode::OK),
        Route::new(Method::GET, "/clusters/{cluster}/revisions/{revision}", revision)
            .named("cluster_revision_view", "Read one version of a cluster's document")
            .details("To go back to it, plan and apply its `document` like any other.")
            .gives::<Revision>(StatusCode::OK),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct DeleteQuery {
    /// Stops managing the cluster, and leaves it running.
    forget: Option<bool>,
}

async fn list(State(app): AppState, Extension(actor): Caller, Query(query): Query<ClusterQuery>) -> Reply {
    match query.format {
        Some(Format::Csv) => Ok(csv_file("clusters", inventory::csv(&app, &actor, &query.filter).await?)),
        _ => ok(clusters::list(&app, &actor, &query.filter).await?),
    }
}

async fn count(State(app): AppState, Extension(actor): Caller, Query(query): Query<InventoryQuery>) -> Reply {
    ok(inventory::count(&app, &actor, &query).await?)
}

#[derive(Deserialize, JsonSchema)]
struct CreateQuery {
    /// Keeps the requests to the provider about this cluster, and their replies. Scripts and their arguments
    /// are kept as written. For admins.
    record: Option<bool>,
}

async fn create(
    State(app): AppState,
    Extension(actor): Caller,
    Query(query): Query<CreateQuery>,
    WrittenDocument(input): WrittenDocument,
) -> Reply {
    accepted(changes::create_and_record(&app, &actor, &input, query.record == Some(true)).await?)
}

async fn view_recording(State(app): AppState, Extension(actor): Caller, OnCluster(target, _): OnCluster) -> Reply {
    ok(recording::view(&app, &actor, &target).await?)
}

async fn view(State(app): AppState, Extension(actor): Caller, OnCluster(target, _): OnCluster) -> Reply {
    Ok(with_status(StatusCode::OK, clusters::view(&app, &actor, &target).await?))
}

async fn apply(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, consent): OnCluster<Consent>,
    WrittenDocument(input): WrittenDocument,
) -> Reply {
    accepted(changes::apply(&app, &actor, &target, &input, consent.is_given()).await?)
}

async fn patch(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, _): OnCluster,
    Written(body): Written,
) -> Reply {
    Ok(with_status(StatusCode::OK, changes::patch(&app, &actor, &target, &read_as(&body)?).await?))
}

async fn terminate(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, query): OnCluster<DeleteQuery>,
) -> Reply {
    match query.forget {
        Some(true) => accepted(changes::forget(&app, &actor, &target).await?),
        _ => accepted(changes::terminate(&app, &actor, &target).await?),
    }
}

async fn scale(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, _): OnCluster,
    Written(body): Written,
) -> Reply {
    accepted(changes::scale(&app, &actor, &target, &read_as(&body)?).await?)
}

async fn stop(State(app): AppState, Extension(actor): Caller, OnCluster(target, _): OnCluster) -> Reply {
    accepted(changes::power(&app, &actor, &target, false).await?)
}

async fn start(State(app): AppState, Extension(actor): Caller, OnCluster(target, _): OnCluster) -> Reply {
    accepted(changes::power(&app, &actor, &target, true).await?)
}

async fn refresh(State(app): AppState, Extension(actor): Caller, OnCluster(target, _): OnCluster) -> Reply {
    accepted(changes::refresh(&app, &actor, &target).await?)
}

async fn nodes(State(app): AppState, Extension(actor): Caller, OnCluster(target, paging): OnCluster<Paging>) -> Reply {
    ok(clusters::nodes(&app, &actor, &target, &paging).await?)
}

async fn revisions(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, paging): OnCluster<Paging>,
) -> Reply {
    ok(revisions::list(&app, &actor, &target, &paging).await?)
}

async fn revision(
    State(app): AppState,
    Extension(actor): Caller,
    OnCluster(target, _): OnCluster,
    NamedPair(_, text): NamedPair,
) -> Reply {
    let number = text.parse().map_err(|_| Error::not_found("revision", &text))?;
    ok(revisions::view(&app, &actor, &target, number).await?)
}
