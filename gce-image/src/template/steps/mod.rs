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
pub(crate) mod shell;
pub(crate) mod shell_local;
pub(crate) mod windows;
pub(crate) mod windows_restart;

use std::sync::Arc;

use gcp_types::Diagnostics;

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

/// Validates `provisioner`, and reports each problem at the setting that it came from. `names`
/// pairs a typed field with Packer's name for it, where they differ.
pub(crate) fn checked(
    settings: &mut Settings<'_>,
    provisioner: impl Provisioner + 'static,
    names: &[(&str, &str)],
) -> Option<Arc<dyn Provisioner>> {
    if !settings.is_known() {
        return None;
    }
    let mut problems = Diagnostics::new();
    provisioner.validate(&mut problems);
    for problem in &problems {
        let field = problem.path().split(['.', '[']).next().unwrap_or_default();
        let renamed = names.iter().find(|(typed, _)| *typed == field);
        settings.adopt(renamed.map_or(field, |(_, name)| name), problem);
    }
    (!problems.has_errors()).then(|| Arc::new(provisioner) as _)
}
