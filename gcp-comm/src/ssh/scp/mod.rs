//! Transfers through the guest's `scp` program.
//!
//! It never gets `-v`, with which Windows' scp fails after a transfer that went well.

mod receive;
mod record;
mod send;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use self::record::Record;
use crate::transfer::conversation::{Ending, Output, PIPE_BYTES, Stop, complaint};
use crate::transfer::paths::operand;
use crate::{Command, Error, ErrorKind, Result};

pub(super) use receive::{download, download_folder};
pub(super) use send::{upload, upload_folder};

fn scp(options: &[&str], path: &str) -> Command {
    let options = options.iter().copied();
    Command::new("scp").args(options).arg(operand(path))
}

/// What the guest's scp says.
struct Records<'a> {
    output: Output,
    was_heard: &'a mut bool,
    /// How many line breaks the remote path has. scp's messages quote it as it is.
    line_breaks: usize,
}

impl<'a> Records<'a> {
    fn new(output: Output, remote: &str, was_heard: &'a mut bool) -> Self {
        Self {
            output,
            was_heard,
            line_breaks: remote.matches('\n').count(),
        }
    }

    fn whole_message(&self, first_line: String) -> String {
        let rest = String::from_utf8_lossy(self.output.buffer());
        let rest = rest.lines().take(self.line_breaks);
        rest.fold(first_line, |message, line| message + "\n" + line)
    }

    /// `None` when scp has left.
    async fn next(&mut self) -> Result<Option<Record>> {
        let mut start = Vec::new();
        while let Ok(bytes @ [_, ..]) = self.output.fill_buf().await {
            let line = bytes.split_inclusive(|byte| matches!(byte, 0 | b'\n'));
            let line = line.into_iter().next().unwrap_or_default();
            let length = line.len();
            start.extend_from_slice(line);
            self.output.consume(length);
            if let Some((record, _)) = Record::parse(&start)? {
                *self.was_heard = true;
                return match record {
                    Record::Problem(words) => Err(problem(&self.whole_message(words))),
                    record => Ok(Some(record)),
                };
            }
        }
        Ok(None)
    }

    async fn expect(&mut self, expected: Record) -> Result<(), Stop> {
        match self.next().await?.ok_or(Stop::Cut)? {
            record if record == expected => Ok(()),
            _ => Err(out_of_turn()),
        }
    }

    async fn expect_end(&mut self) -> Result<(), Stop> {
        self.next().await?.map_or(Ok(()), |_| Err(out_of_turn()))
    }
}

fn out_of_turn() -> Stop {
    let message = "the guest's scp sent what was not asked for";
    Error::new(ErrorKind::Io, message).into()
}

fn problem(words: &str) -> Error {
    let error = complaint(words);
    let says = |endings: &[&str]| endings.iter().any(|ending| words.ends_with(ending));
    if says(&["No such file or directory", "Not a directory"]) {
        Error::new(ErrorKind::NotFound, error.message())
    } else if says(&["not a regular file"]) {
        Error::new(ErrorKind::InvalidInput, error.message())
    } else {
        error
    }
}

/// A program that never said a word of SCP was no scp, whatever its exit code.
fn conclude<T>(ending: Ending<T>, was_heard: bool) -> Result<T> {
    match ending.success("scp") {
        Err(error) if !was_heard => {
            let message = "the guest does not run scp";
            Err(Error::new(ErrorKind::Unsupported, message)
                .with_source(error)
                .with_advice("install OpenSSH's client programs there, or transfer by SFTP"))
        }
        result => result,
    }
}

/// Why content was not copied whole.
enum Shortfall {
    SourceEnded,
    Source(std::io::Error),
    Sink(std::io::Error),
}

async fn copy_exactly(
    source: &mut (impl AsyncRead + Unpin + ?Sized),
    sink: &mut (impl AsyncWrite + Unpin + ?Sized),
    length: u64,
) -> Result<(), Shortfall> {
    let mut source = source.take(length);
    let mut chunk = Vec::with_capacity(length.min(PIPE_BYTES as u64) as usize);
    while source.limit() > 0 {
        chunk.clear();
        let read = source.read_buf(&mut chunk).await;
        if read.map_err(Shortfall::Source)? == 0 {
            return Err(Shortfall::SourceEnded);
        }
        sink.write_all(&chunk).await.map_err(Shortfall::Sink)?;
    }
    Ok(())
}
