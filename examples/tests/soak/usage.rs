//! What this process holds.

use std::fmt;
use std::time::{Duration, Instant};

/// An HTTP client closes an idle connection within 180 s, so only a leak outlasts this.
const PATIENCE: Duration = Duration::from_secs(200);

pub(crate) struct Usage {
    /// Anonymous memory, resident or swapped. Code and mapped files do not count.
    pub(crate) memory_kib: u64,
    pub(crate) tasks: usize,
    pub(crate) descriptors: usize,
}

impl Usage {
    pub(crate) fn now() -> Self {
        let totals = std::fs::read_to_string("/proc/self/smaps_rollup").unwrap();
        let kib = |field: &str| -> u64 {
            let line = totals.lines().find_map(|line| line.strip_prefix(field));
            line.unwrap().trim_end_matches("kB").trim().parse().unwrap()
        };
        let runtime = tokio::runtime::Handle::current();
        Self {
            memory_kib: kib("Anonymous:") + kib("Swap:"),
            tasks: runtime.metrics().num_alive_tasks(),
            descriptors: std::fs::read_dir("/proc/self/fd").unwrap().count(),
        }
    }

    /// Waits until no more than these are held, since connections close in the background.
    pub(crate) async fn within(tasks: usize, descriptors: usize) -> Self {
        let started = Instant::now();
        loop {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let usage = Self::now();
            if usage.tasks <= tasks && usage.descriptors <= descriptors {
                return usage;
            }
            assert!(
                started.elapsed() < PATIENCE,
                "{usage}, where {tasks} tasks and {descriptors} descriptors are allowed"
            );
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (memory, tasks, descriptors) = (self.memory_kib, self.tasks, self.descriptors);
        write!(f, "{memory} KiB, {tasks} tasks, {descriptors} descriptors")
    }
}
