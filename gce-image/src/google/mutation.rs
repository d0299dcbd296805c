//! Calls that change something, and the operations that they start.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gcp_types::internal::{Call, ComputeRequest, Wait, api_error};
use gcp_types::{Error, ErrorKind, Result};
use google_cloud_compute_v1::model::{Operation, operation::Status};
use reqwest::Method;
use serde_json::{Value, json};
use uuid::Uuid;

use super::change::{Change, Preview};
use super::{Compute, Shape, escaped, operations_beside};
use crate::{Resource, ResourceKind};

/// `operations.wait` answers after about two minutes at the latest.
const LONG_POLL: Duration = Duration::from_secs(150);
/// How many operations may fail for a passing reason before a change is given up.
const OPERATION_TRIES: u32 = 3;

/// One change to one resource, and how far it is known to have come.
///
/// It keeps its request id until an operation has failed, so it never makes the change twice.
#[derive(Debug)]
pub(crate) struct Mutation {
    target: Resource,
    change: Change,
    request_id: String,
    progress: Progress,
    has_succeeded: bool,
    failed_operations: u32,
    target_id: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// It was never sent, or was surely refused.
    NoEffect,
    /// It was sent, and Google may or may not have accepted it.
    Unanswered,
    /// The operation of this name is carrying it out.
    Running(String),
    /// It is over, with or without success, and changes nothing more.
    Ended,
}

/// An operation that nobody waits for.
#[derive(Debug)]
pub(crate) struct Begun {
    path: String,
    action: String,
}

impl Mutation {
    pub(crate) fn insert(resource: &Resource, body: Value) -> Result<Self> {
        let shape = match resource.kind() {
            ResourceKind::Vm => Shape::Instance,
            ResourceKind::Disk => Shape::Disk,
            ResourceKind::Image => Shape::Image,
            ResourceKind::LoginKey => return Err(super::not_in_compute(resource)),
        };
        Ok(Self::new(resource, Change::Insert(shape.canonical(&body)?)))
    }

    pub(crate) fn start_vm(vm: &Resource) -> Self {
        Self::new(vm, Change::StartVm)
    }

    /// For a VM whose `disk` has a key that Google does not keep.
    pub(crate) fn start_vm_with_key(vm: &Resource, disk: &Resource, key: Value) -> Self {
        let body = json!({"disks": [{"source": disk.path(), "diskEncryptionKey": key}]});
        Self::new(vm, Change::StartVmWithKeys(body))
    }

    pub(crate) fn stop_vm(vm: &Resource, has_local_ssd: bool) -> Self {
        Self::new(vm, Change::StopVm { has_local_ssd })
    }

    /// Only the family, the description and the architecture can change.
    pub(crate) fn patch_image(image: &Resource, fields: Value) -> Self {
        Self::new(image, Change::PatchImage(fields))
    }

    pub(crate) fn deprecate(image: &Resource, status: Value) -> Self {
        Self::new(image, Change::Deprecate(status))
    }

    pub(crate) fn delete(resource: &Resource) -> Self {
        Self::new(resource, Change::Delete)
    }

    pub(super) fn new(target: &Resource, change: Change) -> Self {
        Self {
            target: target.clone(),
            change,
            request_id: Uuid::new_v4().to_string(),
            progress: Progress::NoEffect,
            has_succeeded: false,
            failed_operations: 0,
            target_id: None,
        }
    }

    pub(crate) fn target(&self) -> &Resource {
        &self.target
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.has_succeeded
    }

    /// Google's id for the resource, once an operation has named it.
    pub(crate) fn target_id(&self) -> Option<u64> {
        self.target_id
    }

    /// Whether `error` is that of an operation, and a new one may fare better.
    pub(crate) fn deserves_another_try(&self, error: &Error) -> bool {
        self.progress == Progress::Ended
            && (1..OPERATION_TRIES).contains(&self.failed_operations)
            && matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::RateLimit)
    }

    pub(crate) fn preview(&self) -> Preview {
        self.change.preview(&self.target)
    }

    fn action(&self) -> String {
        format!("{} {}", self.change.verb(), self.target)
    }
}

impl Compute {
    /// Makes a change that leaves nothing to undo, with a new operation after one that failed for
    /// a passing reason. If the change may yet happen, the error's outcome is unknown.
    pub(crate) async fn change(&self, mut mutation: Mutation, limit: Duration) -> Result<()> {
        loop {
            match self.carry_out(&mut mutation, limit).await {
                Err(error) if mutation.deserves_another_try(&error) => {
                    tracing::warn!("{}; trying again", error.message());
                    self.renew(&mut mutation).await;
                }
                Err(error) => {
                    return Err(match mutation.progress {
                        Progress::NoEffect | Progress::Ended => error,
                        Progress::Unanswered | Progress::Running(_) => error.with_unknown_outcome(),
                    });
                }
                done => return done,
            }
        }
    }

    /// Pauses, and makes a failed change a new one: under its old id it would only fail again.
    pub(crate) async fn renew(&self, mutation: &mut Mutation) {
        let policy = self.cloud.retry();
        let pause = (policy.first_pause()).saturating_mul(4u32.pow(mutation.failed_operations));
        tokio::time::sleep(pause.min(policy.longest_pause())).await;
        mutation.request_id = Uuid::new_v4().to_string();
        mutation.progress = Progress::NoEffect;
    }

