//! The stream of a transfer, which is the same in both directions.
//!
//! A frame is a kind (1 byte), a length (4 bytes, little-endian), that many bytes of body, and a
//! seal: the SHA-256 of the seal before it, the kind, the length, and the body's SHA-256. The
//! first frame follows a seal of zeros. Each seal thus vouches for all that came before it, and
//! neither side acts on a frame until it has checked the seal.

use aws_lc_rs::digest::{Context, SHA256, digest};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::transfer::conversation::Stop;
use crate::{Error, ErrorKind};

/// The scripts have the same limit.
pub(super) const LONGEST_BODY: usize = 256 << 10;

/// Paths are UTF-8, joined by `/`, and relative to the remote path, whose own is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame<'a> {
    Folder(&'a [u8]),
    File(&'a [u8]),
    Content(&'a [u8]),
    EndOfFile,
    End,
}

impl<'a> Frame<'a> {
    fn parts(self) -> (u8, &'a [u8]) {
        match self {
            Self::Folder(path) => (1, path),
            Self::File(path) => (2, path),
            Self::Content(bytes) => (3, bytes),
            Self::EndOfFile => (4, b""),
            Self::End => (5, b""),
        }
    }

    fn from_parts(kind: u8, body: &'a [u8]) -> Option<Self> {
        match (kind, body) {
            (1, path) => Some(Self::Folder(path)),
            (2, path) => Some(Self::File(path)),
            (3, bytes) => Some(Self::Content(bytes)),
            (4, b"") => Some(Self::EndOfFile),
            (5, b"") => Some(Self::End),
            _ => None,
        }
    }
}

/// One end of a stream. A pipe that fails or ends means that the other side has left.
pub(super) struct Frames<P> {
    pipe: P,
    seal: [u8; 32],
    body: Vec<u8>,
}

impl<P> Frames<P> {
    pub(super) fn new(pipe: P) -> Self {
        Self {
            pipe,
            seal: [0; 32],
            body: Vec::new(),
        }
    }

    pub(super) fn into_pipe(self) -> P {
        self.pipe
    }
}

impl<P: AsyncWrite + Unpin> Frames<P> {
    pub(super) async fn send(&mut self, frame: Frame<'_>) -> Result<(), Stop> {
        let (kind, body) = frame.parts();
        let [a, b, c, d] = (body.len() as u32).to_le_bytes();
        let head = [kind, a, b, c, d];
        advance(&mut self.seal, head, body);
        for part in [&head, body, &self.seal] {
            self.pipe.write_all(part).await.map_err(|_| Stop::Cut)?;
        }
        if frame == Frame::End {
            self.pipe.flush().await.map_err(|_| Stop::Cut)?;
        }
        Ok(())
    }
}

impl<P: AsyncRead + Unpin> Frames<P> {
    pub(super) async fn receive(&mut self) -> Result<Frame<'_>, Stop> {
        let (mut head, mut seal) = ([0; 5], [0; 32]);
        fill(&mut self.pipe, &mut head).await?;
        let [kind, length @ ..] = head;
        let length = u32::from_le_bytes(length) as usize;
        if length > LONGEST_BODY {
            return Err(damaged("a frame is too long"));
        }
        self.body.resize(length, 0);
        fill(&mut self.pipe, &mut self.body).await?;
        fill(&mut self.pipe, &mut seal).await?;
        advance(&mut self.seal, head, &self.body);
        if seal != self.seal {
            return Err(damaged("its SHA-256 differs"));
        }
        Frame::from_parts(kind, &self.body).ok_or_else(|| damaged("a frame is of no known kind"))
    }
}

async fn fill(pipe: &mut (impl AsyncRead + Unpin), buffer: &mut [u8]) -> Result<(), Stop> {
    let read = pipe.read_exact(buffer).await;
    read.map(drop).map_err(|_| Stop::Cut)
}

fn advance(seal: &mut [u8; 32], head: [u8; 5], body: &[u8]) {
    let mut context = Context::new(&SHA256);
    context.update(seal);
    context.update(&head);
    context.update(digest(&SHA256, body).as_ref());
    seal.copy_from_slice(context.finish().as_ref());
}

pub(super) fn damaged(why: &str) -> Stop {
    Error::new(ErrorKind::Io, format!("the stream is damaged: {why}")).into()
}
