//! Calls that change something, and the operations that they start.

use std::time::Duration;

use gcp_types::internal::{Call, Wait, api_error};
use gcp_types::{Error, ErrorKind, Result};
use google_cloud_compute_v1::model::{self, Operation, operation::Status};
use serde_json::Value;
use uuid::Uuid;

use super::shape::to_model;
use super::{Compute, address};
use crate::{Resource, ResourceKind};

/// `operations.wait` answers after about two minutes at the latest.
const LONG_POLL: Duration = Duration::from_secs(150);

/// One change to one resource, and how far it is known to have come.
///
/// It keeps its request id for life, so sending it again never makes the change twice.
#[derive(Debug)]
pub(crate) struct Mutation {
    target: Resource,
    change: Change,
    request_id: String,
    progress: Progress,
    has_succeeded: bool,
}

#[derive(Debug)]
enum Change {
    InsertVm(Box<model::Instance>),
    InsertImage(Box<model::Image>),
    StopVm,
    Delete,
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

impl Mutation {
    pub(crate) fn insert_vm(vm: &Resource, body: Value) -> Result<Self> {
        Ok(Self::new(vm, Change::InsertVm(to_model(body)?)))
    }

    pub(crate) fn insert_image(image: &Resource, body: Value) -> Result<Self> {
        Ok(Self::new(image, Change::InsertImage(to_model(body)?)))
    }

    pub(crate) fn stop_vm(vm: &Resource) -> Self {
        Self::new(vm, Change::StopVm)
    }

    pub(crate) fn delete(resource: &Resource) -> Self {
        Self::new(resource, Change::Delete)
    }

    fn new(target: &Resource, change: Change) -> Self {
        Self {
            target: target.clone(),
            change,
            request_id: Uuid::new_v4().to_string(),
            progress: Progress::NoEffect,
            has_succeeded: false,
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

    fn action(&self) -> String {
        let verb = match self.change {
            Change::InsertVm(_) | Change::InsertImage(_) => "creating",
            Change::StopVm => "stopping",
            Change::Delete => "deleting",
        };
        format!("{verb} {}", self.target)
    }
}

impl Compute {
    /// Sends `mutation` and waits until its operation is done, for at most `limit`.
    ///
    /// After a failure, or if the future was dropped, another call takes up where this one ended.
    pub(crate) async fn carry_out(&self, mutation: &mut Mutation, limit: Duration) -> Result<()> {
        let wait = Wait::new("Compute Engine", limit);
        // Boxed because the request builders are large, and each caller's future would hold them.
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
                (_, None) => {
                    let error = Error::new(ErrorKind::Other, "the answer names no operation");
                    return Err(error.with_unknown_outcome().context(mutation.action()));
                }
            }
        };
        mutation.progress = Progress::Ended;
        let failure = failure_of(&operation);
        mutation.has_succeeded = failure.is_none();
        failure.map_or(Ok(()), |error| Err(error.context(mutation.action())))
    }

    async fn start(&self, mutation: &mut Mutation) -> Result<Operation> {
        let before = std::mem::replace(&mut mutation.progress, Progress::Unanswered);
        let answer = self.send(mutation).await;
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

    async fn send(&self, mutation: &Mutation) -> Result<Operation> {
        let (project, zone, name) = address(&mutation.target);
        let id = &mutation.request_id;
        let call = Call::new(&self.cloud, mutation.action());
        // The builders share their setters' names, but no trait.
        macro_rules! send {
            ($request:expr) => {{
                let request = $request.set_project(project).set_request_id(id);
                call.send(|| request.clone().send()).await
            }};
        }
        match (&mutation.change, mutation.target.kind()) {
            (Change::InsertVm(body), _) => {
                send!(
                    self.instances
                        .insert()
                        .set_zone(zone)
                        .set_body(*body.clone())
                )
            }
            (Change::InsertImage(body), _) => send!(self.images.insert().set_body(*body.clone())),
            (Change::StopVm, _) => send!(self.instances.stop().set_zone(zone).set_instance(name)),
            (Change::Delete, ResourceKind::Vm) => {
                send!(self.instances.delete().set_zone(zone).set_instance(name))
            }
            (Change::Delete, ResourceKind::Disk) => {
                send!(self.disks.delete().set_zone(zone).set_disk(name))
            }
            (Change::Delete, ResourceKind::Image) => send!(self.images.delete().set_image(name)),
        }
    }

    async fn wait_for(&self, mutation: &Mutation, operation: &str) -> Result<Operation> {
        let project = mutation.target.project().as_str();
        let action = format!("{}: waiting for {operation}", mutation.action());
        let call = Call::new(&self.cloud, action).attempt_timeout(LONG_POLL);
        match mutation.target.zone() {
            Some(zone) => {
                let request = self.zone_operations.wait().set_zone(zone.as_str());
                let request = request.set_project(project).set_operation(operation);
                call.send(|| request.clone().send()).await
            }
            None => {
                let request = self.global_operations.wait();
                let request = request.set_project(project).set_operation(operation);
                call.send(|| request.clone().send()).await
            }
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
