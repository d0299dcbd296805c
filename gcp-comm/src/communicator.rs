//! An open connection to a guest, whatever the protocol.

use std::fmt::Debug;
use std::path::Path;

use crate::capture::Capture;
use crate::transfer::{file, folder};
use crate::{
    Command, Exit, GuestOs, Output, Progress, Reader, Result, Streams, Transferred, Writer,
    async_trait, home,
};

/// An open connection to a guest. [`CommunicatorExt`] has the everyday calls.
///
/// Calls may run side by side. Two kinds of error mean that the connection is of no more use,
/// and implementations must keep them apart:
///
/// - [`Unavailable`](crate::ErrorKind::Unavailable): it was gone before the work began. Nothing
///   happened in the guest, so it is safe to connect again and repeat the call.
/// - [`Disconnected`](crate::ErrorKind::Disconnected): it went during the work, whose outcome is
///   unknown.
#[async_trait]
pub trait Communicator: Debug + Send + Sync {
    /// Runs `command` to its end. A command that fails is `Ok`, with its [`Exit`].
    ///
    /// Dropping the future asks the guest to kill the command. So does passing its
    /// [`time_limit`](Command::time_limit), which gives [`Timeout`](crate::ErrorKind::Timeout).
    ///
    /// A command that [wants a terminal](Command::wants_pty) and cannot have one does not run. That
    /// gives [`Unsupported`](crate::ErrorKind::Unsupported) or
    /// [`Permission`](crate::ErrorKind::Permission).
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit>;

    /// Writes all of `source` to the file `remote`, and gives it the Unix permissions `mode`.
    ///
    /// The file's folder must exist. A relative path starts at the user's home. An upload that
    /// fails or is dropped may leave part of the file.
    ///
    /// On Windows, transfers through PowerShell make the folder, have no use for `mode`, and
    /// replace the file only once it has arrived whole.
    async fn upload(&self, source: &mut Reader<'_>, remote: &str, mode: u32)
    -> Result<Transferred>;

    /// Writes all of the file `remote` to `sink`, and flushes it.
    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred>;

    /// As [`upload`](Self::upload), for a `source` that is known to hold `length` bytes.
    ///
    /// A protocol that states the length ahead, as SCP does, overrides this to stream the
    /// content, and fails if the length proves wrong. Others need not.
    async fn upload_sized(
        &self,
        source: &mut Reader<'_>,
        length: u64,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let _ = length;
        self.upload(source, remote, mode).await
    }

    /// The part of [`upload_path`](CommunicatorExt::upload_path) for a folder.
    ///
    /// Unless overridden, it feeds one archive to the guest's `tar` through
    /// [`execute`](Self::execute). If the guest has none, it runs `mkdir` and `chmod`, and
    /// calls [`upload`](Self::upload) for each file.
    async fn upload_folder(
        &self,
        local: &Path,
        remote: &str,
        progress: &Progress,
    ) -> Result<Transferred> {
        let result = folder::upload(self, local, remote, progress).await;
        result.map_err(|error| error.context(format!("uploading to {remote:?}")))
    }

    /// The part of [`download_path`](CommunicatorExt::download_path) for a folder.
    ///
    /// Unless overridden, it reads one archive from the guest's `tar` through
    /// [`execute`](Self::execute). An override must write nothing outside `local`, whatever
    /// the guest sends.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if `remote` is missing or is a file, and
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the guest cannot send folders. After
    /// these two, `download_path` tries `remote` as a file.
    async fn download_folder(
        &self,
        remote: &str,
        local: &Path,
        progress: &Progress,
    ) -> Result<Transferred> {
        let result = folder::download(self, remote, local, progress).await;
        result.map_err(|error| error.context(format!("downloading {remote:?}")))
    }

    /// What kind of guest this leads to. POSIX unless overridden.
    fn guest_os(&self) -> GuestOs {
        GuestOs::Posix
    }

    /// Takes leave of the guest and waits, briefly, for the connection to end.
    ///
    /// Dropping a communicator ends the connection too, in the background.
    async fn close(&self) {}
}

/// Everyday calls, which every [`Communicator`] has.
#[async_trait]
pub trait CommunicatorExt: Communicator {
    /// Runs `command`, which must succeed, and returns its standard output as text.
    ///
    /// Bytes that are not UTF-8 become U+FFFD. The limit of [`output`](Self::output) applies.
    ///
    /// # Errors
    ///
    /// [`CommandFailed`](crate::ErrorKind::CommandFailed), with the end of the command's
    /// standard error, for anything but exit code 0.
    async fn run(&self, command: &Command) -> Result<String> {
        self.output(command).await?.into_text_if_successful(command)
    }

