//! Operations: every change is checked at once, and takes effect when its operation ends.

use std::time::Duration;

use axum::http::StatusCode;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::errors::invalid;
use super::filter::Filter;
use super::rules::text;
use super::scope::Scope;
use super::stamps::{new_resource, now, overlay};
use super::{State, listing, public_images};
use crate::server::{ApiError, Call, OperationFailure, Reply, Routes};

const LONGEST_WAIT: Duration = Duration::from_secs(120);
const FILTER_FIELDS: [&str; 13] = [
    "clientOperationId",
    "endTime",
    "error",
    "httpErrorMessage",
    "httpErrorStatusCode",
    "insertTime",
    "operationType",
    "progress",
    "startTime",
    "status",
    "targetId",
    "targetLink",
    "user",
];

pub(super) type Outcome = Result<(), OperationFailure>;

#[derive(Debug)]
pub(super) struct Operation {
    json: Value,
    /// Also outside the JSON, since each build searches all operations by it.
    target_link: String,
    done: CancellationToken,
}

/// A change that has been accepted.
pub(super) struct Change {
    description: Value,
    effect: BoxFuture<'static, Outcome>,
    undo: Box<dyn FnOnce(&mut State) + Send>,
}

impl Change {
    /// `effect` runs when the operation's time is over.
    pub(super) fn new(
        operation_type: &str,
        target: &Value,
        effect: impl Future<Output = Outcome> + Send + 'static,
    ) -> Self {
        Self {
            description: describe(operation_type, target),
            effect: Box::pin(effect),
            undo: Box::new(|_| ()),
        }
    }

    /// A change whose effect needs only the state.
    pub(super) fn of_state(
        call: &Call,
        operation_type: &str,
        target: &Value,
        effect: impl FnOnce(&mut State) -> Result<(), ApiError> + Send + 'static,
    ) -> Self {
        let shared = call.shared.clone();
        Self::new(operation_type, target, async move {
            Ok(effect(&mut shared.world().compute)?)
        })
    }

    /// What takes back the acceptance, such as a name that it took, if the operation fails.
    pub(super) fn or_undo(mut self, undo: impl FnOnce(&mut State) + Send + 'static) -> Self {
        self.undo = Box::new(undo);
        self
    }

    pub(super) fn with_warnings(mut self, warnings: impl IntoIterator<Item = Value>) -> Self {
        let warnings: Vec<Value> = warnings.into_iter().collect();
        if !warnings.is_empty() {
            self.description["warnings"] = warnings.into();
        }
        self
    }
}

pub(super) fn register(routes: &mut Routes) {
    routes.add(
        "compute.zoneOperations.get",
        zonal!("GET", "operations/{name}"),
        get,
    );
    routes.add(
        "compute.zoneOperations.list",
        zonal!("GET", "operations"),
        list,
    );
    routes.add(
        "compute.zoneOperations.wait",
        zonal!("POST", "operations/{name}/wait"),
        wait,
    );
    routes.add(
        "compute.regionOperations.get",
        regional!("GET", "operations/{name}"),
        get,
    );
    routes.add(
        "compute.regionOperations.list",
        regional!("GET", "operations"),
        list,
    );
    routes.add(
        "compute.regionOperations.wait",
        regional!("POST", "operations/{name}/wait"),
        wait,
    );
    routes.add(
        "compute.globalOperations.get",
        global!("GET", "operations/{name}"),
        get,
    );
    routes.add(
        "compute.globalOperations.list",
        global!("GET", "operations"),
        list,
    );
    routes.add(
        "compute.globalOperations.wait",
        global!("POST", "operations/{name}/wait"),
        wait,
    );
}

/// Answers a mutating call. `accept` checks it, and must change nothing unless it succeeds.
pub(super) fn start(
    call: &Call,
    accept: impl FnOnce(&mut State, &Scope) -> Result<Change, ApiError>,
) -> Reply {
    let state = &mut call.shared.world().compute;
    let scope = Scope::of(call, state)?;
    public_images::check_writable(&scope.project)?;
    let request_key = request_id(call)?.map(|id| (scope.project.clone(), id));
    if let Some(first) = request_key
        .as_ref()
        .and_then(|key| state.operations_by_request.get(key))
    {
        return Ok(state.operations.get(first)?.json.clone());
    }

    let Change {
        mut description,
        effect,
        undo,
    } = accept(state, &scope)?;
    overlay(
        &mut description,
        json!({"clientOperationId": call.query("requestId")}),
    );
    let path = state.begin_operation(&scope, description);
    if let Some(key) = request_key {
        state.operations_by_request.insert(key, path.clone());
    }
    let answer = state.operations.get(&path)?.json.clone();
    let (shared, course) = (call.shared.clone(), call.course.clone());
    call.shared.spawn(async move {
        let outcome = async {
            course.run().await?;
            effect.await
        }
        .await;
        let state = &mut shared.world().compute;
        if outcome.is_err() {
            undo(state);
        }
        state.end_operation(&path, outcome);
    });
    Ok(answer)
}

