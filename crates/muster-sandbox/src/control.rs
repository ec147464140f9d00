//! The control API, through which tests inspect the clouds, drive time, inject faults and make outside changes.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Sandbox;
use super::buckets::Buckets;
use super::calls::CallLog;
use super::clock::wall_time;
use super::cloud::ControlError;
use super::faults::{ANY_OPERATION, Fault};

/// About 30 years: enough for any test, and far from overflow.
const MAX_SECONDS: f64 = 1e9;

type Reply = Result<Json<Value>, ControlError>;

pub fn routes() -> Router<Sandbox> {
    Router::new()
        .route("/accounts", get(async || Json(json!({"items": super::demo_accounts()}))))
        .route("/calls", get(calls_list).delete(calls_clear))
        .route("/faults", get(faults_count).post(fault_add).delete(faults_clear))
        .route("/clock", post(clock_update))
        .route("/settings", patch(settings_update))
        .route("/inventory", get(inventory_list))
        .route("/others", post(others_start))
        .route("/{cloud}/clusters/{*id}", post(cluster_intervene))
        .fallback(async || ControlError::NotFound("the control API has no such path".into()))
}

async fn calls_list(State(sandbox): State<Sandbox>) -> Json<Value> {
    sandbox.with_world(|world| Json(json!({"items": world.calls.oldest_first().collect::<Vec<_>>()})))
}

async fn calls_clear(State(sandbox): State<Sandbox>) -> Reply {
    sandbox.with_world(|world| world.calls = CallLog::default());
    done()
}

async fn fault_add(State(sandbox): State<Sandbox>, body: Bytes) -> Reply {
    let fault: Fault = parse(&body)?;
    sandbox.with_world(|world| {
        // A fault on a misspelt operation would never fire, and its test would pass for the wrong reason.
        let operation = &fault.operation;
        if operation != ANY_OPERATION && !world.clouds.iter().any(|cloud| cloud.has_operation(operation)) {
            return Err(ControlError::Invalid(format!("no simulated cloud has the operation `{operation}`")));
        }
        world.faults.add(fault);
        done()
    })
}

async fn faults_count(State(sandbox): State<Sandbox>) -> Json<Value> {
    sandbox.with_world(|world| Json(json!({"struck": world.faults.struck})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FaultScope {
    region: Option<String>,
}

async fn faults_clear(State(sandbox): State<Sandbox>, Query(scope): Query<FaultScope>) -> Reply {
    sandbox.with_world(|world| world.faults.clear(scope.region.as_deref()));
    done()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ClockChange {
    #[serde(default)]
    advance_seconds: f64,
    speed: Option<f64>,
}

async fn clock_update(State(sandbox): State<Sandbox>, body: Bytes) -> Reply {
    let change: ClockChange = parse(&body)?;
    let advance = seconds("advance_seconds", change.advance_seconds)?;
    sandbox.with_world(|world| {
        if let Some(speed) = change.speed {
            world.clock.set_speed(speed, wall_time()).map_err(ControlError::invalid)?;
        }
        world.clock.advance(Duration::from_secs_f64(advance));
        Ok(Json(json!({"simulated_seconds": world.now().simulated.as_secs_f64(), "speed": world.clock.speed()})))
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SettingsChange {
    rate_factor: Option<f64>,
    list_lag_seconds: Option<f64>,
}

async fn settings_update(State(sandbox): State<Sandbox>, body: Bytes) -> Reply {
    let change: SettingsChange = parse(&body)?;
    let buckets = change.rate_factor.map(Buckets::new).transpose().map_err(ControlError::invalid)?;
    let list_lag = change.list_lag_seconds.map(|lag| seconds("list_lag_seconds", lag)).transpose()?;
    sandbox.with_world(|world| {
        if let Some(buckets) = buckets {
            world.buckets = buckets;
        }
        world.list_lag_seconds = list_lag.unwrap_or(world.list_lag_seconds);
        Ok(Json(json!({"rate_factor": world.buckets.factor(), "list_lag_seconds": world.list_lag_seconds})))
    })
}

async fn inventory_list(State(sandbox): State<Sandbox>) -> Json<Value> {
    let items: Vec<_> = sandbox.with_world(|world| {
        let now = world.now();
        world.clouds.iter_mut().flat_map(|cloud| cloud.inventory(now)).collect()
    });
    Json(json!({"items": items}))
}

async fn others_start(State(sandbox): State<Sandbox>) -> Json<Value> {
    sandbox.with_world(|world| {
        let now = world.now();
        let with_regions = |(account, regions)| {
            let mut account = json!(account);
            account["regions"] = json!(regions);
            account
        };
        Json(json!({"items": world.clouds.iter_mut().filter_map(|it| it.start_others(now)).map(with_regions).collect::<Vec<_>>()}))
    })
}

async fn cluster_intervene(
    State(sandbox): State<Sandbox>,
    Path((cloud, id)): Path<(String, String)>,
    body: Bytes,
) -> Reply {
    let action = parse(&body)?;
    sandbox.with_world(|world| {
        let now = world.now();
        let unknown = || ControlError::NotFound(format!("no simulated cloud is called `{cloud}`"));
        world.cloud(&cloud).ok_or_else(unknown)?.intervene(&id, action, now)?;
        done()
    })
}

/// Ignores the content type, so that a bare `curl -d` works.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, ControlError> {
    serde_json::from_slice(body).map_err(ControlError::invalid)
}

fn seconds(field: &str, value: f64) -> Result<f64, ControlError> {
    if !(0.0..=MAX_SECONDS).contains(&value) {
        return Err(ControlError::Invalid(format!("{field} must be between 0 and {MAX_SECONDS}")));
    }
    Ok(value)
}

fn done() -> Reply {
    Ok(Json(json!({})))
}

impl IntoResponse for ControlError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
        };
        (status, Json(json!({"error": self.to_string()}))).into_response()
    }
}
