use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use gcp_comm::Login;
use gcp_types::{CancelHandle, Cloud};
use tokio::io::AsyncWrite;

use crate::engine::Workshop;
use crate::provision::StepLog;
use crate::{Image, Leftover, OutputStream, Resource};

/// What a [`PostProcessor`](crate::PostProcessor) works with.
#[derive(Debug)]
pub struct PostContext {
    pub(crate) workshop: Workshop,
    pub(crate) cloud: Cloud,
    pub(crate) facts: BuildFacts,
    pub(crate) cancel: CancelHandle,
    pub(crate) log: StepLog,
    pub(crate) leftovers: Vec<Leftover>,
    /// Whether the input is not to outlast the build. Only the build's own image is ever deleted.
    pub(crate) discards_input: bool,
    pub(crate) stops_itself: Arc<AtomicBool>,
}

impl PostContext {
    /// The cloud that the build ran on.
    pub fn cloud(&self) -> &Cloud {
        &self.cloud
    }

    /// How the image was built.
    pub fn facts(&self) -> &BuildFacts {
        &self.facts
    }

    /// A writer whose lines become [`Event::Output`](crate::Event::Output), with secrets masked.
    pub fn output(&self, stream: OutputStream) -> impl AsyncWrite + Send + Unpin + use<> {
        self.log.writer(stream)
    }

    /// Reports `text` as standard output.
    pub fn say(&self, text: &str) {
        self.log.writer(OutputStream::Stdout).push(text.as_bytes());
    }

    /// Fires when the build is cancelled or its deadline passes.
    pub fn cancel_handle(&self) -> CancelHandle {
        self.cancel.child()
    }

    /// The same for work that must clean up: its future is then awaited instead of dropped.
    pub(crate) fn take_over_cancelling(&self) -> CancelHandle {
        self.stops_itself.store(true, Ordering::Relaxed);
        self.cancel_handle()
    }
}

/// What is known of a build whose VM is gone.
#[derive(Clone, Debug)]
pub struct BuildFacts {
    pub(crate) build_id: String,
    pub(crate) source_image: Image,
    pub(crate) image: Option<Image>,
    pub(crate) vm: Resource,
    /// The login, the host and the port.
    pub(crate) login: Option<(Login, String, u16)>,
}

impl BuildFacts {
    /// The build's [id](crate::Build::id).
    pub fn build_id(&self) -> &str {
        &self.build_id
    }

    /// The image that the VM booted from.
    pub fn source_image(&self) -> &Image {
        &self.source_image
    }

    /// The image that the build made or took from the cache, unless that was skipped.
    pub fn image(&self) -> Option<&Image> {
        self.image.as_ref()
    }

    /// The temporary VM. After a hit in the cache there was none, and this is the name it would
    /// have had.
    pub fn vm(&self) -> &Resource {
        &self.vm
    }

    /// The account that the build logged in to, if it did.
    pub fn user(&self) -> Option<&str> {
        self.login.as_ref().map(|(login, ..)| login.user())
    }

    /// The address at which it did.
    pub fn host(&self) -> Option<&str> {
        self.login.as_ref().map(|(_, host, _)| host.as_str())
    }

    /// The port at which it did.
    pub fn port(&self) -> Option<u16> {
        self.login.as_ref().map(|(.., port)| *port)
    }
}
