//! The guest that runs nothing: it notes commands, and keeps uploads in memory.

mod files;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gcp_types::async_trait;
use tokio::io::{AsyncBufReadExt, BufReader};

use self::files::Tree;
use super::metadata::Accounts;
use super::system::{Disk, Exit, Files, Hardware, Platform, Process, System, home_of};
use super::{ActivityLog, lock};

const NOTICE: &str = "recorder guest: nothing ran; the command was only recorded\n";
const PIPE_BYTES: usize = 64 * 1024;
/// A client that neither sends input nor closes it, as `ssh` on a terminal, is answered after this.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Recorders;

impl Platform for Recorders {
    fn blank_disk(self: Arc<Self>) -> Arc<dyn Disk> {
        Arc::new(MemoryDisk::default())
    }
}

#[derive(Default)]
struct MemoryDisk(Mutex<Tree>);

#[async_trait]
impl Disk for MemoryDisk {
    async fn copy(&self) -> io::Result<Arc<dyn Disk>> {
        Ok(Arc::new(Self(Mutex::new(lock(&self.0).clone()))))
    }

    async fn boot(self: Arc<Self>, hardware: Hardware) -> io::Result<Arc<dyn System>> {
        lock(&self.0).prepare_for_boot();
        Ok(Arc::new(Recorder {
            disk: self,
            activity: hardware.activity,
            accounts: Mutex::default(),
        }))
    }
}

struct Recorder {
    disk: Arc<MemoryDisk>,
    activity: ActivityLog,
    accounts: Mutex<Accounts>,
}

#[async_trait]
impl System for Recorder {
    fn takes_terminals(&self) -> bool {
        true
    }

    async fn install_accounts(&self, accounts: &Accounts) -> io::Result<()> {
        for user in accounts.keys() {
            lock(&self.disk.0).make_folders(&home_of(user));
        }
        lock(&self.accounts).clone_from(accounts);
        Ok(())
    }

    async fn authorized_keys(&self, user: &str) -> io::Result<String> {
        let keys = lock(&self.accounts).get(user).map(|keys| keys.join("\n"));
        Ok(keys.unwrap_or_default())
    }

    async fn spawn(self: Arc<Self>, user: &str, line: &str) -> io::Result<Process> {
        Ok(record(&self.activity, user, line, |_| {}))
    }

    async fn spawn_script(self: Arc<Self>, key: &str) -> io::Result<Process> {
        self.spawn("root", key).await
    }

    fn files(self: Arc<Self>) -> Arc<dyn Files> {
        self
    }
}

/// A process that notes its command and input, shows the input to `at_end`, and succeeds.
pub(super) fn record(
    activity: &ActivityLog,
    user: &str,
    line: &str,
    at_end: impl FnOnce(&[u8]) + Send + 'static,
) -> Process {
    let activity = activity.clone();
    let command = activity.add_command(user, line);
    let (stdin, input) = tokio::io::duplex(PIPE_BYTES);
    let exit = async move {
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
        at_end(&received);
        Exit::Status(0)
    };
    Process {
        stdin: Box::new(stdin),
        stdout: Box::new(tokio::io::empty()),
        stderr: Box::new(NOTICE.as_bytes()),
        exit: Box::pin(exit),
        signals: None,
    }
}
