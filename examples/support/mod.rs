//! What the examples share: the choice of cloud, the output, Ctrl-C and progress.

mod cloud;
mod output;
mod progress;

use gcp_types::CancelHandle;

pub(crate) use cloud::CloudOptions;
pub(crate) use output::{Output, describe, parse_arguments};
pub(crate) use progress::Progress;

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Turns Ctrl-C into a cancellation. A second one ends the program at once.
pub(crate) fn cancel_on_ctrl_c() -> CancelHandle {
    let cancel = CancelHandle::new();
    let trigger = cancel.clone();
    tokio::spawn(async move {
        if tokio::signal::ctrl_c().await.is_ok() {
            eprintln!("Stopping. Press Ctrl-C again to quit at once.");
            trigger.cancel();
            if tokio::signal::ctrl_c().await.is_ok() {
                std::process::exit(1);
            }
        }
    });
    cancel
}
