//! The guest that runs nothing: it notes commands, and keeps uploads in memory.

mod answers;
mod files;
mod process;
mod wording;

use std::io;
use std::sync::{Arc, Mutex};

use gcp_types::async_trait;

pub(super) use self::answers::Answers;
pub use self::answers::GuestAnswer;
use self::files::Tree;
pub(super) use self::process::record;
use super::metadata::Accounts;
use super::system::{Disk, Files, Hardware, Platform, Process, System, home_of};
use super::{ActivityLog, lock};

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
            answers: hardware.answers,
            accounts: Mutex::default(),
        }))
    }
}

struct Recorder {
    disk: Arc<MemoryDisk>,
    activity: ActivityLog,
    answers: Answers,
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
        let (activity, answers) = (&self.activity, &self.answers);
        Ok(record(activity, answers, user, line, String::new(), |_| {}))
    }

    async fn spawn_script(self: Arc<Self>, key: &str) -> io::Result<Process> {
        self.spawn("root", key).await
    }

    fn files(self: Arc<Self>) -> Arc<dyn Files> {
        self
    }
}
