//! A process in a shell, between the requests that feed it and those that collect its output.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::fault::Fault;
use crate::guest::system::{Exit, Process, Signals};

/// How much of a stream may wait for a client before the process is held up.
const OUTPUT_BACKLOG: usize = 512 * 1024;
const READ_BYTES: usize = 64 * 1024;
/// How long a stream that a background child holds open may be silent after the exit.
const LAST_OUTPUT: Duration = Duration::from_secs(2);
/// Windows' `STATUS_CONTROL_C_EXIT`.
const INTERRUPTED: u32 = 0xC000_013A;
const KILLED: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub(super) const ALL: [Self; 2] = [Self::Stdout, Self::Stderr];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Output {
    pub(super) streams: Vec<(Stream, Vec<u8>)>,
    /// Comes with the last of the output.
    pub(super) exit_code: Option<u32>,
}

#[derive(Default)]
struct State {
    /// Indexed by [`Stream`].
    unread: [Vec<u8>; 2],
    /// Set when no more output will come.
    exit_code: Option<u32>,
}

impl State {
    fn has_unread(&self, streams: &[Stream]) -> bool {
        streams
            .iter()
            .any(|&stream| !self.unread[stream as usize].is_empty())
    }
}

struct Input {
    bytes: Vec<u8>,
    is_last: bool,
    turn: OwnedSemaphorePermit,
    written: oneshot::Sender<()>,
}

pub(super) struct Command {
    state: watch::Sender<State>,
    input: mpsc::UnboundedSender<Input>,
    /// One permit, which the input that is being written holds.
    input_turn: Arc<Semaphore>,
    signals: Option<Arc<dyn Signals>>,
    exited: CancellationToken,
    terminated: CancellationToken,
}

impl Command {
    /// The future moves the process's input and output, and must be polled to its end.
    pub(super) fn new(process: Process) -> (Self, impl Future<Output = ()> + Send + 'static) {
        let Process {
            stdin,
            stdout,
            stderr,
            exit,
            signals,
        } = process;
        let signals: Option<Arc<dyn Signals>> = signals.map(Arc::from);
        let (input, queued_input) = mpsc::unbounded_channel();
        let state = watch::Sender::new(State::default());
        let (exited, terminated) = (CancellationToken::new(), CancellationToken::new());
        let command = Self {
            state: state.clone(),
            input,
            input_turn: Arc::new(Semaphore::new(1)),
            signals: signals.clone(),
            exited: exited.clone(),
            terminated: terminated.clone(),
        };
        let attendant = async move {
            let wait = async {
                let exit = exit.await;
                exited.cancel();
                exit
            };
            let run = async {
                tokio::join!(
                    exited.run_until_cancelled(feed(queued_input, stdin)),
                    collect(stdout, Stream::Stdout, &state, &exited),
                    collect(stderr, Stream::Stderr, &state, &exited),
                    wait,
                )
            };
            // Kept until the process is killed, or it would take the closing for the end of its input.
            let mut run = std::pin::pin!(run);
            let exit_code = match terminated.run_until_cancelled(&mut run).await {
                Some((.., Exit::Status(status))) => status,
                Some((.., Exit::Signal("INT"))) => INTERRUPTED,
                Some((.., Exit::Signal(_))) => KILLED,
                None => {
                    signal(signals.as_deref(), &exited, "KILL").await;
                    KILLED
                }
            };
            state.send_modify(|state| state.exit_code = Some(exit_code));
        };
        (command, attendant)
    }

    /// As on Windows, input that times out is still written, and until then more is refused.
    pub(super) async fn send(
        &self,
        bytes: Vec<u8>,
        is_last: bool,
        patience: Duration,
    ) -> Result<(), Fault> {
        let turn = Arc::clone(&self.input_turn).try_acquire_owned();
        let turn = turn.map_err(|_| Fault::busy())?;
        let (written, confirmation) = oneshot::channel();
        let input = Input {
            bytes,
            is_last,
            turn,
            written,
        };
        self.input.send(input).map_err(|_| Fault::pipe_closed())?;
        let confirmed = timeout(patience, confirmation).await;
        confirmed
            .map_err(|_| Fault::timed_out())?
            .map_err(|_| Fault::pipe_closed())
    }

    /// Waits for output or the end, and takes at most `limit` bytes.
    pub(super) async fn receive(
        &self,
        streams: &[Stream],
        mut limit: usize,
        patience: Duration,
    ) -> Result<Output, Fault> {
        let news = until(&self.state, |state| {
            state.has_unread(streams) || state.exit_code.is_some()
        });
        let waited = timeout(patience, self.terminated.run_until_cancelled(news)).await;
        if self.terminated.is_cancelled() {
            return Err(Fault::aborted());
        }
        waited.map_err(|_| Fault::timed_out())?;
        let mut output = Output {
            streams: Vec::new(),
            exit_code: None,
        };
        self.state.send_modify(|state| {
            for &stream in streams {
                let unread = &mut state.unread[stream as usize];
                let rest = unread.split_off(limit.min(unread.len()));
                limit -= unread.len();
                output
                    .streams
                    .push((stream, std::mem::replace(unread, rest)));
            }
            output.exit_code = state.exit_code.filter(|_| !state.has_unread(streams));
        });
        Ok(output)
    }

