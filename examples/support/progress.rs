//! Progress on stderr: a bar on a terminal, and a line for each event elsewhere.

use std::fmt::Display;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const SPINNER: &str = "{spinner} {prefix} [{elapsed}] {wide_msg}";
const BAR: &str = "{spinner} {prefix} [{elapsed}] {bar:30} {wide_msg}";

/// One piece of work. Dropping it clears its bar.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn new(name: impl Display) -> Self {
        let bar = ProgressBar::no_length()
            .with_prefix(name.to_string())
            .with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(100));
        let progress = Self(bar);
        progress.set_fraction(None);
        progress
    }

    pub(crate) fn report(&self, event: impl Display) {
        if self.0.is_hidden() {
            eprintln!("{}: {event}", self.0.prefix());
        }
        self.0.set_message(event.to_string());
    }

    /// Shows a bar for `(done, total)`, and a spinner alone for `None`.
    pub(crate) fn set_fraction(&self, fraction: Option<(u64, u64)>) {
        if let Some((done, total)) = fraction {
            self.0.set_length(total);
            self.0.set_position(done);
        }
        let template = if fraction.is_some() { BAR } else { SPINNER };
        if let Ok(style) = ProgressStyle::with_template(template) {
            self.0.set_style(style);
        }
    }
}
