//! Downloads from `scp -f`.
//!
//! scp waits for a zero byte after each record. We send those ahead, which saves the round trips:
//! the only other answer that we would give is to hang up.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::AsyncWriteExt;
use tokio::task::coop::unconstrained;

use super::record::Record;
use super::{Records, Shortfall, conclude, copy_exactly, out_of_turn, scp};
use crate::failures::unwritable_sink;
use crate::transfer::conversation::{Input, Runner, Stop, converse};
use crate::transfer::destination::Destination;
use crate::transfer::local::{Draft, blocking};
use crate::transfer::paths::{check_name, join, no_such_folder, refused};
use crate::transfer::script::{is_greeted, script};
use crate::{Error, ErrorKind, Progress, Result, Transferred, Writer};

const ANSWERS_AHEAD: [u8; 4096] = [0; 4096];
/// A program that only reads its input would otherwise keep us waiting for ever.
const LONGEST_START: Duration = Duration::from_secs(60);
/// OpenSSH sends this in the place of a line break in a name.
const ESCAPED_LINE_BREAK: &[u8] = br"\^J";

pub(in crate::ssh) async fn download(
    guest: &impl Runner,
    remote: &str,
    sink: &mut Writer<'_>,
) -> Result<Transferred> {
    let mut heard = false;
    let (was_heard, stated_sink) = (&mut heard, &mut *sink);
    let talk = |mut input: Input, output| async move {
        // For the start, the times if any, the header and the content.
        let _ = input.write_all(&[0; 4]).await;
        drop(input);
        let mut records = Records::new(output, remote, was_heard);
        // The name is the guest's to choose, and is not used.
        let Record::File { mode, length, .. } = next_entry(&mut records).await? else {
            return Err(out_of_turn());
        };
        content(&mut records, length, stated_sink).await?;
        records.expect_end().await?;
        Ok((length, mode))
    };
    let ending = converse(guest, &scp(&["-f"], remote), talk).await?;
    let (length, mode) = match conclude(ending, heard)? {
        (0, mode) => (read_again(guest, remote, sink).await?, mode),
        stated => stated,
    };
    Ok(Transferred::new(length).with_mode(mode))
}

