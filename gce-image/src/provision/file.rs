use std::fmt;
use std::path::{Path, PathBuf, is_separator};
use std::sync::Arc;

use gcp_comm::{Command, Communicator, CommunicatorExt, GuestOs};
use gcp_types::internal::home;
use gcp_types::{Diagnostics, Error, ErrorKind, Result, async_trait};

use super::recovery::Unfinished;
use super::staging::Staging;
use super::{Provisioner, StepContext, check_local, check_remote};
use crate::Inputs;
use crate::local_file::unreadable;

const CONTENT_MODE: u32 = 0o644;
const WIDEST_MODE: u32 = 0o777;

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
/// To fill a place that only root may write, set [`sudo`](Self::sudo):
///
/// ```
/// let step = gce_image::File::upload("app.conf", "/etc/").sudo(true).mode(0o600);
/// ```
///
/// On Windows a remote path may have `\` or `/`, missing folders are made, and permissions are not
/// copied.
#[derive(Clone, Debug)]
#[must_use]
pub struct File {
    transfer: Transfer,
    remote: String,
    is_generated: bool,
    sudo: bool,
    mode: Option<u32>,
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

    /// Writes `content` to the file `remote`, with mode 0644 unless [`mode`](Self::mode) is set.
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

    /// Writes an upload or content as root, on a POSIX guest. The login user must need no password
    /// for that.
    ///
    /// It goes through a private folder in `/tmp`. Each file then belongs to root, and replaces any
    /// file, or link to one, of its name. Folders that exist keep their owner and permissions.
    pub fn sudo(mut self, as_root: bool) -> Self {
        self.sudo = as_root;
        self
    }

    /// The permissions of an uploaded file or of content, such as `0o600`, on a POSIX guest. It
    /// does not go with a folder.
    pub fn mode(mut self, mode: u32) -> Self {
        self.mode = Some(mode);
        self
    }

    fn new(transfer: Transfer, remote: String) -> Self {
        Self {
            transfer,
            remote,
            is_generated: false,
            sudo: false,
            mode: None,
        }
    }

    async fn try_once(&self, context: &mut StepContext) -> Result<()> {
        if !self.sudo {
            return self.copy(context.communicator(), &self.remote).await;
        }
        context.recover().await?;
        let staging = Staging::new();
        // Noted first, since a timeout drops this future.
        context.recovery.unfinished = Some(Unfinished::Upload(staging.clone()));
        let installed = self.install(&staging, context).await;
        // If the guest does not answer, the folder stays noted and goes once it does.
        let _ = context.recover_on_this_link().await;
        installed
    }

    async fn install(&self, staging: &Staging, context: &mut StepContext) -> Result<()> {
        let remote = match &self.transfer {
            Transfer::Upload(local) if !is_folder(&home::expand(local)?).await => {
                place_of_file(local, &self.remote)?
            }
            _ => self.remote.clone(),
        };
        let guest = context.communicator();
        guest.run(&staging.creation()).await?;
        self.copy(guest, &staging.item()).await?;
        context.run(&staging.installation(&remote)).await
    }

    async fn copy(&self, guest: &dyn Communicator, remote: &str) -> Result<()> {
        let copied = match &self.transfer {
            Transfer::Upload(local) => match self.mode {
                Some(mode) => return upload_with_mode(guest, local, remote, mode).await,
                None => guest.upload_path(local, remote).await,
            },
            Transfer::Content(Content(bytes)) => {
                let mode = self.mode.unwrap_or(CONTENT_MODE);
                guest.upload_bytes(bytes, remote, mode).await
            }
            Transfer::Download(local) => guest.download_path(remote, local).await,
            Transfer::DownloadMatching(local) => return download_all(guest, remote, local).await,
        };
        copied.map(drop)
    }

