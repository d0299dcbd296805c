//! An emulator on which contenders build, and the checks of what they did there.

use std::collections::BTreeSet;
use std::time::Duration;

use gce_image::{Build, Event, ImageConfig, Shell, Source};
use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator, Guest, ResourceKind};

use super::{JOURNAL, OPERATION_TIME, journal, packer, scripts};
use crate::Result;
use crate::harness::{CLIENT, Run, measure};

pub(super) struct Site {
    pub(super) emulator: Emulator,
}

impl Site {
    pub(super) async fn start(guest: Guest) -> Result<Self> {
        Self::with_operations_of(OPERATION_TIME, guest).await
    }

    pub(super) async fn with_operations_of(time: Duration, guest: Guest) -> Result<Self> {
        let emulator = Emulator::builder().guest(guest);
        let emulator = emulator.operation_time(time).start().await?;
        Ok(Self { emulator })
    }

    /// Runs our [client](super::client).
    pub(super) async fn client(&self, arguments: &str) -> Result<Run> {
        let (endpoint, ssh_port) = (self.emulator.endpoint(), self.emulator.ssh_port());
        measure(&format!("{CLIENT} image {endpoint} {ssh_port} {arguments}")).await
    }

    pub(super) async fn packer(&self, image: &str, revision: u32) -> Result<Run> {
        packer::build(&self.emulator, image, scripts(revision)).await
    }

    pub(super) fn calls(&self) -> usize {
        self.emulator.requests().len()
    }

    /// Every VM that was ever asked for.
    fn vms(&self) -> Vec<String> {
        let requests = self.emulator.requests().into_iter();
        let inserts = requests.filter(|request| request.method() == "compute.instances.insert");
        let names = inserts.map(|insert| insert.body()["name"].as_str().map(str::to_owned));
        names.map(Option::unwrap_or_default).collect()
    }

    /// Fails unless just `vms` VMs were started so far, and nothing is left but these images and
    /// that many checkpoints.
    pub(super) fn expect(
        &self,
        vms: usize,
        images: &[impl AsRef<str>],
        checkpoints: usize,
    ) -> Result<()> {
        let started = self.vms().len();
        if started != vms {
            return Err(format!("{started} VMs were started, not {vms}").into());
        }
        let mut others = BTreeSet::new();
        for resource in self.emulator.resources() {
            match resource.kind() {
                ResourceKind::Cluster => {}
                ResourceKind::Image if resource.as_json()["status"] == "READY" => {
                    others.insert(resource.name().to_owned());
                }
                _ => return Err(format!("{} was left behind", resource.path()).into()),
            }
        }
        if let Some(missing) = images.iter().find(|image| !others.remove(image.as_ref())) {
            return Err(format!("there is no image {}", missing.as_ref()).into());
        }
        if others.len() != checkpoints {
            return Err(format!("{others:?} are left, not {checkpoints} checkpoints").into());
        }
        Ok(())
    }

    /// Fails unless each recorder was sent every step.
    pub(super) fn expect_steps_sent(&self, revision: u32) -> Result<()> {
        self.expect_sent(&Vec::from_iter(journal(revision)))
    }

    /// Fails unless each recorder was sent each of these texts.
    pub(super) fn expect_sent(&self, texts: &[impl AsRef<str>]) -> Result<()> {
        for vm in self.vms() {
            let activity = self.emulator.guest_activity(&vm).unwrap_or_default();
            let inputs = activity.commands().iter().map(|command| command.stdin());
            let uploads = activity.uploads().iter().map(|upload| upload.contents());
            let sent = Vec::from_iter(inputs.chain(uploads)).concat();
            let sent = String::from_utf8_lossy(&sent);
            if let Some(line) = texts
                .iter()
                .map(AsRef::<str>::as_ref)
                .find(|text| !sent.contains(text))
            {
                return Err(format!("{vm} was not sent {line}").into());
            }
        }
        Ok(())
    }

    /// Boots an image in the sandbox, and fails unless each step ran on it once and in order.
    pub(super) async fn expect_steps_in(&self, image: &str, revision: u32) -> Result<()> {
        let config = ImageConfig::builder()
            .project(DEMO_PROJECT)
            .zone(DEMO_ZONE)
            .source(Source::image(image))
            .provision(Shell::inline([format!("cat {JOURNAL}")]))
            .skip_create_image(true)
            .build()?;
        let mut build = Build::start(&self.emulator.cloud(), config);
        let mut lines = Vec::new();
        while let Some(event) = build.next_event().await {
            if let Event::Output { line, .. } = event {
                lines.push(line);
            }
        }
        build.finish().await?;
        if lines != Vec::from_iter(journal(revision)) {
            return Err(format!("{image} is not revision {revision}: it has {lines:?}").into());
        }
        Ok(())
    }
}
