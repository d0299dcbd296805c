//! Boots a test VM from the new image, and runs the caller's checks on it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use gcp_types::{Error, ErrorKind, Result};
use serde_json::Value;

use super::mistakes::Mistakes;
use super::preflight::Findings;
use super::record::Record;
use super::{Event, Job, Names, Phase, UndoLog, access_fit, fit};
use crate::google::FoundImage;
use crate::{ExtraDisk, Verify};

impl Job {
    /// Finds what would stop the test, before the build has cost anything.
    pub(super) async fn preflight_test_vm(&self, findings: &Findings) -> Result<()> {
        let Some(verify) = &self.config.verify else {
            return Ok(());
        };
        let test = self.test_job(verify, None)?;
        let image = self.foreseen_image(findings);
        let own_machine = async {
            if verify.machine.is_none() {
                return Ok(None);
            }
            for resource in test.chosen_names() {
                test.check_free(&resource).await?;
            }
            test.check_zone(&self.zone).await
        };
        let (machine_type, look) = tokio::join!(own_machine, self.compute.image(&self.names.image));

        let mut mistakes = Mistakes::default();
        // Unlike a plain build, this one must read the image in order to relabel or copy it.
        mistakes.note(look.map_err(|error| match error.kind() {
            ErrorKind::Permission => error.with_advice("grant compute.images.get"),
            _ => error,
        }));
        let machine_type = mistakes.note_all([machine_type]).pop().flatten();
        // Nothing is known of the system on another disk.
        if !self.config.extra_disks.iter().any(ExtraDisk::is_imaged) {
            mistakes.note_all(fit::check(&test.config, &image, machine_type.as_ref()));
            mistakes.note_all(test.check_steps(&image));
            let found = test.test_findings(image, findings).await;
            mistakes.note(found.and_then(|found| access_fit::check(&test.config.access, &found)));
        }
        (mistakes.into_result()).map_err(|error| error.context("for the test VM"))
    }

    /// What the source and the image's options say of an image that does not exist yet.
    pub(super) fn foreseen_image(&self, findings: &Findings) -> FoundImage {
        let (mut image, options) = (findings.source.clone(), &self.config.image.options);
        for overlay in [&options.overlay, &self.config.boot_disk.overlay] {
            image.features.extend(overlay.guest_os_features());
        }
        image.features.extend_from_slice(&options.guest_os_features);
        if let Some(architecture) = &options.architecture {
            image.architecture = architecture.to_string();
        }
        image
    }

    /// Succeeds if `image` passes. The test VM is left to clean-up, so that nobody waits for its
    /// deletion to get the image.
    #[tracing::instrument(skip_all, fields(image = image.image.name().as_str()))]
    pub(super) async fn verify(
        &self,
        verify: &Verify,
        image: &FoundImage,
        image_key: Option<&Value>,
        findings: &Findings,
        undo: &mut UndoLog,
    ) -> Result<()> {
        self.enter(Phase::Verify);
        self.events.send(Event::Verifying {
            image: image.image.clone(),
            checks: verify.checks.len(),
        });
        // The test VM may need the other's name, addresses and quota.
        self.release_vm(undo).await;

        let mut test = self.test_job(verify, image_key)?;
        let timeouts = &mut Arc::make_mut(&mut test.config).timeouts;
        timeouts.suit(image.guest_os());
        undo.under_test = Some(image.image.clone());
        let log = undo.test_vm.get_or_insert_default();
        let tested = test.run_checks(image, findings, log).await;
        tested.map_err(|error| error.context(format!("verifying {}", image.resource())))?;
        undo.under_test = None;
        self.events.send(Event::Verified {
            image: image.image.clone(),
        });
        Ok(())
    }

    /// Boxed because it is an attempt within an attempt.
    fn run_checks<'a>(
        &'a self,
        image: &'a FoundImage,
        build: &'a Findings,
        undo: &'a mut UndoLog,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let findings = self.test_findings(image.clone(), build).await?;
            let plan = self.plan_login(&findings).await?;
            let login = self.prepare_login(plan, undo).await?;
            let vm = self.keep_attempting(&findings, &login, undo).await?.vm;
            // A check has failed under `continue_on_error`, which a stricter build must not inherit.
            if findings.cache.is_spoilt() {
                build.cache.spoil();
            }
            // A build's last step may end in a power-off, but a check that does has not passed.
            match self.compute.vm_state(&vm).await? {
                Some(state) if !state.is_down() => Ok(()),
                _ => {
                    let message = format!("{vm} did not keep running through the checks");
                    Err(Error::new(ErrorKind::Unavailable, message))
                }
            }
        })
    }

    /// The test has the build's id, deadline and listener. It starts in the zone that had room.
    pub(super) fn test_job(&self, verify: &Verify, image_key: Option<&Value>) -> Result<Self> {
        let mut config = verify.config(&self.config, image_key);
        config.fallback_zones.insert(0, config.zone.clone());
        config.fallback_zones.retain(|zone| *zone != self.zone);
        Ok(Self {
            names: Names::new(&config, self.ownership.id())?,
            config: Arc::new(config),
            // All of its time counts to the one phase.
            record: Arc::new(Record::start()),
            is_test: true,
            ..self.clone()
        })
    }

    pub(super) async fn test_findings(
        &self,
        image: FoundImage,
        build: &Findings,
    ) -> Result<Findings> {
        let mut metadata = self.config.machine.read_metadata().await?;
        self.read_startup_script(&mut metadata).await?;
        Ok(Findings {
            source: image,
            metadata,
            secure_boot_keys: None,
            addresses: build.addresses.clone(),
            cache: Default::default(),
            resume: None,
        })
    }
}
