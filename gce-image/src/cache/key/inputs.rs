use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gcp_types::{EncryptionKey, Secret};

/// All that decides what a step does to the disk. The cache runs the step again when any of it
/// changes.
///
/// Names, values and their order all count. A name may be used more than once, as for a list.
///
/// ```
/// use gce_image::{Inputs, LocalShell, Step};
///
/// let inputs = Inputs::new("harden").text("level", "2").folder("rules", "hardening/rules");
/// let step = Step::new(LocalShell::inline(["./harden.sh"])).inputs(inputs);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Inputs {
    pub(super) kind: String,
    pub(super) entries: Vec<(String, Entry)>,
}

#[derive(Clone)]
pub(super) enum Entry {
    Bytes(Arc<[u8]>),
    Secret(Secret),
    /// A file or a folder. A slash at the end leaves out the folder's own permissions.
    Local(PathBuf),
    Part(Inputs),
}

impl Inputs {
    /// No inputs yet. `kind` tells your provisioner from others: change it, say to `harden-2`,
    /// when its code comes to do something else.
    pub fn new(kind: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            entries: Vec::new(),
        }
    }

    /// Adds a setting.
    pub fn text(self, name: impl Into<String>, value: impl AsRef<str>) -> Self {
        self.bytes(name, value.as_ref().as_bytes())
    }

    /// Adds data that need not be text.
    pub fn bytes(self, name: impl Into<String>, value: impl Into<Arc<[u8]>>) -> Self {
        self.with(name, Entry::Bytes(value.into()))
    }

    /// Adds a secret. It changes the key, but each guess at it from the key is slow.
    pub fn secret(self, name: impl Into<String>, value: &Secret) -> Self {
        self.with(name, Entry::Secret(value.clone()))
    }

    /// Adds a local file's content and permissions, but not its path or times. It is read when a
    /// build starts.
    pub fn file(self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.with(name, Entry::Local(path.into()))
    }

    /// Adds the names, contents and permissions of all that is below a local folder. Symbolic
    /// links are followed.
    pub fn folder(self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.with(name, Entry::Local(path.into().join("")))
    }

    fn with(mut self, name: impl Into<String>, entry: Entry) -> Self {
        self.entries.push((name.into(), entry));
        self
    }
}

// What is unset adds nothing, so a setting that a later release brings leaves old keys as they are.
impl Inputs {
    /// Adds each item of a list or an option.
    pub(crate) fn each(self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        let add = |inputs: Self, value: String| inputs.text(name, value);
        let texts = values.into_iter().map(|value| value.to_string());
        texts.fold(self, add)
    }

    pub(crate) fn flag(self, name: &str, is_set: bool) -> Self {
        self.each(name, is_set.then_some(true))
    }

    pub(crate) fn pause(self, name: &str, length: impl Into<Option<Duration>>) -> Self {
        let length = length.into().filter(|length| !length.is_zero());
        self.each(name, length.map(|length| length.as_nanos()))
    }

    pub(crate) fn secrets<'a>(
        self,
        name: &str,
        values: impl IntoIterator<Item = &'a Secret>,
    ) -> Self {
        (values.into_iter()).fold(self, |inputs, value| inputs.secret(name, value))
    }

    pub(crate) fn encryption_key(self, key: Option<&EncryptionKey>) -> Self {
        self.each("kms_key", key.and_then(EncryptionKey::kms_name))
            .secrets("raw_key", key.and_then(EncryptionKey::raw_key))
    }

    pub(crate) fn parts(self, name: &str, parts: impl IntoIterator<Item = Self>) -> Self {
        (parts.into_iter()).fold(self, |inputs, part| inputs.with(name, Entry::Part(part)))
    }

    /// The files and folders that it names itself.
    pub(crate) fn local_paths(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.entries.iter().filter_map(|(name, entry)| match entry {
            Entry::Local(path) => Some((name.as_str(), path.as_path())),
            _ => None,
        })
    }
}

// A value may be large, or hold a secret.
impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = self.entries.iter().map(|(name, _)| name).collect();
        let mut inputs = f.debug_struct("Inputs");
        inputs.field("kind", &self.kind).field("names", &names);
        inputs.finish()
    }
}
