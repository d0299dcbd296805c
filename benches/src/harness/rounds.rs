//! The order in which contenders run.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::{Runs, measure, sh};
use crate::Result;

/// Longer than any contender's start-up, which is when it needs the processor.
const STAGGER: Duration = Duration::from_millis(700);

/// Whose turn it is, given each contender's number of rounds. Each takes its turn at being first.
pub(crate) fn turns<const N: usize>(rounds: [usize; N]) -> impl Iterator<Item = usize> {
    (0..rounds.into_iter().max().unwrap_or(0)).flat_map(move |round| {
        let order = (round..round + N).map(|turn| turn % N);
        order.filter(move |&contender| round < rounds[contender])
    })
}

/// Overlaps runs that only wait on timers. Each needs an emulator of its own.
pub(crate) async fn side_by_side<T>(
    runs: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    try_join_all((0..).zip(runs).map(|(place, run)| async move {
        tokio::time::sleep(STAGGER * place).await;
        run.await
    }))
    .await
}

/// One piece of work, and each contender's shell line for it.
pub(crate) struct Race<const N: usize> {
    /// Untimed, before each run.
    pub(crate) reset: String,
    /// Untimed, after each run. It fails unless the work was done.
    pub(crate) check: String,
    /// Name, line and number of rounds.
    pub(crate) contenders: [(&'static str, String, usize); N],
}

impl<const N: usize> Race<N> {
    /// Runs one contender at a time.
    pub(crate) async fn run(&self) -> Result<[Runs; N]> {
        let contenders = self.contenders.each_ref();
        let mut runs = contenders.map(|(name, ..)| Runs::of(name));
        for turn in turns(contenders.map(|(.., rounds)| *rounds)) {
            let (_, line, _) = contenders[turn];
            sh(&self.reset).await?;
            runs[turn].push(measure(line).await?);
            sh(&self.check).await?;
        }
        Ok(runs)
    }
}
