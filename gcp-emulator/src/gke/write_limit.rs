//! GKE's quota of writes, which each project has to itself.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::time::Instant;

use crate::Emulator;
use crate::server::ApiError;

#[derive(Debug)]
pub(super) struct WriteLimit {
    writes: usize,
    window: Duration,
    admitted_by_project: HashMap<String, VecDeque<Instant>>,
}

impl WriteLimit {
    pub(super) fn admit(&mut self, project: &str) -> Result<(), ApiError> {
        let admitted = self
            .admitted_by_project
            .entry(project.to_owned())
            .or_default();
        while admitted
            .front()
            .is_some_and(|time| time.elapsed() >= self.window)
        {
            admitted.pop_front();
        }
        if admitted.len() >= self.writes {
            let message = format!(
                "Quota exceeded for quota metric 'Write requests' of service 'container.googleapis.com' for consumer 'project:{project}'."
            );
            return Err(ApiError::new(429, "rateLimitExceeded", message));
        }
        admitted.push_back(Instant::now());
        Ok(())
    }
}

impl Emulator {
    /// From now on, each project may send GKE this many `writes` within any `window`; one more
    /// gets a 429, and is not counted. Google allows 600 a minute. At the start there is no limit.
    #[doc(hidden)]
    pub fn limit_gke_writes(&self, writes: usize, window: Duration) {
        self.shared.world().gke.write_limit = Some(WriteLimit {
            writes,
            window,
            admitted_by_project: HashMap::new(),
        });
    }
}
