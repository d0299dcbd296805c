//! Time in which a connection stood still because one of our own readers was behind.
//!
//! russh cannot hold back one channel, so it stops listening to all of them. A session that runs
//! inside one of those channels hears nothing then, through no fault of its guest.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// Shorter gaps are the ordinary work on a packet, of which a busy connection has no end.
const SHORTEST: Duration = Duration::from_millis(10);

tokio::task_local! {
    /// Dialers hand out plain streams and may wrap each other's, so this goes beside them.
    static FOUND: RefCell<Carriers>;
}

/// How long one connection has not been listening to the network.
#[derive(Debug, Default)]
pub(super) struct Holdups(Mutex<Record>);

#[derive(Debug, Default)]
struct Record {
    past: Duration,
    away_since: Option<Instant>,
}

impl Record {
    fn total(&self) -> Duration {
        let gap = self.away_since.map(|since| since.elapsed());
        self.past + gap.filter(|gap| *gap >= SHORTEST).unwrap_or_default()
    }
}

impl Holdups {
    /// Notes a read or write. After one that `is_done`, nobody listens until the next.
    pub(super) fn note_poll(&self, is_done: bool) {
        let mut record = self.record();
        record.past = record.total();
        record.away_since = is_done.then(Instant::now);
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The SSH connections that a stream runs through.
#[derive(Clone, Debug, Default)]
pub(super) struct Carriers(Vec<Arc<Holdups>>);

impl Carriers {
    /// Runs `dial`, and finds the carriers of the stream that it opens.
    pub(super) async fn of<T>(dial: impl Future<Output = T>) -> (T, Self) {
        let find = async { (dial.await, FOUND.with(RefCell::take)) };
        FOUND.scope(RefCell::default(), find).await
    }

    /// Tells the dial under way that it runs through `connection`, which runs through these.
    pub(super) fn announce(&self, connection: &Arc<Holdups>) {
        let all = self.0.iter().chain([connection]).cloned();
        // A dial that is not for an SSH session has nobody to tell.
        let _ = FOUND.try_with(|found| found.borrow_mut().0.extend(all));
    }

    /// The sum of their holdups so far.
    pub(super) fn held_up(&self) -> Duration {
        self.0.iter().map(|each| each.record().total()).sum()
    }
}
