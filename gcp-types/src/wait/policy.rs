use std::time::Duration;

use crate::Diagnostics;
use crate::internal::Validate;

/// How calls that fail for a passing reason are tried again.
///
/// Pauses double from `first_pause` to `longest_pause`, each shortened at random by up to half so
/// that many callers spread out.
#[derive(Clone, Debug, PartialEq, Eq, bon::Builder)]
pub struct RetryPolicy {
    /// The pause before the second try. The default is 250 ms.
    #[builder(default = Duration::from_millis(250))]
    pub(crate) first_pause: Duration,
    /// The limit of a pause. The default is 15 s.
    #[builder(default = Duration::from_secs(15))]
    pub(crate) longest_pause: Duration,
    /// No try starts later than this after the first; zero turns retries off. The default is
    /// 3 minutes, since Google's rate limits refill by the minute.
    #[builder(default = Duration::from_secs(180))]
    pub(crate) deadline: Duration,
    /// How long one try may go unanswered. The default is 60 s.
    #[builder(default = Duration::from_secs(60))]
    pub(crate) attempt_timeout: Duration,
}

impl RetryPolicy {
    /// The pause before the second try.
    pub fn first_pause(&self) -> Duration {
        self.first_pause
    }

    /// The limit of a pause.
    pub fn longest_pause(&self) -> Duration {
        self.longest_pause
    }

    /// How long after the first try another may start.
    pub fn deadline(&self) -> Duration {
        self.deadline
    }

    /// How long one try may go unanswered.
    pub fn attempt_timeout(&self) -> Duration {
        self.attempt_timeout
    }
}

impl Default for RetryPolicy {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for RetryPolicy {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.attempt_timeout.is_zero() {
            problems.invalid("attempt_timeout", "no call can be answered in no time");
        }
    }
}
