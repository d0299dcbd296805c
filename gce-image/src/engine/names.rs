//! Names are chosen before anything is made, so that clean-up knows them whatever fails.

use std::fmt;

use gcp_types::{ResourceName, Result};
use uuid::Uuid;

use crate::{ImageConfig, Resource, ResourceKind};

/// Tells one build from all others. It fits a label's value and a resource's name.
#[derive(Clone, Debug)]
pub(super) struct BuildId(String);

impl BuildId {
    pub(super) fn random() -> Self {
        // Each half of a UUID has a few fixed bits, in different places.
        let (high, low) = Uuid::new_v4().as_u64_pair();
        Self(format!("{:016x}", high ^ low))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for BuildId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Debug)]
pub(super) struct Names {
    pub(super) vm: Resource,
    pub(super) boot_disk: Resource,
    pub(super) image: Resource,
}

impl Names {
    pub(super) fn new(config: &ImageConfig, id: &BuildId) -> Result<Self> {
        let ImageConfig {
            project,
            zone,
            image,
            ..
        } = config;
        let temporary = format!("gce-image-{id}").parse()?;
        let image_name = match &image.name {
            Some(name) => name.clone().into_result()?,
            None => {
                let family = image.family.as_ref().and_then(|family| family.get());
                let stem = family.map_or("image", ResourceName::as_str);
                let time = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S");
                // The stem is cut so that the whole has at most 63 characters.
                format!("{stem:.40}-{time}-{id:.6}").parse()?
            }
        };
        Ok(Self {
            vm: Resource::zonal(ResourceKind::Vm, project, zone, &temporary),
            boot_disk: Resource::zonal(ResourceKind::Disk, project, zone, &temporary),
            image: Resource::image(project, &image_name),
        })
    }
}
