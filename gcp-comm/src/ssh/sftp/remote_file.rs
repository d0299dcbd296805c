//! An open file or folder in the guest. Many requests are in flight, to hide the round trips.

use std::collections::VecDeque;

use bytes::{BufMut, Bytes};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::client::{Answer, Client};
use super::packet::{
    Attributes, CLOSE, FSETSTAT, OPEN, OPENDIR, READ, READDIR, Request, STAT, WRITE,
};
use crate::failures::{unreadable_source, unwritable_sink};
use crate::{Error, ErrorKind, Reader, Result, Transferred, Writer};

/// Twice OpenSSH's channel window, so that the window never waits for us.
const BYTES_IN_FLIGHT: u32 = 4 << 20;
const FOR_READING: u32 = 0x01;
/// Write, create and truncate.
const FOR_REPLACING: u32 = 0x02 | 0x08 | 0x10;

pub(super) async fn upload(
    client: &Client,
    source: &mut Reader<'_>,
    path: &[u8],
    mode: u32,
) -> Result<Transferred> {
    let open = Request::new(OPEN, path).u32(FOR_REPLACING);
    let file = Handle::open(client, open.attributes(Some(mode))).await?;
    // The mode goes out first, so that a secret is never readable under an older one.
    let mut mode_set = file.set_mode(mode);
    let (mut writes, mut offset) = (VecDeque::new(), 0);
    while let Some((write, length)) = file.write_next(source, offset).await? {
        offset += length;
        writes.push_back(write);
        while writes.len() > (BYTES_IN_FLIGHT / client.chunk()) as usize
            && let Some(oldest) = writes.pop_front()
        {
            oldest.done().await?;
        }
    }
    // Writing clears the set-user-ID and set-group-ID bits.
    if mode & 0o6000 != 0 {
        mode_set = file.set_mode(mode);
    }
    // A write can fail as late as the close.
    writes.push_back(file.close());
    for write in writes {
        write.done().await?;
    }
    let mode_set = mode_set.done().await;
    mode_set.map_err(|error| error.context(format!("setting the mode {mode:04o}")))?;
    Ok(Transferred::new(offset).with_mode(mode))
}

/// Reads until the server reports the end: files under /proc misstate their size.
pub(super) async fn download(
    client: &Client,
    path: &[u8],
    sink: &mut Writer<'_>,
) -> Result<Transferred> {
    // Before the open, which for a pipe would block the server and so every later transfer.
    let attributes = client.send(Request::new(STAT, path)).attributes().await?;
    if attributes.is_folder() {
        return Err(Error::new(ErrorKind::InvalidInput, "it is a folder"));
    } else if attributes.is_special() {
        return Err(Error::new(
            ErrorKind::InvalidInput,
            "it is not a regular file",
        ));
    }
    let open = Request::new(OPEN, path).u32(FOR_READING).attributes(None);
    let file = Handle::open(client, open).await?;
    let chunk = client.chunk();
    let read = |offset| client.send(file.request(READ).u64(offset).u32(chunk));
    let mut reads = VecDeque::from([read(0)]);

    let (mut received, mut requested, mut in_flight) = (0, u64::from(chunk), 1);
    while let Some(oldest) = reads.pop_front()
        && let Some(data) = oldest.data().await?
    {
        received += data.len() as u64;
        if data.len() == chunk as usize {
            in_flight = (BYTES_IN_FLIGHT / chunk).min(in_flight * 4);
        } else {
            // The reads behind a short one would leave a gap.
            (reads, requested, in_flight) = (VecDeque::new(), received, 1);
        }
        while reads.len() < in_flight as usize {
            reads.push_back(read(requested));
            requested += u64::from(chunk);
        }
        sink.write_all(&data).await.map_err(unwritable_sink)?;
    }
    sink.flush().await.map_err(unwritable_sink)?;
    let transferred = Transferred::new(received);
    Ok(match attributes.mode {
        Some(mode) => transferred.with_mode(mode),
        None => transferred,
    })
}

/// Hands each entry of a folder to `take` as it arrives, with `.` and `..`.
pub(super) async fn list(
    client: &Client,
    path: &[u8],
    mut take: impl FnMut(&[u8], Attributes) -> Result<()>,
) -> Result<()> {
    let folder = Handle::open(client, Request::new(OPENDIR, path)).await?;
    while let Some(names) = client.send(folder.request(READDIR)).names().await? {
        for (name, attributes) in names {
            take(&name, attributes)?;
        }
    }
    Ok(())
}

struct Handle<'a> {
    client: &'a Client,
    id: Bytes,
    is_closed: bool,
}

impl<'a> Handle<'a> {
    async fn open(client: &'a Client, request: Request) -> Result<Self> {
        Ok(Self {
            client,
            id: client.send(request).handle().await?,
            is_closed: false,
        })
    }

    fn request(&self, kind: u8) -> Request {
        Request::new(kind, &self.id)
    }

    fn set_mode(&self, mode: u32) -> Answer {
        let request = self.request(FSETSTAT).attributes(Some(mode));
        self.client.send(request)
    }

    /// Reads straight into a request and sends it. `None` at the end of `source`.
    async fn write_next(
        &self,
        source: &mut Reader<'_>,
        offset: u64,
    ) -> Result<Option<(Answer, u64)>> {
        let mut request = self.request(WRITE).u64(offset).u32(0);
        let (start, chunk) = (request.bytes.len(), self.client.chunk() as usize);
        request.bytes.reserve(chunk);
        let mut room = (&mut request.bytes).limit(chunk);
        let length = source
            .read_buf(&mut room)
            .await
            .map_err(unreadable_source)?;
        request.set_u32(start - 4, length as u32);
        Ok((length > 0).then(|| (self.client.send(request), length as u64)))
    }

    fn close(mut self) -> Answer {
        self.is_closed = true;
        self.client.send(self.request(CLOSE))
    }
}

impl Drop for Handle<'_> {
    fn drop(&mut self) {
        // The channel lives on, and Linux will not run a file that is still open for writing.
        if !self.is_closed {
            self.client.send(self.request(CLOSE));
        }
    }
}
