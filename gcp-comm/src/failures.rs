//! The failures that every protocol words alike.

use std::io;
use std::time::Duration;

use gcp_types::GoDuration;

use crate::{Error, ErrorKind};

/// Of a command.
pub(crate) fn unreadable_input(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, "cannot read its input").with_source(cause)
}

/// Of a command.
pub(crate) fn unwritable_output(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, "cannot write its output").with_source(cause)
}

/// Of an upload.
pub(crate) fn unreadable_source(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, "cannot read the source").with_source(cause)
}

/// Of a download.
pub(crate) fn unwritable_sink(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, "cannot store the content").with_source(cause)
}

/// A command has passed its time limit, and the guest was asked to kill it.
pub(crate) fn overdue(limit: Duration, kill_was_confirmed: bool) -> Error {
    let fate = match kill_was_confirmed {
        true => "has been ended",
        false => "may still be running, as the guest did not confirm the kill",
    };
    let message = format!("it took longer than {} and {fate}", GoDuration::from(limit));
    Error::new(ErrorKind::Timeout, message).with_unknown_outcome()
}
