//! What Google's guest agent does: host keys, accounts and the scripts in metadata.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use russh::keys::PublicKey;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::watch;
use tokio::time::Instant;

use super::attributes::{Attributes, GuestAttribute};
use super::machine::Tasks;
use super::metadata::{Accounts, is_user_name};
use super::serial::SerialPort;
use super::ssh::HostKeys;
use super::system::{Change, Exit, Process, System, home_of};
use super::{BootDelays, Installation, Metadata};
use crate::os_login::Profiles;

/// The names under which a program logs on Linux and on Windows.
type Program = (&'static str, &'static str);

const AGENT: Program = ("google_guest_agent", "GCEGuestAgent");
const SET_UP: Program = ("google_guest_agent", "GCEInstanceSetup");
const SCRIPT_RUNNER: Program = ("google_metadata_script_runner", "GCEMetadataScripts");
const GUEST_ATTRIBUTES: &str = "enable-guest-attributes";
/// What Compute Engine allows before it cuts the power.
const SHUTDOWN_SCRIPT_LIMIT: Duration = Duration::from_secs(90);
/// How long output is awaited from a script that has ended but left a process holding its pipes.
const OUTPUT_LINGER: Duration = Duration::from_millis(250);
const LONGEST_LINE: u64 = 64 * 1024;

/// What the agent knows of its VM. This lasts from one boot to the next.
pub(super) struct Instance {
    pub(super) name: String,
    id: u64,
    pub(super) metadata: watch::Sender<Metadata>,
    pub(super) console: SerialPort,
    pub(super) windows: Option<Installation>,
    os_login: Profiles,
    host_keys: OnceLock<HostKeys>,
    attributes: Attributes,
}

impl Instance {
    pub(super) fn new(
        name: String,
        id: u64,
        os_login: Profiles,
        windows: Option<Installation>,
    ) -> Self {
        Self {
            name,
            id,
            metadata: watch::Sender::default(),
            console: SerialPort::default(),
            windows,
            os_login,
            host_keys: OnceLock::new(),
            attributes: Attributes::default(),
        }
    }

    pub(super) fn guest_attributes(&self) -> Option<Vec<GuestAttribute>> {
        self.attribute_store().map(|store| store.all())
    }

    /// `None` unless metadata turns guest attributes on.
    pub(super) fn attribute_store(&self) -> Option<Attributes> {
        let is_on = self.metadata.borrow().is_on(GUEST_ATTRIBUTES);
        is_on.then(|| self.attributes.clone())
    }

    pub(super) fn has_ssh(&self) -> bool {
        self.windows.is_none() || self.metadata.borrow().is_on("enable-windows-ssh")
    }

    /// The key and the text of each script for `occasion`, in the order in which they run.
    fn scripts(&self, occasion: &str) -> Vec<(String, String)> {
        const WINDOWS_KINDS: &[&str] = &["-ps1", "-cmd", "-bat", "-url"];
        let (prefix, kinds) = match (&self.windows, occasion) {
            (None, _) => ("", &["", "-url"][..]),
            (Some(_), "specialize") => ("sysprep-", WINDOWS_KINDS),
            (Some(_), _) => ("windows-", WINDOWS_KINDS),
        };
        let metadata = self.metadata.borrow();
        let script = |kind| {
            let key = format!("{prefix}{occasion}-script{kind}");
            let text = metadata
                .get(&key)
                .filter(|text| !text.is_empty())?
                .to_owned();
            Some((key, text))
        };
        kinds.iter().filter_map(script).collect()
    }

    /// Writes a line to the serial console, in syslog's form on Linux.
    pub(super) fn log(&self, (on_linux, on_windows): Program, message: &str) {
        let now = Timestamp::now();
        let line = if self.windows.is_some() {
            let time = now.strftime("%Y/%m/%d %H:%M:%S");
            format!("{time} {on_windows}: {message}\r\n")
        } else {
            let time = now.strftime("%b %e %H:%M:%S");
            format!("{time} {} {on_linux}: {message}\r\n", self.name)
        };
        self.console.write(line.as_bytes());
    }