fn request_id(call: &Call) -> Result<Option<Uuid>, ApiError> {
    let parse = |given: &str| {
        let id = Uuid::try_parse(given).ok().filter(|id| !id.is_nil());
        id.ok_or_else(|| invalid("requestId", given, "Must be a UUID other than all zeros."))
    };
    call.query("requestId").map(parse).transpose()
}

fn describe(operation_type: &str, target: &Value) -> Value {
    json!({"operationType": operation_type, "targetLink": target["selfLink"], "targetId": target["id"]})
}

impl State {
    /// Records something that Google did by itself, such as a preemption.
    pub(super) fn record_system_event(
        &mut self,
        scope: &Scope,
        operation_type: &str,
        target: &Value,
    ) {
        let mut description = describe(operation_type, target);
        description["user"] = "system".into();
        let path = self.begin_operation(scope, description);
        self.end_operation(&path, Ok(()));
    }

    fn begin_operation(&mut self, scope: &Scope, description: Value) -> String {
        let name = format!(
            "operation-{}-{:016x}",
            jiff::Timestamp::now().as_millisecond(),
            fastrand::u64(..)
        );
        let path = scope.path("operations", &name);
        let fields = json!({
            "status": "RUNNING",
            "progress": 0,
            "insertTime": now(),
            "startTime": now(),
            "user": "user@example.com",
        });
        let mut json = new_resource("operation", &path, fields);
        overlay(&mut json, scope.place_fields());
        overlay(&mut json, description);
        self.operations.insert(
            &path,
            Operation {
                target_link: text(&json["targetLink"]).to_owned(),
                json,
                done: CancellationToken::new(),
            },
        );
        path
    }

    fn end_operation(&mut self, path: &str, outcome: Outcome) {
        let Ok(operation) = self.operations.get_mut(path) else {
            return;
        };
        overlay(
            &mut operation.json,
            json!({"status": "DONE", "progress": 100, "endTime": now()}),
        );
        if let Err(failure) = outcome {
            let status = StatusCode::from_u16(failure.http_status).ok();
            let error = json!({
                "error": {"errors": [{"code": failure.code, "message": failure.message}]},
                "httpErrorStatusCode": failure.http_status,
                "httpErrorMessage": status.and_then(|status| status.canonical_reason()).map(str::to_uppercase),
            });
            overlay(&mut operation.json, error);
        }
        operation.done.cancel();
    }
}

/// Something that the change relied on has gone while its operation ran.
impl From<ApiError> for OperationFailure {
    fn from(error: ApiError) -> Self {
        let code = match error.http_status {
            404 => "RESOURCE_NOT_FOUND",
            412 => "CONDITION_NOT_MET",
            _ => "RESOURCE_NOT_READY",
        };
        Self::new(code, error.message)
    }
}

/// A guest could not be started or copied on this machine.
impl From<gcp_types::Error> for OperationFailure {
    fn from(error: gcp_types::Error) -> Self {
        let cause = std::error::Error::source(&error).map(|cause| format!(": {cause}"));
        Self::new(
            "INTERNAL_ERROR",
            format!("gcp-emulator: {error}{}", cause.unwrap_or_default()),
        )
    }
}

fn find(call: &Call) -> Result<(Value, CancellationToken), ApiError> {
    call.accept_query(&[])?;
    let state = &call.shared.world().compute;
    let operation = state
        .operations
        .get(&Scope::of(call, state)?.path("operations", call.path("name")))?;
    Ok((operation.json.clone(), operation.done.clone()))
}

async fn get(call: Call) -> Reply {
    Ok(find(&call)?.0)
}

async fn wait(call: Call) -> Reply {
    let (_, done) = find(&call)?;
    // Running out of time is no error: the answer then shows an operation that still runs.
    let _ = tokio::time::timeout(LONGEST_WAIT, done.cancelled()).await;
    get(call).await
}

async fn list(call: Call) -> Reply {
    let state = &call.shared.world().compute;
    let collection = Scope::of(&call, state)?.collection("operations");
    let filter = Filter::parse(call.query("filter").unwrap_or_default(), &FILTER_FIELDS);
    let target = filter
        .as_ref()
        .and_then(|filter| filter.pattern_for("targetLink"));
    let operations = state
        .operations
        .under(&collection)
        .filter(|operation| target.is_none_or(|target| target.is_match(&operation.target_link)))
        .map(|operation| &operation.json);
    listing::list(
        &call,
        "operationList",
        &collection,
        &FILTER_FIELDS,
        operations,
    )
}