    fn check_sudo_and_mode(&self, problems: &mut Diagnostics) {
        if matches!(
            self.transfer,
            Transfer::Download(_) | Transfer::DownloadMatching(_)
        ) {
            if self.sudo {
                let rule = "a download runs as the login user; copy the file in a shell step first";
                problems.invalid("sudo", rule);
            }
            if self.mode.is_some() {
                problems.invalid("mode", "a download keeps the permissions of its source");
            }
        } else if let Some(mode) = self.mode.filter(|mode| *mode > WIDEST_MODE) {
            let rule = "write it in octal, as in 0o644, and set special bits in a shell step";
            problems.invalid(
                "mode",
                format!("{mode:#o} is over {WIDEST_MODE:#o}; {rule}"),
            );
        }
    }
}

/// Whether a path with this last part stands for a folder's contents.
fn is_nameless(last: Option<&str>) -> bool {
    matches!(last, Some("" | "." | ".."))
}

async fn is_folder(local: &Path) -> bool {
    (tokio::fs::metadata(local).await).is_ok_and(|found| found.is_dir())
}

/// The path that the file `local` gets on a POSIX guest.
fn place_of_file(local: &Path, remote: &str) -> Result<String> {
    if !is_nameless(remote.rsplit('/').next()) {
        return Ok(remote.to_owned());
    }
    let Some(name) = local.file_name().and_then(|name| name.to_str()) else {
        let message = format!("{} has no name in UTF-8", local.display());
        return Err(Error::new(ErrorKind::InvalidInput, message)
            .with_advice("name the file in the remote path"));
    };
    Ok(format!("{}/{name}", remote.trim_end_matches('/')))
}

fn not_one_file(local: &Path) -> String {
    let local = local.display();
    format!("a mode is for one regular file, which {local} is not")
}

/// The mode goes with the transfer, so the file is never open to more users than it allows.
async fn upload_with_mode(
    guest: &dyn Communicator,
    local: &Path,
    remote: &str,
    mode: u32,
) -> Result<()> {
    let (full, unreadable) = (home::expand(local)?, |cause| unreadable(local, &cause));
    let found = tokio::fs::metadata(&full).await.map_err(unreadable)?;
    if !found.is_file() {
        return Err(Error::new(ErrorKind::InvalidInput, not_one_file(local)));
    }
    let remote = place_of_file(local, remote)?;
    let mut source = tokio::fs::File::open(&full).await.map_err(unreadable)?;
    let sent = match found.len() {
        // The files under /proc give their length as zero.
        0 => guest.upload(&mut source, &remote, mode).await,
        length => guest.upload_sized(&mut source, length, &remote, mode).await,
    };
    sent.map(drop)
}

/// Adds what is at `local`, and its name if that goes with it to the guest.
async fn with_upload(inputs: Inputs, local: &Path, remote: &str) -> Inputs {
    if is_nameless(local.to_string_lossy().rsplit(is_separator).next()) {
        return inputs.folder("local", local);
    }
    let keeps_name = is_folder(local).await || is_nameless(remote.rsplit(['/', '\\']).next());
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
        match self.try_once(context).await {
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                context.reconnect().await?;
                self.try_once(context).await
            }
            outcome => outcome,
        }
    }

    fn validate(&self, problems: &mut Diagnostics) {
        check_remote("remote", &self.remote, problems);
        self.check_sudo_and_mode(problems);
        if self.is_generated && !matches!(self.transfer, Transfer::Upload(_)) {
            problems.invalid("generated", "only an upload has a local source");
        }
        match &self.transfer {
            Transfer::Upload(local) if !self.is_generated => {
                let found = check_local("local", local, problems, Path::metadata);
                if self.mode.is_some() && found.is_some_and(|found| !found.is_file()) {
                    problems.invalid("mode", not_one_file(local));
                }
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

    fn guest_os(&self) -> Option<GuestOs> {
        (self.sudo || self.mode.is_some()).then_some(GuestOs::Posix)
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        let Self {
            transfer,
            remote,
            is_generated,
            sudo,
            mode,
        } = self;
        let inputs = Inputs::new("file").text("remote", remote);
        let inputs = inputs.flag("sudo", *sudo).each("mode", mode);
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
