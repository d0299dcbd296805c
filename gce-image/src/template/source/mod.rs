//! The options of Packer's `googlecompute` source, read into an [`ImageConfig`].

mod access;
mod cloud;
pub(super) mod disks;
mod env_proxy;
pub(super) mod image;
mod login;
mod machine;
mod network;
mod no_communicator;
mod options;
mod origins;
mod route;
mod ssh;
#[cfg(test)]
pub(super) mod tests;
mod winrm;

pub(crate) use cloud::CloudSettings;
pub(crate) use options::Options;
pub(crate) use origins::IMAGE_OPTIONS;

use gcp_types::Severity;

use super::Settings;
use crate::{ImageConfig, Step, Timeouts};

/// Other settings are judged by these, so the config is not checked while one of them is unknown.
const DECISIVE: [&str; 9] = [
    "communicator",
    "machine_type",
    "preemptible",
    "ssh_host",
    "ssh_private_key_file",
    "use_iap",
    "use_internal_ip",
    "winrm_host",
    "winrm_password",
];

/// What a config takes from outside its source block.
#[derive(Debug, Default)]
pub(crate) struct Parts {
    pub(crate) steps: Vec<Step>,
    pub(crate) on_error: Option<Step>,
    pub(crate) cache: Option<crate::Cache>,
    pub(crate) force: bool,
    pub(crate) keep_on_error: bool,
    pub(crate) owner: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Decoded {
    pub(crate) config: ImageConfig,
    pub(crate) cloud: CloudSettings,
    /// By Packer's names, coerced and with the main defaults. No credential is among them.
    pub(crate) options: serde_json::Map<String, serde_json::Value>,
}

/// Gives `None` if a setting is wrong or not yet known.
pub(crate) fn decode(settings: &mut Settings<'_>, parts: Parts) -> Option<Decoded> {
    let earlier = settings.problems.len();
    let cloud = CloudSettings::read(settings);
    let mut options = Options::new(settings);
    let config = read_config(&mut options, parts);
    let Options { settings, shown } = options;
    let mut own = settings.problems.iter().skip(earlier);
    let is_sound = own.all(|problem| problem.severity() != Severity::Error);
    Some(Decoded {
        config: config.filter(|_| is_sound && settings.is_known())?,
        cloud,
        options: shown,
    })
}

fn read_config(options: &mut Options<'_, '_>, parts: Parts) -> Option<ImageConfig> {
    let project = options.required_text("project_id").unwrap_or_default();
    let zone = options.required_text("zone").unwrap_or_default();
    let has_steps = !parts.steps.is_empty() || parts.on_error.is_some();
    let (access, connect_timeout) = access::read(options, has_steps);
    let timeouts = Timeouts::builder()
        .maybe_state(options.duration("state_timeout"))
        .maybe_windows_password(options.duration("windows_password_timeout"))
        .maybe_connect(connect_timeout);
    let machine = machine::read(options);
    let default_name = format!("packer-{}", options.settings.host.started.as_second());

    let mut config = ImageConfig::builder()
        .source(image::source(options))
        .startup_script(machine::startup_script(options))
        .machine(machine)
        .boot_disk(disks::boot(options))
        .network(network::read(options, &project, &access))
        .project(project)
        .zone(zone)
        .access(access)
        .image_name(options.text_or("image_name", default_name))
        .maybe_image_family(options.text("image_family"))
        .image_description(options.text_or("image_description", "Created by Packer"))
        .image_labels(options.map("image_labels"))
        .image_options(image::read(options))
        .skip_create_image(options.flag("skip_create_image"))
        .timeouts(timeouts.build())
        .maybe_cache(parts.cache)
        .force(parts.force)
        .keep_on_error(parts.keep_on_error)
        .maybe_owner(parts.owner);
    for disk in options.blocks("disk_attachment", disks::attachment) {
        config = config.attach(disk);
    }

    if DECISIVE.iter().any(|name| options.is_pending(name)) {
        return None;
    }
    let config = config.build();
    let config = config.map_err(|problems| origins::report(options.settings, &problems));
    let mut config = config.ok()?;
    if options.settings.host.is_restricted() {
        access::keep_os_login_off(options, &mut config);
    }
    // The steps have been checked by their own decoders, at their own lines.
    (config.steps, config.on_error) = (parts.steps, parts.on_error);
    // A name of the template's choice would cost the boot disk a request of its own.
    config.name_stem = "packer";
    Some(config)
}
