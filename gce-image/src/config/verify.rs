use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, Secret};
use serde_json::{Value, json};

use super::{Access, BootDisk, ImageConfig, Machine, Network, Overlay, StartupScript};
use crate::Step;

/// The starts of the metadata keys that make a guest run something as it boots or shuts down.
const SCRIPT_KEYS: [&str; 6] = [
    "shutdown-script",
    "startup-script",
    "sysprep-specialize-script",
    "user-data",
    "windows-shutdown-script",
    "windows-startup-script",
];

/// A test that a new image must pass before it is published.
///
/// A fresh VM boots from the image, and the checks run on it. With no checks, the image passes if
/// that VM accepts the login.
#[derive(Clone, Debug, Default, bon::Builder)]
pub struct Verify {
    #[builder(field)]
    pub(crate) checks: Vec<Step>,
    /// The test VM. The default is like the build's VM, without its startup and shutdown scripts.
    pub(crate) machine: Option<Machine>,
    /// How to log in to the test VM. The default is the build's way, with a new key.
    pub(crate) access: Option<Access>,
    /// Keeps an image that fails, outside its family. See
    /// [`BuildError::kept_image`](crate::BuildError::kept_image).
    #[builder(default)]
    pub(crate) keep_on_error: bool,
}

impl<S: verify_builder::State> VerifyBuilder<S> {
    /// Adds a [`Step`] or a bare [`Provisioner`](crate::Provisioner), which must succeed.
    ///
    /// Checks run in the order in which they were added. What they change is not in the image.
    pub fn check(mut self, check: impl Into<Step>) -> Self {
        self.checks.push(check.into());
        self
    }
}

impl Verify {
    pub(super) fn secrets(&self) -> impl Iterator<Item = Secret> {
        let of_checks = self.checks.iter().flat_map(Step::secrets);
        of_checks.chain(self.access.iter().flat_map(Access::secrets))
    }

    /// The rules that involve the build's own settings.
    pub(super) fn check_against(
        &self,
        access: &Access,
        network: &Network,
        skip_create_image: bool,
        problems: &mut Diagnostics,
    ) {
        if skip_create_image {
            problems.invalid("verify", "skip_create_image leaves no image to verify");
        }
        if !self.access.as_ref().unwrap_or(access).connects {
            let rule = "the test VM needs a login, which Access::none rules out; give it an access";
            problems.invalid("verify.access", rule);
        }
        if !network.has_external_ip() && self.access.as_ref().is_some_and(Access::needs_external_ip)
        {
            let rule = "the test VM has no external address; use IAP, internal_ip or host";
            problems.invalid("verify.access", rule);
        }
    }

    /// The test as a build of its own, which runs the checks and makes no image. `image_key` is the
    /// `CustomerEncryptionKey` without which the image cannot be read.
    pub(crate) fn config(&self, build: &ImageConfig, image_key: Option<&Value>) -> ImageConfig {
        let mut config = build.clone();
        config.steps = self.checks.clone();
        config.name_stem = "gce-image-test";
        config.skip_create_image = true;
        config.startup_script = StartupScript::default();
        config.on_error = None;
        config.verify = None;
        config.cache = None;
        config.checkpoints.clear();
        config.extra_disks.clear();
        config.post_processors.clear();
        if let Some(access) = &self.access {
            config.access = access.clone();
        }
        match &self.machine {
            Some(machine) => {
                config.machine = machine.clone();
                // Another series may not take the build's type of disk.
                config.boot_disk = BootDisk {
                    encryption_key: build.boot_disk.encryption_key.clone(),
                    ..BootDisk::default()
                };
            }
            None => {
                let is_script = |key: &str| SCRIPT_KEYS.iter().any(|start| key.starts_with(start));
                let machine = &mut config.machine;
                machine.metadata.retain(|key, _| !is_script(key));
                machine.metadata_files.retain(|key, _| !is_script(key));
                // The image may be of a larger disk than the build's boot disk.
                config.boot_disk.size_gb = None;
            }
        }
        config.boot_disk.overlay = unlocking(&config.boot_disk.overlay, image_key);
        config
    }
}

/// A boot disk's overlay with `key` in place of any key for the build's source.
fn unlocking(overlay: &Overlay, key: Option<&Value>) -> Overlay {
    let removal = json!({"initializeParams": {"sourceImageEncryptionKey": null}});
    let others = Overlay::new(removal).over(overlay.over(json!({})));
    let addition = json!({"initializeParams": {"sourceImageEncryptionKey": key}});
    Overlay::new(Overlay::new(addition).over(others))
}

impl Validate for Verify {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("machine", &self.machine);
        problems.check("access", &self.access);
        for (index, check) in self.checks.iter().enumerate() {
            let path = format!("check[{index}]");
            problems.check(&path, check);
            if check.power_off_timeout().is_some() {
                problems.invalid(&path, "a check must leave the test VM running");
            }
        }
    }
}
