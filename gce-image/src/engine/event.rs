use std::fmt;
use std::time::Duration;

use gcp_types::{Error, ErrorKind, GoDuration, Zone};
use serde::{Deserialize, Serialize};

use crate::{CacheMiss, Image, Leftover, OutputStream, Resource, Reuse};

/// Something that happened in a build. It prints as a line of progress.
///
/// As JSON it is an object whose `event` is the variant's name in kebab case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Event {
    /// The checks before the build have passed.
    #[non_exhaustive]
    SourceResolved {
        /// The image that the VM will boot from.
        image: Image,
    },
    /// The cache has the image, or a checkpoint on the way to it.
    #[non_exhaustive]
    CacheHit {
        /// What the build does with it.
        reuse: Reuse,
        /// The age of the oldest work in it.
        age: GoDuration,
    },
    /// The cache lacks the image or a checkpoint.
    #[non_exhaustive]
    CacheMiss {
        /// How many steps come before the checkpoint, or `None` for the image.
        checkpoint: Option<usize>,
        /// Why.
        miss: CacheMiss,
    },
    /// Another build is at work on an image of the new one's name, which may turn out to be a hit.
    #[non_exhaustive]
    AwaitingOtherBuild {
        /// The image.
        resource: Resource,
    },
    /// A disk, the VM, the image or an OS Login key is being made.
    #[non_exhaustive]
    Creating {
        /// Which one.
        resource: Resource,
    },
    /// The VM runs, and the build waits for its startup script.
    #[non_exhaustive]
    AwaitingStartupScript {},
    /// The startup script printed a line, to either stream.
    #[non_exhaustive]
    StartupOutput {
        /// The line, without its end and with secrets masked.
        line: String,
    },
    /// The startup script has succeeded.
    #[non_exhaustive]
    StartupScriptFinished {
        /// How long the build waited for it.
        elapsed: GoDuration,
    },
    /// The build waits for the guest agent of a Windows VM to set a password.
    #[non_exhaustive]
    AwaitingPassword {
        /// The account.
        user: String,
    },
    /// The VM runs, and the build waits for it to accept the login.
    #[non_exhaustive]
    Connecting {
        /// The account.
        user: String,
        /// The VM's address.
        host: String,
        /// The port.
        port: u16,
    },
    /// The build is logged in.
    #[non_exhaustive]
    Connected {
        /// The fingerprint of the guest's host key or WinRM certificate, unless your own check or
        /// connector judged it.
        host_key: Option<String>,
        /// Whether the guest had published that key through Compute Engine.
        is_verified: bool,
    },
    /// A step has begun.
    #[non_exhaustive]
    StepStarted {
        /// Its number, counted from 1.
        step: usize,
        /// How many steps there are.
        steps: usize,
        /// What it does.
        name: String,
        /// Whether it is one of [`Verify`](crate::Verify)'s checks.
        #[serde(default)]
        is_check: bool,
    },
    /// A step has failed the build, and the config's `on_error` step has begun.
    #[non_exhaustive]
    OnErrorStepStarted {
        /// The number in its other events, which is one more than the last step's.
        step: usize,
        /// What it does.
        name: String,
    },
    /// A step or a post-processor printed a line.
    #[non_exhaustive]
    Output {
        /// The step's number.
        step: usize,
        /// Where it printed.
        stream: OutputStream,
        /// The line, without its end and with secrets masked. One of over 8 KiB comes in pieces.
        line: String,
    },
    /// A step has succeeded.
    #[non_exhaustive]
    StepFinished {
        /// Its number.
        step: usize,
        /// How long it took.
        elapsed: GoDuration,
        /// Whether it is one of [`Verify`](crate::Verify)'s checks.
        #[serde(default)]
        is_check: bool,
    },
    /// The steps before a checkpoint are done, and the VM is about to be restarted.
    #[non_exhaustive]
    CheckpointReached {
        /// How many steps come before it.
        steps_done: usize,
    },
    /// The disk has been saved at a checkpoint. That image stays, however the build ends.
    #[non_exhaustive]
    CheckpointSaved {
        /// How many steps come before it.
        steps_done: usize,
        /// The image.
        resource: Resource,
    },
    /// The VM is being started again after a checkpoint.
    #[non_exhaustive]
    Restarting {
        /// The VM.
        resource: Resource,
    },
    /// The zone had no capacity or the VM was preempted, so the build removes what it has made
    /// and begins again with a new VM.
    #[non_exhaustive]
    StartingAgain {
        /// Where.
        zone: Zone,
        /// What ended the last attempt.
        reason: String,
    },
    /// The guest is shutting down, so that its disk is consistent.
    #[non_exhaustive]
    Stopping {
        /// The VM.
        resource: Resource,
    },
    /// The image is made, and a test VM is about to boot from it. Until `Verified`, the events of
    /// a VM and its steps are those of the test VM and the checks, which count from 1.
    #[non_exhaustive]
    Verifying {
        /// The image, which is in no family and may have a temporary name.
        image: Image,
        /// How many checks there are.
        checks: usize,
    },
    /// The image has passed its checks, and is about to be published.
    #[non_exhaustive]
    Verified {
        /// The image as it was tested.
        image: Image,
    },
    /// The image can be used. Only clean-up and the post-processors remain.
    #[non_exhaustive]
    ImageReady {
        /// The new image.
        image: Image,
    },
    /// The build has failed or was cancelled. Only clean-up remains.
    #[non_exhaustive]
    Failed {
        /// What went wrong.
        kind: ErrorKind,
        /// The first line of the error that [`Build::finish`](crate::Build::finish) will give.
        message: String,
    },
    /// Clean-up waits for a creation that is under way, in order to delete what it makes.
    #[non_exhaustive]
    Settling {
        /// What is being created.
        resource: Resource,
    },
    /// Clean-up is deleting something, or `force` the old image.
    #[non_exhaustive]
    Deleting {
        /// What it deletes.
        resource: Resource,
    },
    /// Clean-up has given up on something.
    #[non_exhaustive]
    LeftBehind {
        /// What, and why.
        leftover: Leftover,
    },
    /// A post-processor has begun.
    #[non_exhaustive]
    PostProcessorStarted {
        /// The number in its other events. It counts on from the last step's.
        step: usize,
        /// What it does.
        name: String,
    },
    /// A post-processor has succeeded.
    #[non_exhaustive]
    PostProcessorFinished {
        /// Its number.
        step: usize,
        /// How long it took.
        elapsed: GoDuration,
    },
    /// The build goes on, though not quite as it should.
    #[non_exhaustive]
    Warning {
        /// What is amiss.
        message: String,
    },
}

