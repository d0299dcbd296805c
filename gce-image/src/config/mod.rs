//! What to build. Parts build infallibly; [`ImageConfig`] checks them all at once.

mod access;
mod disk;
mod image;
mod labels;
mod machine;
mod network;
mod os_login;
mod overlay;
mod route;
mod source;
mod timeouts;

use std::sync::Arc;

use gcp_types::internal::check_label_value;
use gcp_types::{Diagnostics, Input, InvalidValue, Labels, ProjectId, ResourceName, Secret, Zone};
use serde_json::Value;

pub use access::{Access, AccessBuilder, HostKeyCheck, Protocol};
pub use disk::{BootDisk, BootDiskBuilder, DiskType};
pub use machine::{Machine, MachineBuilder, ServiceAccount};
pub use network::{Network, NetworkBuilder};
pub use os_login::{OsLogin, OsLoginBuilder, OsLoginUser};
pub(crate) use route::Way;
pub use route::{IapOptions, IapOptionsBuilder, Route};
pub(crate) use source::Selector;
pub use source::Source;
pub use timeouts::{Timeouts, TimeoutsBuilder};

use crate::Provisioner;
use image::ImageSettings;
use overlay::Overlay;

/// A checked description of a build. One config can start any number of builds.
#[derive(Clone, Debug)]
pub struct ImageConfig {
    pub(crate) project: ProjectId,
    pub(crate) zone: Zone,
    pub(crate) fallback_zones: Vec<Zone>,
    pub(crate) source: Source,
    pub(crate) machine: Machine,
    pub(crate) boot_disk: BootDisk,
    pub(crate) network: Network,
    pub(crate) access: Access,
    pub(crate) image: ImageSettings,
    pub(crate) skip_create_image: bool,
    pub(crate) force: bool,
    pub(crate) keep_on_error: bool,
    pub(crate) owner: String,
    pub(crate) timeouts: Timeouts,
    pub(crate) steps: Vec<Arc<dyn Provisioner>>,
}

#[bon::bon]
impl ImageConfig {
    /// Starts a config. The project, the zone and the source are required.
    #[builder(finish_fn(doc {
        /// Checks every setting and the steps' local files, and reports all problems together.
        /// It makes no network call.
    }))]
    pub fn new(
        #[builder(field)] steps: Vec<Arc<dyn Provisioner>>,
        /// The project that runs the VM and gets the image.
        #[builder(into)]
        project: Input<ProjectId>,
        /// The zone of the VM.
        #[builder(into)]
        zone: Input<Zone>,
        /// Zones to try in turn when the one before has no capacity for the VM or a disk.
        #[builder(default, with = |zones: impl IntoIterator<Item = impl Into<Input<Zone>>>| {
            zones.into_iter().map(Into::into).collect()
        })]
        fallback_zones: Vec<Input<Zone>>,
        /// The image that the VM boots from.
        #[builder(into)]
        source: Source,
        /// The VM's type, identity, metadata and labels.
        #[builder(default)]
        machine: Machine,
        /// The disk that becomes the image.
        #[builder(default)]
        boot_disk: BootDisk,
        /// The network that the VM is on.
        #[builder(default)]
        network: Network,
        /// How the build logs in to the VM.
        #[builder(default)]
        access: Access,
        /// The new image's name, which must be free. The default is the family, or else `image`,
        /// followed by the time in UTC and the start of the build's id.
        #[builder(into)]
        image_name: Option<Input<ResourceName>>,
        /// The family whose newest image the new one becomes.
        #[builder(into)]
        image_family: Option<Input<ResourceName>>,
        /// The new image's description.
        #[builder(into)]
        image_description: Option<String>,
        /// The new image's labels.
        #[builder(into, default)]
        image_labels: Labels,
        /// Fields of the API's `Image` that have no setter, as a JSON merge patch.
        image_overlay: Option<Value>,
        /// Runs the steps and makes no image, as a trial of the steps or a test of the source.
        #[builder(default)]
        skip_create_image: bool,
        /// Replaces an image that has the new one's name. The old one is deleted only once the VM
        /// has stopped, and if the capture then fails, the disk is kept.
        #[builder(default)]
        force: bool,
        /// Leaves the VM and its disks for debugging if the build fails, but not if it is
        /// cancelled. They still expire at the build's deadline.
        #[builder(default)]
        keep_on_error: bool,
        /// Whose build this is, as a label's value on all that it makes. A sweep can be limited
        /// to one owner. The default is `default`.
        #[builder(into, default = "default")]
        owner: String,
        /// How long each wait may last.
        #[builder(default)]
        timeouts: Timeouts,
    ) -> Result<Self, Diagnostics> {
        let image = ImageSettings {
            name: image_name,
            family: image_family,
            description: image_description,
            labels: image_labels,
            overlay: image_overlay.map(Overlay::new).unwrap_or_default(),
        };

        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        let zone = problems.take("zone", zone);
        let fallback_zones: Vec<_> = (0..)
            .zip(fallback_zones)
            .filter_map(|(index, zone)| problems.take(&format!("fallback_zones[{index}]"), zone))
            .collect();
        if let Err(rule) = check_label_value(&owner) {
            problems.invalid("owner", InvalidValue::new("owner", &owner, rule));
        }
        problems.check("source", &source);
        problems.check("machine", &machine);
        problems.check("boot_disk", &boot_disk);
        problems.within("network", |problems| network.check(zone.as_ref(), problems));
        problems.check("access", &access);
        if !network.external_ip && access.needs_external_ip() {
            problems.invalid(
                "network.external_ip",
                "a VM with no external address can only be reached through IAP, or with \
                 access.internal_ip or access.host",
            );
        }
        if !access.connects && !steps.is_empty() {
            problems.invalid(
                "access",
                "steps need a connection, which Access::none rules out",
            );
        }
        problems.check("", &image);
        problems.check("timeouts", &timeouts);
        for (index, step) in steps.iter().enumerate() {
            problems.within(&format!("provision[{index}]"), |problems| {
                step.validate(problems);
            });
        }

        problems.finish(|| {
            Some(Self {
                project: project?,
                zone: zone?,
                fallback_zones,
                source,
                machine,
                boot_disk,
                network,
                access,
                image,
                skip_create_image,
                force,
                keep_on_error,
                owner,
                timeouts,
                steps,
            })
        })
    }
}

impl ImageConfig {
    /// The texts to mask in events and errors.
    pub(crate) fn secrets(&self) -> Vec<Secret> {
        let of_steps = self.steps.iter().flat_map(|step| step.secrets());
        of_steps.chain(self.access.secrets()).collect()
    }
}

impl<S: image_config_builder::State> ImageConfigBuilder<S> {
    /// Adds a step. Steps run in the order in which they were added.
    pub fn provision(mut self, step: impl Provisioner + 'static) -> Self {
        self.steps.push(Arc::new(step));
        self
    }
}

fn texts(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
