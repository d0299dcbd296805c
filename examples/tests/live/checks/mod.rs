//! The checks, each named in docs/assumptions.md, and what their groups cost.

mod builds;
mod changes;
mod images;
mod machines;
mod os_login;
mod pools;

use futures_util::future::LocalBoxFuture;

use crate::failure::Checked;
use crate::lab::Lab;

pub(crate) struct Check {
    pub(crate) name: &'static str,
    pub(crate) group: &'static str,
    pub(crate) run: fn(&Lab) -> LocalBoxFuture<'_, Checked>,
}

/// Its time and price are guesses.
pub(crate) struct Group {
    pub(crate) name: &'static str,
    pub(crate) minutes: u32,
    pub(crate) dollars: f64,
    pub(crate) makes: &'static str,
}

#[rustfmt::skip]
pub(crate) const GROUPS: &[Group] = &[
    Group { name: "base", minutes: 150, dollars: 1.0, makes: "Two networks, small VMs in turn, their disks and images, an OS Login key, and a zonal cluster of up to 3 nodes. One VM takes SSH from any address" },
    Group { name: "machines", minutes: 35, dollars: 0.5, makes: "A network, VMs of N2, N2D, C3 and N4 in turn, an image, and the cluster with an empty Arm pool" },
    Group { name: "gpu", minutes: 30, dollars: 0.5, makes: "A network, and the cluster with empty T4 and L4 pools. An L4 VM only if an assumption is wrong" },
    Group { name: "windows", minutes: 75, dollars: 1.0, makes: "A network, three Windows Server VMs in turn, and two images of 50 GB" },
    Group { name: "profile", minutes: 10, dollars: 0.0, makes: "Keys that fill your OS Login profile. For some minutes you can add no other" },
    Group { name: "policy", minutes: 10, dollars: 0.1, makes: "A network and two small VMs. The project must already forbid the serial port and guest attributes" },
];

macro_rules! checks {
    ($($group:literal $module:ident::$name:ident,)*) => {
        &[$(Check { name: stringify!($name), group: $group, run: |lab| Box::pin($module::$name(lab)) }),*]
    };
}

/// Those of pools come last, so that the cluster lives no longer than it must.
pub(crate) const CHECKS: &[Check] = checks![
    "base" changes::request_id,
    "base" changes::taken_name,
    "base" changes::error_codes,
    "base" changes::label_count,
    "base" changes::stop_during_set_metadata,
    "base" images::stale_policy_etag,
    "base" images::image_rename,
    "base" images::imaging_rate,
    "base" images::small_boot_disk,
    "base" machines::run_limit_spares_disks,
    "base" machines::run_limit_is_listed,
    "base" machines::preemption_is_listed,
    "base" machines::stopped_serial_port,
    "base" machines::script_runner_words,
    "machines" machines::series_disks,
    "machines" images::guest_os_features,
    "gpu" machines::gpu_migration,
    "policy" machines::forbidden_serial_port,
    "policy" machines::forbidden_guest_attributes,
    "profile" os_login::full_profile,
    "base" builds::linux_build,
    "base" builds::iap_build,
    "windows" builds::windows_build,
    "windows" builds::windows_certificate,
    "base" pools::taken_pool_name,
    "base" pools::pool_limits,
    "base" pools::busy_cluster,
    "base" pools::write_shows_at_once,
    "base" pools::sandbox_taint,
    "base" pools::beta_local_ssds,
    "base" pools::placement_by_name,
    "base" pools::additional_networks,
    "base" pools::silent_updates,
    "base" pools::pool_life,
    "machines" pools::arm_taint,
    "gpu" pools::gpu_pool,
    "gpu" pools::gpu_machine_change,
];
