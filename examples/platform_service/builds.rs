//! Each request for images runs as one `BuildSet`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use gce_image::{
    BuildSet, CancelHandle, Error, ErrorKind, ImageConfig, Machine, Result, ServiceAccount, Shell,
    Source,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Answer, Arguments, Service, Shared};

const SETS_AT_ONCE: u32 = 16;
const BUILDS_AT_ONCE_IN_A_SET: usize = 8;
const SETS_REMEMBERED: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SetRequest {
    builds: Vec<BuildRequest>,
    #[serde(default)]
    fail_fast: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BuildRequest {
    /// Also the new image's family.
    name: String,
    from: Origin,
    /// They run on the VM.
    commands: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Origin {
    Family(String),
    Build(String),
}

pub(crate) struct Sets {
    by_id: Mutex<BTreeMap<u64, Set>>,
    /// A set holds a place until it has cleaned up.
    places: Arc<Semaphore>,
    stop: CancelHandle,
}

struct Set {
    cancel: CancelHandle,
    /// `None` while it runs.
    results: Option<Vec<Value>>,
}

pub(crate) fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/builds", post(start))
        .route("/builds/{id}", get(show).delete(cancel))
}

async fn start(State(service): Shared, Json(request): Json<SetRequest>) -> Answer {
    let place = service.sets.take_place()?;
    let mut set = BuildSet::builder()
        .limit(BUILDS_AT_ONCE_IN_A_SET)
        .fail_fast(request.fail_fast)
        .cancelled_by(&service.sets.stop);
    for build in request.builds {
        let name = build.name.clone();
        let config = config(build, &service.arguments).map_err(|error| error.context(&name))?;
        set = set.add(name, config);
    }
    let set = set.start(&service.cloud)?;
    let id = service.sets.add(set.cancel_handle());
    tokio::spawn(follow(service, id, set, place));
    Ok((StatusCode::ACCEPTED, Json(json!({"id": id}))))
}

fn config(build: BuildRequest, arguments: &Arguments) -> Result<ImageConfig> {
    // With an account, the commands could act in the project.
    let machine = Machine::builder().service_account(ServiceAccount::none());
    Ok(ImageConfig::builder()
        .project(&arguments.project)
        .zone(&arguments.zone)
        .owner("platform-service")
        .machine(machine.build())
        .source(match build.from {
            Origin::Family(name) => Source::family(name),
            Origin::Build(name) => Source::build(name),
        })
        .image_family(build.name)
        .provision(Shell::inline(build.commands))
        .build()?)
}

async fn follow(service: Arc<Service>, id: u64, mut set: BuildSet, _place: OwnedSemaphorePermit) {
    while let Some(event) = set.next_event().await {
        service.announce(json!({"set": id, "text": event.to_string(), "event": event}));
    }
    let report = set.finish().await;
    for leftover in report.leftovers() {
        eprintln!("{leftover}");
    }
    let results = report.results().map(|(name, result)| match result {
        Ok(outcome) => json!({
            "name": name, "image": outcome.image(), "leftovers": outcome.leftovers(),
        }),
        Err(error) => json!({
            "name": name, "kind": error.kind(), "error": error.to_string(),
            "leftovers": error.leftovers(),
        }),
    });
    let results: Vec<_> = results.collect();
    let event = json!({"set": id, "results": results});
    if let Some(set) = service.sets.by_id().get_mut(&id) {
        set.results = Some(results);
    }
    service.announce(event);
}

async fn show(State(service): Shared, Path(id): Path<u64>) -> Answer {
    let state = |set: &Set| json!({"set": id, "results": set.results});
    Ok((StatusCode::OK, Json(service.sets.with(id, state)?)))
}

async fn cancel(State(service): Shared, Path(id): Path<u64>) -> Answer {
    service.sets.with(id, |set| set.cancel.cancel())?;
    Ok((StatusCode::ACCEPTED, Json(json!({"id": id}))))
}

impl Sets {
    pub(crate) fn new() -> Self {
        Self {
            by_id: Mutex::default(),
            places: Arc::new(Semaphore::new(SETS_AT_ONCE as usize)),
            stop: CancelHandle::new(),
        }
    }

    /// Cancels every set, and waits until all have cleaned up.
    pub(crate) async fn shutdown(&self) {
        self.stop.cancel();
        drop(self.places.acquire_many(SETS_AT_ONCE).await);
    }

    fn take_place(&self) -> Result<OwnedSemaphorePermit> {
        if self.stop.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "the service is stopping"));
        }
        let place = self.places.clone().try_acquire_owned();
        place.map_err(|_| Error::new(ErrorKind::Busy, "too many sets are running; try later"))
    }

    fn add(&self, cancel: CancelHandle) -> u64 {
        let mut sets = self.by_id();
        let id = sets.last_key_value().map_or(1, |(last, _)| last + 1);
        let results = None;
        sets.insert(id, Set { cancel, results });
        if sets.len() > SETS_REMEMBERED
            && let Some((&oldest, _)) = sets.iter().find(|(_, set)| set.results.is_some())
        {
            sets.remove(&oldest);
        }
        id
    }

    fn with<T>(&self, id: u64, act: impl FnOnce(&Set) -> T) -> Result<T> {
        let result = self.by_id().get(&id).map(act);
        result.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("there is no set {id}")))
    }

    fn by_id(&self) -> MutexGuard<'_, BTreeMap<u64, Set>> {
        self.by_id.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
