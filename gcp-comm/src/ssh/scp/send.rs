//! Uploads to `scp -t`.

use std::io::{self, SeekFrom};

use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader};

use super::record::{Record, header};
use super::{Records, Shortfall, conclude, copy_exactly, scp};
use crate::failures::unreadable_source;
use crate::transfer::conversation::{Input, PIPE_BYTES, Runner, Stop, converse, drain};
use crate::transfer::listing::{Listing, refusal};
use crate::transfer::local::{self, blocking, changed_length};
use crate::transfer::paths::operand;
use crate::{Command, Error, ErrorKind, Progress, Reader, Result, Streams, Transferred};

/// Answers pile up unread while we send, and must not fill their pipe.
const MOST_UNANSWERED: usize = 1024;
const MOST_BYTES_HELD: u64 = 1 << 20;

pub(in crate::ssh) async fn upload(
    guest: &impl Runner,
    source: &mut Reader<'_>,
    length: Option<u64>,
    remote: &str,
    mode: u32,
) -> Result<Transferred> {
    let (mut source, length): (Box<Reader<'_>>, _) = match length {
        Some(length) => (Box::new(source), length),
        None => measure(source).await?,
    };
    let (folder, name) = remote.split_at(remote.rfind('/').map_or(0, |slash| slash + 1));
    // A record cannot hold a line break, but scp ignores the name in it when it is given a file.
    let (command, name) = match name.contains('\n') {
        false => (scp(&["-p", "-d", "-t"], folder), name),
        true => {
            let guard = r#"[ ! -d "$1" ] && exec scp -p -t "$1"; printf '\001it is a folder\n'"#;
            let words = ["-c", guard, "sh", &operand(remote)];
            (Command::new("sh").args(words), "file")
        }
    };

    let mut was_heard = false;
    let heard = &mut was_heard;
    let talk = |input, output| async move {
        let mut sender = Sender::new(input, Records::new(output, remote, heard));
        let sent = sender.file(&mut *source, mode, length, name.as_bytes());
        let sent = sent.await;
        sender.finish(sent).await
    };
    let ending = converse(guest, &command, talk).await?;
    conclude(ending, was_heard)?;

    // Writing clears the set-user-ID and set-group-ID bits.
    if mode & 0o6000 != 0 {
        let chmod = Command::new("chmod").args([format!("{mode:o}"), operand(remote)]);
        if !guest.start(&chmod, Streams::new()).await?.success() {
            let message = format!("cannot set the mode {mode:04o}");
            return Err(Error::new(ErrorKind::Io, message));
        }
    }
    Ok(Transferred::new(length).with_mode(mode))
}

/// SCP states the length first, so a stream is stored here: in memory, or else in a private file.
async fn measure(source: &mut Reader<'_>) -> Result<(Box<Reader<'static>>, u64)> {
    let mut start = Vec::new();
    let mut limited = (&mut *source).take(MOST_BYTES_HELD);
    let length = limited
        .read_to_end(&mut start)
        .await
        .map_err(unreadable_source)? as u64;
    if length < MOST_BYTES_HELD {
        return Ok((Box::new(io::Cursor::new(start)), length));
    }
    let failed = |cause| {
        Error::new(ErrorKind::Io, "cannot copy the source to a temporary file").with_source(cause)
    };
    let file = blocking(move || tempfile::tempfile().map_err(failed)).await?;
    let mut file = tokio::fs::File::from_std(file);
    let mut whole = BufReader::with_capacity(PIPE_BYTES, start.as_slice().chain(source));
    let length = tokio::io::copy_buf(&mut whole, &mut file).await;
    let length = length.map_err(failed)?;
    file.seek(SeekFrom::Start(0)).await.map_err(failed)?;
    Ok((Box::new(file), length))
}

