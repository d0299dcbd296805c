//! How often to ask about an operation. GKE has no call that waits for one.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// The gap between any two polls, which makes 2,400 a minute however many pools are changing.
const GAP: Duration = Duration::from_millis(25);

/// The pause before the next poll of an operation of this age.
///
/// It doubles up to a quarter of a second, and from there is a twelfth of the age. So the end of
/// an operation of 3 s or more is seen at most a twelfth late.
pub(crate) fn poll_pause(age: Duration) -> Duration {
    let early = age.clamp(GAP, Duration::from_millis(250));
    early.max(age / 12).min(Duration::from_secs(10))
}

/// Spaces out the polls of all operations, first come first served.
#[derive(Debug, Default)]
pub(super) struct PollBudget(Mutex<Option<Instant>>);

impl PollBudget {
    pub(super) async fn take_turn(&self) {
        let mut last_poll = self.0.lock().await;
        if let Some(last_poll) = *last_poll {
            sleep_until(last_poll + GAP).await;
        }
        *last_poll = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When an operation of this length is seen to be done, and after how many polls.
    fn noticed(length: Duration) -> (Duration, u32) {
        let (mut age, mut polls) = (Duration::ZERO, 0);
        while age < length {
            age += poll_pause(age);
            polls += 1;
        }
        (age, polls)
    }

    #[test]
    fn the_end_of_an_operation_is_seen_at_most_a_twelfth_late() {
        for length in (3_000..600_000).step_by(37).map(Duration::from_millis) {
            assert!(noticed(length).0 <= length + length / 12, "{length:?}");
        }
    }

    #[test]
    fn long_operations_are_polled_rarely() {
        assert!(noticed(Duration::from_secs(3)).1 <= 16);
        assert!(noticed(Duration::from_secs(3_600)).1 <= 420);
    }

    #[tokio::test(start_paused = true)]
    async fn many_operations_share_one_budget() {
        let (budget, started) = (PollBudget::default(), Instant::now());
        futures_util::future::join_all((0..=40).map(|_| budget.take_turn())).await;
        assert_eq!(started.elapsed(), Duration::from_secs(1));
    }
}
