use std::fmt;
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use gcp_comm::{Command, Communicator, CommunicatorExt, GuestOs};
use gcp_types::internal::home;
use gcp_types::{Diagnostics, Error, ErrorKind, Result, async_trait};

use super::{Provisioner, StepContext, check_local, check_remote};
use crate::Inputs;

const CONTENT_MODE: u32 = 0o644;

/// Lists the paths that match `$1`. With no separators, the shell expands wildcards and no more.
const LIST_MATCHES: &str = concat!(
    r#"IFS=; for path in $1; do case /$path in */. | */..) continue;; esac; "#,
    r#"if [ -e "$path" ]; then printf "%s\0" "$path"; fi; done"#,
);

/// The same for `$args[0]` on Windows.
const LIST_WINDOWS_MATCHES: &str = "\
foreach ($item in Get-Item -Path $args[0] -Force -ErrorAction SilentlyContinue) {
    [Console]::Out.Write($item.FullName + [char]0)
}
exit 0";

/// A step that copies files to or from the guest, as the login user.
///
/// To fill a place that only root may write, upload to `/tmp` and move it in a
/// [`Shell`](crate::Shell) step. On Windows a remote path may have `\` or `/`, missing folders
/// are made, and permissions are not copied.
#[derive(Clone, Debug)]
#[must_use]
pub struct File {
    transfer: Transfer,
    remote: String,
    is_generated: bool,
}

#[derive(Clone, Debug)]
enum Transfer {
    Upload(PathBuf),
    Content(Content),
    Download(PathBuf),
    DownloadMatching(PathBuf),
}

#[derive(Clone)]
struct Content(Arc<[u8]>);

// It may be large, or a key.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.0.len())
    }
}

impl File {
    /// Uploads a file or a folder. Permissions are kept, and symbolic links are followed.
    ///
    /// | `local` | `remote` | Result |
    /// |---|---|---|
    /// | file `f` | `/d/g` | `/d/g` |
    /// | file `f` | `/d/` | `/d/f` |
    /// | folder `a` | `/d` | `/d/a/…` |
    /// | folder `a/` | `/d` | `/d/…` |
    pub fn upload(local: impl Into<PathBuf>, remote: impl Into<String>) -> Self {
        Self::new(Transfer::Upload(local.into()), remote.into())
    }

    /// Writes `content` to the file `remote`, with mode 0644.
    pub fn content(content: impl Into<Vec<u8>>, remote: impl Into<String>) -> Self {
        Self::new(
            Transfer::Content(Content(content.into().into())),
            remote.into(),
        )
    }

    /// Downloads a file or a folder. Permissions are kept, symbolic links are followed, and
    /// missing local folders are created.
    ///
    /// | `remote` | `local` | Result |
    /// |---|---|---|
    /// | file `/d/f` | `g` | `g` |
    /// | file `/d/f` | `out/` | `out/f` |
    /// | folder `/d/a` | `out` | `out/a/…` |
    /// | folder `/d/a/` | `out` | `out/…` |
    pub fn download(remote: impl Into<String>, local: impl Into<PathBuf>) -> Self {
        Self::new(Transfer::Download(local.into()), remote.into())
    }

    /// Downloads each file and folder that matches `pattern` into the folder `local`.
    ///
    /// The guest's shell expands `*`, `?` and `[…]`. The step fails if nothing matches.
    pub fn download_matching(pattern: impl Into<String>, local: impl Into<PathBuf>) -> Self {
        Self::new(Transfer::DownloadMatching(local.into()), pattern.into())
    }

    /// Lets an upload's source appear during the build: it is not looked for until the step runs.
    pub fn generated(mut self, is_generated: bool) -> Self {
        self.is_generated = is_generated;
        self
    }

    fn new(transfer: Transfer, remote: String) -> Self {
        Self {
            transfer,
            remote,
            is_generated: false,
        }
    }