impl Event {
    pub(super) fn step_finished(step: usize, elapsed: Duration, is_check: bool) -> Self {
        Self::StepFinished {
            step,
            elapsed: in_milliseconds(elapsed),
            is_check,
        }
    }

    pub(super) fn post_processor_finished(step: usize, elapsed: Duration) -> Self {
        let elapsed = in_milliseconds(elapsed);
        Self::PostProcessorFinished { step, elapsed }
    }

    pub(super) fn startup_script_finished(elapsed: Duration) -> Self {
        let elapsed = in_milliseconds(elapsed);
        Self::StartupScriptFinished { elapsed }
    }

    pub(super) fn failed(error: &Error) -> Self {
        Self::Failed {
            kind: error.kind(),
            message: headline(error),
        }
    }

    pub(super) fn starting_again(zone: &Zone, error: &Error) -> Self {
        Self::StartingAgain {
            zone: zone.clone(),
            reason: headline(error),
        }
    }

    pub(crate) fn warning(message: String) -> Self {
        tracing::warn!("{message}");
        Self::Warning { message }
    }
}

pub(super) fn in_milliseconds(elapsed: Duration) -> GoDuration {
    Duration::new(elapsed.as_secs(), elapsed.subsec_millis() * 1_000_000).into()
}

fn headline(error: &Error) -> String {
    let first_line = error.message().lines().next().unwrap_or_default();
    first_line.trim_end_matches(':').to_owned()
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let noun = |is_check: &bool| if *is_check { "Check" } else { "Step" };
        match self {
            Self::SourceResolved { image } => write!(f, "Starting from {image}"),
            Self::CacheHit { reuse, age } => write!(f, "Cache hit, {age} old: {reuse}"),
            Self::CacheMiss { checkpoint, miss } => match checkpoint {
                Some(step) => write!(f, "No checkpoint after step {step}: {miss}"),
                None => write!(f, "Cache miss: {miss}"),
            },
            Self::AwaitingOtherBuild { resource } => {
                write!(f, "Waiting for another build's {resource}")
            }
            Self::Creating { resource } => match resource.location() {
                Some(place) => write!(f, "Creating {resource} in {place}"),
                None => write!(f, "Creating {resource}"),
            },
            Self::AwaitingStartupScript {} => f.write_str("Waiting for the startup script"),
            Self::StartupOutput { line } => write!(f, "  | {line}"),
            Self::StartupScriptFinished { elapsed } => {
                write!(f, "The startup script took {elapsed}")
            }
            Self::AwaitingPassword { user } => write!(f, "Waiting for a password for {user}"),
            Self::Connecting { user, host, port } => {
                write!(f, "Connecting to {user}@{host}:{port}")
            }
            Self::Connected { host_key: None, .. } => f.write_str("Connected"),
            Self::Connected {
                host_key: Some(host_key),
                is_verified,
            } => {
                let trust = if *is_verified { "verified" } else { "pinned" };
                write!(f, "Connected; host key {host_key} is {trust}")
            }
            Self::StepStarted {
                step,
                steps,
                name,
                is_check,
            } => write!(f, "{} {step} of {steps}: {name}", noun(is_check)),
            Self::OnErrorStepStarted { name, .. } => write!(f, "On error: {name}"),
            Self::Output { line, .. } => write!(f, "  | {line}"),
            Self::StepFinished {
                step,
                elapsed,
                is_check,
            } => write!(f, "{} {step} took {elapsed}", noun(is_check)),
            Self::CheckpointReached { steps_done: 0 } => f.write_str("Checkpoint before step 1"),
            Self::CheckpointReached { steps_done } => {
                write!(f, "Checkpoint after step {steps_done}")
            }
            Self::CheckpointSaved { resource, .. } => {
                write!(f, "Saved the checkpoint as {resource}")
            }
            Self::Restarting { resource } => write!(f, "Restarting {resource}"),
            Self::StartingAgain { zone, reason } => write!(f, "Starting again in {zone}: {reason}"),
            Self::Stopping { resource } => write!(f, "Stopping {resource}"),
            Self::Verifying { image, .. } => write!(f, "Verifying image {}", image.name()),
            Self::Verified { image } => write!(f, "Image {} has passed", image.name()),
            Self::ImageReady { image } => write!(f, "Image {} is ready", image.name()),
            Self::Failed {
                kind: ErrorKind::Cancelled,
                ..
            } => f.write_str("Cancelled"),
            Self::Failed { message, .. } => write!(f, "Failed: {message}"),
            Self::Settling { resource } => {
                write!(f, "Waiting until {resource} can be deleted")
            }
            Self::Deleting { resource } => write!(f, "Deleting {resource}"),
            Self::LeftBehind { leftover } => write!(f, "Warning: {leftover}"),
            Self::PostProcessorStarted { name, .. } => write!(f, "Post-processor: {name}"),
            Self::PostProcessorFinished { elapsed, .. } => {
                write!(f, "The post-processor took {elapsed}")
            }
            Self::Warning { message } => write!(f, "Warning: {message}"),
        }
    }
}
