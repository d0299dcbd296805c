//! An open connection to a guest, whatever the protocol.

use std::fmt::Debug;
use std::path::Path;

use crate::{
    Command, Exit, Output, Reader, Result, Streams, Transferred, Writer, async_trait, transfer,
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
    /// Dropping the future, as a timeout does, asks the guest to kill the command.
    async fn execute(&self, command: &Command, streams: Streams<'_>) -> Result<Exit>;

    /// Writes all of `source` to the file `remote`, and gives it the Unix permissions `mode`.
    ///
    /// The file's folder must exist. A relative path starts at the user's home. An upload that
    /// fails or is dropped may leave part of the file.
    async fn upload(&self, source: &mut Reader<'_>, remote: &str, mode: u32)
    -> Result<Transferred>;

    /// Writes all of the file `remote` to `sink`, and flushes it.
    async fn download(&self, remote: &str, sink: &mut Writer<'_>) -> Result<Transferred>;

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

    /// Copies the file `local` to the file `remote`, with its permissions.
    async fn upload_file(
        &self,
        local: impl AsRef<Path> + Send,
        remote: &str,
    ) -> Result<Transferred> {
        transfer::upload_file(self, local.as_ref(), remote).await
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
        transfer::download_file(self, remote, local.as_ref()).await
    }
}

impl<C: Communicator + ?Sized> CommunicatorExt for C {}
