//! Files and folders on their way to the guest.

use std::collections::HashMap;
use std::path::Path;

use tokio::io::{AsyncRead, AsyncReadExt, BufWriter};

use super::frame::{Frame, Frames, LONGEST_BODY};
use super::script;
use crate::failures::unreadable_source;
use crate::transfer::conversation::{Input, Output, PIPE_BYTES, Runner, Stop, converse, drain};
use crate::transfer::listing::{Listing, refusal};
use crate::transfer::local::{self, changed_length, unreadable};
use crate::transfer::paths::{check_file_path, check_folder_path, is_plain_on_windows};
use crate::{Error, GuestOs, Progress, Reader, Result, Transferred};

type Outgoing = Frames<BufWriter<Input>>;

pub(super) async fn file(
    guest: &(impl Runner + ?Sized),
    source: &mut Reader<'_>,
    remote: &str,
) -> Result<Transferred> {
    check_file_path(GuestOs::Windows, remote)?;
    deliver(guest, remote, |mut frames| async move {
        let bytes = send_content(&mut frames, b"", source, unreadable_source).await?;
        frames.send(Frame::EndOfFile).await?;
        frames.send(Frame::End).await?;
        Ok(Transferred::new(bytes))
    })
    .await
}

pub(super) async fn folder(
    guest: &(impl Runner + ?Sized),
    local: &Path,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    check_folder_path(remote)?;
    let listing = Listing::of(local).await?;
    check_names(&listing)?;
    let totals = listing.announce(progress);
    deliver(guest, remote, |mut frames| async move {
        frames.send(Frame::Folder(b"")).await?;
        for entry in &listing.entries {
            let Some(length) = entry.length else {
                frames.send(Frame::Folder(&entry.path)).await?;
                continue;
            };
            let failed = |cause| unreadable(&entry.local, cause);
            let source = progress.meter(&entry.path, local::open(&entry.local).await?);
            if send_content(&mut frames, &entry.path, source, failed).await? != length {
                return Err(failed(changed_length()).into());
            }
            frames.send(Frame::EndOfFile).await?;
        }
        frames.send(Frame::End).await?;
        Ok(totals)
    })
    .await
}

/// Runs the guest's side while `send` feeds it.
async fn deliver<F: Future<Output = Result<Transferred, Stop>>>(
    guest: &(impl Runner + ?Sized),
    remote: &str,
    send: impl FnOnce(Outgoing) -> F,
) -> Result<Transferred> {
    let mut own_failure = None;
    let noted = &mut own_failure;
    let talk = |input: Input, mut output: Output| async move {
        let sent = tokio::select! {
            biased;
            sent = send(Frames::new(BufWriter::with_capacity(PIPE_BYTES, input))) => sent,
            () = drain(&mut output) => Err(Stop::Cut),
        };
        drain(output).await;
        // A script that is killed leaves its draft. One that sees its input end removes it.
        sent.map_err(|stop| {
            if let Stop::Failed(error) = stop {
                *noted = Some(error);
            }
            Stop::Cut
        })
    };
    let ending = converse(guest, &script::receive(remote), talk).await;
    own_failure.map_or_else(|| script::outcome(ending?), Err)
}

/// Begins the file `path`, sends all of `source`, and returns its length.
async fn send_content(
    frames: &mut Outgoing,
    path: &[u8],
    mut source: impl AsyncRead + Unpin,
    failed: impl Fn(std::io::Error) -> Error,
) -> Result<u64, Stop> {
    frames.send(Frame::File(path)).await?;
    let (mut body, mut total) = (Vec::new(), 0);
    loop {
        // Full frames, because PowerShell spends its time by the frame and not by the byte.
        let mut piece = (&mut source).take(LONGEST_BODY as u64);
        let length = piece.read_to_end(&mut body).await.map_err(&failed)?;
        total += length as u64;
        if length > 0 {
            frames.send(Frame::Content(&body)).await?;
        }
        if length < LONGEST_BODY {
            return Ok(total);
        }
        body.clear();
    }
}

/// Refuses names that Windows would take for others. It reports those that it forbids by itself.
pub(crate) fn check_names(listing: &Listing) -> Result<()> {
    let mut seen = HashMap::new();
    for entry in &listing.entries {
        let refused = |why: &str| refusal(&entry.local, why);
        let path = str::from_utf8(&entry.path).map_err(|_| refused("its name is not UTF-8"))?;
        if !path.split('/').all(is_plain_on_windows) {
            return Err(refused("Windows would not keep its name").with_advice(
                "avoid \\ and :, a dot or space at the end, and names of devices such as NUL",
            ));
        }
        if let Some(twin) = seen.insert(path.to_lowercase(), path) {
            return Err(refused(&format!("Windows cannot tell it from {twin:?}")));
        }
    }
    Ok(())
}
