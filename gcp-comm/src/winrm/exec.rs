//! One command in one shell.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use gcp_types::internal::Wait;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::task::TaskTracker;

use super::shell::Shell;
use super::soap::Client;
use super::xml;
use crate::failures::{overdue, unreadable_input, unwritable_output};
use crate::windows::clixml::Readable;
use crate::{Error, ErrorKind, Exit, Reader, Result, Streams, Writer};

/// How long input waits for more to fill its envelope.
const LONGEST_GATHERING: Duration = Duration::from_millis(50);
/// Keeps a server that answers polls at once, with nothing, from being flooded.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(50);
/// Input may be refused because the command has just ended, which the next poll will tell.
const LONGEST_WAIT_FOR_EXIT: Duration = Duration::from_secs(2);

pub(super) async fn execute(
    client: &Client,
    chores: &TaskTracker,
    line: &str,
    limit: Duration,
    streams: Streams<'_>,
) -> Result<Exit> {
    if let Some(c) = line.chars().find(|c| !xml::can_carry(*c)) {
        let why = format!("WinRM cannot carry the character {c:?} in a command line");
        return Err(Error::new(ErrorKind::InvalidInput, why).with_advice("send it on stdin"));
    }
    let wait = Wait::new("the guest to start it", limit);
    let mut shell = wait.run(Shell::create(client, chores)).await??;
    match timeout(wait.remaining(), run(&mut shell, line, streams)).await {
        Ok(Ok(code)) => {
            shell.note_exit();
            shell.remove().await;
            Ok(Exit::Code(code))
        }
        Ok(Err(error)) => Err(error),
        Err(_) => Err(overdue(limit, shell.remove().await)),
    }
}

async fn run(shell: &mut Shell, line: &str, streams: Streams<'_>) -> Result<u32> {
    let (mut stdin, mut stdout, stderr) = streams.into_parts();
    let mut stderr = Readable::new(stderr);
    shell.start(line).await?;
    // Side by side, since a command may not read on until its output has been taken.
    let code = tokio::select! {
        code = collect(shell, &mut stdout, &mut stderr) => code,
        Err(error) = feed(shell, &mut stdin) => Err(error),
    };
    let last_words = stderr.shutdown().await.map_err(unwritable_output);
    code.and_then(|code| last_words.map(|()| code))
}

async fn collect(shell: &Shell, stdout: &mut Writer<'_>, stderr: &mut Writer<'_>) -> Result<u32> {
    loop {
        let asked = Instant::now();
        let received = shell.receive().await.map_err(after_start)?;
        pass_on(&received.stdout, stdout).await?;
        pass_on(&received.stderr, stderr).await?;
        if let Some(code) = received.exit_code {
            return Ok(code);
        }
        if received.stdout.is_empty() && received.stderr.is_empty() {
            sleep_until(asked + SHORTEST_EMPTY_POLL).await;
        }
    }
}

async fn pass_on(output: &[u8], sink: &mut Writer<'_>) -> Result<()> {
    sink.write_all(output).await.map_err(unwritable_output)?;
    sink.flush().await.map_err(unwritable_output)
}

/// Ends only if the input cannot be read or delivered.
async fn feed(shell: &Shell, stdin: &mut Reader<'_>) -> Result<Infallible> {
    let capacity = shell.input_capacity();
    let mut input = Vec::with_capacity(capacity);
    loop {
        let is_last = gather(stdin, &mut input, capacity)
            .await
            .map_err(unreadable_input)?;
        match shell.send(&input, is_last).await {
            Ok(true) if !is_last => input.clear(),
            Ok(_) => return std::future::pending().await,
            Err(error) => {
                sleep(LONGEST_WAIT_FOR_EXIT).await;
                return Err(after_start(error));
            }
        }
    }
}

/// Waits for some input, and then briefly for more. Tells whether `source` has ended.
async fn gather(source: &mut Reader<'_>, input: &mut Vec<u8>, capacity: usize) -> io::Result<bool> {
    let mut source = source.take(capacity as u64);
    let mut count = source.read_buf(input).await?;
    let deadline = Instant::now() + LONGEST_GATHERING;
    while count > 0 && input.len() < capacity {
        match timeout_at(deadline, source.read_buf(input)).await {
            Ok(read) => count = read?,
            Err(_) => break,
        }
    }
    Ok(count == 0)
}

/// Once the command runs, no failure may suggest that it is safe to run it again.
fn after_start(error: Error) -> Error {
    let error = match error.kind() {
        ErrorKind::Unavailable | ErrorKind::Unauthenticated | ErrorKind::Timeout => {
            let message = "the connection was lost while it ran";
            Error::new(ErrorKind::Disconnected, message).with_source(error)
        }
        _ => error,
    };
    error.with_unknown_outcome()
}
