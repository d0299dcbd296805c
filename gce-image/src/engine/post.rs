//! Runs the post-processors, once the build has cleaned up.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::serial::with_lines;
use super::steps::shortened;
use super::{Event, Job, Phase, Workshop, catching_panics};
use crate::google::Mutation;
use crate::provision::StepLog;
use crate::{Artifact, BuildFacts, Image, Leftover, PostContext, PostProcessor, Resource, Reuse};

/// What exists after the post-processors.
#[derive(Debug, Default)]
pub(super) struct Products {
    pub(super) image: Option<Image>,
    pub(super) artifacts: Vec<Artifact>,
}

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn post_process(
        &self,
        facts: BuildFacts,
        deadline: &Wait,
        leftovers: &mut Vec<Leftover>,
    ) -> Result<Products> {
        let mut products = Products {
            image: facts.image.clone(),
            artifacts: Vec::new(),
        };
        let mut context = PostContext {
            workshop: Workshop::new(self),
            cloud: self.compute.cloud().clone(),
            facts,
            cancel: self.cancel.child(),
            log: StepLog::new(0, &self.mask, &self.events),
            leftovers: Vec::new(),
            discards_input: false,
            stops_itself: Arc::default(),
        };
        let ended = self
            .run_sequences(&mut context, deadline, &mut products)
            .await;
        leftovers.append(&mut context.leftovers);
        match ended {
            Ok(keeps_image) => {
                // An image that the cache has returned is another build's, and stays.
                let is_ours = !matches!(self.record.reuse(), Some(Reuse::Returned { .. }));
                if let Some(image) = products.image.take_if(|_| !keeps_image && is_ours) {
                    self.discard(&image, leftovers).await;
                }
                Ok(products)
            }
            Err(error) => {
                let kept = (products
                    .image
                    .iter()
                    .map(|image| format!("the image {image}")))
                .chain(products.artifacts.iter().map(Artifact::to_string))
                .map(|kept| format!("{kept} is kept"));
                let error = self.mask.error(kept.fold(error, Error::with_detail));
                self.events.send(Event::failed(&error));
                Err(error)
            }
        }
    }

    /// Says whether the image is to stay, which it does unless every sequence gives it up.
    async fn run_sequences(
        &self,
        context: &mut PostContext,
        deadline: &Wait,
        products: &mut Products,
    ) -> Result<bool> {
        let built = products.image.clone().map(Artifact::from_image);
        let built = built.unwrap_or_default();
        let mut step = self.config.steps.len();
        let mut keeps_image = self.config.post_processors.is_empty();
        for sequence in &self.config.post_processors {
            let (mut input, mut gives_up_image) = (built.clone(), false);
            for processor in &sequence.0 {
                step += 1;
                context.discards_input = false;
                let work = self.run_processor(&**processor, step, &input, context, deadline);
                let made = work.await?;
                gives_up_image |= context.discards_input && input == built;
                if made != built && !products.artifacts.contains(&made) {
                    products.artifacts.push(made.clone());
                }
                input = made;
            }
            keeps_image |= !gives_up_image;
        }
        Ok(keeps_image)
    }

    async fn run_processor(
        &self,
        processor: &dyn PostProcessor,
        step: usize,
        input: &Artifact,
        context: &mut PostContext,
        deadline: &Wait,
    ) -> Result<Artifact> {
        let name = shortened(&self.mask.text(&processor.name()));
        let title = format!("post-processor ({name})");
        self.enter(Phase::PostProcess);
        self.current_step.set(Some(step));
        self.events.send(Event::PostProcessorStarted { step, name });
        let (started, log) = (Instant::now(), StepLog::new(step, &self.mask, &self.events));
        context.log = log.clone();
        context.stops_itself = Arc::default();
        let (cancel, stops_itself) = (context.cancel.clone(), Arc::clone(&context.stops_itself));

        let made = {
            let mut work = pin!(catching_panics(async {
                processor.process(input, context).await
            }));
            let in_time = tokio::select! {
                biased;
                () = self.cancel.cancelled() => Err(Error::new(ErrorKind::Cancelled, "the build was cancelled")),
                made = deadline.run(&mut work) => made.map_err(|late| late.with_advice("raise timeouts.whole_build")),
            };
            match in_time {
                Ok(made) => made,
                Err(interruption) => {
                    cancel.cancel();
                    match stops_itself.load(Ordering::Relaxed) {
                        true => work.await.map_err(|_| interruption),
                        false => Err(interruption),
                    }
                }
            }
        };
        let made = made.map_err(|error| {
            with_lines(error.context(title), "its last output:", log.tail().iter())
        })?;
        self.events
            .send(Event::post_processor_finished(step, started.elapsed()));
        Ok(made)
    }

    async fn discard(&self, image: &Image, leftovers: &mut Vec<Leftover>) {
        let resource = Resource::image(image.project(), image.name());
        self.events.send(Event::Deleting {
            resource: resource.clone(),
        });
        let deletion = async {
            // Another build may have replaced it since.
            let found = self.compute.image(&resource).await?;
            if found.is_none_or(|found| found.image.id() != image.id()) {
                return Ok(());
            }
            let limit = self.config.timeouts.clean_up();
            self.compute
                .change(Mutation::delete(&resource), limit)
                .await
        };
        if let Err(error) = deletion.await {
            self.give_up_on(resource, error.message(), leftovers);
        }
    }
}
