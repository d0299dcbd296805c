//! When to come back.

use std::time::Duration;

use gcp_types::ErrorKind;

use super::desired::DEFAULT_INTERVAL;

const SHORTEST: Duration = Duration::from_millis(250);
const MINUTE: Duration = Duration::from_secs(60);

/// From half to one and a half times the interval. Zero stands for the default.
pub(super) fn at_rest(interval: Duration) -> Duration {
    let interval = or_default(interval);
    (interval / 2).saturating_add(part_of(interval))
}

/// A sick pool may recover by itself, so it is not left for a whole interval.
pub(super) fn while_unhealthy(interval: Duration) -> Duration {
    at_rest(unhealthy_interval(interval))
}

pub(super) fn unhealthy_interval(interval: Duration) -> Duration {
    or_default(interval).min(MINUTE)
}

/// The end of an operation is seen about an eighth of its length late, and a minute at most.
pub(super) fn while_running(age: Duration) -> Duration {
    jittered((age / 8).min(MINUTE))
}

pub(super) fn while_waiting(setbacks: u32) -> Duration {
    jittered(doubled(SHORTEST, setbacks).min(MINUTE / 2))
}

pub(super) fn after_failure(kind: ErrorKind, setbacks: u32) -> Duration {
    jittered(match kind {
        ErrorKind::Quota | ErrorKind::Stockout => doubled(MINUTE, setbacks).min(10 * MINUTE),
        _ => doubled(SHORTEST, setbacks).min(2 * MINUTE),
    })
}

fn or_default(interval: Duration) -> Duration {
    match interval.is_zero() {
        true => DEFAULT_INTERVAL,
        false => interval,
    }
}

fn doubled(first: Duration, setbacks: u32) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(setbacks.saturating_sub(1)))
}

/// Up to a quarter less, so that pools which failed together do not come back together.
fn jittered(pause: Duration) -> Duration {
    (pause - part_of(pause / 4)).max(SHORTEST)
}

fn part_of(whole: Duration) -> Duration {
    whole / 1024 * fastrand::u32(..=1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_back_off_from_a_quarter_second_to_two_minutes() {
        assert_eq!(after_failure(ErrorKind::Other, 1), SHORTEST);
        let fifth = after_failure(ErrorKind::Other, 5);
        assert!((12 * SHORTEST..=16 * SHORTEST).contains(&fifth));
        let last = after_failure(ErrorKind::Other, u32::MAX);
        assert!((MINUTE * 3 / 2..=2 * MINUTE).contains(&last));
        assert!(after_failure(ErrorKind::Quota, 1) >= MINUTE * 3 / 4);
    }

    #[test]
    fn any_interval_is_spread_around_its_value() {
        let pauses: Vec<_> = (0..100).map(|_| at_rest(10 * MINUTE)).collect();
        let range = 5 * MINUTE..=15 * MINUTE;
        assert!(pauses.iter().all(|pause| range.contains(pause)));
        assert!(pauses.iter().any(|pause| *pause != pauses[0]));
        assert!(at_rest(Duration::MAX) >= Duration::MAX / 2);
    }
}
