//! Stops the VM and makes the image of its disk.

use gcp_types::internal::Wait;
use gcp_types::{Error, ErrorKind, Result};

use super::launch::RunningVm;
use super::{Event, Job, UndoLog, requests};
use crate::Image;
use crate::google::Mutation;

/// Proof that the guest has shut down, so that all it wrote is on the disk.
#[derive(Debug)]
pub(super) struct StoppedVm(());

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn stop(&self, vm: RunningVm) -> Result<StoppedVm> {
        let mut stop = Mutation::stop_vm(&vm.resource);
        self.events.send(Event::Stopping {
            resource: vm.resource,
        });
        self.compute
            .carry_out(&mut stop, self.config.timeouts.state())
            .await?;
        Ok(StoppedVm(()))
    }

    #[tracing::instrument(skip_all, fields(image = self.names.image.name().as_str()))]
    pub(super) async fn capture(&self, _stopped: StoppedVm, undo: &mut UndoLog) -> Result<Image> {
        let resource = &self.names.image;
        self.events.send(Event::Creating {
            resource: resource.clone(),
        });
        let limit = self.config.timeouts.imaging();
        let mut wait = Wait::new(format!("{resource} to be ready"), limit);

        let body = requests::image(&self.config, &self.names, &self.id);
        let insert = undo.register(Mutation::insert_image(resource, body)?, [resource]);
        self.compute.carry_out(insert, limit).await?;

        let state = loop {
            match wait.run(self.compute.image(resource)).await?? {
                Some(found) if found.status == "READY" => {
                    undo.keep(resource);
                    self.events.send(Event::ImageReady {
                        image: found.image.clone(),
                    });
                    return Ok(found.image);
                }
                Some(found) if found.status == "PENDING" => wait.pause().await?,
                Some(found) => break found.status,
                None => break "gone".to_owned(),
            }
        };
        let message = format!("{resource} was created, but is {state}");
        Err(Error::new(ErrorKind::Other, message))
    }
}
