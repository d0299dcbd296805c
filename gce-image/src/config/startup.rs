use std::collections::BTreeMap;
use std::path::PathBuf;

use gcp_types::internal::{Validate, read_text};
use gcp_types::{Diagnostics, Error, ErrorKind, Result, Secret};

use crate::{Inputs, local_file};

/// A script that the guest agent runs as root when the VM boots.
///
/// Unless [`wrapped`](Self::wrapped) is turned off, the build waits for the script before it logs
/// in, reports its output, and fails if the script does. A file or a text takes the place of
/// `startup-script` in the VM's metadata.
#[derive(Clone, Debug)]
pub struct StartupScript {
    origin: Origin,
    pub(crate) is_wrapped: bool,
    pub(crate) is_awaited_on_windows: bool,
}

#[derive(Clone, Debug)]
enum Origin {
    Metadata,
    File(PathBuf),
    Text(Secret),
}

impl StartupScript {
    pub(crate) const KEY: &str = "startup-script";

    /// The script in a local file, which is read when a build starts.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Origin::File(path.into()))
    }

    /// The script itself.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Origin::Text(Secret::new(text)))
    }

    /// Whatever the VM's metadata or metadata files hold as `startup-script`. This is the default.
    pub fn from_metadata() -> Self {
        Self::new(Origin::Metadata)
    }

    fn new(origin: Origin) -> Self {
        Self {
            origin,
            is_wrapped: true,
            is_awaited_on_windows: false,
        }
    }

    /// With `false`, the script runs on every boot and beside the steps, and its exit code is
    /// ignored. The build then waits only if the metadata has `startup-script-status`.
    #[must_use]
    pub fn wrapped(mut self, is_wrapped: bool) -> Self {
        self.is_wrapped = is_wrapped;
        self
    }

    /// With `true`, a build from a Windows image waits for the `sysprep-specialize-script-*` and
    /// `windows-startup-script-*` of its metadata, reports their output, and fails if one does.
    /// By default they run beside the steps.
    #[must_use]
    pub fn awaited_on_windows(mut self, is_awaited: bool) -> Self {
        self.is_awaited_on_windows = is_awaited;
        self
    }

    /// Leaves the script that counts in `metadata`, bare and with Unix line ends.
    pub(crate) async fn put_into(&self, metadata: &mut BTreeMap<String, String>) -> Result<()> {
        let text = match &self.origin {
            Origin::File(path) => Some(local_file::read(path, decode).await?),
            Origin::Text(text) => Some(text.expose().to_owned()),
            Origin::Metadata => metadata.remove(Self::KEY),
        };
        if let Some(text) = text {
            refuse_binary(&text).map_err(|error| error.context(Self::KEY))?;
            let clean = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
            metadata.insert(Self::KEY.to_owned(), clean);
        }
        Ok(())
    }

    /// Its part of a cache key. The script itself counts as metadata.
    pub(super) fn inputs(&self) -> Inputs {
        let Self {
            origin: _,
            is_wrapped,
            is_awaited_on_windows,
        } = self;
        Inputs::new("startup")
            .flag("wrapped", *is_wrapped)
            .flag("awaited_on_windows", *is_awaited_on_windows)
    }
}

fn decode(bytes: &[u8]) -> Result<String> {
    let text = read_text(bytes)?;
    refuse_binary(&text).map(|()| text)
}

fn refuse_binary(text: &str) -> Result<()> {
    if text.contains('\0') {
        let message = "a script cannot hold a NUL byte";
        return Err(Error::new(ErrorKind::InvalidInput, message).with_advice("save it as UTF-8"));
    }
    Ok(())
}

impl Default for StartupScript {
    fn default() -> Self {
        Self::from_metadata()
    }
}

impl Validate for StartupScript {
    fn validate(&self, problems: &mut Diagnostics) {
        match &self.origin {
            Origin::Metadata => {}
            Origin::File(path) => drop(local_file::check("", path, decode, problems)),
            Origin::Text(text) => {
                if let Err(error) = refuse_binary(text.expose()) {
                    problems.invalid("", error.message());
                }
            }
        }
    }
}
