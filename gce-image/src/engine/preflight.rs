//! The look-ups before a build. They run together and create nothing.

use std::collections::BTreeMap;

use gcp_types::{Error, ErrorKind, ResourceName, Result};
use serde_json::Value;

use super::blueprint::Metadata;
use super::{Event, Job};
use crate::google::FoundImage;

/// What the preflight has learnt.
pub(super) struct Findings {
    pub(super) source: FoundImage,
    /// The caller's own, with its files read.
    pub(super) metadata: Metadata,
    /// The image's `shieldedInstanceInitialState`.
    pub(super) secure_boot_keys: Option<Value>,
    /// The IP of each static address, by name.
    pub(super) addresses: BTreeMap<ResourceName, String>,
}

impl Job {
    #[tracing::instrument(skip_all)]
    pub(super) async fn preflight(&self) -> Result<Findings> {
        let (zone, source, name) = tokio::join!(
            self.check_zone(),
            self.check_source(),
            self.check_image_name()
        );
        let errors = [
            zone.as_ref().err(),
            source.as_ref().err(),
            name.as_ref().err(),
        ];
        all_together(&errors.into_iter().flatten().collect::<Vec<_>>())?;

        let source = source?;
        self.events.send(Event::SourceResolved {
            image: source.image.clone(),
        });
        let mut metadata = self.config.machine.read_metadata().await?;
        self.read_startup_script(&mut metadata).await?;
        Ok(Findings {
            source,
            metadata,
            secure_boot_keys: self.config.image.options.read_secure_boot_keys().await?,
            addresses: BTreeMap::new(),
        })
    }

    async fn check_zone(&self) -> Result<()> {
        let answer = self
            .compute
            .check_zone(&self.config.project, &self.config.zone)
            .await;
        self.unless_forbidden(answer)
            .map_err(|error| match is_mistake(&error) {
                true => error.with_advice("check the spelling of the zone and the project"),
                false => error,
            })
    }

    async fn check_source(&self) -> Result<FoundImage> {
        let found = self.resolve_source().await?;
        let image = &found.image;
        let needed = image.disk_size_gb();
        match self.config.boot_disk.size_gb {
            Some(size) if size < needed => {
                let message = format!("the boot disk has {size} GB, but {image} needs {needed} GB");
                Err(Error::new(ErrorKind::InvalidInput, message)
                    .with_advice("raise boot_disk.size_gb, or leave it unset"))
            }
            _ => Ok(found),
        }
    }

    async fn check_image_name(&self) -> Result<()> {
        if self.config.skip_create_image || self.config.force {
            return Ok(());
        }
        let image = &self.names.image;
        if self
            .unless_forbidden(self.compute.image(image).await)?
            .is_some()
        {
            let message = format!("{image} already exists in project {}", image.project());
            return Err(Error::new(ErrorKind::Conflict, message)
                .with_advice("choose another image_name, or set force to replace that image"));
        }
        Ok(())
    }

    /// A caller who may not make a check can often still build.
    fn unless_forbidden<T: Default>(&self, answer: Result<T>) -> Result<T> {
        match answer {
            Err(error) if error.kind() == ErrorKind::Permission => {
                self.warn(format!("skipped a check: {}", error.message()));
                Ok(T::default())
            }
            answer => answer,
        }
    }
}

fn is_mistake(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::InvalidInput | ErrorKind::NotFound | ErrorKind::Conflict
    )
}

/// Lists every mistake in one error. Any other trouble hits all look-ups alike, and is told once.
fn all_together(errors: &[&Error]) -> Result<()> {
    let trouble = errors.iter().find(|error| !is_mistake(error));
    match (trouble, errors) {
        (None, []) => Ok(()),
        (Some(&only), _) | (None, &[only]) => Err(only.clone()),
        (None, [first, ..]) => {
            let heading = Error::new(first.kind(), format!("{} problems:", errors.len()));
            Err(errors.iter().fold(heading, |all, error| {
                all.with_detail(format!("  {error}").replace('\n', "\n    "))
            }))
        }
    }
}
