//! Packer's provisioners, read into the typed ones.

pub(crate) mod ansible;
pub(crate) mod ansible_local;
mod common;
mod confined;
pub(crate) mod file;
#[cfg(test)]
mod guest_tests;
#[cfg(test)]
mod local_tests;
mod reading;
mod script;
pub(crate) mod shell;
pub(crate) mod shell_local;
pub(crate) mod windows;
pub(crate) mod windows_restart;

use std::sync::Arc;

use super::Settings;
use crate::Provisioner;
pub(crate) use common::StepSettings;

/// What Packer tells every script.
#[derive(Clone, Debug)]
pub(crate) struct BuildNames {
    /// `PACKER_BUILD_NAME`.
    pub(crate) name: String,
    /// `PACKER_BUILDER_TYPE`.
    pub(crate) builder_type: String,
}

/// Gives `provisioner` if it is valid. `names` is as for [`Settings::passes`].
pub(crate) fn checked(
    settings: &mut Settings<'_>,
    provisioner: impl Provisioner + 'static,
    names: &[(&str, &str)],
) -> Option<Arc<dyn Provisioner>> {
    let is_sound = settings.passes(names, |problems| provisioner.validate(problems));
    is_sound.then(|| Arc::new(provisioner) as _)
}