    /// Runs `command` and collects what it writes, however it ends.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if either stream passes 16 MiB.
    /// [`execute`](Communicator::execute) has no limit.
    async fn output(&self, command: &Command) -> Result<Output> {
        Output::of(command, self).await
    }

    /// Writes text or bytes to the file `remote`, as [`upload`](Communicator::upload) does.
    async fn upload_bytes(
        &self,
        content: impl AsRef<[u8]> + Send,
        remote: &str,
        mode: u32,
    ) -> Result<Transferred> {
        let mut source = content.as_ref();
        let length = source.len() as u64;
        self.upload_sized(&mut source, length, remote, mode).await
    }

    /// Reads the file `remote` into memory.
    ///
    /// # Errors
    ///
    /// [`Io`](crate::ErrorKind::Io) if it passes 16 MiB. [`download`](Communicator::download) has
    /// no limit.
    async fn download_bytes(&self, remote: &str) -> Result<Vec<u8>> {
        let mut content = Capture::instead_of("download");
        self.download(remote, &mut content).await?;
        Ok(content.bytes)
    }

    /// Copies the file `local` to the file `remote`, with its permissions.
    async fn upload_file(
        &self,
        local: impl AsRef<Path> + Send,
        remote: &str,
    ) -> Result<Transferred> {
        let local = home::expand(local.as_ref())?;
        file::upload(self, &local, remote, &Progress::default()).await
    }

    /// Copies the file `remote` to the file `local`, with its permissions, making folders as
    /// needed. Set-user-ID, set-group-ID and sticky bits are left out.
    ///
    /// `local` is replaced in one step at the end, so a download that fails or is dropped
    /// leaves it as it was.
    async fn download_file(
        &self,
        remote: &str,
        local: impl AsRef<Path> + Send,
    ) -> Result<Transferred> {
        let local = home::expand(local.as_ref())?;
        file::download(self, remote, &local, &Progress::default()).await
    }

    /// Copies a file or a folder to the guest. Permissions are kept, and links are followed.
    ///
    /// | `local` | `remote` | Result |
    /// |---|---|---|
    /// | file `f` | `/d/g` | `/d/g` |
    /// | file `f` | `/d/` | `/d/f` |
    /// | folder `a` | `/d` | `/d/a/…` |
    /// | folder `a/` | `/d` | `/d/…` |
    ///
    /// A folder's destination is made, or added to. A single file's folder must exist. An upload
    /// that fails or is dropped may leave some of the files, and parts of some.
    async fn upload_path(
        &self,
        local: impl AsRef<Path> + Send,
        remote: &str,
    ) -> Result<Transferred> {
        self.upload_path_with(local, remote, Progress::default())
            .await
    }

    /// As [`upload_path`](Self::upload_path), and reports to `progress`.
    async fn upload_path_with(
        &self,
        local: impl AsRef<Path> + Send,
        remote: &str,
        progress: Progress,
    ) -> Result<Transferred> {
        let local = home::expand(local.as_ref())?;
        folder::upload_path(self, &local, remote, &progress).await
    }

    /// Copies a file or a folder from the guest. Permissions are kept, and the guest's links
    /// are followed there.
    ///
    /// | `remote` | `local` | Result |
    /// |---|---|---|
    /// | file `/d/f` | `g` | `g` |
    /// | file `/d/f` | `out/`, or a folder that exists | `out/f` |
    /// | folder `/d/a` | `out` | `out/a/…` |
    /// | folder `/d/a/` | `out` | `out/…` |
    ///
    /// Local folders are made, or added to. Nothing is written outside `local`, whatever the
    /// guest sends. A download that fails or is dropped may leave some of the files. None is
    /// cut short by that, but one that changes while it is read can arrive torn.
    async fn download_path(
        &self,
        remote: &str,
        local: impl AsRef<Path> + Send,
    ) -> Result<Transferred> {
        self.download_path_with(remote, local, Progress::default())
            .await
    }

    /// As [`download_path`](Self::download_path), and reports to `progress`.
    async fn download_path_with(
        &self,
        remote: &str,
        local: impl AsRef<Path> + Send,
        progress: Progress,
    ) -> Result<Transferred> {
        let local = home::expand(local.as_ref())?;
        folder::download_path(self, remote, &local, &progress).await
    }
}

impl<C: Communicator + ?Sized> CommunicatorExt for C {}
