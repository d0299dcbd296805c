//! A service that takes image builds and node pools over HTTP, on loopback.
//!
//!     cargo run --example platform_service
//!
//! Its first line has its URL and the bearer token for it. docs/build-sets.md lists the routes.
//!
//! A request is plain data with no field for a path, a template or a local step, so it can neither
//! run anything on this machine nor read its files.
#![allow(clippy::print_stdout, clippy::print_stderr)]

#[path = "platform_service/builds.rs"]
mod builds;
#[path = "platform_service/pools.rs"]
mod pools;
#[path = "support/signals.rs"]
mod signals;
#[expect(dead_code, unused_imports, reason = "other examples use the rest")]
mod support;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::get};
use clap::Parser;
use futures_util::stream;
use gcp_emulator::{Emulator, Guest};
use gcp_types::{CancelHandle, Cloud, Error, ErrorKind, ProjectId, RateLimit, Zone};
use gke_nodepool::{Fleet, Tenant};
use serde_json::{Value, json};
use support::{CloudOptions, Output};
use tokio::net::TcpListener;
use tokio::sync::broadcast;

/// Takes image builds and node pools over HTTP, on 127.0.0.1.
#[derive(Parser)]
#[command(name = "platform_service")]
struct Arguments {
    /// The port to listen on. 0 takes a free one.
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// The project of every build and pool.
    #[arg(long, default_value = "demo-project")]
    project: ProjectId,
    /// The zone of the builds and of the cluster.
    #[arg(long, default_value = "us-central1-a")]
    zone: Zone,
    /// The cluster that gets the pools.
    #[arg(long, default_value = "demo")]
    cluster: String,
    /// The limit on API calls, for builds and pools together.
    #[arg(long, default_value_t = 50)]
    calls_per_second: u32,
    #[command(flatten)]
    cloud: CloudOptions,
}

struct Service {
    arguments: Arguments,
    token: String,
    cloud: Cloud,
    tenant: Tenant,
    fleet: Fleet,
    sets: builds::Sets,
    /// `None` ends the listeners' streams.
    events: broadcast::Sender<Option<Value>>,
}

type Shared = State<Arc<Service>>;
type Answer = Result<(StatusCode, Json<Value>), Refusal>;

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = serve(Arguments::parse()).await;
    Output::new(false, json!({})).finish(outcome)
}

async fn serve(arguments: Arguments) -> support::Result<()> {
    let stop_requested = signals::watch()?;
    let (cloud, _emulator) = if arguments.cloud.is_embedded() {
        // A sandbox guest sees this machine's system folders. The recorder runs nothing.
        eprintln!("Using an embedded emulator, whose VMs only record their commands.");
        let emulator = Emulator::builder().guest(Guest::Recorder);
        let emulator = emulator.record_requests(false).start().await?;
        (emulator.cloud(), Some(emulator))
    } else {
        arguments.cloud.connect().await?
    };
    let cloud = cloud.with_rate_limit(RateLimit::per_second(arguments.calls_per_second))?;
    let listener = TcpListener::bind(("127.0.0.1", arguments.port)).await?;
    let (fleet, updates) = Fleet::builder().start()?;
    let service = Arc::new(Service {
        token: uuid::Uuid::new_v4().simple().to_string(),
        tenant: Tenant::new(&cloud, [&arguments.project])?,
        arguments,
        cloud,
        fleet,
        sets: builds::Sets::new(),
        events: broadcast::Sender::new(4096),
    });
    let pools = tokio::spawn(pools::follow(service.clone(), updates));

    let routes = Router::new()
        .merge(builds::routes())
        .merge(pools::routes())
        .route("/events", get(listen))
        .layer(from_fn_with_state(service.clone(), require_token))
        .with_state(service.clone());
    let url = format!("http://{}", listener.local_addr()?);
    println!("{}", json!({"url": url, "token": service.token}));
    let closing = CancelHandle::new();
    let closed = closing.clone();
    let server = axum::serve(listener, routes);
    let server = server.with_graceful_shutdown(async move { closed.cancelled().await });
    let server = tokio::spawn(server.into_future());

    stop_requested.await;
    eprintln!("Stopping: cancelling the builds and waiting for their clean-up.");
    tokio::join!(service.sets.shutdown(), service.fleet.shutdown());
    pools.await?;
    let _ = service.events.send(None);
    closing.cancel();
    // A client that has stopped reading must not keep the service alive.
    let _ = tokio::time::timeout(Duration::from_secs(5), server).await;
    Ok(())
}

/// Other users of this machine, and pages in its browsers, can reach loopback too.
async fn require_token(State(service): Shared, request: Request, next: Next) -> Response {
    let shown = request.headers().get(header::AUTHORIZATION);
    if shown.is_some_and(|shown| *shown == format!("Bearer {}", service.token)) {
        return next.run(request).await;
    }
    let message = "send the token from the service's first line as a bearer token";
    Refusal(StatusCode::UNAUTHORIZED, message.into()).into_response()
}

/// Server-sent events of all builds and pools. A slow listener is told how many it missed.
async fn listen(State(service): Shared) -> impl IntoResponse {
    Sse::new(stream::unfold(
        service.events.subscribe(),
        |mut events| async move {
            let event = match events.recv().await {
                Err(broadcast::error::RecvError::Lagged(missed)) => json!({"missed": missed}),
                event => event.ok()??,
            };
            Some((sse::Event::default().json_data(event), events))
        },
    ))
}

impl Service {
    fn announce(&self, event: Value) {
        // It fails only if nobody listens.
        let _ = self.events.send(Some(event));
    }
}

struct Refusal(StatusCode, String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidInput => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}
