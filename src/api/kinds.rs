//! Kinds of cluster.

use axum::http::{Method, StatusCode};
use muster_core::model::{Page, Paging};
use serde_json::{Map, Value};

use super::{
    Route,
    extract::{Named, Query},
    reply::{Reply, ok},
};
use crate::app::context::kinds::{self, KindView};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/kinds", list)
            .named("kind_list", "List the kinds of cluster")
            .query::<Paging>()
            .gives::<Page<KindView>>(StatusCode::OK),
        Route::new(Method::GET, "/kinds/{kind}", view)
            .named("kind_view", "Read what a kind can do")
            .gives::<KindView>(StatusCode::OK),
        Route::new(Method::GET, "/kinds/{kind}/schema", schema)
            .named("kind_schema_view", "Read the JSON Schema of a kind's whole document")
            .gives::<Map<String, Value>>(StatusCode::OK),
        Route::new(Method::GET, "/kinds/{kind}/permissions", permissions)
            .named("kind_permissions_view", "Read the least-privilege policy to grant to an account")
            .query::<PermissionsQuery>()
            .gives::<Map<String, Value>>(StatusCode::OK),
    ]
}

async fn list(Query(paging): Query<Paging>) -> Reply {
    ok(kinds::list(&paging)?)
}

async fn view(Named(name): Named) -> Reply {
    ok(KindView::from(kinds::named(&name)?))
}

async fn schema(Named(name): Named) -> Reply {
    ok(kinds::named(&name)?.document_schema())
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct PermissionsQuery {
    /// The policy for an account with `read_only`.
    #[schemars(extend("default" = false))]
    read_only: Option<bool>,
}

async fn permissions(Named(name): Named, Query(query): Query<PermissionsQuery>) -> Reply {
    ok(kinds::named(&name)?.permissions(query.read_only == Some(true)))
}
