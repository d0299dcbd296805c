//! What to build. Parts build infallibly; [`ImageConfig`] checks them all at once.

mod access;
mod checkpoints;
pub(crate) mod checks;
mod debug;
mod disks;
mod image;
mod inputs;
pub(crate) mod labels;
mod machine;
mod metadata;
mod network;
mod os_login;
mod overlay;
mod protection;
mod protocol;
mod reference;
mod route;
mod scheduling;
mod secure_boot;
mod series;
mod service_account;
mod source;
mod startup;
mod timeouts;
mod verify;
mod words;

use gcp_types::{Diagnostics, EncryptionKey, Input, Labels, ProjectId, ResourceName, Secret, Zone};

pub use access::{Access, AccessBuilder};
pub use disks::{
    BootDisk, BootDiskBuilder, DiskInterface, DiskMode, DiskType, ExistingDisk,
    ExistingDiskBuilder, ExtraDisk, NewDisk, NewDiskBuilder, ScratchDisk, ScratchDiskBuilder,
};
pub(crate) use disks::{DiskKind, Port};
pub use image::{Architecture, ImageOptions, ImageOptionsBuilder};
pub(crate) use labels::of_disk as disk_labels;
pub use machine::{Machine, MachineBuilder};
pub(crate) use metadata::check_metadata;
#[cfg(feature = "template")]
pub(crate) use metadata::from_file as metadata_from_file;
pub(crate) use network::tags_of;
pub use network::{Network, NetworkBuilder, NicType};
pub use os_login::{OsLogin, OsLoginBuilder, OsLoginUser};
pub use protection::{ConfidentialVm, ShieldedVm, ShieldedVmBuilder};
pub use protocol::{HostKeyCheck, Protocol};
pub(crate) use route::Way;
pub use route::{IapOptions, IapOptionsBuilder, Route};
pub(crate) use scheduling::RUN_SECONDS;
pub use scheduling::{
    HostMaintenance, Provisioning, Reservation, Scheduling, SchedulingBuilder, TerminationAction,
};
pub use secure_boot::{SecureBootKeys, SecureBootKeysBuilder};
pub use service_account::ServiceAccount;
pub(crate) use source::Selector;
pub use source::Source;
pub use startup::StartupScript;
pub use timeouts::{Timeouts, TimeoutsBuilder};
pub use verify::{Verify, VerifyBuilder};

use crate::{Cache, PostSequence, Step};
pub(crate) use image::ImageSettings;
use overlay::Overlay;
use reference::Zones;

/// A checked description of a build. One config can start any number of
/// [`Build`](crate::Build)s, or be tried in a [`DryRun`](crate::DryRun).
#[derive(Clone)]
pub struct ImageConfig {
    pub(crate) project: ProjectId,
    pub(crate) zone: Zone,
    pub(crate) fallback_zones: Vec<Zone>,
    pub(crate) source: Source,
    pub(crate) machine: Machine,
    pub(crate) boot_disk: BootDisk,
    pub(crate) extra_disks: Vec<ExtraDisk>,
    pub(crate) network: Network,
    extra_networks: Vec<Network>,
    pub(crate) access: Access,
    pub(crate) startup_script: StartupScript,
    pub(crate) image: ImageSettings,
    pub(crate) skip_create_image: bool,
    pub(crate) cache: Option<Cache>,
    pub(crate) force: bool,
    pub(crate) keep_on_error: bool,
    pub(crate) owner: String,
    /// What the names that the build chooses start with.
    pub(crate) name_stem: &'static str,
    pub(crate) timeouts: Timeouts,
    pub(crate) steps: Vec<Step>,
    /// How many steps come before each, in rising order.
    pub(crate) checkpoints: Vec<usize>,
    pub(crate) on_error: Option<Step>,
    pub(crate) verify: Option<Verify>,
    pub(crate) post_processors: Vec<PostSequence>,
    pub(crate) masked: Vec<Secret>,
    warnings: Diagnostics,
}

