//! Many reads, each made once and several at a time.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use futures_util::{StreamExt, stream};

/// Enough to hide the round trips, and far below Google's limits on reads.
const AT_ONCE: usize = 16;

/// Reads each distinct key once. The answer has every key.
pub(crate) async fn read_each<K, V, F>(keys: HashSet<K>, read: impl Fn(K) -> F) -> HashMap<K, V>
where
    K: Clone + Eq + Hash,
    F: Future<Output = V>,
{
    let mut reads = Vec::with_capacity(keys.len());
    for key in keys {
        let answer = read(key.clone());
        reads.push(async move { (key, answer.await) });
    }
    stream::iter(reads)
        .buffer_unordered(AT_ONCE)
        .collect()
        .await
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn reads_overlap_up_to_the_bound() {
        let started = Instant::now();
        let doubled = read_each((0..3 * AT_ONCE).collect(), |key| async move {
            sleep(Duration::from_secs(1)).await;
            key * 2
        })
        .await;
        assert_eq!(started.elapsed(), Duration::from_secs(3));
        assert_eq!((doubled.len(), doubled[&7]), (3 * AT_ONCE, 14));
    }
}
