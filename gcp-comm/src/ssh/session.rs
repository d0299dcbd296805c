//! A logged-in session: its channels, its end, and the errors that tell of that end.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{Handle, Msg};
use russh::{Channel, Disconnect};
use tokio_util::task::TaskTracker;

use super::handshake::Listener;
use super::link::LinkState;
use crate::{Error, ErrorKind, GuestOs, Result};

const LONGEST_FAREWELL: Duration = Duration::from_secs(2);

pub(super) struct Session {
    pub(super) handle: Handle<Listener>,
    pub(super) link: Arc<LinkState>,
    pub(super) address: String,
    pub(super) forwards_agent: bool,
    pub(super) guest_os: GuestOs,
    tidying: TaskTracker,
}

impl Session {
    pub(super) fn new(
        handle: Handle<Listener>,
        link: Arc<LinkState>,
        address: String,
        forwards_agent: bool,
        guest_os: GuestOs,
    ) -> Self {
        Self {
            handle,
            link,
            address,
            forwards_agent,
            guest_os,
            tidying: TaskTracker::new(),
        }
    }

    pub(super) async fn open_channel(&self) -> Result<Channel<Msg>> {
        let mut answer = self.handle.channel_open_session().await;
        // OpenSSH counts a channel that has just closed until it has answered what came with it.
        if matches!(answer, Err(russh::Error::ChannelOpenFailure(_))) {
            answer = self.handle.channel_open_session().await;
        }
        match answer {
            Ok(channel) => Ok(channel),
            Err(cause @ russh::Error::ChannelOpenFailure(_)) => {
                let message = format!("{} refused to open another channel", self.address);
                Err(Error::new(ErrorKind::Busy, message)
                    .with_source(cause)
                    .with_advice("run fewer commands at once, or raise the server's MaxSessions"))
            }
            Err(_) => Err(self.gone()),
        }
    }

    /// Runs `work`, unless the connection ends first.
    pub(super) async fn while_connected<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        if self.has_ended() {
            return Err(self.gone());
        }
        let result = self.link.ended.run_until_cancelled(work).await;
        result.unwrap_or_else(|| Err(self.lost()))
    }

    pub(super) fn has_ended(&self) -> bool {
        self.link.ended.is_cancelled() || self.handle.is_closed()
    }

    /// Whether a question comes back answered, which takes a round trip.
    pub(super) async fn answers(&self) -> bool {
        let ping = self.link.ended.run_until_cancelled(self.handle.send_ping());
        // russh reports a connection that ended as an answer.
        ping.await.is_some() && !self.has_ended()
    }

    /// Finishes, in the background, what a dropped future left open in the guest.
    pub(super) fn tidy(&self, work: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let work = self.link.ended.clone().run_until_cancelled_owned(work);
            self.tidying.spawn_on(work, &runtime);
        }
    }

    pub(super) async fn close(&self) {
        self.link.note_cause_of_end("we closed it");
        self.tidying.close();
        let farewell = async {
            self.tidying.wait().await;
            let _ = self
                .handle
                .disconnect(Disconnect::ByApplication, "", "")
                .await;
            self.link.ended.cancelled().await;
        };
        let _ = tokio::time::timeout(LONGEST_FAREWELL, farewell).await;
        self.link.ended.cancel();
    }

    /// The error for work that never began.
    pub(super) fn gone(&self) -> Error {
        self.ended(ErrorKind::Unavailable, "is gone")
    }

    /// The error for work that was under way.
    pub(super) fn lost(&self) -> Error {
        self.ended(ErrorKind::Disconnected, "was lost")
            .with_unknown_outcome()
    }

    fn ended(&self, kind: ErrorKind, how: &str) -> Error {
        let (address, cause) = (&self.address, self.link.cause_of_end());
        Error::new(kind, format!("the connection to {address} {how}: {cause}"))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Session({})", self.address)
    }
}
