//! `googlecompute-export` and `googlecompute-import`.

use super::{Settings, checked};
use crate::template::source::{CloudSettings, IMAGE_OPTIONS, Options, disks, image};
use crate::{BootDisk, Export, ImageOptions, Import, Machine, Network, Source};

const EXPORT_NAMES: &[(&str, &str)] = &[
    ("boot_disk.size_gb", "disk_size"),
    ("boot_disk.disk_type", "disk_type"),
    ("machine.machine_type", "machine_type"),
    ("machine.service_account", "service_account_email"),
    ("machine.scopes", "scopes"),
    ("network.subnetwork", "subnetwork"),
    ("source", "source_image_family"),
];

const IMPORT_NAMES: &[(&str, &str)] = &[
    ("object_name", "gcs_object_name"),
    ("image_options.project", "project_id"),
];

pub(super) fn export(settings: &mut Settings<'_>) -> Option<Export> {
    read_cloud(settings);
    settings.require("paths");
    if settings.host.is_restricted() {
        // The worker needs an account, and a tenant does not get the project's own unasked.
        settings.require("service_account_email");
    }
    let options = &mut Options::new(settings);
    // An unset variable must not give the worker the widest scope.
    if options.has_only_blanks("scopes") {
        let rule = "every item is empty; name a scope, or leave it out for cloud-platform";
        options.settings.invalid("scopes", rule);
    }
    let scopes = Some(options.list("scopes")).filter(|scopes| !scopes.is_empty());
    let machine = Machine::builder()
        .machine_type(options.text_or("machine_type", "n1-highcpu-4"))
        .maybe_service_account(options.text("service_account_email"))
        .scopes(scopes.unwrap_or_else(|| vec!["cloud-platform".into()]));
    let disk_type = disks::disk_type(options, "disk_type");
    let disk = BootDisk::builder()
        .size_gb(options.number("disk_size").unwrap_or(200))
        .disk_type(disk_type.as_deref().unwrap_or("pd-ssd"));
    let network = Network::builder()
        .maybe_network(options.text("network"))
        .maybe_subnetwork(options.text("subnetwork"))
        .external_ip(!options.flag("omit_external_ip"));
    let family = options.text("source_image_family");
    let export = Export::builder()
        .maybe_zone(options.text("zone"))
        .maybe_source(family.map(|name| Source::family(name).in_project("compute-image-tools")))
        .machine(machine.build())
        .boot_disk(disk.build())
        .network(network.build())
        .paths(settings.texts("paths")?);
    checked(settings, export.build(), EXPORT_NAMES)
}

pub(super) fn import(settings: &mut Settings<'_>) -> Option<Import> {
    read_cloud(settings);
    if settings.has("scopes") {
        settings.warn(
            "scopes",
            "the build's credentials are used, with their own scopes",
        );
    }
    let [project, bucket, name] =
        ["project_id", "bucket", "image_name"].map(|name| settings.required_text(name));
    let usual_name = format!("packer-import-{}.tar.gz", settings.host.started.as_second());
    let options = &mut Options::new(settings);
    let image = ImageOptions::builder()
        .maybe_architecture(image::architecture(options))
        .guest_os_features(options.list("image_guest_os_features"))
        .maybe_storage_location(image::storage_location(options))
        .secure_boot_keys(image::secure_boot_keys(options));
    let import = Import::builder()
        .object_name(options.text_or("gcs_object_name", usual_name))
        .keep_object(options.flag("skip_clean"))
        .maybe_image_family(options.text("image_family"))
        .maybe_image_description(options.text("image_description"))
        .image_labels(options.map("image_labels"))
        .image_options(image.project(project?).build())
        .bucket(bucket?)
        .image_name(name?);
    checked(
        settings,
        import.build(),
        &[IMPORT_NAMES, IMAGE_OPTIONS].concat(),
    )
}

fn read_cloud(settings: &mut Settings<'_>) {
    if !CloudSettings::read(settings).is_empty() {
        let note = "a post-processor uses the build's credentials and endpoints, not its own";
        settings.warn("authentication", note);
    }
}
