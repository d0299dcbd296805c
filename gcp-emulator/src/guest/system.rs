//! What each kind of guest provides: disks, and a running system with processes and files.

use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use gcp_types::async_trait;
use russh_sftp::protocol::{FileAttributes, OpenFlags};
use tokio::io::{AsyncRead, AsyncWrite};

use super::ActivityLog;
use super::attributes::Attributes;
use super::metadata::Accounts;
use super::recorder::Answers;
use super::serial::SerialPort;
use super::windows::Reporter;

/// One emulator's source of disks for one kind of guest.
pub(super) trait Platform: Send + Sync {
    fn blank_disk(self: Arc<Self>) -> Arc<dyn Disk>;

    /// Ends every process and removes every file of the platform before it returns.
    fn close(&self) {}
}

#[async_trait]
pub(super) trait Disk: Send + Sync {
    async fn copy(&self) -> io::Result<Arc<dyn Disk>>;

    async fn boot(self: Arc<Self>, hardware: Hardware) -> io::Result<Arc<dyn System>>;
}

/// What a system is given by the machine that it boots on.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "for the sandbox"))]
pub(super) struct Hardware {
    pub(super) host_name: String,
    pub(super) console: SerialPort,
    pub(super) attributes: Attributes,
    pub(super) activity: ActivityLog,
    pub(super) answers: Answers,
    /// Present if the system is to be Windows.
    pub(super) windows: Option<Reporter>,
}

/// An operating system, for the length of one boot. Dropping it ends its processes.
#[async_trait]
pub(super) trait System: Send + Sync {
    /// Makes the accounts, and replaces all the keys that were installed this way before.
    async fn install_accounts(&self, accounts: &Accounts) -> io::Result<()>;

    /// The text of the user's `authorized_keys` file.
    async fn authorized_keys(&self, user: &str) -> io::Result<String>;

    /// Starts a command line in the user's shell.
    async fn spawn(self: Arc<Self>, user: &str, line: &str) -> io::Result<Process>;

    /// Starts the script of metadata `key` as root. It is read from the process's input.
    async fn spawn_script(self: Arc<Self>, key: &str) -> io::Result<Process>;

    fn files(self: Arc<Self>) -> Arc<dyn Files>;

    /// Only a system that runs nothing can: no command would find the terminal that it asked for.
    fn takes_terminals(&self) -> bool {
        false
    }

    /// Whether `spawn` takes cmd.exe's lines, and `spawn_script` Windows' scripts.
    fn runs_windows_commands(&self) -> bool {
        false
    }

    /// Waits until the system itself asks to go down.
    async fn power_request(&self) -> PowerRequest {
        std::future::pending().await
    }

    /// Asks all processes to end, and gives them a moment to do so.
    async fn stop_processes(&self) {}

    /// Returns when no process is left.
    async fn halt(self: Arc<Self>) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PowerRequest {
    Reboot,
    PowerOff,
}

/// A running command. Dropping it closes its streams, and leaves it running.
pub(super) struct Process {
    pub(super) stdin: Box<dyn AsyncWrite + Send + Unpin>,
    pub(super) stdout: Box<dyn AsyncRead + Send + Unpin>,
    pub(super) stderr: Box<dyn AsyncRead + Send + Unpin>,
    /// Must be polled while the streams are in use.
    pub(super) exit: BoxFuture<'static, Exit>,
    pub(super) signals: Option<Box<dyn Signals>>,
}

#[async_trait]
pub(super) trait Signals: Send + Sync {
    /// Sends a signal such as `TERM` to the process and its group.
    async fn send(&self, signal: &str);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Status(u32),
    /// The name of the signal, such as `TERM`.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "for the sandbox"))]
    Signal(&'static str),
}

/// A system's files. All paths are absolute.
#[async_trait]
pub(super) trait Files: Send + Sync {
    async fn attributes(&self, path: &str, links: Links) -> io::Result<FileAttributes>;

    async fn list(&self, path: &str) -> io::Result<Vec<(String, FileAttributes)>>;

    async fn real_path(&self, path: &str) -> io::Result<String>;

    async fn read_link(&self, path: &str) -> io::Result<String>;

    async fn change(&self, path: &str, change: Change<'_>) -> io::Result<()>;

    /// `mode` is for a file that this creates.
    async fn open(
        self: Arc<Self>,
        path: &str,
        flags: OpenFlags,
        mode: u32,
    ) -> io::Result<Box<dyn OpenFile>>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Links {
    Follow,
    Keep,
}

pub(super) enum Change<'a> {
    MakeFolder {
        mode: u32,
    },
    MakeLink {
        target: &'a str,
    },
    RemoveFile,
    RemoveFolder,
    /// Fails if `to` exists.
    Rename {
        to: &'a str,
    },
    SetSize(u64),
    SetMode(u32),
    SetOwner {
        user: u32,
        group: u32,
    },
    SetTimes {
        accessed: u32,
        modified: u32,
    },
}

#[async_trait]
pub(super) trait OpenFile: Send {
    /// Returns no bytes at the end of the file.
    async fn read(&mut self, offset: u64, length: u32) -> io::Result<Vec<u8>>;

    async fn write(&mut self, offset: u64, data: &[u8]) -> io::Result<()>;

    /// Returns when what was written can be seen through the file's path.
    async fn flush(&mut self) -> io::Result<()>;
}

pub(super) fn home_of(user: &str) -> String {
    match user {
        "root" => "/root".to_owned(),
        _ => format!("/home/{user}"),
    }
}