#[bon::bon]
impl ImageConfig {
    /// Starts a config. The project, the zone and the source are required.
    #[builder(finish_fn(doc {
        /// Checks every setting and the steps' local files, and reports all problems together.
        /// It makes no network call.
    }))]
    pub fn new(
        #[builder(field)] steps: Vec<Step>,
        #[builder(field)] checkpoints: Vec<usize>,
        #[builder(field)] post_processors: Vec<PostSequence>,
        #[builder(field)] extra_disks: Vec<ExtraDisk>,
        #[builder(field)] extra_networks: Vec<Network>,
        #[builder(field)] masked: Vec<Secret>,
        /// The project that runs the VM and, by default, gets the image.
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
        /// The VM's hardware, scheduling, identity, metadata and labels.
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
        /// What the VM runs as it boots, before the steps. The default is the `startup-script` of
        /// its metadata, if it has one.
        #[builder(default)]
        startup_script: StartupScript,
        /// The new image's name. If anything but a hit in the cache has it, the build fails with
        /// `Conflict`, unless [`force`](ImageConfigBuilder::force) is set.
        ///
        /// The default is the family, or else `image`, followed by the time in UTC and the start of
        /// the build's id: `web-20260102-030405-3f2a9c`.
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
        /// The new image's project, key, licences, features and dates.
        #[builder(default)]
        image_options: ImageOptions,
        /// Runs the steps and makes no image, as a trial of the steps or a test of the source.
        #[builder(default)]
        skip_create_image: bool,
        /// Reuses the images and checkpoints of earlier builds. The default is to build anew.
        cache: Option<Cache>,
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
        /// A step that runs after another has failed the build, say to fetch logs or give back a
        /// licence. Its own failure is a warning. It does not run if the build is cancelled.
        #[builder(into)]
        on_error: Option<Step>,
        /// Boots a test VM from the new image, and publishes the image only if the checks pass.
        verify: Option<Verify>,
        /// How long each wait may last.
        #[builder(default)]
        timeouts: Timeouts,
    ) -> Result<Self, Diagnostics> {
        let image = ImageSettings {
            name: image_name,
            family: image_family,
            description: image_description,
            labels: image_labels,
            options: image_options,
        };

        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        let zone = problems.take("zone", zone);
        let fallback_zones: Vec<_> = (0..)
            .zip(fallback_zones)
            .filter_map(|(index, zone)| problems.take(&format!("fallback_zones[{index}]"), zone))
            .collect();
        checks::check_owner(Some(&owner), &mut problems);
        problems.check("source", &source);
        problems.check("machine", &machine);
        let zones = Zones {
            first: zone.as_ref(),
            fallbacks: &fallback_zones,
        };
        disks::check_all(&boot_disk, &extra_disks, &machine, zones, &mut problems);
        network::check_all(
            &network,
            &extra_networks,
            project.as_ref(),
            zones,
            &mut problems,
        );
        if !tags_of(extra_networks.iter().chain([&network])).is_empty() {
            problems.within("machine", |problems| machine.check_leaves_tags(problems));
            if let Some(machine) = verify.as_ref().and_then(|verify| verify.machine.as_ref()) {
                problems.within("verify.machine", |problems| {
                    machine.check_leaves_tags(problems)
                });
            }
        }
        problems.check("access", &access);
        if !network.has_external_ip() && access.needs_external_ip() {
            problems.invalid(
                "network.external_ip",
                "a VM with no external address can only be reached through IAP, or with \
                 access.internal_ip or access.host",
            );
        }
        if !access.connects && (!steps.is_empty() || on_error.is_some()) {
            problems.invalid(
                "access",
                "steps need a connection, which Access::none rules out",
            );
        }
        problems.check("", &image);
        problems.check("cache", &cache);
        problems.check("startup_script", &startup_script);
        problems.check("timeouts", &timeouts);
        check_steps(&steps, &access, &mut problems);
        checkpoints::check_all(&checkpoints, &steps, &extra_disks, &mut problems);
        problems.check("on_error", &on_error);
        problems.check("verify", &verify);
        if let Some(verify) = &verify {
            verify.check_against(&access, &network, skip_create_image, &mut problems);
        }
        problems.check("post_process", &post_processors);

        let warnings = problems.clone();
        problems.finish(|| {
            Some(Self {
                project: project?,
                zone: zone?,
                fallback_zones,
                source,
                machine,
                boot_disk,
                extra_disks,
                network,
                extra_networks,
                access,
                startup_script,
                image,
                skip_create_image,
                cache,
                force,
                keep_on_error,
                owner,
                name_stem: "gce-image",
                timeouts,
                steps,
                checkpoints,
                on_error,
                verify,
                post_processors,
                masked,
                warnings,
            })
        })
    }
}

impl ImageConfig {
    /// The project that runs the VM.
    pub fn project(&self) -> &ProjectId {
        &self.project
    }

    /// The zone that the VM is tried in first.
    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// The project that gets the image.
    pub fn image_project(&self) -> &ProjectId {
        self.image.options.project().unwrap_or(&self.project)
    }

    /// The family that the image joins, if the config names one.
    pub fn image_family(&self) -> Option<&ResourceName> {
        self.image.family.as_ref().and_then(Input::get)
    }

