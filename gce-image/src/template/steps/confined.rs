//! Keeps a restricted template's steps below its root, as the files are when each step runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use gcp_types::{Error, ErrorKind, Result, Secret, async_trait};

use crate::template::host::Host;
use crate::template::root::lies_within;
use crate::{Inputs, Provisioner, StepContext};

/// The local paths that a step touches.
#[derive(Clone, Debug)]
pub(super) enum Reach {
    /// It reads these, and follows every link in a folder.
    Reads(Vec<PathBuf>),
    /// It writes here. A download follows no link below its destination, and makes none.
    Writes(PathBuf),
}

#[derive(Debug)]
struct Confined {
    step: Arc<dyn Provisioner>,
    /// Where a problem with `reach` is reported.
    field: &'static str,
    reach: Reach,
    root: PathBuf,
}

pub(super) fn confine(
    host: &Host,
    step: Arc<dyn Provisioner>,
    reach: Reach,
) -> Arc<dyn Provisioner> {
    confine_field(host, step, "", reach)
}

/// For a step that has several fields with paths, and is confined once for each.
pub(super) fn confine_field(
    host: &Host,
    step: Arc<dyn Provisioner>,
    field: &'static str,
    reach: Reach,
) -> Arc<dyn Provisioner> {
    match host.root.clone() {
        Some(root) => Arc::new(Confined {
            step,
            field,
            reach,
            root,
        }),
        None => step,
    }
}

impl Reach {
    /// It blocks.
    pub(super) fn check(&self, root: &Path) -> Result<()> {
        let mut pending = match self {
            Self::Writes(path) => return check_path(path, root),
            Self::Reads(paths) => paths.clone(),
        };
        let mut seen = BTreeSet::new();
        while let Some(path) = pending.pop() {
            check_path(&path, root)?;
            if !path.is_dir() {
                continue;
            }
            let unreadable = |cause| {
                Error::new(
                    ErrorKind::Io,
                    format!("cannot read {}: {cause}", path.display()),
                )
            };
            if seen.insert(path.canonicalize().map_err(unreadable)?) {
                for entry in path.read_dir().map_err(unreadable)? {
                    pending.push(entry.map_err(unreadable)?.path());
                }
            }
        }
        Ok(())
    }
}

fn check_path(path: &Path, root: &Path) -> Result<()> {
    if lies_within(path, root) {
        return Ok(());
    }
    let message = format!(
        "{} leads outside the folder that this template may use",
        path.display()
    );
    Err(Error::new(ErrorKind::Permission, message))
}

impl Confined {
    async fn check_reach(&self) -> Result<()> {
        let (reach, root) = (self.reach.clone(), self.root.clone());
        let checked = tokio::task::spawn_blocking(move || reach.check(&root)).await;
        checked.map_err(|cause| {
            Error::new(ErrorKind::Io, "the check of local files was interrupted").with_source(cause)
        })?
    }
}

#[async_trait]
impl Provisioner for Confined {
    fn name(&self) -> String {
        self.step.name()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        self.check_reach().await?;
        self.step.provision(context).await
    }

    fn validate(&self, problems: &mut gcp_types::Diagnostics) {
        match self.reach.check(&self.root) {
            Ok(()) => self.step.validate(problems),
            Err(error) => problems.invalid(self.field, error.message()),
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        self.step.secrets()
    }

    fn reconnect_timeout(&self) -> Option<Duration> {
        self.step.reconnect_timeout()
    }

    fn power_off_timeout(&self) -> Option<Duration> {
        self.step.power_off_timeout()
    }

    fn guest_os(&self) -> Option<gcp_comm::GuestOs> {
        self.step.guest_os()
    }

    fn runs_sysprep(&self) -> bool {
        self.step.runs_sysprep()
    }

    async fn inputs(&self) -> Result<Option<Inputs>> {
        // A digest would tell of a file that the template may not read.
        self.check_reach().await?;
        self.step.inputs().await
    }
}
