//! The record of what was sent to a guest.

use std::fmt;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::{lock, windows};

/// What a VM has been sent, over all of its boots.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GuestActivity {
    commands: Vec<GuestCommand>,
    uploads: Vec<GuestUpload>,
    winrm_requests: u64,
}

impl GuestActivity {
    /// The commands, in the order in which they started.
    pub fn commands(&self) -> &[GuestCommand] {
        &self.commands
    }

    /// The files written over SFTP to a recorder, in order, with those that were removed again.
    /// A sandbox lists none: it has them on its disk.
    pub fn uploads(&self) -> &[GuestUpload] {
        &self.uploads
    }

    /// How many HTTP requests WinRM was sent, counting those of logins and those it refused.
    #[doc(hidden)]
    pub fn winrm_requests(&self) -> u64 {
        self.winrm_requests
    }
}

/// A command that a guest was asked to run. `Debug` leaves out its input, which may hold secrets.
#[derive(Clone, PartialEq, Eq)]
pub struct GuestCommand {
    user: String,
    line: String,
    script: Option<String>,
    stdin: Vec<u8>,
}

impl GuestCommand {
    /// The account that it was to run as.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The command line. For a script from metadata this is the key, such as `startup-script`.
    pub fn line(&self) -> &str {
        &self.line
    }

    /// The PowerShell source that the line carries as `-EncodedCommand`, if it does.
    pub fn script(&self) -> Option<&str> {
        self.script.as_deref()
    }

    /// Its standard input, or the text of a script from metadata. Only the recorder keeps this.
    pub fn stdin(&self) -> &[u8] {
        &self.stdin
    }
}

impl fmt::Debug for GuestCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuestCommand")
            .field("user", &self.user)
            .field("line", &self.line)
            .finish_non_exhaustive()
    }
}

/// A file that was uploaded to a recorder. `Debug` leaves out its contents.
#[derive(Clone, PartialEq, Eq)]
pub struct GuestUpload {
    pub(super) path: String,
    pub(super) contents: Bytes,
    pub(super) mode: u32,
}

impl GuestUpload {
    /// The absolute path on the guest.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The bytes of the file.
    pub fn contents(&self) -> &[u8] {
        &self.contents
    }

    /// The permission bits, such as `0o644`.
    pub fn mode(&self) -> u32 {
        self.mode
    }
}

impl fmt::Debug for GuestUpload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuestUpload")
            .field("path", &self.path)
            .field("mode", &format_args!("{:o}", self.mode))
            .finish_non_exhaustive()
    }
}

/// A shared, growing [`GuestActivity`]. It keeps nothing else of its machine alive.
#[derive(Clone, Debug, Default)]
pub(crate) struct ActivityLog(Arc<Mutex<GuestActivity>>);

impl ActivityLog {
    pub(crate) fn snapshot(&self) -> GuestActivity {
        lock(&self.0).clone()
    }

    /// Returns the number by which input is added to the command.
    pub(super) fn add_command(&self, user: &str, line: &str) -> usize {
        let commands = &mut lock(&self.0).commands;
        commands.push(GuestCommand {
            user: user.to_owned(),
            line: line.to_owned(),
            script: windows::encoded_script(line),
            stdin: Vec::new(),
        });
        commands.len() - 1
    }

    pub(super) fn add_input(&self, command: usize, input: &[u8]) {
        if let Some(command) = lock(&self.0).commands.get_mut(command) {
            command.stdin.extend_from_slice(input);
        }
    }

    pub(super) fn count_winrm_request(&self) {
        lock(&self.0).winrm_requests += 1;
    }

    pub(super) fn uploads(&self) -> Vec<GuestUpload> {
        lock(&self.0).uploads.clone()
    }

    pub(super) fn add_upload(&self, upload: GuestUpload) {
        lock(&self.0).uploads.push(upload);
    }

    /// Changes the latest upload to `path`: clients set modes and final names after writing.
    pub(super) fn amend_upload(&self, path: &str, amend: impl FnOnce(&mut GuestUpload)) {
        let uploads = &mut lock(&self.0).uploads;
        if let Some(upload) = uploads.iter_mut().rfind(|upload| upload.path == path) {
            amend(upload);
        }
    }
}