    /// Whose build it is.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// What the checks found that does not stop a build, such as a warning from a step's
    /// [`validate`](crate::Provisioner::validate). Those of a template's steps are with the template.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The texts to mask in events and errors.
    pub(crate) fn secrets(&self) -> Vec<Secret> {
        let steps = self.steps.iter().chain(&self.on_error);
        let of_steps = steps.flat_map(Step::secrets);
        let processors = self.post_processors.iter().flat_map(|sequence| &sequence.0);
        let of_steps = of_steps.chain(processors.flat_map(|processor| processor.secrets()));
        let raw_keys = self.encryption_keys().filter_map(EncryptionKey::raw_key);
        let others = raw_keys
            .chain(&self.masked)
            .cloned()
            .chain(self.access.secrets())
            .chain(self.verify.iter().flat_map(Verify::secrets));
        of_steps.chain(others).collect()
    }

    /// Repeats the checks that time can outdate: those of local files and of dates. It blocks.
    pub(crate) fn check_again(&self) -> Result<(), Diagnostics> {
        let mut problems = Diagnostics::new();
        problems.check("machine", &self.machine);
        problems.check("access", &self.access);
        problems.check("", &self.image);
        problems.check("startup_script", &self.startup_script);
        problems.check("provision", &self.steps);
        problems.check("on_error", &self.on_error);
        problems.check("verify", &self.verify);
        problems.check("post_process", &self.post_processors);
        problems.finish(|| Some(()))
    }

    #[cfg(feature = "template")]
    pub(crate) fn add_post_processors(
        &mut self,
        sequence: Vec<std::sync::Arc<dyn crate::PostProcessor>>,
    ) {
        self.post_processors.push(PostSequence(sequence));
    }

    /// The VM's interfaces, in order.
    pub(crate) fn networks(&self) -> impl Iterator<Item = &Network> {
        std::iter::once(&self.network).chain(&self.extra_networks)
    }

    /// The keys of the disks, and of the image if one is made.
    pub(crate) fn encryption_keys(&self) -> impl Iterator<Item = &EncryptionKey> {
        let of_image = self.image.options.encryption_key.as_ref();
        (self.boot_disk.encryption_key.iter())
            .chain(self.extra_disks.iter().filter_map(ExtraDisk::key))
            .chain(of_image.filter(|_| !self.skip_create_image))
    }
}

impl<S: image_config_builder::State> ImageConfigBuilder<S> {
    /// Attaches a [`NewDisk`], an [`ExistingDisk`] or a [`ScratchDisk`] beside the boot disk.
    pub fn attach(mut self, disk: impl Into<ExtraDisk>) -> Self {
        self.extra_disks.push(disk.into());
        self
    }

    /// Masks `secret` in all of the build's events, output and errors.
    pub fn mask(mut self, secret: impl Into<Secret>) -> Self {
        self.masked.push(secret.into());
        self
    }

    /// Adds a network interface after the one that [`network`](Self::network) describes.
    pub fn add_network(mut self, network: Network) -> Self {
        self.extra_networks.push(network);
        self
    }

    /// Adds a [`Step`] or a bare [`Provisioner`](crate::Provisioner).
    ///
    /// Steps run in the order in which they were added.
    pub fn provision(mut self, step: impl Into<Step>) -> Self {
        self.steps.push(step.into());
        self
    }

    /// Restarts the VM after the steps added so far. With the cache on, the disk is saved in
    /// between, and a later build starts from there if nothing before that point has changed.
    ///
    /// The restart happens with the cache off too, so that both give the same image. It does not
    /// run the shutdown scripts in the VM's metadata. A build with extra disks can have none.
    pub fn checkpoint(mut self) -> Self {
        self.checkpoints.push(self.steps.len());
        self
    }

    /// Adds a [`PostProcessor`](crate::PostProcessor) or a [`PostSequence`], which gets the image.
    ///
    /// They run after clean-up, in the order in which they were added.
    pub fn post_process(mut self, sequence: impl Into<PostSequence>) -> Self {
        self.post_processors.push(sequence.into());
        self
    }
}

fn check_steps(steps: &[Step], access: &Access, problems: &mut Diagnostics) {
    for (index, step) in steps.iter().enumerate() {
        let path = format!("provision[{index}]");
        problems.check(&path, step);
        if step.power_off_timeout().is_some() {
            if index + 1 < steps.len() {
                problems.invalid(&path, "a step that powers the guest off must be the last");
            } else if access.remove_user {
                let rule = "access.remove_user needs a guest that is on after the last step";
                problems.invalid(&path, rule);
            }
        }
    }
}

fn texts(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}
