use std::time::Duration;

use gcp_types::{Diagnostics, GoDuration, Input};

use crate::config::checks::check_timeout;

/// A pause or a time limit as its setter got it, if that was called.
#[derive(Clone, Debug, Default)]
pub(super) struct Length(Option<Input<GoDuration>>);

impl Length {
    pub(super) fn of(length: impl Into<Input<GoDuration>>) -> Self {
        Self(Some(length.into()))
    }

    pub(super) fn get(&self) -> Option<Duration> {
        Some(self.0.as_ref()?.get().copied()?.get())
    }

    pub(super) fn check_pause(&self, field: &str, problems: &mut Diagnostics) {
        problems.check(field, &self.0);
    }

    pub(super) fn check_limit(&self, field: &str, problems: &mut Diagnostics) {
        if let Some(limit) = &self.0 {
            check_timeout(field, limit, problems);
        }
    }
}