    /// The work of a first boot. Keys are published only now, as by the real agent.
    fn set_up(&self, host_keys: HostKeys) {
        let message = format!("Instance ID changed to {}, making host keys", self.id);
        self.log(SET_UP, &message);
        let mut public = self.host_keys.get_or_init(|| host_keys).public();
        if !self.has_ssh() {
            public.clear();
        }
        if let Some(windows) = &self.windows {
            let thumbprint = windows.winrm.thumbprint();
            self.log(
                SET_UP,
                &format!("WinRM certificate details: Thumbprint: {thumbprint}"),
            );
            public.push(("winrm".to_owned(), thumbprint));
        }
        if let Some(store) = self.attribute_store() {
            for (key, value) in public {
                store.set("hostkeys", &key, value);
            }
        }
    }
}

/// The agent of one boot.
pub(super) struct Agent {
    instance: Arc<Instance>,
    system: Arc<dyn System>,
    /// Shown until the instance has keys of its own.
    first_host_keys: HostKeys,
    started: Instant,
    host_key_reload: Duration,
    manages_accounts: AtomicBool,
    installed: tokio::sync::Mutex<Option<Accounts>>,
}

impl Agent {
    /// Returns when everything that is not delayed is done, and the startup script has begun.
    pub(super) async fn start(
        instance: Arc<Instance>,
        system: Arc<dyn System>,
        delays: BootDelays,
        tasks: &Tasks,
    ) -> io::Result<Arc<Self>> {
        instance.log(AGENT, "GCE Agent Started");
        let agent = Arc::new(Self {
            first_host_keys: Self::start_host_keys(&instance, delays, tasks)?,
            started: Instant::now(),
            host_key_reload: delays.host_key_reload,
            instance,
            system,
            manages_accounts: AtomicBool::new(delays.account.is_zero()),
            installed: tokio::sync::Mutex::default(),
        });
        agent.update_accounts().await;
        tasks.spawn(Arc::clone(&agent).follow_metadata(delays.account));
        tasks.spawn(Arc::clone(&agent).run_boot_scripts());
        Ok(agent)
    }

    fn start_host_keys(
        instance: &Arc<Instance>,
        delays: BootDelays,
        tasks: &Tasks,
    ) -> io::Result<HostKeys> {
        if let Some(keys) = instance.host_keys.get() {
            return Ok(keys.clone());
        }
        let keys = HostKeys::generate()?;
        if delays.host_keys.is_zero() {
            instance.set_up(keys);
        } else {
            let instance = Arc::clone(instance);
            tasks.spawn(async move {
                tokio::time::sleep(delays.host_keys).await;
                instance.set_up(keys);
            });
        }
        HostKeys::generate()
    }

    pub(super) fn host_keys(&self) -> &HostKeys {
        let has_reloaded = self.started.elapsed() >= self.host_key_reload;
        let own = self.instance.host_keys.get().filter(|_| has_reloaded);
        own.unwrap_or(&self.first_host_keys)
    }

    pub(super) async fn admits(&self, user: &str, key: &PublicKey) -> bool {
        // Keys expire without any change of metadata.
        self.update_accounts().await;
        if self.os_login_admits(user, key) {
            self.make_home(user).await;
            return true;
        }
        is_user_name(user)
            && self.system.authorized_keys(user).await.is_ok_and(|file| {
                file.lines()
                    .filter_map(|line| PublicKey::from_openssh(line).ok())
                    .any(|listed| listed.key_data() == key.key_data())
            })
    }

    /// Such accounts and keys are looked up at each login, and are never on the disk.
    fn os_login_admits(&self, user: &str, key: &PublicKey) -> bool {
        let metadata = self.instance.metadata.borrow();
        self.manages_accounts.load(Ordering::Relaxed)
            && metadata.is_on("enable-oslogin")
            && !metadata.is_on("enable-oslogin-certificates")
            && self.instance.os_login.admits(user, key)
    }

    /// What `pam_mkhomedir` does. The folders are there already at any but the first login.
    async fn make_home(&self, user: &str) {
        let files = Arc::clone(&self.system).files();
        for folder in ["/home", &home_of(user)] {
            let make = Change::MakeFolder { mode: 0o755 };
            files.change(folder, make).await.ok();
        }
    }

