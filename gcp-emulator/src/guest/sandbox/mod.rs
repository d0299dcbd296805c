//! The guest that really runs commands, in Linux namespaces over an overlay of the host's `/usr`.
//!
//! Everything is done by util-linux and coreutils, and whatever a guest or its client can name is
//! opened only by a process inside the sandbox. So no path or link can lead to the host.

mod files;
mod host;
mod namespaces;
mod storage;
mod system;
mod windows;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use gcp_types::async_trait;
use tokio::sync::OnceCell;

use self::namespaces::Namespaces;
use self::storage::Storage;
use self::system::Sandbox;
use super::lock;
use super::system::{Disk, Hardware, Platform, System};

/// Fails with the reason why sandboxes do not work on this machine.
pub(super) async fn platform() -> Result<Arc<dyn Platform>, String> {
    static DISK_FOLDER: LazyLock<Result<PathBuf, String>> = LazyLock::new(host::find_disk_folder);
    let found = tokio::task::spawn_blocking(|| DISK_FOLDER.clone()).await;
    Ok(Arc::new(Sandboxes {
        parent: found.map_err(|error| error.to_string())??,
        folder: OnceCell::new(),
        has_windows_layer: OnceCell::new(),
        disks_made: AtomicU64::new(0),
        live: Mutex::new(Some(Live::default())),
    }))
}

struct Sandboxes {
    parent: PathBuf,
    /// The storage's folder, once the first boot has prepared it.
    folder: OnceCell<PathBuf>,
    /// Settled by the first boot of Windows.
    has_windows_layer: OnceCell<bool>,
    disks_made: AtomicU64,
    /// `None` once closed.
    live: Mutex<Option<Live>>,
}

#[derive(Default)]
struct Live {
    storage: Option<Storage>,
    running: Vec<Weak<Namespaces>>,
}

impl Sandboxes {
    fn while_open<T>(&self, act: impl FnOnce(&mut Live) -> io::Result<T>) -> io::Result<T> {
        match &mut *lock(&self.live) {
            Some(live) => act(live),
            None => Err(io::Error::other("the emulator has stopped")),
        }
    }

    async fn folder(&self) -> io::Result<&Path> {
        let prepare = || async {
            let folder = self.while_open(|live| {
                let storage = live.storage.insert(Storage::create(&self.parent)?);
                Ok(storage.folder().to_owned())
            })?;
            storage::build_base(&folder).await.map(|()| folder)
        };
        Ok(self.folder.get_or_try_init(prepare).await?)
    }

    async fn has_windows_layer(&self) -> io::Result<bool> {
        let folder = self.folder().await?;
        let build = || windows::build_layer(folder);
        self.has_windows_layer.get_or_try_init(build).await.copied()
    }

    fn new_disk(self: Arc<Self>) -> OverlayDisk {
        OverlayDisk {
            number: self.disks_made.fetch_add(1, Ordering::Relaxed),
            has_folder: AtomicBool::new(false),
            sandboxes: self,
        }
    }
}

impl Platform for Sandboxes {
    fn blank_disk(self: Arc<Self>) -> Arc<dyn Disk> {
        Arc::new(self.new_disk())
    }

    fn close(&self) {
        let Some(live) = lock(&self.live).take() else {
            return;
        };
        let running: Vec<_> = live.running.iter().filter_map(Weak::upgrade).collect();
        running.iter().for_each(|sandbox| sandbox.begin_to_end());
        running.iter().for_each(|sandbox| sandbox.end());
        drop(live.storage);
    }
}

/// The upper layers of a sandbox's overlays, in the storage's folder `<number>/files`.
struct OverlayDisk {
    sandboxes: Arc<Sandboxes>,
    number: u64,
    has_folder: AtomicBool,
}

#[async_trait]
impl Disk for OverlayDisk {
    async fn copy(&self) -> io::Result<Arc<dyn Disk>> {
        // Overlayfs marks a replaced folder with an extended attribute, so losing one is an error.
        const COPY: &str = r#"mkdir "$2" && cp -a --preserve=xattr --reflink=auto "$1/files" "$2""#;
        let copy = Arc::clone(&self.sandboxes).new_disk();
        if self.has_folder.load(Ordering::Relaxed) {
            copy.has_folder.store(true, Ordering::Relaxed);
            let mut command = storage::as_owner_of_disks();
            command
                .args(["sh", "-c", COPY, "copy"])
                .args([self.number, copy.number].map(|number| number.to_string()))
                .current_dir(self.sandboxes.folder().await?);
            output_of(command).await?;
        }
        Ok(Arc::new(copy))
    }

    async fn boot(self: Arc<Self>, mut hardware: Hardware) -> io::Result<Arc<dyn System>> {
        if hardware.windows.is_some() && !self.sandboxes.has_windows_layer().await? {
            tracing::info!(
                "pwsh is not on the PATH, so Windows commands will be recorded, not run"
            );
            hardware.windows = None;
        }
        let layers = hardware.windows.as_ref().map_or("base", |_| "windows:base");
        let mut init = host::isolated(include_str!("scripts/boot.sh"));
        init.arg(self.number.to_string())
            .arg(&hardware.host_name)
            .arg(uuid::Uuid::new_v4().to_string())
            .arg(layers)
            .current_dir(self.sandboxes.folder().await?);
        self.has_folder.store(true, Ordering::Relaxed);
        let (namespaces, output) = self.sandboxes.while_open(|live| {
            let (namespaces, output) = Namespaces::start(init)?;
            live.running.retain(|other| other.strong_count() > 0);
            live.running.push(Arc::downgrade(&namespaces));
            Ok((namespaces, output))
        })?;
        Ok(Arc::new(
            Sandbox::attach(namespaces, output, self, hardware).await?,
        ))
    }
}

impl Drop for OverlayDisk {
    fn drop(&mut self) {
        if *self.has_folder.get_mut()
            && let Some(live) = &mut *lock(&self.sandboxes.live)
            && let Some(storage) = &mut live.storage
        {
            storage.discard(self.number);
        }
    }
}

async fn output_of(command: Command) -> io::Result<Vec<u8>> {
    stdout_or_error(tokio::process::Command::from(command).output().await?)
}

/// The tools run in the C locale, so their last words tell the kind of error.
fn stdout_or_error(output: Output) -> io::Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let complaint = stderr.trim();
    let kind = match complaint.rsplit(": ").next() {
        Some("No such file or directory") => io::ErrorKind::NotFound,
        Some("Not a directory") => io::ErrorKind::NotADirectory,
        Some("Permission denied" | "Operation not permitted") => io::ErrorKind::PermissionDenied,
        _ if complaint.is_empty() => return Err(io::Error::other(output.status.to_string())),
        _ => io::ErrorKind::Other,
    };
    Err(io::Error::new(kind, complaint))
}
