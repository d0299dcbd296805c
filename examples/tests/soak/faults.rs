//! Faults in a form that can be drawn at random, and sent to the emulator's process.

use std::time::Duration;

use fastrand::Rng;
use gcp_emulator::Fault;
use serde::{Deserialize, Serialize};

const ANY_METHOD: &str = "*";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Effect {
    Outage,
    RateLimit,
    Forbidden,
    LostReply,
    FailedOperation,
    Stockout,
    Stall,
    StalledReply,
    StalledOperation,
}

impl Effect {
    pub(crate) const ALL: [Self; 9] = [
        Self::Outage,
        Self::RateLimit,
        Self::Forbidden,
        Self::LostReply,
        Self::FailedOperation,
        Self::Stockout,
        Self::Stall,
        Self::StalledReply,
        Self::StalledOperation,
    ];

    pub(crate) fn is_stall(self) -> bool {
        matches!(
            self,
            Self::Stall | Self::StalledReply | Self::StalledOperation
        )
    }

    fn needs_operation(self) -> bool {
        matches!(
            self,
            Self::FailedOperation | Self::Stockout | Self::StalledOperation
        )
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub(crate) effect: Effect,
    method: String,
    nth: usize,
    times: usize,
    /// How long a stall holds.
    pub(crate) hold: Duration,
}

impl Trouble {
    /// Strikes the next call of `method`.
    pub(crate) fn once(effect: Effect, method: &str) -> Self {
        Self {
            effect,
            method: method.to_owned(),
            nth: 1,
            times: 1,
            hold: Duration::from_millis(40),
        }
    }

    /// Strikes one of the next `calls` calls, of which about a fifth start an operation.
    pub(crate) fn among(calls: usize, effect: Effect, rng: &mut Rng) -> Self {
        let candidates = match effect.needs_operation() {
            true => calls.div_ceil(5),
            false => calls,
        };
        Self {
            nth: rng.usize(1..=candidates),
            ..Self::once(effect, ANY_METHOD)
        }
    }

    pub(crate) fn lasting(self) -> Self {
        let times = usize::MAX;
        Self { times, ..self }
    }

    pub(crate) fn holding(self, hold: Duration) -> Self {
        Self { hold, ..self }
    }

    pub(crate) fn to_fault(&self, project: &str) -> Fault {
        let method = &self.method;
        let fault = match self.effect {
            Effect::Outage => Fault::refuse(method, 503, "backendError"),
            Effect::RateLimit => Fault::refuse(method, 429, "rateLimitExceeded"),
            Effect::Forbidden => Fault::refuse(method, 403, "forbidden"),
            Effect::LostReply => Fault::lose_reply(method),
            Effect::FailedOperation => Fault::fail_operation(method, "INTERNAL_ERROR"),
            Effect::Stockout => Fault::stockout(method),
            Effect::Stall => Fault::stall(method),
            Effect::StalledReply => Fault::stall_reply(method),
            Effect::StalledOperation => Fault::stall_operation(method),
        };
        let fault = fault.nth(self.nth).times(self.times);
        // These name no project in their paths, so they strike whichever build calls next.
        if method.starts_with("iap.") || method.starts_with("oslogin.") {
            return fault;
        }
        fault.path_containing(project)
    }
}

pub(crate) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
