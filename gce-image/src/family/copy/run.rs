//! Makes the copy, or leaves none.

use gcp_types::internal::Wait;
use gcp_types::{CancelHandle, Cloud, Error, ErrorKind, Result};
use tracing::Instrument;

use super::ImageCopy;
use crate::Image;
use crate::google::{Compute, Mutation, Progress};
use crate::ownership::BuildId;

impl ImageCopy {
    /// Makes the copy, and waits until it is ready.
    ///
    /// Dropping the future cancels. The removal then goes on in the background, for as long as
    /// the runtime lives.
    ///
    /// # Errors
    ///
    /// [`Conflict`](ErrorKind::Conflict) if the name is taken. A failure leaves no copy, unless
    /// that cannot be removed either: then the error names it, and its outcome is unknown.
    pub async fn run(&self, cloud: &Cloud) -> Result<Image> {
        let mut copy = self.clone();
        copy.cancel = self.cancel.child();
        let _guard = CancelOnDrop(copy.cancel.clone());
        let span = tracing::info_span!("copy", image = self.target.path());
        let copying = Copying {
            compute: Compute::new(cloud),
            id: BuildId::random(),
            copy,
        };
        let ended = tokio::spawn(copying.run().instrument(span)).await;
        ended.map_err(|cause| {
            let error = Error::new(ErrorKind::Other, "the copy's task ended early");
            error.with_source(cause).with_unknown_outcome()
        })?
    }
}

struct CancelOnDrop(CancelHandle);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

struct Copying {
    copy: ImageCopy,
    compute: Compute,
    /// In the copy's labels, to tell it from another's image of the same name.
    id: BuildId,
}

impl Copying {
    async fn run(mut self) -> Result<Image> {
        let (source, target) = (&self.copy.source, self.copy.target.clone());
        let wait = Wait::new(format!("{target} to be copied"), self.copy.timeout);
        let mut wait = wait.cancelled_by(&self.copy.cancel);
        let Some(found) = wait.run(self.compute.image(source)).await?? else {
            let message = format!("there is no image {}", source.path());
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let mut insert = Mutation::insert(&target, self.copy.request(&found, &self.id)?)?;

        let made = match wait.run(self.create(&mut insert)).await.flatten() {
            Ok(()) => self.compute.until_ready(&target, &mut wait).await,
            Err(error) => Err(error),
        };
        let Err(error) = made else {
            return made.map(|found| found.image);
        };
        self.compute.keep_trying_for(self.copy.timeout);
        Err(match self.undo(&mut insert).await {
            Ok(()) => error,
            Err(cause) => {
                let note = format!("{} may be left behind: {}", target.path(), cause.message());
                tracing::warn!("{note}");
                error.with_detail(note).with_unknown_outcome()
            }
        })
    }

    async fn create(&self, insert: &mut Mutation) -> Result<()> {
        loop {
            match self.compute.carry_out(insert, self.copy.timeout).await {
                Err(error) if insert.deserves_another_try(&error) => {
                    self.remove(insert).await.map_err(|_| error)?;
                    self.compute.renew(insert).await;
                }
                ended => return ended,
            }
        }
    }

    async fn undo(&self, insert: &mut Mutation) -> Result<()> {
        if *insert.progress() == Progress::NoEffect {
            return Ok(());
        }
        // Until the insert has ended, the copy cannot be deleted and its absence proves nothing.
        let settled = self.compute.carry_out(insert, self.copy.timeout).await;
        if *insert.progress() != Progress::Ended {
            settled?;
        }
        self.remove(insert).await
    }

    async fn remove(&self, insert: &Mutation) -> Result<()> {
        let target = &self.copy.target;
        let look = || self.compute.sighting(target, &self.id, insert);
        let removal = self
            .compute
            .remove(target, look, || (), false, self.copy.timeout);
        removal.await.map(drop)
    }
}
