//! A remote shell, which runs one command and is deleted however that ends.
//!
//! A shell keeps the environment that it was made with, so only a new one sees what the last
//! command installed. Deleting a shell also ends all that was started in it.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use quick_xml::escape::escape;
use tokio::runtime::Handle;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::soap::{Answer, Client, Request, SHELL, TRANSFER, parse_code};
use super::xml::{Element, malformed};
use crate::{Error, ErrorKind, Result};

/// How long a caller waits for a shell to go. The request itself carries on.
pub(super) const LONGEST_FAREWELL: Duration = Duration::from_secs(5);
const PAUSE_WHILE_BUSY: Duration = Duration::from_millis(250);
/// Room in an envelope for the framing of a sealed message.
const SEALING_MARGIN: usize = 512;

pub(super) struct Shell {
    remote: Remote,
    /// Counts as a chore itself, so that `close` cannot slip in between creation and removal.
    chore: TaskTrackerToken,
    needs_removal: bool,
}

#[derive(Clone)]
struct Remote {
    client: Client,
    id: String,
    /// The ID of the command, until it is known to have ended.
    running: Option<String>,
}

/// What one long poll brought.
#[derive(Default)]
pub(super) struct Received {
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
    pub(super) exit_code: Option<u32>,
}

impl Shell {
    /// Asks in a task of its own, so that a shell whose caller has left is still deleted.
    pub(super) async fn create(client: &Client, chores: &TaskTracker) -> Result<Self> {
        let creation = chores.spawn(Self::request(client.clone(), chores.clone()));
        let created = creation.await.map_err(|cause| {
            Error::new(ErrorKind::Unavailable, "no shell was opened").with_source(cause)
        })?;
        created.map_err(|error| match error.kind() {
            // Whatever became of the request, no command has run.
            ErrorKind::Disconnected => {
                Error::new(ErrorKind::Unavailable, "no shell was opened").with_source(error)
            }
            _ => error,
        })
    }

    async fn request(client: Client, chores: TaskTracker) -> Result<Self> {
        let request = Request {
            action: (TRANSFER, "Create"),
            shell_id: None,
            options: &[("WINRS_NOPROFILE", "FALSE"), ("WINRS_CODEPAGE", "65001")],
            body: "<rsp:Shell><rsp:InputStreams>stdin</rsp:InputStreams>\
                   <rsp:OutputStreams>stdout stderr</rsp:OutputStreams></rsp:Shell>",
        };
        let answer = client.call(&request).await?;
        // A server that is starting or stopping has many ways to say so.
        let reply = answer.map_err(|fault| fault.into_error(ErrorKind::Unavailable))?;
        let selector = (reply.all("Selector")).find(|s| s.attribute("Name") == Some("ShellId"));
        let id = selector.map(Element::text).or(reply.text("ShellId"));
        let id = id.ok_or_else(|| malformed("it names no shell"))?.to_owned();
        let running = None;
        Ok(Self {
            remote: Remote {
                client,
                id,
                running,
            },
            chore: chores.token(),
            needs_removal: true,
        })
    }

    pub(super) async fn start(&mut self, line: &str) -> Result<()> {
        let line = escape(line);
        let body = format!("<rsp:CommandLine><rsp:Command>{line}</rsp:Command></rsp:CommandLine>");
        let request = Request {
            // A console would take the input for typing, and change it.
            options: &[
                ("WINRS_CONSOLEMODE_STDIN", "FALSE"),
                ("WINRS_SKIP_CMD_SHELL", "FALSE"),
            ],
            ..self.remote.request("Command", &body)
        };
        let answer = self.remote.client.call(&request).await;
        let answer = answer.map_err(|error| match error.kind() {
            // The reply was lost or could not be read, so the command may be running.
            ErrorKind::Disconnected | ErrorKind::Other => error.with_unknown_outcome(),
            _ => error,
        })?;
        let reply = answer.map_err(|fault| match fault.is_missing_shell() {
            true => fault.into_error(ErrorKind::Unavailable),
            false => (fault.into_error(ErrorKind::Disconnected)).with_unknown_outcome(),
        })?;
        let id = reply.text("CommandId");
        let id = id.ok_or_else(|| malformed("it names no command").with_unknown_outcome())?;
        self.remote.running = Some(id.to_owned());
        Ok(())
    }

    /// The most bytes that one [`send`](Self::send) can carry.
    pub(super) fn input_capacity(&self) -> usize {
        let body = self.input_body(&[], true);
        let room = (self.remote.client).room_in(&self.remote.request("Send", &body));
        (room.saturating_sub(SEALING_MARGIN) / 4 * 3).max(1)
    }

