//! Which settings are in a cache key.
//!
//! Each part takes itself apart without `..`, so that a new field cannot be forgotten.

use std::collections::BTreeMap;

use gcp_comm::GuestOs;
use gcp_types::Secret;
use serde_json::Value;

use super::{ExtraDisk, ImageConfig, ImageSettings};
use crate::Inputs;

impl ImageConfig {
    /// The settings that can change what the steps leave on the disk.
    pub(crate) fn disk_inputs(&self, os: GuestOs, metadata: &BTreeMap<String, String>) -> Inputs {
        let Self {
            machine,
            boot_disk,
            extra_disks,
            network,
            extra_networks,
            access,
            startup_script,
            // These have places of their own in the chain.
            source: _,
            steps: _,
            checkpoints: _,
            image: _,
            owner: _,
            // Where the build runs.
            project: _,
            zone: _,
            fallback_zones: _,
            // How it is run, and what happens around it.
            skip_create_image: _,
            cache: _,
            force: _,
            keep_on_error: _,
            name_stem: _,
            timeouts: _,
            verify: _,
            on_error: _,
            post_processors: _,
            masked: _,
            warnings: _,
        } = self;
        let metadata = (metadata.iter()).fold(Inputs::new("metadata"), |inputs, (key, value)| {
            inputs.secret(key, &Secret::new(value))
        });
        let networks = std::iter::once(network).chain(extra_networks);
        Inputs::new("settings")
            .parts("machine", [machine.inputs()])
            .parts("metadata", [metadata])
            .parts("startup_script", [startup_script.inputs()])
            .parts("boot_disk", [boot_disk.inputs()])
            .parts("disk", extra_disks.iter().map(ExtraDisk::inputs))
            .parts("network", networks.map(|network| network.inputs()))
            .parts("access", [access.inputs(os)])
    }

    /// The settings of the image that a copy would inherit, or that cannot be changed later.
    pub(crate) fn image_inputs(&self, secure_boot_keys: Option<&Value>) -> Inputs {
        let ImageSettings {
            options,
            name: _,
            family: _,
            description: _,
            labels: _,
        } = &self.image;
        let keys = secure_boot_keys.map(canonical);
        options.inputs(&self.project).each("secure_boot_keys", keys)
    }

    /// Why no earlier image can stand for this build.
    pub(crate) fn obstacle_to_caching(&self) -> Option<&'static str> {
        (self.extra_disks.iter()).find_map(ExtraDisk::obstacle_to_caching)
    }
}

/// Another crate of the program may have asked `serde_json` to keep the order of fields.
pub(super) fn canonical(json: &Value) -> String {
    let mut json = json.clone();
    json.sort_all_objects();
    json.to_string()
}