pub(in crate::ssh) async fn upload_folder(
    guest: &impl Runner,
    listing: &Listing,
    remote: &str,
    progress: &Progress,
) -> Result<Transferred> {
    if let Some(entry) = listing.entries.iter().find(|e| e.path.contains(&b'\n')) {
        let why = "SCP cannot carry a name with a line break";
        return Err(refusal(&entry.local, why).with_advice("transfer by SFTP"));
    }
    // A guest that allows nothing but scp may have the folder already, so scp has the last word.
    let mkdir = Command::new("mkdir").arg("-p").arg(operand(remote));
    let made = converse(guest, &mkdir, |input, output| async move {
        drop(input);
        drain(output).await;
        Ok(())
    });
    let made = made.await?.success("mkdir");

    let (totals, mut was_heard) = (listing.announce(progress), false);
    let heard = &mut was_heard;
    let talk = |input, output| async move {
        let mut sender = Sender::new(input, Records::new(output, remote, heard));
        let sent = sender.tree(listing, progress).await;
        sender.finish(sent).await
    };
    let ending = converse(guest, &scp(&["-r", "-p", "-d", "-t"], remote), talk).await;
    match ending.and_then(|ending| conclude(ending, was_heard)) {
        Err(error) if error.kind() == ErrorKind::NotFound => made.and(Err(error)),
        sent => sent.map(|()| totals),
    }
}

/// Sends ahead of the answers wherever a refusal could do no harm.
struct Sender<'a> {
    input: Input,
    answers: Records<'a>,
    unanswered: usize,
}

impl<'a> Sender<'a> {
    fn new(input: Input, answers: Records<'a>) -> Self {
        Self {
            input,
            answers,
            // scp opens with an answer of its own.
            unanswered: 1,
        }
    }

    async fn tree(&mut self, listing: &Listing, progress: &Progress) -> Result<(), Stop> {
        self.catch_up(0).await?;
        let mut entered = 0;
        for entry in &listing.entries {
            let mut names = entry.path.rsplit(|byte| *byte == b'/');
            let (name, depth) = (names.next().unwrap_or_default(), names.count());
            for _ in depth..entered {
                self.say(b"E\n").await?;
            }
            entered = depth;
            if let Some(length) = entry.length {
                let mut source = progress.meter(&entry.path, local::open(&entry.local).await?);
                let sent = self.file(&mut source, entry.mode, length, name).await;
                sent.map_err(|stop| match stop {
                    Stop::Failed(error) if std::error::Error::source(&error).is_some() => {
                        error.context(entry.local.display()).into()
                    }
                    stop => stop,
                })?;
            } else {
                // After a refusal, the folder's files would land in its parent.
                self.say(&header(entry.mode, None, name)).await?;
                self.catch_up(0).await?;
                entered += 1;
            }
        }
        for _ in 0..entered {
            self.say(b"E\n").await?;
        }
        Ok(())
    }

    async fn file(
        &mut self,
        source: &mut Reader<'_>,
        mode: u32,
        length: u64,
        name: &[u8],
    ) -> Result<(), Stop> {
        let mut first = Vec::new();
        let mut limited = (&mut *source).take(length.min(1));
        limited
            .read_to_end(&mut first)
            .await
            .map_err(unreadable_source)?;
        self.say(&header(mode, Some(length), name)).await?;
        // After a refusal, scp reads the content as records. It gives up at once, unless the
        // content starts as a record does.
        if matches!(first[..], [b'C' | b'D' | b'E' | b'T' | 1]) {
            self.catch_up(0).await?;
        }
        let mut content = first.as_slice().chain(source);
        match copy_exactly(&mut content, &mut self.input, length).await {
            Ok(()) if content.read(&mut [0]).await.map_err(unreadable_source)? == 0 => {
                self.say(&[0]).await
            }
            Ok(()) | Err(Shortfall::SourceEnded) => Err(unreadable_source(changed_length()).into()),
            Err(Shortfall::Source(cause)) => Err(unreadable_source(cause).into()),
            Err(Shortfall::Sink(_)) => Err(Stop::Cut),
        }
    }

    async fn say(&mut self, record: &[u8]) -> Result<(), Stop> {
        self.input.write_all(record).await.map_err(|_| Stop::Cut)?;
        self.unanswered += 1;
        self.catch_up(MOST_UNANSWERED).await
    }

    async fn catch_up(&mut self, most_unanswered: usize) -> Result<(), Stop> {
        while self.unanswered > most_unanswered {
            self.answers.expect(Record::Fine).await?;
            self.unanswered -= 1;
        }
        Ok(())
    }

    /// Reads the last answers, which also tell why scp left if it left early.
    async fn finish(mut self, sent: Result<(), Stop>) -> Result<(), Stop> {
        if let Err(Stop::Failed(_)) = sent {
            return sent;
        }
        let _ = self.input.shutdown().await;
        self.catch_up(0).await?;
        self.answers.expect_end().await?;
        sent
    }
}
