use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use gcp_comm::{Communicator, CommunicatorExt};
use gcp_types::{DiagnosticCode, Diagnostics, ErrorKind, Result, async_trait};

use super::{Provisioner, StepContext, unreadable};

const CONTENT_MODE: u32 = 0o644;

/// A step that copies files to or from the guest, as the login user.
///
/// To fill a place that only root may write, upload to `/tmp` and move it in a
/// [`Shell`](crate::Shell) step.
#[derive(Clone, Debug)]
#[must_use]
pub struct File {
    transfer: Transfer,
    remote: String,
}

#[derive(Clone, Debug)]
enum Transfer {
    Upload(PathBuf),
    Content(Content),
    Download(PathBuf),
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

    fn new(transfer: Transfer, remote: String) -> Self {
        Self { transfer, remote }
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
        };
        copied.map(drop)
    }
}

#[async_trait]
impl Provisioner for File {
    fn name(&self) -> String {
        let remote = &self.remote;
        match &self.transfer {
            Transfer::Upload(local) => format!("upload {} to {remote}", local.display()),
            Transfer::Content(_) => format!("write {remote}"),
            Transfer::Download(local) => format!("download {remote} to {}", local.display()),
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
        if self.remote.is_empty() || self.remote.contains('\0') {
            problems.invalid("remote", format!("{:?} is not a path", self.remote));
        }
        if self.remote == "~" || self.remote.starts_with("~/") {
            problems.invalid(
                "remote",
                "~ is not expanded; a relative path starts at the user's home",
            );
        }
        match &self.transfer {
            Transfer::Upload(local) => {
                if let Err(cause) = std::fs::metadata(local) {
                    problems.error(
                        "local",
                        DiagnosticCode::MissingFile,
                        unreadable(local, &cause),
                    );
                }
            }
            Transfer::Content(_) if self.remote.ends_with('/') => {
                problems.invalid(
                    "remote",
                    format!("{:?} is a folder; name a file", self.remote),
                );
            }
            Transfer::Download(local) if local.as_os_str().is_empty() => {
                problems.invalid("local", r#""" is not a path"#);
            }
            Transfer::Content(_) | Transfer::Download(_) => {}
        }
    }
}
