//! Opening a connection: once, or as soon as a booting guest allows.

use std::fmt::Debug;
use std::time::Duration;

use gcp_types::Diagnostics;
use gcp_types::internal::{Validate, Wait};
use tokio::time::Instant;

use crate::{CancelHandle, Communicator, Error, ErrorKind, Result, Target, async_trait};

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

// Since 9.8, OpenSSH charges an address 5 s for each connection that ends in a refusal, and shuts
// it out once it owes more than 15 s. Pauses of 0.25, 1, 4, 5, 5... seconds stay below that.
const FIRST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(250);
const LONGEST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);

/// The [`reason`](Error::reason) of a refused login that the server does not hold against us.
pub(crate) const FREE_REFUSAL: &str = "refused-without-penalty";
const LONGEST_PAUSE_AFTER_FREE_REFUSAL: Duration = Duration::from_secs(1);

/// Packer pauses this long after a refused login.
const TIME_PER_ATTEMPT: Duration = Duration::from_secs(7);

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

    /// Like [`connect`](Self::connect), but may repeat a refused login on the same connection for
    /// up to `linger`, where that is cheaper than a new connection.
    ///
    /// [`connect_when_ready`](ConnectorExt::connect_when_ready) calls this with the time that it
    /// would otherwise pause after a refusal. By default it does not linger.
    async fn connect_lingering(
        &self,
        target: &Target,
        linger: Duration,
    ) -> Result<Box<dyn Communicator>> {
        let _ = linger;
        self.connect(target).await
    }
}

/// How long to wait for a guest.
#[derive(Clone, Debug, bon::Builder)]
pub struct Patience {
    /// The limit for all attempts together. 5 minutes unless set.
    #[builder(default = Duration::from_secs(300))]
    timeout: Duration,
    /// Gives up after this many refused logins. No limit but the timeout unless set.
    ///
    /// Refusals count at most once in 7 seconds, which is Packer's pace, so 10 attempts last a
    /// good minute however fast we try. Other failures do not count.
    handshake_attempts: Option<u32>,
    /// After the first login, disconnects, waits this long and connects again with a fresh
    /// timeout. This is for a guest that restarts, or restarts its server, soon after it is up.
    #[builder(default)]
    pause_before_connecting: Duration,
    /// Ends the wait early.
    #[builder(name = cancelled_by, default = CancelHandle::new(), with = |cancel: &CancelHandle| cancel.clone())]
    cancel: CancelHandle,
}

impl Default for Patience {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Patience {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.handshake_attempts == Some(0) {
            problems.invalid("handshake_attempts", "must be at least 1, or be left unset");
        }
    }
}

/// What every [`Connector`] can do besides.
#[async_trait]
pub trait ConnectorExt: Connector {
    /// Connects to a guest that may still be booting, or may not have our key yet.
    ///
    /// A closed port is tried again within half a second. A refused SSH key is offered again about
    /// every second, any other refused login within five.
    ///
    /// # Errors
    ///
    /// [`Timeout`](ErrorKind::Timeout), which names the last failure,
    /// [`Unauthenticated`](ErrorKind::Unauthenticated) when the attempts are used up, or
    /// [`Cancelled`](ErrorKind::Cancelled). A failure that waiting cannot cure, such as a wrong
    /// host key, is returned at once.
    async fn connect_when_ready(
        &self,
        target: &Target,
        patience: &Patience,
    ) -> Result<Box<dyn Communicator>> {
        let mut problems = Diagnostics::new();
        problems.check("patience", patience);
        problems.finish(|| Some(()))?;

        let first = keep_trying(self, target, patience).await?;
        if patience.pause_before_connecting.is_zero() {
            return Ok(first);
        }
        first.close().await;
        drop(first);
        let awaited = format!("the pause before connecting to {}", target.host());
        Wait::new(awaited, Duration::MAX)
            .cancelled_by(&patience.cancel)
            .run(tokio::time::sleep(patience.pause_before_connecting))
            .await?;
        keep_trying(self, target, patience).await
    }
}

impl<C: Connector + ?Sized> ConnectorExt for C {}

async fn keep_trying(
    connector: &(impl Connector + ?Sized),
    target: &Target,
    patience: &Patience,
) -> Result<Box<dyn Communicator>> {
    let mut wait = Wait::new(format!("a login to {}", target.host()), patience.timeout)
        .cancelled_by(&patience.cancel)
        .pauses(FIRST_PAUSE, LONGEST_PAUSE);
    let mut refusals = Refusals::new();
    let mut last_failure = None;
    let end = loop {
        // A refusal that is still lingering at the deadline would go unreported.
        let linger = refusals.next_pause.min(wait.remaining() / 2);
        let started = Instant::now();
        let failure = match wait.run(connector.connect_lingering(target, linger)).await {
            Ok(Ok(communicator)) => return Ok(communicator),
            Ok(Err(failure)) => last_failure.insert(failure),
            Err(end) => break end,
        };
        tracing::debug!(host = target.host(), "not connected: {failure:#}");
        let paused = match failure.kind() {
            ErrorKind::Unavailable | ErrorKind::Disconnected | ErrorKind::Timeout => {
                wait.pause().await
            }
            // Any other reason is Google's answer to the route's credentials, not the guest's.
            ErrorKind::Unauthenticated if matches!(failure.reason(), None | Some(FREE_REFUSAL)) => {
                let pause = refusals.note(failure);
                if let Some(limit) = patience.handshake_attempts.filter(|&n| refusals.reach(n)) {
                    let action = format!("giving up at handshake attempt {limit}");
                    return Err(failure.clone().context(action));
                }
                wait.pause_for(pause.saturating_sub(started.elapsed()))
                    .await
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

/// The refused logins of one wait.
struct Refusals {
    next_pause: Duration,
    last: Option<Instant>,
    /// How long they have gone on. A longer gap than one attempt's counts as one attempt.
    lasted: Duration,
}

impl Refusals {
    fn new() -> Self {
        Self {
            next_pause: FIRST_PAUSE_AFTER_REFUSAL,
            last: None,
            lasted: Duration::ZERO,
        }
    }

    /// Returns the time from the start of the refused attempt to the start of the next.
    fn note(&mut self, refusal: &Error) -> Duration {
        if let Some(last) = self.last.replace(Instant::now()) {
            self.lasted += last.elapsed().min(TIME_PER_ATTEMPT);
        }
        let pause = self.next_pause;
        self.next_pause = (pause * 4).min(LONGEST_PAUSE_AFTER_REFUSAL);
        match refusal.reason() {
            Some(FREE_REFUSAL) => pause.min(LONGEST_PAUSE_AFTER_FREE_REFUSAL),
            _ => pause,
        }
    }

    fn reach(&self, attempts: u32) -> bool {
        self.lasted >= TIME_PER_ATTEMPT * attempts.saturating_sub(1)
    }
}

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
