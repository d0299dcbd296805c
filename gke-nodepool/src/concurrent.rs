//! Many reads, each made once and several at a time.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use futures_util::{StreamExt, stream};
use tokio::sync::OnceCell;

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

/// Reads each key at most once, however many ask and whenever they do.
#[derive(Debug)]
pub(crate) struct SharedReads<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K: Eq + Hash, V: Clone> SharedReads<K, V> {
    pub(crate) async fn get(&self, key: K, read: impl Future<Output = V>) -> V {
        let cell = {
            let mut cells = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(cells.entry(key).or_default())
        };
        cell.get_or_init(|| read).await.clone()
    }
}

impl<K, V> Default for SharedReads<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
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