    pub(super) async fn interrupt(&self) {
        signal(self.signals.as_deref(), &self.exited, "INT").await;
    }

    /// Kills the process, if it still runs.
    pub(super) async fn terminate(&self) {
        self.terminated.cancel();
        until(&self.state, |state| state.exit_code.is_some()).await;
    }
}

async fn until(state: &watch::Sender<State>, is_met: impl FnMut(&State) -> bool) {
    // This cannot fail while the sender is borrowed.
    state.subscribe().wait_for(is_met).await.ok();
}

async fn signal(process: Option<&dyn Signals>, exited: &CancellationToken, name: &str) {
    if let Some(process) = process.filter(|_| !exited.is_cancelled()) {
        process.send(name).await;
    }
}

async fn feed(mut queue: mpsc::UnboundedReceiver<Input>, mut stdin: impl AsyncWrite + Unpin) {
    while let Some(input) = queue.recv().await {
        if stdin.write_all(&input.bytes).await.is_err() {
            return;
        }
        drop(input.turn);
        // A request that timed out has stopped listening.
        input.written.send(()).ok();
        if input.is_last {
            stdin.shutdown().await.ok();
            return;
        }
    }
}

async fn collect(
    mut source: impl AsyncRead + Unpin,
    stream: Stream,
    state: &watch::Sender<State>,
    exited: &CancellationToken,
) {
    let mut bytes = Vec::with_capacity(READ_BYTES);
    loop {
        until(state, |state| {
            state.unread[stream as usize].len() < OUTPUT_BACKLOG
        })
        .await;
        let silence = async {
            exited.cancelled().await;
            sleep(LAST_OUTPUT).await;
        };
        let read = tokio::select! {
            biased;
            read = source.read_buf(&mut bytes) => read,
            () = silence => return,
        };
        let Ok(1..) = read else { return };
        state.send_modify(|state| state.unread[stream as usize].append(&mut bytes));
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{DuplexStream, duplex};

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(20);

    /// A command, and the process's ends of its input, its output and its exit.
    fn start() -> (Command, DuplexStream, DuplexStream, oneshot::Sender<Exit>) {
        let ((stdin, input), (stdout, output)) = (duplex(4), duplex(READ_BYTES));
        let (exit, exited) = oneshot::channel();
        let (command, attendant) = Command::new(Process {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(tokio::io::empty()),
            exit: Box::pin(async { exited.await.unwrap_or(Exit::Signal("KILL")) }),
            signals: None,
        });
        tokio::spawn(attendant);
        (command, input, output, exit)
    }

    #[tokio::test(start_paused = true)]
    async fn input_that_times_out_still_arrives_and_holds_up_the_next() {
        let (command, mut input, _output, _exit) = start();
        let send = |text: &str, is_last| command.send(text.into(), is_last, PATIENCE);
        assert_eq!(send("too long", false).await, Err(Fault::timed_out()));
        assert_eq!(send("lost", false).await, Err(Fault::busy()));
        let mut first = [0; 8];
        input.read_exact(&mut first).await.unwrap();
        send("end", true).await.unwrap();
        let mut rest = String::new();
        input.read_to_string(&mut rest).await.unwrap();
        assert_eq!((&first, rest.as_str()), (b"too long", "end"));
        assert_eq!(send("late", false).await, Err(Fault::pipe_closed()));
    }

    #[tokio::test(start_paused = true)]
    async fn output_that_nobody_collects_holds_the_process_up_and_is_not_lost() {
        let (command, _input, mut output, exit) = start();
        let all = vec![7; 2 * OUTPUT_BACKLOG];
        let writer = tokio::spawn(async move {
            output.write_all(&all).await.unwrap();
            exit.send(Exit::Status(3)).unwrap();
        });
        sleep(PATIENCE).await;
        assert!(!writer.is_finished());
        let mut total = 0;
        let exit_code = loop {
            let output = command
                .receive(&Stream::ALL, 50_000, PATIENCE)
                .await
                .unwrap();
            assert!(output.streams[0].1.len() <= 50_000);
            total += output.streams[0].1.len();
            if let Some(code) = output.exit_code {
                break code;
            }
            sleep(PATIENCE).await;
        };
        assert_eq!((total, exit_code), (2 * OUTPUT_BACKLOG, 3));
    }

    #[tokio::test(start_paused = true)]
    async fn a_poll_ends_with_its_timeout_or_with_the_command_s_termination() {
        let (command, _input, _output, _exit) = start();
        let poll = || command.receive(&Stream::ALL, 1, PATIENCE);
        assert_eq!(poll().await, Err(Fault::timed_out()));
        assert_eq!(
            tokio::join!(poll(), command.terminate()).0,
            Err(Fault::aborted())
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_child_that_holds_the_output_open_does_not_hide_the_exit() {
        let (command, _input, _output, exit) = start();
        exit.send(Exit::Signal("INT")).unwrap();
        let output = command.receive(&Stream::ALL, 1, PATIENCE).await.unwrap();
        assert_eq!(output.exit_code, Some(INTERRUPTED));
    }
}
