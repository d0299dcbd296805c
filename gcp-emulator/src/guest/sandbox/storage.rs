//! The temporary folder that holds an emulator's disks, and the process that removes it.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use super::{host, output_of};

/// Removes each folder that it is told of, and all of them at the end of its input. That comes even
/// when the emulator is killed, and then sandboxes may still be writing for a moment.
const JANITOR: &str = r#"
    while read -r disk; do rm -rf -- "$1/$disk"; done
    for _ in 1 2 3 4 5; do rm -rf -- "$1" && break; sleep 0.2; done"#;

/// The host's folders that guests may write to, and how many levels below each.
const WRITABLE: [(&str, u8); 9] = [
    ("/usr", 2),
    ("/usr/local", 3),
    ("/usr/lib/systemd", 1),
    ("/bin", 0),
    ("/sbin", 0),
    ("/lib", 2),
    ("/lib32", 0),
    ("/lib64", 0),
    ("/libx32", 0),
];

pub(super) struct Storage {
    folder: PathBuf,
    janitor: Child,
}

impl Storage {
    pub(super) fn create(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("gcp-emulator.")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(parent)?;
        std::os::unix::fs::chown(&folder, host::stand_in(), host::stand_in())?;
        let janitor = as_owner_of_disks()
            .args(["sh", "-c", JANITOR, "janitor"])
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let folder = folder.keep();
        Ok(Self { folder, janitor })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Removes a disk's folder in the background.
    pub(super) fn discard(&mut self, disk: u64) {
        if let Some(janitor) = &mut self.janitor.stdin
            && let Err(error) = janitor.write_all(format!("{disk}\n").as_bytes())
        {
            tracing::warn!(%error, "cannot free a sandbox's disk");
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // Waiting closes the janitor's input first.
        if let Err(error) = self.janitor.wait() {
            tracing::warn!(%error, "cannot remove {}", self.folder.display());
        }
    }
}

/// Runs the arguments with access to every file of a disk, whatever mode a guest gave it.
pub(super) fn as_owner_of_disks() -> std::process::Command {
    let mut command = host::command("unshare");
    command.arg("--map-root-user");
    command
}

/// Builds the layer that all disks in the storage `folder` share.
pub(super) async fn build_base(folder: &Path) -> io::Result<()> {
    let writable = tokio::task::spawn_blocking(|| {
        let mut found = Vec::new();
        for (top, depth) in WRITABLE {
            find_folders(top.into(), depth, &mut found);
        }
        found
    });
    let mut command = host::command("sh");
    command
        .args(["-euc", include_str!("scripts/base.sh"), "base"])
        .args(writable.await?)
        .env("CURL_SCRIPT", include_str!("scripts/curl.sh"))
        .env("SUDO_SCRIPT", include_str!("scripts/sudo.sh"))
        .env("SHUTDOWN_SCRIPT", include_str!("scripts/shutdown.sh"))
        .current_dir(folder);
    output_of(command).await.map(drop)
}

/// Adds, as relative paths, the folders that anybody may read.
fn find_folders(path: PathBuf, depth: u8, found: &mut Vec<PathBuf>) {
    let is_public = |it: std::fs::Metadata| it.is_dir() && it.permissions().mode() & 0o5 == 0o5;
    if !path.symlink_metadata().is_ok_and(is_public) {
        return;
    }
    found.push(path.components().skip(1).collect());
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    for entry in path.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            find_folders(entry.path(), depth, found);
        }
    }
}
