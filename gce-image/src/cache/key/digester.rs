//! Turns inputs into digests that are safe to show.

use std::sync::Arc;

use gcp_types::{Error, ErrorKind, Result};

use super::reader::{Reader, Reading};
use super::secrets::{Clues, ROUNDS, stretch};
use super::{Digest, Inputs};
use crate::{ImageConfig, Step};

#[derive(Clone)]
pub(super) struct Digester {
    owner: String,
    clues: Arc<Clues>,
    pub(super) rounds: u32,
}

impl Digester {
    pub(super) fn new(config: &ImageConfig) -> Self {
        Self {
            owner: config.owner.clone(),
            clues: Arc::new(Clues::of(&config.secrets())),
            rounds: ROUNDS,
        }
    }

    /// `None` if the inputs name something that cannot be read twice, such as a pipe.
    pub(super) async fn digest(&self, inputs: Inputs) -> Result<Option<Digest>> {
        // Dropped with this future, which ends the reading of a large folder.
        let waiter = Arc::new(());
        let (this, watch) = (self.clone(), Arc::downgrade(&waiter));
        let work = tokio::task::spawn_blocking(move || {
            let reading = Reader::read(&inputs, &this.clues, &|| watch.strong_count() == 0)?;
            Ok(match reading {
                Reading::Plain(digest) => Some(digest),
                Reading::Secret(quick) => Some(stretch(quick, &this.owner, this.rounds)),
                Reading::Unrepeatable => None,
            })
        });
        work.await.map_err(|cause| {
            Error::new(ErrorKind::Io, "the reading of inputs was interrupted").with_source(cause)
        })?
    }

    /// For inputs that name no file.
    pub(super) async fn digest_of_settings(&self, inputs: Inputs) -> Result<Digest> {
        let digest = self.digest(inputs).await?;
        digest.ok_or_else(|| Error::new(ErrorKind::Other, "the settings have no digest"))
    }

    /// `noun` is what errors call a step.
    pub(super) async fn digests(&self, noun: &str, steps: &[Step]) -> Result<Vec<Option<Digest>>> {
        let mut digests = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let place = |error: Error| error.context(format!("the inputs of {noun} {}", index + 1));
            digests.push(match step.named_inputs().await.map_err(place)? {
                Some(inputs) => self.digest(inputs).await.map_err(place)?,
                None => None,
            });
        }
        Ok(digests)
    }
}
