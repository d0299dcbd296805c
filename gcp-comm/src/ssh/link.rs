//! The stream under a session, which notices when the other end has gone silent.
//!
//! russh sends the keep-alives, but cannot hold their deadline: its timer stands still while a
//! write is stuck, and its idle timer runs on while our own reader is the slow one. Here only
//! the time spent waiting for the network counts, and not that in which a bastion's connection
//! was held up on our side.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use gcp_types::GoDuration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::holdup::{Carriers, Holdups};
use super::read_ahead::ReadAhead;
use crate::{Duplex, PublicKey};

/// How much the server may send on a channel unasked. russh tops it up only when half is used,
/// so this keeps at least OpenSSH's 2 MiB open.
pub(super) const WINDOW: u32 = 4 << 20;

/// What a [`Link`] shares with the session that runs over it.
#[derive(Debug, Default)]
pub(super) struct LinkState {
    /// Fires when the link is gone. Firing it cuts the link.
    pub(super) ended: CancellationToken,
    /// The key that the server showed, once it has been accepted.
    pub(super) host_key: OnceLock<PublicKey>,
    longest_silence: OnceLock<Duration>,
    cause_of_end: OnceLock<String>,
    holdups: Arc<Holdups>,
    carriers: OnceLock<Carriers>,
}

impl LinkState {
    /// Tells the dial under way that its stream runs through this link.
    pub(super) fn announce_as_carrier(&self) {
        self.carriers().announce(&self.holdups);
    }

    fn carriers(&self) -> &Carriers {
        self.carriers.get_or_init(Carriers::default)
    }

    /// Starts the watch. Before the login there are no keep-alives, so silence means nothing.
    pub(super) fn allow_silence_of(&self, limit: Duration) {
        self.longest_silence.get_or_init(|| limit);
    }

    /// The first cause stands, since the others follow from it.
    pub(super) fn note_cause_of_end(&self, cause: impl ToString) {
        self.cause_of_end.get_or_init(|| cause.to_string());
    }

    pub(super) fn cause_of_end(&self) -> &str {
        let cause = self.cause_of_end.get();
        cause.map_or("the guest closed it", String::as_str)
    }
}

pub(super) struct Link {
    stream: ReadAhead,
    state: Arc<LinkState>,
    cut: Pin<Box<WaitForCancellationFutureOwned>>,
    read_timer: Option<Timer>,
    write_timer: Option<Timer>,
}

/// A limit that stands still while the link's carriers are held up.
struct Timer {
    sleep: Pin<Box<Sleep>>,
    allowed_for: Duration,
}

impl Timer {
    fn new(limit: Duration, carriers: &Carriers) -> Self {
        Self {
            sleep: Box::pin(sleep(limit)),
            allowed_for: carriers.held_up(),
        }
    }

    fn poll(&mut self, limit: Duration, carriers: &Carriers, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.sleep.as_mut().poll(cx));
            let held_up = carriers.held_up();
            let owed = held_up.saturating_sub(self.allowed_for);
            if owed.is_zero() {
                return Poll::Ready(());
            }
            self.allowed_for = held_up;
            // Carriers inside each other may be held up at the same time.
            self.sleep.set(sleep(owed.min(limit)));
        }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
}

impl Link {
    pub(super) fn new(stream: Box<dyn Duplex>, carriers: Carriers, state: &Arc<LinkState>) -> Self {
        state.carriers.get_or_init(|| carriers);
        Self {
            stream: ReadAhead::new(stream),
            state: Arc::clone(state),
            cut: Box::pin(state.ended.clone().cancelled_owned()),
            read_timer: None,
            write_timer: None,
        }
    }

    fn watch<T>(
        &mut self,
        direction: Direction,
        cx: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut dyn Duplex>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let timer = match direction {
            Direction::Read => &mut self.read_timer,
            Direction::Write => &mut self.write_timer,
        };
        let polled = poll(Pin::new(&mut self.stream), cx);
        self.state.holdups.note_poll(polled.is_ready());
        if let Poll::Ready(result) = polled {
            *timer = None;
            return Poll::Ready(result.inspect_err(|error| self.state.note_cause_of_end(error)));
        }
        if self.cut.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let Some(&limit) = self.state.longest_silence.get() else {
            return Poll::Pending;
        };
        let carriers = self.state.carriers();
        let timer = timer.get_or_insert_with(|| Timer::new(limit, carriers));
        ready!(timer.poll(limit, carriers, cx));
        let cause = format!("the guest was silent for {}", GoDuration::from(limit));
        self.state.note_cause_of_end(cause);
        self.state.ended.cancel();
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // A connection that is gone holds nobody up.
        self.state.holdups.note_poll(false);
        self.state.ended.cancel();
    }
}

impl AsyncRead for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.watch(Direction::Read, cx, |io, cx| io.poll_read(cx, buffer))
    }
}

impl AsyncWrite for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.watch(Direction::Write, cx, |io, cx| io.poll_write(cx, bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watch(Direction::Write, cx, |io, cx| io.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.watch(Direction::Write, cx, |io, cx| io.poll_shutdown(cx))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
    use tokio::time::Instant;

    use super::*;

    const LIMIT: Duration = Duration::from_secs(10);

    fn watched_link() -> (Link, DuplexStream) {
        watched_link_through(Carriers::default())
    }

    fn watched_link_through(carriers: Carriers) -> (Link, DuplexStream) {
        let (ours, theirs) = tokio::io::duplex(4);
        let state = Arc::<LinkState>::default();
        state.allow_silence_of(LIMIT);
        (Link::new(Box::new(ours), carriers, &state), theirs)
    }

    #[tokio::test(start_paused = true)]
    async fn a_carrier_that_is_gone_excuses_no_silence() {
        let (mut carrier, _theirs) = watched_link();
        let ((), carriers) = Carriers::of(async { carrier.state.announce_as_carrier() }).await;
        carrier.shutdown().await.unwrap();
        drop(carrier);
        tokio::time::sleep(LIMIT).await;
        assert_eq!(carriers.held_up(), Duration::ZERO);
    }

    #[tokio::test(start_paused = true)]
    async fn a_stuck_write_fails_at_the_limit() {
        let (mut link, _theirs) = watched_link();
        let start = Instant::now();
        link.write_all(b"too long to fit").await.unwrap_err();
        assert_eq!(start.elapsed(), LIMIT);
        assert_eq!(link.state.cause_of_end(), "the guest was silent for 10s");
    }

    #[tokio::test(start_paused = true)]
    async fn time_in_which_we_did_not_listen_is_not_silence() {
        let (mut link, mut theirs) = watched_link();
        let (read, _) = tokio::join!(link.read_u8(), theirs.write_u8(1));
        assert_eq!(read.unwrap(), 1);
        tokio::time::sleep(LIMIT * 3).await;

        let start = Instant::now();
        link.read_u8().await.unwrap_err();
        assert_eq!(start.elapsed(), LIMIT);
    }

    #[tokio::test(start_paused = true)]
    async fn the_limit_stands_still_only_while_a_carrier_is_held_up() {
        let bastion = LinkState::default();
        let ((), carriers) = Carriers::of(async { bastion.announce_as_carrier() }).await;
        let (mut link, _theirs) = watched_link_through(carriers);
        let (start, holdup) = (Instant::now(), LIMIT * 7 / 2);
        let hold_up = async {
            bastion.holdups.note_poll(true);
            sleep(holdup).await;
            bastion.holdups.note_poll(false);
        };
        tokio::join!(link.read_u8(), hold_up).0.unwrap_err();
        assert_eq!(start.elapsed(), holdup + LIMIT);
    }
}