    /// Whether the command still takes input.
    pub(super) async fn send(&self, input: &[u8], is_last: bool) -> Result<bool> {
        let body = self.input_body(input, is_last);
        loop {
            match self.remote.call("Send", &body).await? {
                Ok(_) => return Ok(true),
                // The server keeps what the command has not read in time, so a repeat would
                // double it. Until that is read, the server is too busy for more.
                Err(fault) if fault.is_timeout() => return Ok(true),
                Err(fault) if fault.is_busy() => sleep(PAUSE_WHILE_BUSY).await,
                Err(fault) if fault.is_closed_pipe() => return Ok(false),
                Err(fault) => return Err(fault.into_error(ErrorKind::Disconnected)),
            }
        }
    }

    fn input_body(&self, input: &[u8], is_last: bool) -> String {
        let (command, input) = (self.remote.command(), BASE64_STANDARD.encode(input));
        let end = if is_last { r#" End="true""# } else { "" };
        format!(
            r#"<rsp:Send><rsp:Stream Name="stdin" {command}{end}>{input}</rsp:Stream></rsp:Send>"#
        )
    }

    /// Waits for output or the exit, and brings nothing if the server's time runs out first.
    pub(super) async fn receive(&self) -> Result<Received> {
        let body = format!(
            "<rsp:Receive><rsp:DesiredStream {}>stdout stderr</rsp:DesiredStream></rsp:Receive>",
            self.remote.command()
        );
        Received::of(self.remote.call("Receive", &body).await?)
    }

    pub(super) fn note_exit(&mut self) {
        self.remote.running = None;
    }

    /// Ends the command and deletes the shell. Tells whether the server confirmed it in time.
    pub(super) async fn remove(mut self) -> bool {
        self.needs_removal = false;
        let removal = self
            .chore
            .task_tracker()
            .spawn(self.remote.clone().remove());
        matches!(timeout(LONGEST_FAREWELL, removal).await, Ok(Ok(true)))
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        if let (true, Ok(runtime)) = (self.needs_removal, Handle::try_current()) {
            self.chore
                .task_tracker()
                .spawn_on(self.remote.clone().remove(), &runtime);
        }
    }
}

impl Remote {
    fn request<'a>(&'a self, action: &'a str, body: &'a str) -> Request<'a> {
        Request {
            action: (SHELL, action),
            shell_id: Some(&self.id),
            options: &[],
            body,
        }
    }

    async fn call(&self, action: &str, body: &str) -> Result<Answer> {
        self.client.call(&self.request(action, body)).await
    }

    /// The attribute that names the command.
    fn command(&self) -> String {
        let id = self.running.as_deref().unwrap_or_default();
        format!(r#"CommandId="{}""#, escape(id))
    }

    async fn remove(self) -> bool {
        if self.running.is_some() {
            let code = format!("<rsp:Code>{SHELL}/signal/terminate</rsp:Code>");
            let body = format!("<rsp:Signal {}>{code}</rsp:Signal>", self.command());
            // If this fails, the deletion ends the command.
            let _ = self.call("Signal", &body).await;
        }
        let delete = Request {
            action: (TRANSFER, "Delete"),
            ..self.request("", "")
        };
        match self.client.call(&delete).await {
            Ok(Ok(_)) => true,
            Ok(Err(fault)) => fault.is_missing_shell(),
            Err(error) => {
                tracing::debug!(%error, "a WinRM shell could not be deleted");
                false
            }
        }
    }
}

impl Received {
    pub(super) fn of(answer: Answer) -> Result<Self> {
        let reply = match answer {
            Ok(reply) => reply,
            Err(fault) if fault.is_timeout() => return Ok(Self::default()),
            Err(fault) => return Err(fault.into_error(ErrorKind::Disconnected)),
        };
        let response = reply.first("ReceiveResponse");
        response.ok_or_else(|| malformed("it has neither output nor a state"))?;
        let mut received = Self::default();
        for stream in reply.all("Stream") {
            let bytes = match stream.attribute("Name") {
                Some("stdout") => &mut received.stdout,
                Some("stderr") => &mut received.stderr,
                _ => return Err(malformed("it has a stream that was not asked for")),
            };
            let text: String = stream.text().split_ascii_whitespace().collect();
            let decoded = BASE64_STANDARD.decode_vec(text, bytes);
            decoded.map_err(|_| malformed("its output is not base64"))?;
        }
        let mut states = (reply.all("CommandState")).filter_map(|state| state.attribute("State"));
        if states.any(|state| state.ends_with("/Done")) {
            let code = reply.text("ExitCode").and_then(parse_code);
            received.exit_code = Some(code.ok_or_else(|| malformed("it has no 32-bit exit code"))?);
        }
        Ok(received)
    }
}
