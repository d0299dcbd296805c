//! Packer's `windows-restart` provisioner.

use std::sync::Arc;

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
    let mut line = |name| settings.text(name).filter(|line| !line.is_empty());
    if let Some(line) = line("restart_command") {
        restart = restart.command(line);
    }
    if let Some(line) = line("restart_check_command") {
        restart = restart.check_command(line);
    }
    let limit = settings.duration("restart_timeout");
    if let Some(limit) = limit.filter(|limit| !limit.get().is_zero()) {
        restart = restart.timeout(limit);
    }
    let keys = settings
        .texts("registry_keys")
        .filter(|keys| !keys.is_empty());
    match (settings.flag("check_registry").unwrap_or_default(), keys) {
        (true, Some(keys)) => restart = restart.registry_keys(keys),
        (true, None) => restart = restart.check_registry(),
        (false, Some(_)) if settings.is_known() => {
            settings.warn("registry_keys", "without check_registry it has no effect");
        }
        (false, _) => {}
    }
    checked(settings, restart, &NAMES)
}
