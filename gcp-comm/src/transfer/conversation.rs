//! Talking with a program in the guest, such as `tar` or `scp`, over its standard streams.

use tokio::io::{AsyncRead, AsyncReadExt, BufReader, DuplexStream};

use crate::{Command, Communicator, Error, ErrorKind, Exit, Result, Streams};

pub(crate) const PIPE_BYTES: usize = 256 << 10;
const COMPLAINT_BYTES: usize = 2048;

/// Runs commands, and passes their streams on byte for byte.
pub(crate) trait Runner: Sync {
    fn start(
        &self,
        command: &Command,
        streams: Streams<'_>,
    ) -> impl Future<Output = Result<Exit>> + Send;
}

impl<C: Communicator + ?Sized> Runner for C {
    async fn start(&self, command: &Command, streams: Streams<'_>) -> Result<Exit> {
        self.execute(command, streams).await
    }
}

/// The program's standard input, which ends when it is dropped.
pub(crate) type Input = DuplexStream;
/// The program's standard output. It must be read to its end, unless the talk fails.
pub(crate) type Output = BufReader<DuplexStream>;

/// Why our side stopped early.
#[derive(Debug)]
pub(crate) enum Stop {
    /// The program left. How it ended tells why.
    Cut,
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// How a conversation went.
pub(crate) struct Ending<T> {
    /// `None` if the program left early.
    pub(crate) outcome: Option<T>,
    pub(crate) exit: Exit,
    /// The start of its standard error.
    pub(crate) complaint: String,
}

impl<T> Ending<T> {
    /// The outcome, if both sides were content.
    pub(crate) fn success(self, program: &str) -> Result<T> {
        match self.outcome {
            Some(outcome) if self.exit.success() => Ok(outcome),
            None if self.exit.success() => Err(complaint(&format!("{program} stopped halfway"))),
            _ => {
                let ending = format!("{program} ended with {}: {}", self.exit, self.complaint);
                Err(complaint(ending.trim_end_matches([':', ' '])))
            }
        }
    }
}

/// Runs `command` and `talk` side by side. If `talk` fails, the command is ended.
pub(crate) async fn converse<T, F: Future<Output = Result<T, Stop>>>(
    guest: &(impl Runner + ?Sized),
    command: &Command,
    talk: impl FnOnce(Input, Output) -> F,
) -> Result<Ending<T>> {
    let (input, stdin) = tokio::io::duplex(PIPE_BYTES);
    let (output, stdout) = tokio::io::duplex(PIPE_BYTES);
    let (mut errors, stderr) = tokio::io::duplex(COMPLAINT_BYTES);
    let streams = Streams::new().stdin(stdin).stdout(stdout).stderr(stderr);

    let talk = talk(input, BufReader::with_capacity(PIPE_BYTES, output));
    let outcome = async {
        match talk.await {
            Ok(outcome) => Ok(Some(outcome)),
            Err(Stop::Cut) => Ok(None),
            Err(Stop::Failed(error)) => Err(error),
        }
    };
    let complaint = async {
        let mut start = Vec::new();
        let mut limited = (&mut errors).take(COMPLAINT_BYTES as u64);
        let _ = limited.read_to_end(&mut start).await;
        drain(errors).await;
        Ok(String::from_utf8_lossy(start.trim_ascii()).into_owned())
    };
    let (outcome, exit, complaint) =
        tokio::try_join!(biased; outcome, guest.start(command, streams), complaint)?;
    Ok(Ending {
        outcome,
        exit,
        complaint,
    })
}

pub(crate) async fn drain(mut pipe: impl AsyncRead + Unpin) {
    let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
}

/// An error from a program's words, since neither tar nor scp has codes for causes.
pub(crate) fn complaint(words: &str) -> Error {
    let line = words.replace('\n', "; ").replace(char::is_control, "?");
    match words.contains("Permission denied") {
        true => permission_denied(line),
        false => Error::new(ErrorKind::Io, line),
    }
}

pub(crate) fn permission_denied(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Permission, message)
        .with_advice("transfers run as the login user: go through /tmp, and move with sudo")
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    struct Complains(String);

    impl Runner for Complains {
        async fn start(&self, _: &Command, streams: Streams<'_>) -> Result<Exit> {
            let (_, _, mut stderr) = streams.into_parts();
            stderr.write_all(self.0.as_bytes()).await.unwrap();
            Ok(Exit::Code(2))
        }
    }

    #[tokio::test]
    async fn only_the_start_of_a_long_complaint_is_kept() {
        let start = "a".repeat(2048);
        let guest = Complains(start.clone() + &"b".repeat(1 << 20));
        let ending = converse(&guest, &Command::new("tar"), |_, _| async { Ok(()) }).await;
        let error = ending.unwrap().success("tar").unwrap_err();
        assert_eq!(
            error.message(),
            format!("tar ended with exit code 2: {start}")
        );
    }
}
