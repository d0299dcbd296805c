//! A process that runs nothing: it notes its command and input, and replies.

use std::io::Cursor;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};

use super::Answers;
use super::wording::Wording;
use crate::guest::ActivityLog;
use crate::guest::system::{Exit, Process};

const NOTICE: &str = "recorder guest: nothing ran; the command was only recorded\n";
const PIPE_BYTES: usize = 64 * 1024;
/// A client that neither sends input nor closes it, as `ssh` on a terminal, is answered after this.
const PATIENCE: Duration = Duration::from_secs(2);

/// Unless one of `answers` matches, it prints `output` and succeeds. If it succeeds, it first
/// shows its input to `on_success`.
pub(in crate::guest) fn record(
    activity: &ActivityLog,
    answers: &Answers,
    user: &str,
    line: &str,
    output: String,
    on_success: impl FnOnce(&[u8]) + Send + 'static,
) -> Process {
    let (stdin, input) = duplex(PIPE_BYTES);
    let input = note_input(input, activity.clone(), activity.add_command(user, line));
    if answers.is_empty() {
        // The output does not depend on the input, so it need not wait for it.
        return Process {
            stdin: Box::new(stdin),
            stdout: Box::new(Cursor::new(output)),
            stderr: Box::new(NOTICE.as_bytes()),
            exit: Box::pin(async move {
                on_success(&input.await);
                Exit::Status(0)
            }),
            signals: None,
        };
    }

    let (activity, answers, line) = (activity.clone(), answers.clone(), line.to_owned());
    let ((to_stdout, stdout), (to_stderr, stderr)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
    let exit = async move {
        let input = input.await;
        let wording = Wording::of(&line, &input, &activity.uploads());
        let (status, output, errors) = match answers.take(|text| wording.contains(text)) {
            Some(answer) => {
                let output = [wording.preamble.as_bytes(), &answer.stdout[..]].concat();
                (answer.exit_code, output, answer.stderr)
            }
            None => (0, output.into_bytes(), NOTICE.into()),
        };
        tokio::join!(print(to_stdout, &output), print(to_stderr, &errors));
        if status == 0 {
            on_success(&input);
        }
        Exit::Status(status)
    };
    Process {
        stdin: Box::new(stdin),
        stdout: Box::new(stdout),
        stderr: Box::new(stderr),
        exit: Box::pin(exit),
        signals: None,
    }
}

async fn note_input(input: DuplexStream, activity: ActivityLog, command: usize) -> Vec<u8> {
    let (mut input, mut received) = (BufReader::new(input), Vec::new());
    if tokio::time::timeout(PATIENCE, input.fill_buf())
        .await
        .is_ok()
    {
        while let Ok(bytes @ [_, ..]) = input.fill_buf().await {
            let length = bytes.len();
            activity.add_input(command, bytes);
            received.extend_from_slice(bytes);
            input.consume(length);
        }
    }
    received
}

async fn print(mut pipe: DuplexStream, bytes: &[u8]) {
    // This fails only when nobody reads any more.
    pipe.write_all(bytes).await.ok();
}
