//! Packer's `windows-restart` provisioner.

use std::sync::Arc;

use super::reading::filled_list;
use super::{BuildNames, checked};
use crate::template::Settings;
use crate::{Provisioner, WindowsRestart};

const NAMES: [(&str, &str); 3] = [
    ("command", "restart_command"),
    ("check_command", "restart_check_command"),
    ("timeout", "restart_timeout"),
];

pub(crate) fn decode(settings: &mut Settings<'_>, _: &BuildNames) -> Option<Arc<dyn Provisioner>> {
    // In Packer, an empty or zero value stands for the default.
    let mut restart = WindowsRestart::new();
    if let Some(line) = settings.text("restart_command") {
        restart = restart.command(line);
    }
    if let Some(line) = settings.text("restart_check_command") {
        restart = restart.check_command(line);
    }
    let limit = settings.duration("restart_timeout");
    if let Some(limit) = limit.filter(|limit| !limit.get().is_zero()) {
        restart = restart.timeout(limit);
    }
    let keys = filled_list(settings, "registry_keys");
    match (settings.flag("check_registry").unwrap_or_default(), keys) {
        (true, Some(keys)) => restart = restart.registry_keys(keys),
        (true, None) => restart = restart.check_registry(true),
        (false, Some(_)) if settings.is_known() => {
            settings.warn("registry_keys", "without check_registry it has no effect");
        }
        (false, _) => {}
    }
    checked(settings, restart, &NAMES)
}