/// scp sends as much as a file's stated length, which under /proc is zero whatever the content.
/// A guest that runs no `cat` is taken at its word.
async fn read_again(guest: &impl Runner, remote: &str, sink: &mut Writer<'_>) -> Result<u64> {
    let mut greeted = false;
    let heard = &mut greeted;
    let talk = |input: Input, mut output| async move {
        drop(input);
        *heard = is_greeted(&mut output).await;
        let copied = tokio::io::copy_buf(&mut output, sink).await;
        Ok(copied.map_err(unwritable_sink)?)
    };
    match converse(guest, &script("cat", r#"exec cat "$1""#, remote), talk).await {
        Ok(ending) if greeted => ending.success("cat"),
        Err(error) if error.kind() != ErrorKind::Permission => Err(error),
        _ => Ok(0),
    }
}

pub(in crate::ssh) async fn download_folder(
    guest: &impl Runner,
    remote: &str,
    destination: Destination,
    progress: &Progress,
) -> Result<Transferred> {
    let mut heard = false;
    let was_heard = &mut heard;
    let talk = |mut input: Input, output| async move {
        let _ = input.write_all(&ANSWERS_AHEAD).await;
        let mut records = Records::new(output, remote, was_heard);
        let first = tokio::time::timeout(LONGEST_START, next_entry(&mut records)).await;
        let mode = match first.map_err(|_| Stop::Cut)?? {
            Record::Enter { mode, .. } => mode,
            Record::File { .. } => return Err(no_such_folder().into()),
            _ => return Err(out_of_turn()),
        };
        let received = tree(&mut records, input, mode, destination, progress).await;
        // An entry's fault must not read as one of the path that was asked for.
        received.map_err(|stop| match stop {
            Stop::Failed(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput) =>
            {
                Error::new(ErrorKind::Io, error.message()).into()
            }
            stop => stop,
        })
    };
    // With the dot, scp refuses a file before it sends any of it.
    let folder = format!("{}/.", remote.trim_end_matches('/'));
    let ending = converse(guest, &scp(&["-r", "-f"], &folder), talk).await?;
    let destination = conclude(ending, heard)?;
    blocking(|| destination.finish()).await
}

async fn tree(
    records: &mut Records<'_>,
    mut input: Input,
    mode: u32,
    destination: Destination,
    progress: &Progress,
) -> Result<Destination, Stop> {
    let mut destination = make_folder(destination, Vec::new(), mode).await?;
    let (mut entered, mut answers_used) = (vec![Vec::new()], 0);
    while let Some(folder) = entered.last() {
        match next_entry(records).await? {
            Record::Enter { mode, name } => {
                let path = child(folder, &name)?;
                destination = make_folder(destination, path.clone(), mode).await?;
                entered.push(path);
            }
            Record::File { mode, length, name } => {
                let path = child(folder, &name)?;
                let place = destination.place(&path)?;
                let mut draft = Draft::of(place.clone()).await?;
                content(records, length, &mut progress.meter(&path, &mut draft.sink)).await?;
                draft.publish(mode).await?;
                destination.count_file(place, length);
            }
            Record::Leave => drop(entered.pop()),
            _ => return Err(out_of_turn()),
        }
        // No entry takes more than three. A full pipe holds plenty, so it is not waited for.
        answers_used += 3;
        if answers_used >= ANSWERS_AHEAD.len() / 4 {
            let more = ANSWERS_AHEAD.get(..answers_used).unwrap_or_default();
            let _ = unconstrained(input.write_all(more)).now_or_never();
            answers_used = 0;
        }
    }
    drop(input);
    records.expect_end().await?;
    Ok(destination)
}

async fn make_folder(mut into: Destination, path: Vec<u8>, mode: u32) -> Result<Destination> {
    blocking(move || into.make_folder(&path, mode).map(|()| into)).await
}

fn child(folder: &[u8], name: &[u8]) -> Result<Vec<u8>> {
    check_name(name)?;
    let mut pieces = name.windows(ESCAPED_LINE_BREAK.len());
    if pieces.any(|piece| piece == ESCAPED_LINE_BREAK) {
        let why = "stands for a name with a line break; SCP cannot carry that";
        return Err(refused(name, why).with_advice("transfer by SFTP"));
    }
    Ok(join(folder, name))
}

async fn next_entry(records: &mut Records<'_>) -> Result<Record, Stop> {
    match records.next().await?.ok_or(Stop::Cut)? {
        Record::Times => records.next().await?.ok_or(Stop::Cut),
        record => Ok(record),
    }
}

async fn content(
    records: &mut Records<'_>,
    length: u64,
    sink: &mut Writer<'_>,
) -> Result<(), Stop> {
    match copy_exactly(&mut records.output, sink, length).await {
        Ok(()) => sink.flush().await.map_err(unwritable_sink)?,
        Err(Shortfall::Sink(cause)) => return Err(unwritable_sink(cause).into()),
        Err(Shortfall::SourceEnded | Shortfall::Source(_)) => return Err(Stop::Cut),
    }
    records.expect(Record::Fine).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Command, Exit, Streams};

    /// A guest whose scp sends this, whatever it is asked.
    struct Sends(&'static str);

    impl Runner for Sends {
        async fn start(&self, _: &Command, streams: Streams<'_>) -> Result<Exit> {
            let (_, mut stdout, _) = streams.into_parts();
            let _ = stdout.write_all(self.0.as_bytes()).await;
            Ok(Exit::Code(0))
        }
    }

    #[tokio::test]
    async fn no_record_reaches_outside_the_destination() {
        for (records, words) in [
            ("D0755 0 .\nC0644 1 ../f\nx\0E\n", "not a plain name"),
            ("D0755 0 .\nC0644 1 /f\nx\0E\n", "not a plain name"),
            ("D0755 0 .\nC0644 1 \nx\0E\n", "not a plain name"),
            ("D0755 0 .\nD0777 0 ..\nC0644 1 f\nx\0", "not a plain name"),
            ("D0755 0 .\nD0777 0 .\nE\nE\n", "not a plain name"),
            ("D0755 0 .\nE\nC0644 1 f\nx\0", "not asked for"),
            ("D0755 0 ..\nE\nE\n", "not asked for"),
            ("D0755 0 .\nC0644 9 f\nx", "stopped halfway"),
            ("D0755 0 .\nC0644 1 f\nx\x01bad disk\n", "bad disk"),
        ] {
            let here = tempfile::tempdir().unwrap();
            let into = Destination::new("/a", here.path()).unwrap();
            let result = download_folder(&Sends(records), "/a", into, &Progress::default()).await;
            assert!(result.unwrap_err().message().contains(words), "{records}");
            // Only an empty folder can be removed.
            std::fs::remove_dir(here.path().join("a")).unwrap();
            std::fs::remove_dir(here.path()).unwrap();
        }
    }

    #[tokio::test]
    async fn an_empty_file_stays_empty_where_only_scp_runs() {
        let mut content = Vec::new();
        let received = download(&Sends("C0640 0 f\n\0"), "f", &mut content).await;
        assert_eq!(received.unwrap(), Transferred::new(0).with_mode(0o640));
        assert_eq!(content, b"");
    }

    #[tokio::test]
    async fn one_file_is_all_that_a_file_download_takes() {
        let mut content = Vec::new();
        let guest = Sends("T1 0 1 0\nC0640 1 ../other\nx\0");
        let received = download(&guest, "f", &mut content).await.unwrap();
        assert_eq!((received.mode(), &content[..]), (Some(0o640), &b"x"[..]));

        for records in ["C0644 1 f\nx\0C0644 1 g\ny\0", "D0755 0 f\nE\n"] {
            let result = download(&Sends(records), "f", &mut content).await;
            assert!(result.unwrap_err().message().contains("not asked for"));
        }
    }
}
