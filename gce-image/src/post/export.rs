use gcp_types::internal::shell_quote;
use gcp_types::{Diagnostics, EncryptionKey, Error, ErrorKind, Input, Result, Zone, async_trait};
use serde_json::json;

use super::{Artifact, PostContext, PostProcessor};
use crate::google::Object;
use crate::{Access, BootDisk, ImageConfig, Machine, Network, NewDisk, Source, StartupScript};

const DEVICE: &str = "gce-image-export";

/// Copies the image to Cloud Storage as a `.tar.gz` that holds `disk.raw`. The image stays.
///
/// A worker VM in the build's project does the copying, so its service account must be able to
/// write the objects, and its network to reach Cloud Storage. Nothing logs in to it.
#[derive(Clone, Debug, bon::Builder)]
pub struct Export {
    /// Where the archive goes, each as `gs://BUCKET/NAME`.
    #[builder(with = |paths: impl IntoIterator<Item = impl Into<String>>| {
        paths.into_iter().map(Into::into).collect()
    })]
    paths: Vec<String>,
    /// The worker's zone. The default is the one in which the build ran.
    #[builder(into)]
    zone: Option<Input<Zone>>,
    /// The worker's image, which needs `gce_export`, and `gcloud` for a second path. The default
    /// is the family `debian-12-worker` of the project `compute-image-tools`.
    #[builder(into, default = Source::family("debian-12-worker").in_project("compute-image-tools"))]
    source: Source,
    /// The worker's hardware and identity.
    #[builder(default)]
    machine: Machine,
    /// The worker's boot disk.
    #[builder(default)]
    boot_disk: BootDisk,
    /// The network that the worker is on.
    #[builder(default)]
    network: Network,
}

impl Export {
    /// The worker, still without the disk to copy.
    fn worker(&self, project: &str, usual_zone: &str) -> Result<ImageConfig, Diagnostics> {
        ImageConfig::builder()
            .project(project)
            .zone(self.zone.clone().unwrap_or_else(|| usual_zone.into()))
            .source(self.source.clone())
            .machine(self.machine.clone())
            .boot_disk(self.boot_disk.clone())
            .network(self.network.clone())
            .access(Access::none())
            .startup_script(StartupScript::text(self.script()))
            .skip_create_image(true)
            .build()
    }

    fn script(&self) -> String {
        let mut paths = self.paths.iter().map(|path| shell_quote(path));
        let first = paths.next().unwrap_or_default();
        let mut script = format!(
            "#!/bin/sh\nset -e\ngce_export -gcs_path {first} -disk /dev/disk/by-id/google-{DEVICE} -y\n"
        );
        script.extend(paths.map(|copy| format!("gcloud storage cp {first} {copy}\n")));
        script
    }
}

#[async_trait]
impl PostProcessor for Export {
    fn name(&self) -> String {
        format!("export to {}", self.paths.join(", "))
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        let no_image = || Error::new(ErrorKind::InvalidInput, "its input is not an image");
        let image = input.image().ok_or_else(no_image)?;
        let build = context.workshop.config();
        let zone = context.facts().vm().location();
        let zone = zone.map_or(build.zone.as_str(), |zone| zone.as_str());
        let mut worker = self.worker(build.project.as_str(), zone)?;
        worker.owner.clone_from(&build.owner);
        worker.timeouts = build.timeouts.for_worker();

        // Compute Engine remembers an image's KMS key, but not a raw one.
        let key = build.image.options.encryption_key.as_ref();
        let key = key.filter(|_| context.facts().image() == Some(image));
        let unlock = key.and_then(EncryptionKey::raw_key);
        let unlock =
            unlock.map(|key| json!({"sourceImageEncryptionKey": {"rawKey": key.expose()}}));
        let disk = NewDisk::builder()
            .source_image(image.path())
            .maybe_disk_type(self.boot_disk.disk_type.clone())
            .device_name(DEVICE)
            .maybe_overlay(unlock);
        worker.extra_disks.push(disk.build().into());

        let cancel = context.take_over_cancelling();
        let (log, leftovers) = (&context.log, &mut context.leftovers);
        context
            .workshop
            .run_worker(worker, &cancel, log, leftovers)
            .await?;
        Ok(Artifact::from_objects(&self.paths))
    }

    fn validate(&self, problems: &mut Diagnostics) {
        if self.paths.is_empty() {
            problems.invalid("paths", "name at least one");
        }
        for (index, path) in self.paths.iter().enumerate() {
            let field = format!("paths[{index}]");
            if let Err(invalid) = Object::from_url(path) {
                problems.invalid(&field, invalid);
            } else if path.contains(['*', '?', '[', ']', '#']) {
                problems.invalid(&field, "gcloud would take *, ?, [, ] and # for a pattern");
            } else if self.paths.iter().take(index).any(|earlier| earlier == path) {
                problems.invalid(&field, format!("{path} is named twice"));
            }
        }
        // The build's place is not known here, so what depends on it is checked when it is.
        let Err(found) = self.worker("any-project", "us-central1-a") else {
            return;
        };
        for problem in &found {
            let path = problem.path();
            let depends_on_zone = path.starts_with("network") || path.contains("encryption_key");
            if self.zone.is_some() || !depends_on_zone {
                problems.error(path, problem.code(), problem.message());
            }
        }
    }

    #[cfg(feature = "template")]
    fn uses(&self, build: &ImageConfig) -> Vec<crate::template::Use> {
        use crate::template::{Use, policy::uses_of};
        // A worker that cannot be described is never started.
        let worker = self.worker(build.project.as_str(), build.zone.as_str());
        let paths = self.paths.iter().cloned().map(Use::StoragePath);
        worker.iter().flat_map(uses_of).chain(paths).collect()
    }
}
