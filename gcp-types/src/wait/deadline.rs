use std::time::Duration;

use tokio::time::Instant;

use crate::{CancelHandle, Error, ErrorKind, GoDuration, Result};

/// One wait, with its deadline, its cancellation and the pauses between its tries.
#[derive(Clone, Debug)]
pub struct Wait {
    awaited: String,
    started: Instant,
    limit: Duration,
    cancel: Option<CancelHandle>,
    next_pause: Duration,
    longest_pause: Duration,
}

impl Wait {
    /// Starts the clock. `awaited` completes "waiting for …" in errors.
    pub fn new(awaited: impl Into<String>, limit: Duration) -> Self {
        Self {
            awaited: awaited.into(),
            started: Instant::now(),
            limit,
            cancel: None,
            next_pause: Duration::from_millis(100),
            longest_pause: Duration::from_secs(2),
        }
    }

    /// Ends the wait when `cancel` fires.
    #[must_use]
    pub fn cancelled_by(mut self, cancel: &CancelHandle) -> Self {
        self.cancel = Some(cancel.clone());
        self
    }

    /// Pauses double from `first` to `longest`; 100 ms to 2 s unless set.
    #[must_use]
    pub fn pauses(mut self, first: Duration, longest: Duration) -> Self {
        // A pause of zero would never grow, and so would spin.
        let shortest = Duration::from_millis(1);
        self.longest_pause = longest.max(shortest);
        self.next_pause = first.clamp(shortest, self.longest_pause);
        self
    }

    /// The time since the wait began.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The time until the deadline.
    pub fn remaining(&self) -> Duration {
        self.limit.saturating_sub(self.elapsed())
    }

    /// Runs `work`, and drops it at the deadline or on cancellation.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = until_cancelled(self.cancel.as_ref()) => Err(self.cancelled()),
            value = work => Ok(value),
            () = tokio::time::sleep(self.remaining()) => Err(self.timed_out()),
        }
    }

    /// Sleeps before the next try, or fails if there should be none.
    pub async fn pause(&mut self) -> Result<()> {
        let pause = self.next_pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.next_pause = self.next_pause.saturating_mul(2).min(self.longest_pause);
        self.pause_for(pause).await
    }

    /// The same with a length that the caller chose.
    pub async fn pause_for(&self, pause: Duration) -> Result<()> {
        if pause >= self.remaining() {
            return self.run(std::future::pending()).await?;
        }
        self.run(tokio::time::sleep(pause)).await
    }

    fn cancelled(&self) -> Error {
        Error::new(
            ErrorKind::Cancelled,
            format!("cancelled while waiting for {}", self.awaited),
        )
    }

    fn timed_out(&self) -> Error {
        let limit = GoDuration::from(self.limit);
        Error::new(
            ErrorKind::Timeout,
            format!("gave up waiting for {} after {limit}", self.awaited),
        )
    }
}

/// Never, without a handle.
async fn until_cancelled(cancel: Option<&CancelHandle>) {
    match cancel {
        Some(cancel) => cancel.cancelled().await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn pauses_double_up_to_their_limit_and_end_at_the_deadline() {
        let mut wait = Wait::new("the VM", 60 * SECOND).pauses(SECOND, 4 * SECOND);
        for full in [SECOND, 2 * SECOND, 4 * SECOND, 4 * SECOND] {
            let before = wait.elapsed();
            wait.pause().await.unwrap();
            let slept = wait.elapsed() - before;
            assert!(
                (full / 2..=full + Duration::from_millis(1)).contains(&slept),
                "{slept:?}"
            );
        }

        let error = loop {
            if let Err(error) = wait.pause().await {
                break error;
            }
        };
        assert_eq!(error.kind(), ErrorKind::Timeout);
        assert_eq!(error.message(), "gave up waiting for the VM after 1m0s");
        assert_eq!(wait.elapsed(), 60 * SECOND);
    }

    #[tokio::test(start_paused = true)]
    async fn cancelling_a_parent_ends_a_wait_without_a_limit() {
        let parent = CancelHandle::new();
        let wait = Wait::new("the VM", Duration::MAX).cancelled_by(&parent.child());

        let (result, ()) = tokio::join!(wait.run(std::future::pending::<()>()), async {
            tokio::time::sleep(SECOND).await;
            parent.cancel();
        });

        assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    }
}
