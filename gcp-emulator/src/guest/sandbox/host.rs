//! How the sandbox starts programs on the host, and whether the host can run it at all.
//!
//! The `needs-sandbox` test attribute compiles this file too, so it uses nothing but `std`.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const NOBODY: u32 = 65534;

/// The user and group that sandboxes run as, if not the caller's.
///
/// Root's sandboxes run as `nobody`. In any namespace, the host's root could still read the host's
/// secrets and change its kernel settings.
pub(crate) fn stand_in() -> Option<u32> {
    static IS_ROOT: LazyLock<bool> =
        LazyLock::new(|| std::fs::metadata("/proc/self").map_or(true, |own| own.uid() == 0));
    IS_ROOT.then_some(NOBODY)
}

/// A host program without the caller's privileges, environment, folder or Ctrl-C.
pub(crate) fn command(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", PATH).current_dir("/");
    command.process_group(0).stdin(Stdio::null());
    if let Some(id) = stand_in() {
        command.uid(id).gid(id);
    }
    command
}

/// A shell script in a full set of new namespaces, as their first process.
pub(crate) fn isolated(script: &str) -> Command {
    let mut command = command("unshare");
    command.args(["--map-root-user", "--mount", "--net", "--uts", "--ipc"]);
    command.args(["--pid", "--kill-child", "sh", "-euc", script, "sandbox"]);
    command
}

/// Finds a temporary folder that can hold disks, or says why sandboxes do not work here.
///
/// Not every file system can be an overlay's upper layer; a container's root, for one, cannot.
pub(crate) fn find_disk_folder() -> Result<PathBuf, String> {
    let try_folder = |folder: PathBuf| {
        let folder = folder.canonicalize().map_err(|error| error.to_string())?;
        let probe = isolated(include_str!("scripts/probe.sh"))
            .arg(&folder)
            .output();
        match probe {
            Ok(output) if output.status.success() => Ok(folder),
            Ok(output) => Err(String::from_utf8_lossy(&output.stderr).trim().to_owned()),
            Err(error) => Err(format!("cannot run unshare: {error}")),
        }
    };
    try_folder(std::env::temp_dir()).or_else(|cause| {
        let others = ["/tmp", "/var/tmp", "/dev/shm"];
        let found = others
            .iter()
            .find_map(|other| try_folder(other.into()).ok());
        found.ok_or(cause)
    })
}
