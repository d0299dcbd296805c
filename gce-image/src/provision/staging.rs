//! A private folder on the guest, from which root copies an upload to its place.

use gcp_comm::Command;
use uuid::Uuid;

/// Copies the file or folder `$1` to `$2`. Folders that exist are left as they are, since one may
/// be `/etc`, and `cp` would stop at a link such as `/bin`.
///
/// It is one line with no single quote or `!`, so any login shell passes it on unchanged.
const INSTALL: &str = concat!(
    "set -e; umask 022; place() { ",
    r#"if [ -d "$1" ]; then "#,
    r#"[ -d "$2" ] || mkdir -m "$(stat -c %a "$1")" "$2"; "#,
    r#"for entry in "$1"/* "$1"/.*; do case $entry in */. | */..) continue;; esac; "#,
    r#"if [ -e "$entry" ]; then place "$entry" "${2%/}/${entry##*/}"; fi; done; "#,
    r#"elif [ -d "$2" ]; then printf "%s is a folder\n" "$2" >&2; exit 1; "#,
    r#"else install -m "$(stat -c %a "$1")" "$1" "$2"; fi; }; "#,
    r#"case $2 in /*) to=$2;; *) to=./$2;; esac; "#,
    r#"if [ -d "$1" ]; then mkdir -p "$to"; fi; place "$1" "$to""#,
);

/// An uploaded folder may be read-only.
const REMOVE: &str = r#"chmod -R u+rwx "$1" 2>/dev/null; rm -rf "$1""#;

#[derive(Clone, Debug)]
pub(super) struct Staging(String);

impl Staging {
    pub(super) fn new() -> Self {
        let random = Uuid::new_v4().as_u64_pair().1;
        Self(format!("/tmp/gce-image-{random:x}"))
    }

    pub(super) fn folder(&self) -> &str {
        &self.0
    }

    /// Where the upload goes.
    pub(super) fn item(&self) -> String {
        format!("{}/upload", self.0)
    }

    /// It fails if the name is taken, so the folder is nobody else's.
    pub(super) fn creation(&self) -> Command {
        let mkdir = Command::new("mkdir").args(["-m", "700", self.folder()]);
        mkdir.pty(false)
    }

    pub(super) fn installation(&self, remote: &str) -> Command {
        let shell = Command::new("sudo").args(["-n", "/bin/sh", "-c", INSTALL, "sh"]);
        shell.arg(self.item()).arg(remote)
    }

    pub(super) fn removal(&self) -> Command {
        let shell = Command::new("/bin/sh").args(["-c", REMOVE, "sh", self.folder()]);
        shell.pty(false)
    }
}
