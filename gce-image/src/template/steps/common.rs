//! The settings that every provisioner has.

use gcp_types::GoDuration;

use crate::Step;
use crate::template::Settings;

#[derive(Debug)]
pub(crate) struct StepSettings {
    name: Option<String>,
    pause_before: Option<GoDuration>,
    timeout: Option<GoDuration>,
    max_retries: u32,
    continue_on_error: bool,
}

impl StepSettings {
    pub(crate) fn read(settings: &mut Settings<'_>) -> Self {
        // In Packer a zero stands for none.
        let mut length = |name| {
            settings
                .duration(name)
                .filter(|length| !length.get().is_zero())
        };
        let (pause_before, timeout) = (length("pause_before"), length("timeout"));
        if let (Some(pause), Some(limit)) = (pause_before, timeout)
            && pause.get() >= limit.get()
        {
            settings.invalid("timeout", "it includes pause_before, so it must be longer");
        }
        Self {
            name: settings.text("name").filter(|name| !name.trim().is_empty()),
            pause_before,
            timeout,
            max_retries: settings.integer("max_retries").unwrap_or_default(),
            continue_on_error: settings.flag("continue_on_error").unwrap_or_default(),
        }
    }

    pub(crate) fn apply(self, mut step: Step) -> Step {
        if let Some(name) = self.name {
            step = step.name(name);
        }
        if let Some(pause) = self.pause_before {
            step = step.pause_before(pause);
        }
        if let Some(limit) = self.timeout {
            step = step.timeout(limit);
        }
        step.max_retries(self.max_retries)
            .continue_on_error(self.continue_on_error)
    }
}
