//! Files and folders on their way from the guest, which is not trusted.

use std::io;
use std::path::Path;

use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::frame::{Frame, Frames, damaged};
use super::script;
use crate::failures::unwritable_sink;
use crate::transfer::conversation::{Ending, Input, Output, Runner, Stop, converse, drain};
use crate::transfer::destination::Destination;
use crate::transfer::local::{Draft, FILE_MODE, FOLDER_MODE, blocking, unwritable};
use crate::transfer::paths::{check_file_path, check_folder_path, with_slashes};
use crate::transfer::script::is_greeted;
use crate::{Command, Error, GuestOs, Progress, Result, Transferred, Writer};

type Incoming = Frames<Output>;

pub(super) async fn file(
    guest: &(impl Runner + ?Sized),
    remote: &str,
    sink: &mut Writer<'_>,
) -> Result<Transferred> {
    check_file_path(GuestOs::Windows, remote)?;
    let ending = fetch(guest, script::send_file(remote), |mut frames| async move {
        expect(&mut frames, Frame::File(b"")).await?;
        let bytes = receive_content(&mut frames, sink, unwritable_sink).await?;
        expect(&mut frames, Frame::End).await?;
        drain(frames.into_pipe()).await;
        Ok(Transferred::new(bytes))
    });
    script::outcome(ending.await?)
}

pub(super) async fn folder(
    guest: &(impl Runner + ?Sized),
    remote: &str,
    local: &Path,
    progress: &Progress,
) -> Result<Transferred> {
    check_folder_path(remote)?;
    let mut destination = Destination::new(&with_slashes(GuestOs::Windows, remote), local)?;
    let command = script::send_folder(remote);
    let ending = fetch(guest, command, |mut frames| async move {
        loop {
            match frames.receive().await? {
                Frame::Folder(path) => {
                    let path = path.to_vec();
                    let make = move || {
                        let made = destination.make_folder(&path, FOLDER_MODE);
                        made.map(|()| destination)
                    };
                    destination = blocking(make).await?;
                }
                Frame::File(path) => {
                    let path = path.to_vec();
                    store(&mut frames, &path, &mut destination, progress).await?;
                }
                Frame::End => break,
                Frame::Content(_) | Frame::EndOfFile => return Err(out_of_order()),
            }
        }
        drain(frames.into_pipe()).await;
        Ok(destination)
    });
    let destination = script::folder_outcome(ending.await?)?;
    blocking(|| destination.finish()).await
}

/// Runs the guest's side while `receive` reads what it sends.
async fn fetch<T, F: Future<Output = Result<T, Stop>>>(
    guest: &(impl Runner + ?Sized),
    command: Command,
    receive: impl FnOnce(Incoming) -> F,
) -> Result<Ending<T>> {
    let talk = |input: Input, mut output: Output| async move {
        drop(input);
        match is_greeted(&mut output).await {
            true => receive(Frames::new(output)).await,
            false => Err(Stop::Cut),
        }
    };
    converse(guest, &command, talk).await
}

async fn store(
    frames: &mut Incoming,
    path: &[u8],
    destination: &mut Destination,
    progress: &Progress,
) -> Result<(), Stop> {
    let place = destination.place(path)?;
    let mut draft = Draft::of(place.clone()).await?;
    let sink = progress.meter(path, &mut draft.sink);
    let bytes = receive_content(frames, sink, |cause| unwritable(&place, cause)).await?;
    draft.publish(FILE_MODE).await?;
    destination.count_file(place, bytes);
    Ok(())
}

/// Writes the rest of a file to `sink`, and returns its length.
async fn receive_content(
    frames: &mut Incoming,
    mut sink: impl AsyncWrite + Unpin,
    failed: impl Fn(io::Error) -> Error,
) -> Result<u64, Stop> {
    let mut total = 0;
    loop {
        match frames.receive().await? {
            Frame::Content(bytes) => {
                sink.write_all(bytes).await.map_err(&failed)?;
                total += bytes.len() as u64;
            }
            Frame::EndOfFile => break,
            _ => return Err(out_of_order()),
        }
    }
    sink.flush().await.map_err(&failed)?;
    Ok(total)
}

async fn expect(frames: &mut Incoming, expected: Frame<'_>) -> Result<(), Stop> {
    match frames.receive().await? == expected {
        true => Ok(()),
        false => Err(out_of_order()),
    }
}

fn out_of_order() -> Stop {
    damaged("a frame is out of order")
}
