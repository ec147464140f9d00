//! Handles a call: find its cloud, check credentials and limits, apply any fault, serve it, log it.

use std::io;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{OriginalUri, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::TryStreamExt;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::Sandbox;
use super::calls::{LoggedCall, NO_STATUS};
use super::clock::wall_time;
use super::cloud::{Caller, Fingerprint, Refusal, Request};
use super::faults::Effect;
use super::world::World;

const LARGEST_KEPT: usize = 2 << 20;

/// What is left to do once the lock is released.
enum Outcome {
    Reply(Response),
    Throttled(Response),
    Delayed(Response, Duration),
    Broken,
    /// The connection breaks now, and the cloud serves the request later.
    Late {
        cloud: usize,
        caller: Caller,
        after: Duration,
    },
}

impl Outcome {
    fn status(&self) -> u16 {
        match self {
            Self::Reply(reply) | Self::Throttled(reply) | Self::Delayed(reply, _) => reply.status().as_u16(),
            Self::Broken | Self::Late { .. } => NO_STATUS,
        }
    }
}

pub async fn handle(
    State(sandbox): State<Sandbox>,
    method: Method,
    OriginalUri(uri): OriginalUri,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let is_upload = method == Method::PUT || uri.path().starts_with("/upload/");
    let request = match read(body).await {
        Ok((_, Some(_))) if !is_upload => return StatusCode::PAYLOAD_TOO_LARGE.into_response(),
        Ok((body, large_body)) => Request { method, uri, headers, body, large_body },
        Err(_) => return StatusCode::BAD_REQUEST.into_response(),
    };
    match sandbox.with_world(|world| receive(world, &request)) {
        Outcome::Reply(reply) | Outcome::Throttled(reply) => reply,
        Outcome::Delayed(reply, by) => {
            tokio::time::sleep(by).await;
            reply
        }
        Outcome::Broken => broken_connection(),
        Outcome::Late { cloud, caller, after } => {
            tokio::spawn(async move {
                tokio::time::sleep(after).await;
                sandbox.with_world(|world| {
                    let conditions = world.conditions();
                    world.clouds[cloud].serve(&request, &caller, conditions);
                });
            });
            broken_connection()
        }
    }
}

/// Of a large body only the fingerprint is kept, so that an upload takes little memory.
async fn read(body: Body) -> Result<(Bytes, Option<Fingerprint>), axum::Error> {
    let (mut chunks, mut kept, mut hash, mut size) = (body.into_data_stream(), Vec::new(), Sha256::new(), 0);
    while let Some(chunk) = chunks.try_next().await? {
        size += chunk.len();
        kept.extend_from_slice(&chunk);
        if size > LARGEST_KEPT {
            hash.update(&kept);
            kept.clear();
        }
    }
    Ok((kept.into(), (size > LARGEST_KEPT).then(|| Fingerprint { size, sha256: hex::encode(hash.finalize()) })))
}

fn receive(world: &mut World, request: &Request) -> Outcome {
    let mut clouds = world.clouds.iter().enumerate();
    let Some((index, operation)) = clouds.find_map(|(index, cloud)| Some((index, cloud.recognise(request)?))) else {
        let error = format!("no simulated cloud recognises {} {}", request.method, request.uri.path());
        return Outcome::Reply((StatusCode::NOT_FOUND, Json(json!({"error": error}))).into_response());
    };
    let (at, struck) = (wall_time(), world.faults.struck);
    let outcome = answer(world, index, &operation.name, request);
    world.calls.record(LoggedCall {
        cloud: world.clouds[index].name(),
        operation: operation.name,
        mutating: operation.mutating,
        request: operation.input,
        status: outcome.status(),
        throttled: matches!(outcome, Outcome::Throttled(_)),
        faulted: world.faults.struck > struck,
        at,
        body_bytes: request.body.len(),
    });
    outcome
}

fn answer(world: &mut World, index: usize, operation: &str, request: &Request) -> Outcome {
    let conditions = world.conditions();
    let needed = world.clouds[index].needs_loads(request).into_iter();
    let load_of = |id: String| {
        world.clouds.iter_mut().find_map(|cloud| cloud.emr_load(&id, conditions.now)).map(|load| (id, load))
    };
    let loads = needed.filter_map(load_of).collect();
    let cloud = &mut world.clouds[index];
    cloud.take_loads(loads);
    let caller = match cloud.authenticate(request, conditions.now.wall) {
        Ok(caller) => caller,
        Err(reply) => return Outcome::Reply(*reply),
    };
    let owner = format!("{}/{}/{}", cloud.name(), caller.account, caller.region);
    if !world.buckets.take(&owner, &cloud.limits(operation), conditions.now.wall) {
        return Outcome::Throttled(cloud.refuse(request, Refusal::Throttled));
    }

    // Faults come last, so that none is used up by a call that would have been refused anyway.
    let mut serve = || cloud.serve(request, &caller, conditions);
    match world.faults.strike(operation, &caller.region) {
        None => Outcome::Reply(serve()),
        Some(Effect::Delay { ms }) => Outcome::Delayed(serve(), Duration::from_millis(ms.into())),
        Some(Effect::Late { ms }) => Outcome::Late { cloud: index, caller, after: Duration::from_millis(ms.into()) },
        Some(Effect::DropRequest) => Outcome::Broken,
        Some(Effect::DropReply) => {
            serve();
            Outcome::Broken
        }
        Some(Effect::ServerError) => Outcome::Reply(cloud.refuse(request, Refusal::ServerError)),
        Some(Effect::ServerErrorAfter) => {
            serve();
            Outcome::Reply(cloud.refuse(request, Refusal::ServerError))
        }
        Some(Effect::Throttle) => Outcome::Throttled(cloud.refuse(request, Refusal::Throttled)),
        Some(Effect::ExpiredCredentials) => Outcome::Reply(cloud.refuse(request, Refusal::ExpiredCredentials)),
        Some(Effect::Reject { code, message }) => {
            Outcome::Reply(cloud.refuse(request, Refusal::Rejected { code, message }))
        }
    }
}

/// A handler cannot reach its socket, but the server closes the connection when a body fails.
fn broken_connection() -> Response {
    let failure = async { Err::<Bytes, _>(io::Error::from(io::ErrorKind::ConnectionReset)) };
    Response::new(Body::from_stream(futures::stream::once(failure)))
}
