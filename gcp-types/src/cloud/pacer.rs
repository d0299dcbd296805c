//! Gives calls their turns under a [`RateLimit`], and slows them all when Google refuses one.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Mutex as Queue;
use tokio::time::Instant;

use super::RateLimit;
use crate::{Error, ErrorKind, Result, RetryPolicy};

/// Refusals cut the rate to this share of the limit at the least.
const SLOWEST: f64 = 1.0 / 16.0;
/// Each answered call gives back this share of the limit.
const RECOVERY: f64 = 1.0 / 64.0;
/// Keeps a policy's pause of `Duration::MAX` from overflowing the clock.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

/// Where a call queues. While both lanes have calls waiting, each gets every other turn.
#[derive(Clone, Copy, Debug)]
pub(super) enum Lane {
    Work,
    CleanUp,
}

/// Tokio's locks are first come, first served, so they are the queues. Only the head of each lane
/// queues for `front`, and only its holder has a timer.
#[derive(Debug)]
pub(super) struct Pacer {
    work: Queue<()>,
    clean_up: Queue<()>,
    front: Queue<()>,
    bucket: Mutex<Bucket>,
}

/// Leave to send one request.
#[derive(Debug)]
pub(super) struct Turn<'a> {
    pacer: &'a Pacer,
    round: u64,
}

#[derive(Debug)]
struct Bucket {
    limit: f64,
    burst: f64,
    rate: f64,
    turns: f64,
    /// When `turns` was right. During a pause it is the pause's end, so nothing accrues.
    counted_at: Instant,
    /// Goes up with each pause. Requests that were in flight together cause only one.
    round: u64,
    last_pause: Duration,
    all_pauses: Duration,
}

impl Pacer {
    pub(super) fn new(limit: RateLimit) -> Self {
        let rate = f64::from(limit.per_second);
        let burst = limit.burst.map_or(rate, f64::from);
        Self {
            work: Queue::new(()),
            clean_up: Queue::new(()),
            front: Queue::new(()),
            bucket: Mutex::new(Bucket {
                limit: rate,
                burst,
                rate,
                turns: burst,
                counted_at: Instant::now(),
                round: 0,
                last_pause: Duration::ZERO,
                all_pauses: Duration::ZERO,
            }),
        }
    }

    /// Waits for a turn. Dropping the future gives up the place and uses no turn.
    ///
    /// Only pauses count against `patience`: without them the queue moves, however long it is.
    pub(super) async fn take_turn(&self, lane: Lane, patience: Duration) -> Result<Turn<'_>> {
        let paused_before = self.bucket().time_paused();
        let _head_of_lane = match lane {
            Lane::Work => self.work.lock().await,
            Lane::CleanUp => self.clean_up.lock().await,
        };
        let _front = self.front.lock().await;
        loop {
            let next_turn = {
                let mut bucket = self.bucket();
                let is_paused = bucket.counted_at > Instant::now();
                if is_paused && bucket.all_pauses.saturating_sub(paused_before) > patience {
                    return Err(held_back());
                }
                match bucket.take() {
                    Ok(round) => return Ok(Turn { pacer: self, round }),
                    Err(next_turn) => next_turn,
                }
            };
            tokio::time::sleep_until(next_turn).await;
        }
    }

    fn bucket(&self) -> MutexGuard<'_, Bucket> {
        self.bucket.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Turn<'_> {
    /// Tells the pacer how the request ended.
    pub(super) fn end(self, failure: Option<&Error>, policy: &RetryPolicy) {
        let mut bucket = self.pacer.bucket();
        if bucket.round != self.round {
            return;
        }
        match failure {
            Some(error) if limits_everyone(error) => bucket.back_off(policy),
            Some(error) if error.http_status().is_none_or(|status| status >= 500) => {}
            _ => bucket.recover(),
        }
    }
}

impl Bucket {
    /// The round of the turn that was taken, or else the time of the next.
    fn take(&mut self) -> Result<u64, Instant> {
        let now = Instant::now();
        let Some(elapsed) = now.checked_duration_since(self.counted_at) else {
            return Err(self.counted_at);
        };
        self.turns = (self.turns + elapsed.as_secs_f64() * self.rate).min(self.burst);
        self.counted_at = now;
        let shortfall = Duration::from_secs_f64((1.0 - self.turns).max(0.0) / self.rate);
        if !shortfall.is_zero() {
            return Err(now + shortfall);
        }
        self.turns -= 1.0;
        Ok(self.round)
    }

    fn back_off(&mut self, policy: &RetryPolicy) {
        let pause = (self.last_pause * 2).max(policy.first_pause);
        self.last_pause = pause.min(policy.longest_pause).min(LONGEST_PAUSE);
        self.all_pauses += self.last_pause;
        self.counted_at = Instant::now() + self.last_pause;
        self.rate = (self.rate / 2.0).max(self.limit * SLOWEST);
        // One call tries the water; a burst would only be refused again.
        self.turns = 1.0;
        self.round += 1;
        tracing::debug!(pause = ?self.last_pause, rate = self.rate, "slowing every call");
    }

    fn recover(&mut self) {
        self.last_pause = Duration::ZERO;
        self.rate = (self.rate + self.limit * RECOVERY).min(self.limit);
    }

    /// Without what remains of a pause under way.
    fn time_paused(&self) -> Duration {
        let to_come = self.counted_at.saturating_duration_since(Instant::now());
        self.all_pauses.saturating_sub(to_come)
    }
}

/// A limit on one disk's imaging, one VM's attributes or one cluster's operations says nothing of
/// other calls.
fn limits_everyone(error: &Error) -> bool {
    let reason = error.reason().unwrap_or_default().replace('_', "");
    error.kind() == ErrorKind::RateLimit
        && !reason.eq_ignore_ascii_case("resourceOperationRateExceeded")
        && !["concurrent operations", "guest attribute"]
            .iter()
            .any(|words| error.message().contains(words))
}

fn held_back() -> Error {
    let message = "not sent, since Google keeps refusing this cloud's calls for their rate";
    Error::new(ErrorKind::RateLimit, message)
        .with_advice("lower the cloud's rate limit, or give the retry policy a later deadline")
}
