//! Faults that a test injects into calls of any service.

use std::sync::{Arc, Mutex};

use gcp_types::{Error, ErrorKind, Result};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::iap;
use crate::server::{OperationFailure, Routes};
use crate::world::lock;

const ANY_METHOD: &str = "*";

/// Something that goes wrong in calls of one API method. Pass it to [`Emulator::inject`].
///
/// A fault strikes the next matching call, once, unless told otherwise. When several faults match a
/// call, the oldest strikes.
///
/// A method is named `API.COLLECTION.METHOD`, as [`Request::method`](crate::Request::method) shows
/// it, and `*` stands for all. The repository's `docs/emulator.md` lists them; the usual ones are:
///
/// | Collection | Methods |
/// |---|---|
/// | `compute.instances` | `get`, `insert`, `stop`, `delete`, `setMetadata`, `getSerialPortOutput` |
/// | `compute.disks` | `get`, `insert`, `delete` |
/// | `compute.images` | `get`, `getFromFamily`, `list`, `insert`, `patch`, `deprecate`, `delete` |
/// | `container.nodePools` | `get`, `list`, `create`, `update`, `setSize`, `setAutoscaling`, `delete` |
/// | `container.operations` | `get`, `list`, `cancel` |
///
/// `gce-image` and `gke-nodepool` try again after a lost reply, a 429, a 403 `rateLimitExceeded` and
/// any 5xx but 501. So such a fault fails their work only if it outlasts the cloud's retry policy,
/// or, for a write to a pool that gets a 5xx or no reply, four tries.
///
/// A reconciler, and so a fleet, does not wait: one 5xx to a write shows at once as `UpdateFailed`
/// or `DeleteFailed`, and a later pass tries again.
///
/// The IAP relay's methods are `iap.connect` and `iap.reconnect`. A call of them is the WebSocket
/// upgrade, and its answer is the relay's first frame; no session is opened or resumed before that.
///
/// [`Emulator::inject`]: crate::Emulator::inject
#[derive(Clone, Debug)]
#[must_use = "a fault does nothing until it is injected"]
pub struct Fault {
    method: String,
    effect: Effect,
    message: Option<String>,
    path_part: String,
    nth: usize,
    times: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Effect {
    Refuse { status: u16, reason: String },
    LoseReply,
    Stall,
    StallReply,
    FailOperation { code: String },
    StallOperation,
    Close { code: u16 },
}

impl Fault {
    fn new(method: impl Into<String>, effect: Effect) -> Self {
        Self {
            method: method.into(),
            effect,
            message: None,
            path_part: String::new(),
            nth: 1,
            times: 1,
        }
    }

    /// The call is not carried out. It gets this HTTP status and reason, such as 503 `backendError`.
    pub fn refuse(method: impl Into<String>, status: u16, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::new(method, Effect::Refuse { status, reason })
    }

    /// The call is carried out, and the connection breaks before the answer.
    pub fn lose_reply(method: impl Into<String>) -> Self {
        Self::new(method, Effect::LoseReply)
    }

    /// The call is held until the fault is lifted. If the client hangs up first, it has no effect.
    pub fn stall(method: impl Into<String>) -> Self {
        Self::new(method, Effect::Stall)
    }

    /// The call is carried out at once, and its answer is held until the fault is lifted.
    pub fn stall_reply(method: impl Into<String>) -> Self {
        Self::new(method, Effect::StallReply)
    }

    /// The call is accepted, and its operation ends with this code.
    ///
    /// | To test | Compute | GKE |
    /// |---|---|---|
    /// | No quota | `QUOTA_EXCEEDED` | `QUOTA_EXCEEDED`, `RESOURCE_EXHAUSTED` |
    /// | No capacity | [`stockout`](Self::stockout) | [`stockout`](Self::stockout) |
    /// | Too many changes of one resource | `RESOURCE_OPERATION_RATE_EXCEEDED` | |
    /// | No permission | `PERMISSION_DENIED` | `PERMISSION_DENIED` |
    /// | A missing resource | `RESOURCE_NOT_FOUND` | `NOT_FOUND` |
    /// | A taken name | `RESOURCE_ALREADY_EXISTS` | `ALREADY_EXISTS` |
    /// | An unmet condition | `CONDITION_NOT_MET` | `FAILED_PRECONDITION` |
    /// | A failure at Google | `INTERNAL_ERROR` | `INTERNAL`, `UNAVAILABLE`, `DEADLINE_EXCEEDED` |
    ///
    /// Compute shows any other code as it is. GKE shows `INVALID_ARGUMENT` for one that is in
    /// neither column.
    pub fn fail_operation(method: impl Into<String>, code: impl Into<String>) -> Self {
        Self::new(method, Effect::FailOperation { code: code.into() })
    }

    /// The call is accepted, and its operation runs until the fault is lifted.
    pub fn stall_operation(method: impl Into<String>) -> Self {
        Self::new(method, Effect::StallOperation)
    }

    /// The call is accepted, and its operation fails because the zone has no capacity.
    pub fn stockout(method: impl Into<String>) -> Self {
        Self::fail_operation(method, OperationFailure::STOCKOUT).message(
            "The zone does not have enough resources available to fulfill the request. \
             Try a different zone, or try again later.",
        )
    }

    /// The IAP relay upgrades the connection, and closes it with this code, such as 4033, in place
    /// of its first frame.
    #[doc(hidden)]
    pub fn close(method: impl Into<String>, code: u16) -> Self {
        Self::new(method, Effect::Close { code })
    }

    /// Strikes this many calls in a row.
    pub fn times(mut self, times: usize) -> Self {
        self.times = times;
        self
    }