    async fn follow_metadata(self: Arc<Self>, delay: Duration) {
        tokio::time::sleep(delay).await;
        self.manages_accounts.store(true, Ordering::Relaxed);
        let mut changes = self.instance.metadata.subscribe();
        self.update_accounts().await;
        while changes.changed().await.is_ok() {
            self.update_accounts().await;
        }
    }

    async fn update_accounts(&self) {
        if !self.manages_accounts.load(Ordering::Relaxed) {
            return;
        }
        let mut installed = self.installed.lock().await;
        let wanted = self.instance.metadata.borrow().accounts(Timestamp::now());
        if installed.as_ref() == Some(&wanted) {
            return;
        }
        if let Err(error) = self.system.install_accounts(&wanted).await {
            let message = format!("Error updating accounts: {error}");
            return self.instance.log(AGENT, &message);
        }
        for user in wanted.keys() {
            let message = format!("Updating keys for user {user}.");
            self.instance.log(AGENT, &message);
        }
        *installed = Some(wanted);
    }

    pub(super) async fn run_shutdown_script(&self) {
        let scripts = tokio::time::timeout(SHUTDOWN_SCRIPT_LIMIT, self.run_scripts("shutdown"));
        if scripts.await.is_err() {
            self.log_script("shutdown-script ran out of time");
        }
    }

    async fn run_boot_scripts(self: Arc<Self>) {
        let windows = self.instance.windows.as_ref();
        let first_boot = windows.filter(|windows| !windows.set_up.is_cancelled());
        let _set_up = first_boot.map(|windows| windows.set_up.clone().drop_guard());
        if first_boot.is_some() {
            self.run_scripts("specialize").await;
            let message = format!(
                "Instance setup finished. {} is ready to use.",
                self.instance.name
            );
            self.instance.log(SET_UP, &message);
        }
        self.run_scripts("startup").await;
    }

    async fn run_scripts(&self, occasion: &str) {
        let scripts = self.instance.scripts(occasion);
        self.log_script(&format!("Starting {occasion} scripts."));
        if scripts.is_empty() {
            return self.log_script(&format!("No {occasion} scripts to run."));
        }
        for (key, script) in scripts {
            self.log_script(&format!("Found {key} in metadata."));
            let exit = if key.ends_with("-url") {
                Err(io::Error::other("an emulated guest has no network"))
            } else {
                self.run_script(&key, &script).await
            };
            let failure = match exit {
                Ok(Exit::Status(0)) => None,
                Ok(Exit::Status(status)) => Some(format!("exit status {status}")),
                Ok(Exit::Signal(signal)) => Some(format!("signal: {signal}")),
                Err(error) => Some(error.to_string()),
            };
            self.log_script(&match failure {
                None => format!("{key} exit status 0"),
                Some(cause) => format!("Script \"{key}\" failed with error: {cause}"),
            });
        }
        self.log_script(&format!("Finished running {occasion} scripts."));
    }

    async fn run_script(&self, key: &str, script: &str) -> io::Result<Exit> {
        let Process {
            mut stdin,
            stdout,
            stderr,
            exit,
            ..
        } = Arc::clone(&self.system).spawn_script(key).await?;
        let feed = async move { stdin.write_all(script.as_bytes()).await };
        let mut ended = std::pin::pin!(async {
            let (fed, exit) = tokio::join!(feed, exit);
            fed.map(|()| exit)
        });
        let mut output = std::pin::pin!(async {
            tokio::join!(self.log_output(key, stdout), self.log_output(key, stderr))
        });
        tokio::select! {
            _ = &mut output => ended.await,
            exit = &mut ended => {
                tokio::time::timeout(OUTPUT_LINGER, output).await.ok();
                exit
            }
        }
    }

    async fn log_output(&self, key: &str, output: impl AsyncRead + Unpin) {
        let mut output = BufReader::new(output).take(LONGEST_LINE);
        let mut line = Vec::new();
        while let Ok(1..) = output.read_until(b'\n', &mut line).await {
            let text = String::from_utf8_lossy(&line);
            self.log_script(&format!("{key}: {}", text.trim_end_matches(['\r', '\n'])));
            line.clear();
            output.set_limit(LONGEST_LINE);
        }
    }

    fn log_script(&self, message: &str) {
        self.instance.log(SCRIPT_RUNNER, message);
    }
}
