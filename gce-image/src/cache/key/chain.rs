//! The keys of a build: one for the disk after each step, and one for the image.

use std::collections::BTreeMap;

use gcp_comm::GuestOs;
use gcp_types::Result;
use serde_json::Value;

use super::digest::Fields;
use super::digester::Digester;
use super::{Digest, Inputs, Key};
use crate::{Image, ImageConfig, Step};

/// What a config only points to, as the build has found it.
#[derive(Clone, Copy)]
pub(crate) struct Resolved<'a> {
    pub(crate) source: &'a Image,
    pub(crate) guest_os: GuestOs,
    /// The caller's own, with its files and the startup script.
    pub(crate) metadata: &'a BTreeMap<String, String>,
    pub(crate) secure_boot_keys: Option<&'a Value>,
}

/// The digests of a build's parts, and the keys that follow from them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Chain {
    owner: String,
    source: Digest,
    settings: Digest,
    steps: Vec<Option<Digest>>,
    checkpoints: Vec<usize>,
    image: Digest,
    obstacle: Option<&'static str>,
}

impl Chain {
    /// Reads the steps' files as they are now.
    pub(crate) async fn of(config: &ImageConfig, resolved: Resolved<'_>) -> Result<Self> {
        Self::by(&Digester::new(config), config, resolved).await
    }

    pub(super) async fn by(
        digester: &Digester,
        config: &ImageConfig,
        resolved: Resolved<'_>,
    ) -> Result<Self> {
        // The id tells it from an earlier image of the same name.
        let mut source = Fields::new("source");
        source.add(resolved.source.path()).add(resolved.source.id());
        let settings = config.disk_inputs(resolved.guest_os, resolved.metadata);
        let image = config.image_inputs(resolved.secure_boot_keys);
        Ok(Self {
            owner: config.owner.clone(),
            source: source.finish(),
            settings: digester.digest_of_settings(settings).await?,
            steps: digester.digests("step", &config.steps).await?,
            checkpoints: config.checkpoints.clone(),
            image: digester.digest_of_settings(image).await?,
            obstacle: config.obstacle_to_caching(),
        })
    }

    /// The key of the disk once `steps` steps have run. `None` past one that cannot name its inputs.
    pub(crate) fn key_after(&self, steps: usize) -> Option<Key> {
        Some(Key(self.history("disk", steps)?.finish()))
    }

    /// The key of the finished image.
    pub(crate) fn final_key(&self) -> Option<Key> {
        let mut fields = self.history("image", self.steps.len())?;
        self.add_checkpoint(self.steps.len(), &mut fields);
        fields.add(self.image.0);
        Some(Key(fields.finish()))
    }

    pub(crate) fn source(&self) -> Digest {
        self.source
    }

    /// Of the VM, its disks, its networks and the login.
    pub(crate) fn settings(&self) -> Digest {
        self.settings
    }

    /// Each stands for its step alone. `None` for one that cannot name its inputs.
    pub(crate) fn steps(&self) -> &[Option<Digest>] {
        &self.steps
    }

    /// Of what the image has beside the disk's content, such as licences.
    pub(crate) fn image(&self) -> Digest {
        self.image
    }

    /// Why the build has no key at all, whatever its steps.
    pub(crate) fn obstacle(&self) -> Option<&'static str> {
        self.obstacle
    }

    fn history(&self, purpose: &str, steps: usize) -> Option<Fields> {
        if self.obstacle.is_some() {
            return None;
        }
        let mut fields = Fields::new(purpose);
        fields.add(&self.owner);
        fields.add(self.source.0).add(self.settings.0);
        for (done, step) in self.steps.get(..steps)?.iter().enumerate() {
            self.add_checkpoint(done, &mut fields);
            fields.add(step.as_ref()?.0);
        }
        Some(fields)
    }

    /// A checkpoint is a reboot, which empties `/tmp` and runs what the steps have installed.
    fn add_checkpoint(&self, steps_done: usize, fields: &mut Fields) {
        if self.checkpoints.contains(&steps_done) {
            fields.add("checkpoint");
        }
    }
}

/// One digest for the checks of an image and, unless it is like the build's, their VM. `None` if
/// one of them cannot name its inputs.
pub(crate) async fn digest_of_steps(
    config: &ImageConfig,
    steps: &[Step],
    test_vm: Option<Inputs>,
) -> Result<Option<Digest>> {
    let digester = Digester::new(config);
    let digests = digester.digests("check", steps).await?;
    match digests.into_iter().collect::<Option<Vec<_>>>() {
        Some(all) => {
            digester
                .digest(Inputs::new("steps").each("step", all).parts("vm", test_vm))
                .await
        }
        None => Ok(None),
    }
}