    async fn copy(&self, guest: &dyn Communicator) -> Result<()> {
        let remote = self.remote.as_str();
        let copied = match &self.transfer {
            Transfer::Upload(local) => guest.upload_path(local, remote).await,
            Transfer::Content(Content(bytes)) => {
                let length = bytes.len() as u64;
                guest
                    .upload_sized(&mut bytes.as_ref(), length, remote, CONTENT_MODE)
                    .await
            }
            Transfer::Download(local) => guest.download_path(remote, local).await,
            Transfer::DownloadMatching(local) => return download_all(guest, remote, local).await,
        };
        copied.map(drop)
    }
}

/// Adds what is at `local`, and its name if that goes with it to the guest.
async fn with_upload(inputs: Inputs, local: &Path, remote: &str) -> Inputs {
    let is_nameless = |last: Option<&str>| matches!(last, Some("" | "." | ".."));
    if is_nameless(local.to_string_lossy().rsplit(is_separator).next()) {
        return inputs.folder("local", local);
    }
    let is_folder = (tokio::fs::metadata(local).await).is_ok_and(|found| found.is_dir());
    let keeps_name = is_folder || is_nameless(remote.rsplit(['/', '\\']).next());
    match local.file_name().filter(|_| keeps_name) {
        Some(name) => inputs.bytes("name", name.as_encoded_bytes()),
        None => inputs,
    }
    .file("local", local)
}

async fn download_all(guest: &dyn Communicator, pattern: &str, folder: &Path) -> Result<()> {
    let list = match guest.guest_os() {
        GuestOs::Windows => Command::powershell(LIST_WINDOWS_MATCHES).arg(pattern),
        _ => Command::new("/bin/sh").args(["-c", LIST_MATCHES, "sh", pattern]),
    };
    let matches = guest.run(&list.pty(false)).await?;
    if matches.is_empty() {
        let message = format!("nothing on the guest matches {pattern:?}");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    for remote in matches.split_terminator('\0') {
        guest.download_path(remote, folder.join("")).await?;
    }
    Ok(())
}

#[async_trait]
impl Provisioner for File {
    fn name(&self) -> String {
        let remote = &self.remote;
        match &self.transfer {
            Transfer::Upload(local) => format!("upload {} to {remote}", local.display()),
            Transfer::Content(_) => format!("write {remote}"),
            Transfer::Download(local) | Transfer::DownloadMatching(local) => {
                format!("download {remote} to {}", local.display())
            }
        }
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        match self.copy(context.communicator()).await {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                context.reconnect().await?;
                self.copy(context.communicator()).await
            }
            outcome => outcome,
        }
    }

    fn validate(&self, problems: &mut Diagnostics) {
        check_remote("remote", &self.remote, problems);
        if self.is_generated && !matches!(self.transfer, Transfer::Upload(_)) {
            problems.invalid("generated", "only an upload has a local source");
        }
        match &self.transfer {
            Transfer::Upload(local) if !self.is_generated => {
                check_local("local", local, problems, Path::metadata);
            }
            Transfer::Content(_) if self.remote.ends_with(['/', '\\']) => {
                problems.invalid(
                    "remote",
                    format!("{:?} is a folder; name a file", self.remote),
                );
            }
            Transfer::Upload(local)
            | Transfer::Download(local)
            | Transfer::DownloadMatching(local)
                if local.as_os_str().is_empty() =>
            {
                problems.invalid("local", r#""" is not a path"#);
            }
            _ => {}
        }
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let Self {
            transfer,
            remote,
            is_generated,
        } = self;
        let inputs = Inputs::new("file").text("remote", remote);
        Ok(match transfer {
            Transfer::Content(Content(bytes)) => Some(inputs.bytes("content", Arc::clone(bytes))),
            Transfer::Upload(local) if !is_generated => {
                Some(with_upload(inputs, &home::expand(local)?, remote).await)
            }
            // A generated file is not there yet, and a download that is skipped leaves no file.
            Transfer::Upload(_) | Transfer::Download(_) | Transfer::DownloadMatching(_) => None,
        })
    }
}