    /// Sends `mutation` and waits until its operation is done, for at most `limit`.
    ///
    /// After a failure, or if the future was dropped, another call takes up where this one ended.
    pub(crate) async fn carry_out(&self, mutation: &mut Mutation, limit: Duration) -> Result<()> {
        let wait = Wait::new("Compute Engine", limit);
        // Boxed, or each caller's future would hold it.
        let ended = wait.run(Box::pin(self.send_and_follow(mutation))).await;
        ended.map_err(|timeout| timeout.context(mutation.action()))?
    }

    async fn send_and_follow(&self, mutation: &mut Mutation) -> Result<()> {
        let mut pacing = Wait::new("the operation", Duration::MAX);
        let operation = loop {
            let operation = match &mutation.progress {
                Progress::NoEffect | Progress::Unanswered => self.start(mutation).await?,
                Progress::Running(name) => self.wait_for(mutation, name).await?,
                Progress::Ended => return Ok(()),
            };
            if operation.status == Some(Status::Done) {
                break operation;
            }
            match (&mutation.progress, operation.name) {
                // Under load `wait` may return at once.
                (Progress::Running(_), _) => pacing.pause().await?,
                (_, Some(name)) => mutation.progress = Progress::Running(name),
                (_, None) => return Err(no_operation(mutation)),
            }
        };
        mutation.progress = Progress::Ended;
        let failure = failure_of(&operation);
        mutation.has_succeeded = failure.is_none();
        mutation.failed_operations += u32::from(failure.is_some());
        mutation.target_id = operation.target_id;
        failure.map_or(Ok(()), |error| Err(error.context(mutation.action())))
    }

    /// Returns as soon as Google has accepted the change.
    pub(super) async fn begin(&self, mut mutation: Mutation) -> Result<Begun> {
        let operation = self.start(&mut mutation).await?;
        let name = operation.name.ok_or_else(|| no_operation(&mutation))?;
        Ok(Begun {
            path: operation_path(&mutation, &name),
            action: mutation.action(),
        })
    }

    /// It does not wait, and takes an operation that it cannot read for one that has not failed.
    pub(crate) async fn failure_so_far(&self, begun: &Begun) -> Option<Error> {
        let read = ComputeRequest::get(&begun.path);
        let operation = read.call(&self.cloud, &begun.action).await.ok()?;
        failure_of(&operation).map(|error| error.context(&begun.action))
    }

    async fn start(&self, mutation: &mut Mutation) -> Result<Operation> {
        let before = std::mem::replace(&mut mutation.progress, Progress::Unanswered);
        let sending = Sending {
            mutation,
            before: before.clone(),
            is_sent: AtomicBool::new(false),
        };
        let Mutation {
            change,
            target,
            request_id,
            ..
        } = &*sending.mutation;
        let request = change.request(target, request_id);
        let send = || {
            sending.is_sent.store(true, Ordering::Relaxed);
            request.send(&self.cloud)
        };
        let answer = Call::new(&self.cloud, sending.mutation.action())
            .send(send)
            .await;
        drop(sending);
        if let Err(error) = &answer
            && !error.outcome_is_unknown()
        {
            if before == Progress::NoEffect {
                mutation.progress = Progress::NoEffect;
            } else if judges_the_request(error) {
                mutation.progress = Progress::Ended;
            }
        }
        answer
    }

    async fn wait_for(&self, mutation: &Mutation, operation: &str) -> Result<Operation> {
        let path = format!("{}/wait", operation_path(mutation, operation));
        let request = ComputeRequest::new(Method::POST, path);
        let action = format!("{}: waiting for {operation}", mutation.action());
        let call = Call::new(&self.cloud, action).attempt_timeout(LONG_POLL);
        call.send(|| request.send(&self.cloud)).await
    }
}

fn operation_path(mutation: &Mutation, name: &str) -> String {
    format!("{}/{}", operations_beside(&mutation.target), escaped(name))
}

fn no_operation(mutation: &Mutation) -> Error {
    let error = Error::new(ErrorKind::Other, "the answer names no operation");
    error.with_unknown_outcome().context(mutation.action())
}

/// Puts the progress back if no request left, as when a build is cancelled in the rate limit's
/// queue. Clean-up would otherwise have to make the resource in order to delete it.
struct Sending<'a> {
    mutation: &'a mut Mutation,
    before: Progress,
    is_sent: AtomicBool,
}

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        if !*self.is_sent.get_mut() {
            self.mutation.progress = self.before.clone();
        }
    }
}

/// Whether a refusal shows that no earlier copy of the request is still at work. A rate limit or
/// a bad token is met before the request id is looked at, and so says nothing.
fn judges_the_request(refusal: &Error) -> bool {
    use ErrorKind::{Conflict, InvalidInput, NotFound, Quota, Stockout};
    matches!(
        refusal.kind(),
        Conflict | InvalidInput | NotFound | Quota | Stockout
    )
}

/// The error of an operation that is done. `DONE` alone does not mean success.
fn failure_of(operation: &Operation) -> Option<Error> {
    let status = operation
        .http_error_status_code
        .and_then(|code| u16::try_from(code).ok());
    let status = status.filter(|status| *status >= 400);
    if operation.error.is_none() && status.is_none() {
        return None;
    }
    let errors = || operation.error.iter().flat_map(|error| &error.errors);
    let code = errors().find_map(|error| error.code.as_deref());
    let messages: Vec<_> = errors()
        .filter_map(|error| error.message.as_deref())
        .collect();
    let message = match messages.is_empty() {
        true => operation
            .http_error_message
            .as_deref()
            .unwrap_or("no reason given")
            .to_owned(),
        false => messages.join("; "),
    };
    Some(api_error(status, code.unwrap_or_default(), &message).context("the operation failed"))
}
