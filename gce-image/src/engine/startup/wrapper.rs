//! The shell script that runs in place of the caller's, and the names that it shares with us.

use gcp_types::internal::shell_quote;

use crate::ownership::BuildId;

/// Stands in the metadata once the script has finished. An empty value would let the project's
/// startup script run.
pub(super) const RETIRED: &str = "#!/bin/sh\n# The startup script of this build has finished.\n";

#[derive(Clone, Debug)]
pub(super) struct Wrapper {
    /// Starts each line that the wrapper prints, and is the namespace of its guest attributes.
    pub(super) tag: String,
}

impl Wrapper {
    pub(super) fn new(id: &BuildId) -> Self {
        Self {
            tag: format!("startup-{id}"),
        }
    }

    fn folder(&self) -> String {
        format!("/run/gce-image-{}", self.tag)
    }

    /// The guest's file of all that the wrapper has printed since the boot.
    pub(super) fn log(&self) -> String {
        format!("{}/log", self.folder())
    }

    /// While the guest has this file, the wrapper does nothing. Any user can make it.
    pub(super) fn mark(&self) -> String {
        format!("/var/tmp/gce-image-{}", self.tag)
    }

    pub(super) fn around(&self, script: &str) -> String {
        let (interpreter, option) = shebang(script);
        let settings = [
            ("tag", self.tag.as_str()),
            ("folder", &self.folder()),
            ("mark", &self.mark()),
            ("interpreter", interpreter),
            ("option", option),
            ("script", script),
        ]
        .map(|(name, value)| format!("{name}={}\n", shell_quote(value)))
        .concat();
        // A checkout on Windows may have changed the file's line ends.
        let body = include_str!("wrapper.sh").replace('\r', "");
        format!("#!/bin/sh\n{settings}\n{body}")
    }
}

/// The program and its argument, or empty texts. As in Linux, there is at most one argument.
fn shebang(script: &str) -> (&str, &str) {
    let first_line = script.lines().next().unwrap_or_default();
    let line = first_line.strip_prefix("#!").unwrap_or_default().trim();
    let (program, argument) = line.split_once([' ', '\t']).unwrap_or((line, ""));
    (program, argument.trim())
}
