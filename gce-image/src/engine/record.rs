//! What a build notes for its result as it goes.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gcp_types::GoDuration;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::Job;
use super::event::in_milliseconds;
use crate::Reuse;

/// A part of a build. It prints as its name in JSON, such as `clean-up`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Phase {
    /// The look-ups before anything is made, and preparing the login.
    Preflight,
    /// Making the disks and starting the VM.
    Launch,
    /// Waiting for the startup script and for the login.
    Connect,
    /// Running the steps.
    Provision,
    /// Stopping at a checkpoint, saving the disk and starting again.
    Checkpoint,
    /// Stopping the VM and making the image.
    Capture,
    /// Exchanging the VM for a test VM, and running the checks on that.
    Verify,
    /// Releasing an image that has passed its checks, or copying one from the cache.
    Publish,
    /// Deleting what was temporary.
    CleanUp,
    /// Running the post-processors.
    PostProcess,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preflight => "preflight",
            Self::Launch => "launch",
            Self::Connect => "connect",
            Self::Provision => "provision",
            Self::Checkpoint => "checkpoint",
            Self::Capture => "capture",
            Self::Verify => "verify",
            Self::Publish => "publish",
            Self::CleanUp => "clean-up",
            Self::PostProcess => "post-process",
        })
    }
}

/// How long a build spent in one phase.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhaseTime {
    phase: Phase,
    elapsed: GoDuration,
}

impl PhaseTime {
    /// Which one.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// In whole milliseconds, and over all the times that the build entered the phase.
    pub fn elapsed(&self) -> Duration {
        self.elapsed.get()
    }
}

/// A step that went into an image.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepDigest {
    name: String,
    digest: Option<String>,
}

impl StepDigest {
    /// What events call the step.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Changes whenever the step's scripts, files or variables do. It is `None` for a step that
    /// cannot name its inputs.
    pub fn digest(&self) -> Option<&str> {
        self.digest.as_deref()
    }
}

/// The number of the step, check or post-processor that is running. Clones share it.
#[derive(Clone, Debug, Default)]
pub(super) struct CurrentStep(Arc<AtomicUsize>);

impl CurrentStep {
    pub(super) fn set(&self, number: Option<usize>) {
        self.0.store(number.unwrap_or(0), Ordering::Relaxed);
    }

    pub(super) fn get(&self) -> Option<usize> {
        Some(self.0.load(Ordering::Relaxed)).filter(|number| *number > 0)
    }
}

/// Shared by a build's attempts.
#[derive(Debug)]
pub(super) struct Record(Mutex<Notes>);

#[derive(Debug)]
struct Notes {
    /// In the order in which they first began.
    spent: Vec<(Phase, Duration)>,
    current: Phase,
    since: Instant,
    digests: Vec<Option<String>>,
    reuse: Option<Reuse>,
}

impl Record {
    pub(super) fn start() -> Self {
        Self(Mutex::new(Notes {
            spent: Vec::new(),
            current: Phase::Preflight,
            since: Instant::now(),
            digests: Vec::new(),
            reuse: None,
        }))
    }

    /// Takes one for each step.
    pub(super) fn note_digests(&self, digests: impl IntoIterator<Item = Option<String>>) {
        self.notes().digests = digests.into_iter().collect();
    }

    pub(super) fn note_reuse(&self, reuse: Option<Reuse>) {
        self.notes().reuse = reuse;
    }

    pub(super) fn reuse(&self) -> Option<Reuse> {
        self.notes().reuse.clone()
    }

    pub(super) fn phase(&self) -> Phase {
        self.notes().current
    }

    pub(super) fn phases(&self) -> Vec<PhaseTime> {
        let mut notes = self.notes();
        notes.book_time();
        let spent = notes.spent.iter().map(|&(phase, elapsed)| PhaseTime {
            phase,
            elapsed: in_milliseconds(elapsed),
        });
        spent.collect()
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Notes {
    fn book_time(&mut self) {
        let (now, current) = (Instant::now(), self.current);
        let elapsed = now - std::mem::replace(&mut self.since, now);
        match self.spent.iter_mut().find(|(phase, _)| *phase == current) {
            Some((_, total)) => *total += elapsed,
            None => self.spent.push((current, elapsed)),
        }
    }
}

impl Job {
    /// From now on, time counts to `phase`.
    pub(super) fn enter(&self, phase: Phase) {
        let mut notes = self.record.notes();
        notes.book_time();
        notes.current = phase;
    }

    pub(super) fn step_digests(&self) -> Vec<StepDigest> {
        let mut digests = self.record.notes().digests.clone().into_iter();
        let steps = self.config.steps.iter().map(|step| StepDigest {
            name: self.name_of(step),
            digest: digests.next().flatten(),
        });
        steps.collect()
    }
}
