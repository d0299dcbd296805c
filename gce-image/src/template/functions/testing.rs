//! Evaluates expressions for a template in a temporary folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gcp_types::Diagnostics;
use tempfile::TempDir;

use crate::template::eval::{Evaluator, Names};
use crate::template::fault::Fault;
use crate::template::host::Host;
use crate::template::place::SourceFile;
use crate::template::syntax::parse_expression;
use crate::template::value::Value;

/// The template's folder, within the working folder.
const BASE_DIR: &str = "template";

pub(super) struct Folder {
    pub(super) host: Host,
    _files: TempDir,
}

impl Folder {
    pub(super) fn new() -> Self {
        let files = TempDir::new().unwrap();
        let working_dir = files.path().canonicalize().unwrap();
        std::fs::create_dir(working_dir.join(BASE_DIR)).unwrap();
        Self {
            host: Host::new(working_dir, BTreeMap::new(), None),
            _files: files,
        }
    }

    #[cfg(unix)]
    pub(super) fn restricted() -> Self {
        let mut folder = Self::new();
        folder.host.root = Some(folder.path(""));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.host.working_dir.join(BASE_DIR).join(name)
    }

    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    #[cfg(unix)]
    pub(super) fn link(&self, name: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    /// The value, or the first problem's message.
    pub(super) fn evaluate(&self, expression: &str) -> Result<Value, String> {
        let file = SourceFile::new("test.pkr.hcl", expression);
        let evaluator = Evaluator {
            host: &self.host,
            base_dir: Path::new(BASE_DIR),
            file: &file,
            names: self,
        };
        let mut problems = Diagnostics::new();
        let value = evaluator.evaluate(&parse_expression(&file).unwrap(), &mut problems);
        let first = problems.iter().next();
        first.map_or(Ok(value), |problem| Err(problem.message().to_owned()))
    }

    #[track_caller]
    pub(super) fn text(&self, expression: &str) -> String {
        self.evaluate(expression).unwrap().to_text().unwrap()
    }

    #[track_caller]
    pub(super) fn assert_refuses(&self, expression: &str, cause: &str) {
        let message = self.evaluate(expression).expect_err(expression);
        assert!(message.contains(cause), "{expression}: {message}");
    }
}

impl Names for Folder {
    fn lookup(&self, root: &str, _: Option<&str>) -> Result<Value, Fault> {
        Err(Fault::invalid(format!("there is no {root}")))
    }
}
