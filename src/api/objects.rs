//! Files: planning many at once, applying and exporting objects, and their schemas.

use axum::{
    Extension,
    extract::State,
    http::{Method, StatusCode},
};
use muster_core::model::{BatchPlan, BatchRequest, ExportedObject, MAX_BATCH_BYTES, ObjectPlan, Page, Paging};
use serde_json::{Map, Value};

use super::{
    Route,
    extract::*,
    plans::PlanQuery,
    reply::{Reply, ok},
};
use crate::app::objects::{self, schemas};

pub fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::POST, "/plans/batch", plan)
            .named("plan_batch", "See what applying many documents and objects would do")
            .details("Each item is planned against the users, teams and accounts as the other items would leave them.")
            .query::<PlanQuery>()
            .takes_json::<BatchRequest>()
            .up_to(MAX_BATCH_BYTES)
            .gives::<BatchPlan>(StatusCode::OK)
            .changing_nothing(),
        Route::new(Method::POST, "/objects/apply", apply)
            .named("object_apply", "Do exactly what the plan of an object shows")
            .details("412 if it is stale. Apply users first, then teams, accounts, templates and webhooks.")
            .takes_json::<ObjectPlan>()
            .up_to(MAX_BATCH_BYTES)
            .gives::<ObjectPlan>(StatusCode::OK),
        Route::new(Method::GET, "/objects", export)
            .named("object_list", "List the objects that you manage, each as its file")
            .query::<Paging>()
            .gives::<Page<ExportedObject>>(StatusCode::OK),
        Route::new(Method::GET, "/schemas/{name}", schema)
            .named("schema_view", "Read the JSON Schema of a sort of file, for an editor")
            .details("The name is `any`, a type of object such as `team`, or a kind such as `aws-emr`.")
            .gives::<Map<String, Value>>(StatusCode::OK),
    ]
}

async fn plan(
    State(app): AppState,
    Extension(actor): Caller,
    Query(query): Query<PlanQuery>,
    Written(body): Written,
) -> Reply {
    ok(objects::plan_batch(&app, &actor, body, query.seals()).await?)
}

async fn apply(State(app): AppState, Extension(actor): Caller, Written(body): Written) -> Reply {
    ok(objects::apply(&app, &actor, &objects::reviewed(&body)?).await?)
}

async fn export(State(app): AppState, Extension(actor): Caller, Query(paging): Query<Paging>) -> Reply {
    ok(objects::export(&app, &actor, &paging).await?)
}

async fn schema(Named(name): Named) -> Reply {
    ok(schemas::named(&name)?)
}
