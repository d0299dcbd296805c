//! All that a template may learn of the machine that loads it.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use gcp_types::internal::{home, read_text};
use gcp_types::{DiagnosticCode, Secret};
use jiff::Timestamp;

use super::fault::Fault;
use super::place::SourceFile;
use super::root::lies_within;
use super::secrets::Secrets;
use super::value::Value;

/// The most that is read of a template, a var file or a file that a function names.
const LARGEST_FILE: u64 = 16 << 20;
/// The most that one evaluation of a template may produce, in bytes of text. A list's item or a
/// map's entry counts as [`ITEM`].
const BUDGET: u64 = 256 << 20;
pub(crate) const ITEM: u64 = 32;
/// For each byte of a name that a block repeats, since its problems and its environment copy it.
pub(crate) const NAME_BYTE: u64 = 8;
const LONGEST_PATH: u64 = 4096;

pub(crate) struct Host {
    /// Absolute.
    pub(crate) working_dir: PathBuf,
    pub(crate) env: BTreeMap<String, String>,
    /// In restricted mode, the real path of the folder that no file may lie outside.
    pub(crate) root: Option<PathBuf>,
    /// The one time that `timestamp` gives, however often the template is evaluated.
    pub(crate) started: Timestamp,
    /// Packer's `PackerRunUUID`.
    pub(crate) run_id: String,
    secrets: Mutex<Secrets>,
    has_refused_secret: AtomicBool,
    spent: AtomicU64,
}

impl Host {
    pub(crate) fn new(
        working_dir: PathBuf,
        env: BTreeMap<String, String>,
        root: Option<PathBuf>,
    ) -> Self {
        Self {
            working_dir,
            env,
            root,
            started: Timestamp::now(),
            run_id: uuid::Uuid::new_v4().to_string(),
            secrets: Mutex::default(),
            has_refused_secret: AtomicBool::new(false),
            spent: AtomicU64::new(0),
        }
    }

    pub(crate) fn is_restricted(&self) -> bool {
        self.root.is_some()
    }

    /// The full path of a local file that a template names, which need not exist. A final slash
    /// is kept, since it changes what an upload does.
    pub(crate) fn path(&self, named: impl AsRef<Path>) -> Result<PathBuf, Fault> {
        let named = named.as_ref();
        self.spend_on_path(named)?;
        let Some(root) = &self.root else {
            let expanded = home::expand(named).map_err(|error| Fault::invalid(error.message()))?;
            return Ok(self.working_dir.join(expanded));
        };
        let path = self.working_dir.join(named);
        match lies_within(&path, root) {
            true => Ok(path),
            false => Err(Fault::new(
                DiagnosticCode::Unsupported,
                format!(
                    "{} is outside the folder that this template may use",
                    named.display()
                ),
            )),
        }
    }

    pub(crate) fn read(&self, named: impl AsRef<Path>) -> Result<Vec<u8>, Fault> {
        let (path, shown) = (self.path(&named)?, named.as_ref().display());
        let unreadable = |cause| {
            Fault::new(
                DiagnosticCode::MissingFile,
                format!("cannot read {shown}: {cause}"),
            )
        };
        // Opening a pipe would wait for its writer.
        if !std::fs::metadata(&path).map_err(unreadable)?.is_file() {
            return Err(Fault::invalid(format!("{shown} is not a regular file")));
        }
        let mut bytes = Vec::new();
        let file = std::fs::File::open(path).map_err(unreadable)?;
        let read = file.take(LARGEST_FILE + 1).read_to_end(&mut bytes);
        self.spend(bytes.len() as u64)?;
        if read.map_err(unreadable)? as u64 > LARGEST_FILE {
            let most = LARGEST_FILE >> 20;
            return Err(Fault::limit(format!("{shown} is larger than {most} MiB")));
        }
        Ok(bytes)
    }

    /// Reads a template or a var file, in any encoding that an editor saves.
    pub(crate) fn read_source(&self, named: &Path) -> Result<Arc<SourceFile>, Fault> {
        let text = read_text(&self.read(named)?).map_err(|error| {
            let message = format!("{}: {}", named.display(), error.message());
            Fault::new(DiagnosticCode::Syntax, message)
        })?;
        Ok(SourceFile::new(named, &text))
    }

    /// Has `text` masked in diagnostics, options, events and guest output. If that fails, the
    /// text must not be used.
    pub(crate) fn hide(&self, text: &str) -> Result<(), Fault> {
        let mut secrets = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        let added = self
            .spend(text.len() as u64)
            .and_then(|()| secrets.add(text));
        added.inspect_err(|_| self.has_refused_secret.store(true, Ordering::Relaxed))
    }

    /// The same for every string and number in `value`.
    pub(crate) fn hide_value(&self, value: &Value) -> Result<(), Fault> {
        match value {
            Value::String(text) => self.hide(text),
            Value::Number(_) => self.hide(&value.to_text().unwrap_or_default()),
            _ => value.members().try_for_each(|item| self.hide_value(item)),
        }
    }

    /// Whether there is a secret that [`secrets`](Self::secrets) lacks.
    pub(crate) fn has_refused_secret(&self) -> bool {
        self.has_refused_secret.load(Ordering::Relaxed)
    }

    pub(crate) fn secrets(&self) -> Vec<Secret> {
        let secrets = self.secrets.lock().unwrap_or_else(PoisonError::into_inner);
        secrets.all()
    }

    /// Call it before making something large, so that a small template cannot fill the memory.
    pub(crate) fn spend(&self, bytes: u64) -> Result<(), Fault> {
        let bytes = bytes.min(BUDGET + 1);
        match self.spent.fetch_add(bytes, Ordering::Relaxed) + bytes {
            0..=BUDGET => Ok(()),
            _ => Err(Fault::limit(format!(
                "the template expands to more than {} MiB",
                BUDGET >> 20
            ))),
        }
    }

    /// Checking a path may take a system call for each of its ancestors.
    fn spend_on_path(&self, path: &Path) -> Result<(), Fault> {
        let length = path.as_os_str().len() as u64;
        if length > LONGEST_PATH {
            let message = format!("the path is longer than {LONGEST_PATH} bytes");
            return Err(Fault::limit(message));
        }
        self.spend(path.components().count() as u64 * (ITEM + length / ITEM))
    }

    /// What can still be spent.
    pub(crate) fn budget_left(&self) -> u64 {
        BUDGET.saturating_sub(self.spent.load(Ordering::Relaxed))
    }

    /// For each new evaluation of the template.
    pub(crate) fn renew_budget(&self) {
        self.spent.store(0, Ordering::Relaxed);
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut host = f.debug_struct("Host");
        host.field("working_dir", &self.working_dir);
        host.finish_non_exhaustive()
    }
}
