//! Opening a connection: once, or as soon as a booting guest allows.

use std::fmt::Debug;
use std::time::Duration;

use gcp_types::internal::Wait;

use crate::{CancelHandle, Communicator, Error, ErrorKind, Result, Target, async_trait};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

// Since 9.8, OpenSSH charges an address 5 s for each refused login and shuts it out once it
// owes 15 s. Pauses of 0.25, 1, 4, 5, 5... seconds stay below that.
const FIRST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(250);
const LONGEST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

/// A protocol with its options, which opens [`Communicator`]s.
#[async_trait]
pub trait Connector: Debug + Send + Sync {
    /// Makes one attempt to reach `target` by its dialer and to log in.
    ///
    /// # Errors
    ///
    /// The kind decides whether [`connect_when_ready`](ConnectorExt::connect_when_ready) tries
    /// again. It does after [`Unavailable`](ErrorKind::Unavailable),
    /// [`Disconnected`](ErrorKind::Disconnected), [`Timeout`](ErrorKind::Timeout) and
    /// [`Unauthenticated`](ErrorKind::Unauthenticated), which a booting guest causes.
    async fn connect(&self, target: &Target) -> Result<Box<dyn Communicator>>;
}

/// How long to wait for a guest.
#[derive(Clone, Debug, bon::Builder)]
pub struct Patience {
    /// The limit for all attempts together. 5 minutes unless set.
    #[builder(default = Duration::from_secs(300))]
    timeout: Duration,
    /// Ends the wait early.
    #[builder(default = CancelHandle::new())]
    cancel: CancelHandle,
}

impl Default for Patience {
    fn default() -> Self {
        Self::builder().build()
    }
}

/// What every [`Connector`] can do besides.
#[async_trait]
pub trait ConnectorExt: Connector {
    /// Connects to a guest that may still be booting, or may not have our key yet.
    ///
    /// A closed port is tried again within half a second, a refused login within five.
    ///
    /// # Errors
    ///
    /// [`Timeout`](ErrorKind::Timeout), which names the last failure, or
    /// [`Cancelled`](ErrorKind::Cancelled). A failure that waiting cannot cure, such as a wrong
    /// host key, is returned at once.
    async fn connect_when_ready(
        &self,
        target: &Target,
        patience: &Patience,
    ) -> Result<Box<dyn Communicator>> {
        let mut wait = Wait::new(format!("a login to {}", target.host()), patience.timeout)
            .cancelled_by(&patience.cancel)
            .pauses(FIRST_PAUSE, LONGEST_PAUSE);
        let mut pause_after_refusal = FIRST_PAUSE_AFTER_REFUSAL;
        let mut last_failure = None;
        let end = loop {
            let failure = match wait.run(self.connect(target)).await {
                Ok(Ok(communicator)) => return Ok(communicator),
                Ok(Err(failure)) => last_failure.insert(failure),
                Err(end) => break end,
            };
            tracing::debug!(host = target.host(), "not connected: {failure:#}");
            let paused = match failure.kind() {
                ErrorKind::Unavailable | ErrorKind::Disconnected | ErrorKind::Timeout => {
                    wait.pause().await
                }
                // One with a code is Google's answer to the route's credentials, not the guest's.
                ErrorKind::Unauthenticated if failure.reason().is_none() => {
                    let pause = pause_after_refusal;
                    pause_after_refusal = (pause * 4).min(LONGEST_PAUSE_AFTER_REFUSAL);
                    wait.pause_for(pause).await
                }
                _ => return Err(failure.clone()),
            };
            if let Err(end) = paused {
                break end;
            }
        };
        Err(match last_failure {
            Some(failure) if end.kind() == ErrorKind::Timeout => explain(&end, &failure),
            _ => end,
        })
    }
}

impl<C: Connector + ?Sized> ConnectorExt for C {}

/// A bare timeout says nothing of why, so it takes on the last failure's words and advice.
fn explain(timeout: &Error, failure: &Error) -> Error {
    let mut message = format!("{}: {}", timeout.message(), failure.message());
    if let Some(cause) = std::error::Error::source(failure) {
        message = format!("{message}: {cause}");
    }
    let error = Error::new(ErrorKind::Timeout, message);
    match failure.advice() {
        Some(advice) => error.with_advice(advice),
        None => error,
    }
}