    /// Strikes every call until it is lifted.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }

    /// Starts at the `nth` matching call after the injection, counting from 1.
    pub fn nth(mut self, nth: usize) -> Self {
        self.nth = nth;
        self
    }

    /// Matches only calls whose URL path contains `part`, such as a zone.
    pub fn path_containing(mut self, part: impl Into<String>) -> Self {
        self.path_part = part.into();
        self
    }

    /// Sets the message of a refusal or a failed operation. Other faults have none.
    pub fn message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into());
        self
    }

    fn needs_operation(&self) -> bool {
        matches!(
            self.effect,
            Effect::FailOperation { .. } | Effect::StallOperation
        )
    }

    fn can_say_something(&self) -> bool {
        matches!(
            self.effect,
            Effect::Refuse { .. } | Effect::FailOperation { .. } | Effect::Close { .. }
        )
    }

    fn needs_relay(&self) -> bool {
        matches!(self.effect, Effect::Close { .. })
    }

    fn matches(&self, method: &str, path: &str, starts_operation: bool) -> bool {
        (self.method == ANY_METHOD || self.method == method)
            && path.contains(&self.path_part)
            && (starts_operation || !self.needs_operation())
            && (iap::has_method(method) || !self.needs_relay())
    }

    /// Why this fault could never strike as written.
    fn flaw(&self, routes: &Routes) -> Option<&'static str> {
        let route = routes.named(&self.method);
        let is_relay = iap::has_method(&self.method);
        if route.is_none() && !is_relay && self.method != ANY_METHOD {
            Some("the emulator has no such method; names look like compute.instances.insert")
        } else if self.needs_operation()
            && (is_relay || route.is_some_and(|route| !route.starts_operation))
        {
            Some("the method starts no operation")
        } else if self.needs_relay() && route.is_some() {
            Some("only iap.connect and iap.reconnect have close codes")
        } else if matches!(self.effect, Effect::Close { code: ..1000 | 5000.. }) {
            Some("a close code must be from 1000 to 4999")
        } else if self.message.is_some() && !self.can_say_something() {
            Some("a stall or a lost reply shows no message")
        } else if self.nth == 0 {
            Some("calls are counted from 1")
        } else if matches!(self.effect, Effect::Refuse { status: ..400 | 600.., .. }) {
            Some("the status of a refusal must be from 400 to 599")
        } else {
            None
        }
    }
}

/// A fault that is in force. Dropping this handle leaves it in force.
#[derive(Clone, Debug)]
pub struct InjectedFault(Arc<Injection>);

#[derive(Debug)]
struct Injection {
    fault: Fault,
    strikes: watch::Sender<usize>,
    lifted: CancellationToken,
}

impl InjectedFault {
    /// How many calls it has struck.
    pub fn strikes(&self) -> usize {
        *self.0.strikes.borrow()
    }

    /// Waits, without a deadline, until it has struck a call.
    pub async fn struck(&self) {
        // The sender is in `self`, so the channel cannot close.
        let _ = self
            .0
            .strikes
            .subscribe()
            .wait_for(|count| *count > 0)
            .await;
    }

    /// Ends the fault, and lets whatever it has stalled go on.
    pub fn lift(&self) {
        self.0.lifted.cancel();
    }
}

/// A fault's hold on one call.
#[derive(Clone, Debug)]
pub(crate) struct Strike(Arc<Injection>);

impl Strike {
    pub(crate) fn effect(&self) -> &Effect {
        &self.0.fault.effect
    }

    pub(crate) fn message(&self) -> &str {
        let message = self.0.fault.message.as_deref();
        message.unwrap_or("A fault was injected into the emulator.")
    }

    /// Wakes those who wait in [`InjectedFault::struck`].
    pub(crate) fn announce(&self) {
        self.0.strikes.send_modify(|count| *count += 1);
    }

    pub(crate) async fn lifted(&self) {
        self.0.lifted.cancelled().await;
    }
}

#[derive(Debug, Default)]
pub(crate) struct Faults(Mutex<Vec<Armed>>);

#[derive(Debug)]
struct Armed {
    injection: Arc<Injection>,
    calls_seen: usize,
    strikes_left: usize,
}

impl Faults {
    pub(crate) fn inject(&self, fault: Fault, routes: &Routes) -> Result<InjectedFault> {
        if let Some(flaw) = fault.flaw(routes) {
            let message = format!("cannot inject a fault into {:?}: {flaw}", fault.method);
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let injection = Arc::new(Injection {
            fault,
            strikes: watch::Sender::new(0),
            lifted: CancellationToken::new(),
        });
        lock(&self.0).push(Armed {
            injection: injection.clone(),
            calls_seen: 0,
            strikes_left: injection.fault.times,
        });
        Ok(InjectedFault(injection))
    }

    /// Counts a call, and gives the fault that strikes it.
    pub(crate) fn strike(
        &self,
        method: &str,
        path: &str,
        starts_operation: bool,
    ) -> Option<Strike> {
        let mut faults = lock(&self.0);
        faults.retain(|armed| armed.strikes_left > 0 && !armed.injection.lifted.is_cancelled());
        let mut strike = None;
        for armed in faults.iter_mut() {
            let fault = &armed.injection.fault;
            if !fault.matches(method, path, starts_operation) {
                continue;
            }
            armed.calls_seen += 1;
            if strike.is_none() && armed.calls_seen >= fault.nth {
                armed.strikes_left -= 1;
                strike = Some(Strike(armed.injection.clone()));
            }
        }
        strike
    }
}
