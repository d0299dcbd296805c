//! One SFTP channel. A request leaves at once, so many can be in flight, in a known order.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::sync::{mpsc, oneshot};

use super::packet::{self, Attributes, CLOSE, EXTENDED, INIT, Reply, Request};
use crate::ssh::session::Session;
use crate::transfer::conversation::permission_denied;
use crate::transfer::paths::shown;
use crate::{Error, ErrorKind, Result};

/// The version takes the place of an id, in the first request and in its reply.
const VERSION: u32 = 3;
/// The most content in one request that every server must take.
const SAFE_CHUNK: u32 = 32 << 10;
/// With its header, this just fits into eight SSH packets.
const LARGEST_CHUNK: u32 = 255 << 10;
const LIMITS: &[u8] = b"limits@openssh.com";
/// Only a hung disk takes this long: keep-alive finds a dead connection much sooner.
const LONGEST_REQUEST: Duration = Duration::from_secs(600);

type Waiting = HashMap<u32, oneshot::Sender<Reply>>;

pub(super) struct Client {
    outbox: mpsc::UnboundedSender<Bytes>,
    /// `None` once the server has gone.
    waiting: Mutex<Option<Waiting>>,
    next_id: AtomicU32,
    chunk: AtomicU32,
}

impl Client {
    fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Bytes>) {
        let (outbox, requests) = mpsc::unbounded_channel();
        let client = Self {
            outbox,
            waiting: Mutex::new(Some(Waiting::new())),
            next_id: AtomicU32::new(VERSION),
            chunk: AtomicU32::new(SAFE_CHUNK),
        };
        (Arc::new(client), requests)
    }

    /// A client whose server is a function of each request's type and path or handle.
    #[cfg(test)]
    pub(super) fn scripted(
        mut server: impl FnMut(u8, &[u8]) -> Reply + Send + 'static,
    ) -> Arc<Self> {
        let (client, mut requests) = Self::new();
        let served = Arc::clone(&client);
        tokio::spawn(async move {
            while let Some(mut request) = requests.recv().await {
                request.advance(4);
                let (kind, id, length) = (request.get_u8(), request.get_u32(), request.get_u32());
                served.deliver(id, server(kind, &request[..length as usize]));
            }
        });
        client
    }

    pub(super) async fn start(session: &Session) -> Result<Arc<Self>> {
        let (incoming, outgoing) = session.open_channel().await?.split();
        let request = outgoing.request_subsystem(true, "sftp").await;
        request.map_err(|_| session.gone())?;

        let (client, requests) = Self::new();
        let greeting = client.send(Request::bare(INIT));
        let weak = Arc::downgrade(&client);
        tokio::spawn(async move {
            tokio::select! {
                () = send_all(requests, &outgoing) => {}
                _ = receive_all(incoming, &weak) => {}
            }
            if let Some(client) = weak.upgrade() {
                *client.waiting() = None;
            }
            let _ = outgoing.close().await;
        });

        match greeting.reply().await {
            Ok(Reply::Version(extensions)) => {
                if extensions.iter().any(|name| name == LIMITS) {
                    client.ask_for_limits();
                }
                Ok(client)
            }
            _ if session.has_ended() => Err(session.gone()),
            _ => Err(
                Error::new(ErrorKind::Unsupported, "the server does not speak SFTP").with_advice(
                    "check `Subsystem sftp` in its sshd_config, and that login scripts print nothing",
                ),
            ),
        }
    }

    /// In the background, so that it costs no round trip.
    fn ask_for_limits(self: &Arc<Self>) {
        let answer = self.send(Request::new(EXTENDED, LIMITS));
        let client = Arc::downgrade(self);
        tokio::spawn(async move {
            let Ok(Reply::Extended(mut limits)) = answer.reply().await else {
                return None;
            };
            let mut next = || limits.try_get_u64().ok();
            let (_packet, read, write) = (next()?, next()?, next()?);
            let chunk = read.min(write).min(LARGEST_CHUNK.into()) as u32;
            let client = client.upgrade().filter(|_| chunk > 0)?;
            client.chunk.store(chunk, Ordering::Relaxed);
            Some(())
        });
    }

    /// How much content one request may carry.
    pub(super) fn chunk(&self) -> u32 {
        self.chunk.load(Ordering::Relaxed)
    }

    pub(super) fn is_alive(&self) -> bool {
        self.waiting().is_some()
    }

    pub(super) fn send(&self, request: Request) -> Answer {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, receiver) = oneshot::channel();
        if let Some(waiting) = &mut *self.waiting() {
            waiting.insert(id, sender);
            let _ = self.outbox.send(request.encode(id));
        }
        Answer(receiver)
    }

    fn deliver(&self, id: u32, reply: Reply) {
        let asker = self.waiting().as_mut().and_then(|all| all.remove(&id));
        // Whoever opened this has been dropped since.
        if let Some(Err(Reply::Handle(handle))) = asker.map(|asker| asker.send(reply)) {
            self.send(Request::new(CLOSE, &handle));
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Option<Waiting>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn send_all(mut requests: mpsc::UnboundedReceiver<Bytes>, channel: &ChannelWriteHalf<Msg>) {
    let mut small = BytesMut::new();
    while let Some(request) = requests.recv().await {
        // Small requests share an SSH packet. Large ones are not copied.
        let is_large = request.len() >= SAFE_CHUNK as usize;
        if !is_large {
            small.extend_from_slice(&request);
        }
        let is_due = is_large || requests.is_empty() || small.len() >= SAFE_CHUNK as usize;
        if is_due && channel.data_bytes(small.split()).await.is_err()
            || is_large && channel.data_bytes(request).await.is_err()
        {
            return;
        }
    }
}

/// Ends with the channel, or at the first thing that is not SFTP.
async fn receive_all(mut channel: ChannelReadHalf, client: &Weak<Client>) -> Option<()> {
    let mut unread = BytesMut::new();
    loop {
        match channel.wait().await? {
            ChannelMsg::Data { data } => unread.extend_from_slice(&data),
            ChannelMsg::Failure | ChannelMsg::Eof | ChannelMsg::Close => return None,
            _ => {}
        }
        while let Some((id, reply)) = packet::take_reply(&mut unread).ok()? {
            client.upgrade()?.deliver(id, reply);
        }
    }
}

/// The reply to a request that has been sent. Dropping it ignores the reply.
pub(super) struct Answer(oneshot::Receiver<Reply>);

impl Answer {
    async fn reply(self) -> Result<Reply> {
        match tokio::time::timeout(LONGEST_REQUEST, self.0).await {
            Ok(Ok(Reply::Failure { code, message })) => Err(failure(code, &message)),
            Ok(Ok(reply)) => Ok(reply),
            _ => {
                let message = "the SFTP server stopped answering";
                Err(Error::new(ErrorKind::Disconnected, message).with_unknown_outcome())
            }
        }
    }

    pub(super) async fn done(self) -> Result<()> {
        match self.reply().await? {
            Reply::Done => Ok(()),
            _ => Err(unexpected()),
        }
    }

    pub(super) async fn handle(self) -> Result<Bytes> {
        match self.reply().await? {
            Reply::Handle(handle) => Ok(handle),
            _ => Err(unexpected()),
        }
    }

    pub(super) async fn attributes(self) -> Result<Attributes> {
        match self.reply().await? {
            Reply::Attributes(attributes) => Ok(attributes),
            _ => Err(unexpected()),
        }
    }

    /// `None` at the end of the file.
    pub(super) async fn data(self) -> Result<Option<Bytes>> {
        match self.reply().await? {
            Reply::Data(data) if !data.is_empty() => Ok(Some(data)),
            Reply::End => Ok(None),
            _ => Err(unexpected()),
        }
    }

    /// `None` at the end of the folder.
    pub(super) async fn names(self) -> Result<Option<Vec<(Bytes, Attributes)>>> {
        match self.reply().await? {
            Reply::Names(names) if !names.is_empty() => Ok(Some(names)),
            Reply::Names(_) | Reply::End => Ok(None),
            _ => Err(unexpected()),
        }
    }
}

fn unexpected() -> Error {
    let message = "the SFTP server's answer does not fit the request";
    Error::new(ErrorKind::Io, message)
}

fn failure(code: u32, message: &[u8]) -> Error {
    match code {
        2 => Error::new(ErrorKind::NotFound, "no such file or folder"),
        3 => permission_denied("permission denied"),
        _ => Error::new(
            ErrorKind::Io,
            format!("the server answered {}", shown(message)),
        )
        .with_advice("check that the path is not a folder and that the disk is not full"),
    }
}
