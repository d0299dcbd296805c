//! The ways to hear from a startup script, from the best to the last resort.

use std::time::Duration;

use gcp_comm::{Command, CommunicatorExt};
use gcp_types::{Error, ErrorKind, GoDuration, Result};
use tokio::time::Instant;

use super::wrapper::Wrapper;
use crate::Resource;
use crate::engine::Connection;
use crate::google::Compute;

/// The longest leaves room for the host key check within Google's ten queries a minute.
const FIRST_ATTRIBUTE_GAP: Duration = Duration::from_secs(1);
const LONGEST_ATTRIBUTE_GAP: Duration = Duration::from_secs(10);

/// Prints the boot's id, then the file `$1` from byte `$2` on.
const READ_LOG: &str =
    r#"echo "$(cat /proc/sys/kernel/random/boot_id)"; tail -c "+$2" "$1" | head -c 1000000"#;
/// A guest that reboots may go silent without closing the connection.
const READ_LIMIT: Duration = Duration::from_secs(60);

/// What one look has brought.
#[derive(Debug, Default)]
pub(super) struct News {
    pub(super) bytes: Vec<u8>,
    pub(super) follows_gap: bool,
}

#[derive(Debug)]
pub(super) enum Channel {
    SerialPort(SerialPort),
    Attributes(Attributes),
    LogFile(LogFile),
    /// Only `startup-script-status` can end the wait.
    Silent,
}

/// Whether IAM, a policy or the VM's metadata rules a channel out.
pub(super) fn is_refusal(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Permission | ErrorKind::InvalidInput
    )
}

#[derive(Debug, Default)]
pub(super) struct SerialPort {
    next: i64,
    has_held_back: bool,
}

impl SerialPort {
    pub(super) async fn look(&mut self, compute: &Compute, vm: &Resource) -> Result<News> {
        let output = match compute.serial_output(vm, self.next).await {
            // The VM is not running, which its state will show.
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(News::default()),
            output => output?,
        };
        // The API garbles a character that is half written, and a garbled secret would show.
        self.has_held_back = !self.has_held_back && output.contents.ends_with('\u{fffd}');
        if self.has_held_back {
            return Ok(News::default());
        }
        let follows_gap = output.start != self.next;
        self.next = output.next;
        Ok(News {
            bytes: output.contents.into_bytes(),
            follows_gap,
        })
    }
}

#[derive(Debug)]
pub(super) struct Attributes {
    namespace: String,
    /// How long a guest may take to show that it can write attributes at all.
    patience: Duration,
    started: Instant,
    next_query: Instant,
    gap: Duration,
}

impl Attributes {
    pub(super) fn new(wrapper: &Wrapper, patience: Duration) -> Self {
        Self {
            namespace: wrapper.tag.clone(),
            patience,
            started: Instant::now(),
            next_query: Instant::now(),
            gap: FIRST_ATTRIBUTE_GAP,
        }
    }

    pub(super) async fn look(&mut self, compute: &Compute, vm: &Resource) -> Result<News> {
        if Instant::now() < self.next_query {
            return Ok(News::default());
        }
        self.next_query = Instant::now() + self.gap;
        self.gap = (self.gap * 2).min(LONGEST_ATTRIBUTE_GAP);
        let written = match compute.guest_attributes(vm, &self.namespace).await {
            Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::RateLimit) => {
                return Ok(News::default());
            }
            written => written?,
        };
        if written.is_empty() && self.started.elapsed() >= self.patience {
            let patience = GoDuration::from(self.patience);
            let message = format!(
                "the guest wrote no guest attribute within {patience}; that takes curl or wget"
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let value = |wanted: &str| {
            let found = written.iter().find(|(key, _)| key == wanted);
            found.map(|(_, value)| value.as_str())
        };
        let Some(code) = value("exit") else {
            return Ok(News::default());
        };
        let (tag, output) = (&self.namespace, value("output").unwrap_or_default());
        Ok(News {
            follows_gap: !output.is_empty() && !output.starts_with(&format!("{tag} begin.")),
            bytes: format!("{output}\n{tag} exit {code}.\n").into_bytes(),
        })
    }
}

/// The wrapper's log, read over the communicator. Each boot has its own.
#[derive(Debug)]
pub(super) struct LogFile {
    pub(super) connection: Box<Connection>,
    path: String,
    boot_id: Vec<u8>,
    bytes_read: usize,
}

impl LogFile {
    pub(super) fn new(wrapper: &Wrapper, connection: Connection) -> Self {
        Self {
            connection: Box::new(connection),
            path: wrapper.log(),
            boot_id: Vec::new(),
            bytes_read: 0,
        }
    }

    pub(super) async fn look(&mut self) -> Result<News> {
        let command = Command::new("/bin/sh")
            .args(["-c", READ_LOG, "sh", &self.path])
            .arg((self.bytes_read + 1).to_string())
            .pty(false)
            .timeout(READ_LIMIT);
        let output = match self.connection.communicator().output(&command).await {
            Ok(output) if output.exit().success() => output,
            // A shutdown has ended the command.
            Ok(output) if output.exit().code().is_none() => return Ok(News::default()),
            Ok(output) => {
                let complaint = String::from_utf8_lossy(output.stderr());
                let message = format!("cannot read {}: {}", self.path, complaint.trim());
                return Err(Error::new(ErrorKind::Io, message));
            }
            Err(error) if is_lost_link(&error) => {
                self.connection.reopen().await?;
                return Ok(News::default());
            }
            Err(error) => return Err(error),
        };
        let mut parts = output.stdout().splitn(2, |byte| *byte == b'\n');
        let boot_id = parts.next().unwrap_or_default();
        let mut bytes = parts.next().unwrap_or_default();
        if boot_id != self.boot_id {
            self.boot_id = boot_id.to_vec();
            if std::mem::take(&mut self.bytes_read) > 0 {
                bytes = &[];
            }
        }
        // Half a line waits for its rest, which a reboot may take away.
        let whole_lines = bytes.iter().rposition(|byte| *byte == b'\n');
        let mut bytes = bytes.to_vec();
        bytes.truncate(whole_lines.map_or(bytes.len(), |last| last + 1));
        self.bytes_read += bytes.len();
        Ok(News {
            bytes,
            follows_gap: false,
        })
    }
}

fn is_lost_link(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Disconnected | ErrorKind::Unavailable | ErrorKind::Timeout
    )
}
