//! Bounds on the work that runs at once, which stuck work cannot use up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::ClusterId;

/// Each holds one cluster's pools in memory.
const SURVEYS: usize = 8;
const PASSES: usize = 32;
const PASSES_PER_CLUSTER: usize = 8;

/// Work that takes longer is stuck or retrying. It carries on, but gives its place to the next.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) struct Workers {
    surveys: Semaphore,
    passes: Semaphore,
    clusters: Mutex<HashMap<ClusterId, Weak<Semaphore>>>,
}

impl Workers {
    pub(super) fn new() -> Self {
        Self {
            surveys: Semaphore::new(SURVEYS),
            passes: Semaphore::new(PASSES),
            clusters: Mutex::default(),
        }
    }

    pub(super) async fn survey<F: Future>(&self, work: impl FnOnce() -> F) -> F::Output {
        holding(self.surveys.acquire().await, work).await
    }

    /// A cluster's passes queue among themselves first, so a long queue delays no other cluster.
    pub(super) async fn pass<F: Future>(
        &self,
        cluster: &ClusterId,
        work: impl FnOnce() -> F,
    ) -> F::Output {
        let queue = self.queue_of(cluster);
        let places = (queue.acquire().await, self.passes.acquire().await);
        holding(places, work).await
    }

    fn queue_of(&self, cluster: &ClusterId) -> Arc<Semaphore> {
        let mut clusters = self.clusters.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(queue) = clusters.get(cluster).and_then(Weak::upgrade) {
            return queue;
        }
        clusters.retain(|_, queue| queue.strong_count() > 0);
        let queue = Arc::new(Semaphore::new(PASSES_PER_CLUSTER));
        clusters.insert(cluster.clone(), Arc::downgrade(&queue));
        queue
    }
}

/// The work's future is large, so it is made only now: thousands may be waiting for a place.
async fn holding<F: Future>(place: impl Sized, work: impl FnOnce() -> F) -> F::Output {
    let mut work = Box::pin(work());
    if let Ok(output) = timeout(PATIENCE, &mut work).await {
        return output;
    }
    drop(place);
    work.await
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures_util::future::join_all;
    use tokio::time::Instant;

    use super::*;

    /// How long a pass in `cluster` waits behind 20 stuck ones in the cluster "stuck".
    async fn wait_in(cluster: &str) -> Duration {
        let id = |name| format!("projects/demo-project/locations/us-central1/clusters/{name}");
        let [stuck, own] = ["stuck", cluster].map(|name| id(name).parse().unwrap());
        let (workers, started) = (Workers::new(), Instant::now());
        tokio::select! {
            biased;
            _ = join_all((0..20).map(|_| workers.pass(&stuck, pending::<()>))) => unreachable!(),
            () = workers.pass(&own, || ready(())) => started.elapsed(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn stuck_passes_delay_their_own_cluster_briefly_and_others_not_at_all() {
        assert_eq!(wait_in("stuck").await, 2 * PATIENCE);
        assert_eq!(wait_in("other").await, Duration::ZERO);
    }
}
