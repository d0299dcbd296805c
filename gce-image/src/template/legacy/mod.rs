//! Packer's legacy JSON templates.

mod describe;
mod outline;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcp_types::{Diagnostic, Diagnostics};
use serde::de::IgnoredAny;

use self::outline::Outline;
use self::variables::Variables;
use super::description::{Format, Request, Selection};
use super::go_template::Scope;
use super::host::Host;
use super::json::{self, Node};
use super::place::SourceFile;

/// Whether it is a JSON object with `builders`, or would be one without its syntax error.
pub(crate) fn is_legacy(file: &SourceFile) -> bool {
    let text = file.text();
    match serde_json::from_str::<BTreeMap<String, IgnoredAny>>(text) {
        Ok(root) => root.keys().any(|key| key.eq_ignore_ascii_case("builders")),
        Err(_) => text.trim_start().starts_with('{') && text.contains("\"builders\""),
    }
}

/// Gives a template despite errors if it can, so that its builds' errors come in the same pass.
pub(crate) fn load(request: Request, problems: &mut Diagnostics) -> Option<Box<dyn Format>> {
    let Request {
        host,
        path,
        inputs,
        selection,
    } = request;
    let parsed = read(&path, &host);
    let (file, root) = parsed.map_err(|problem| problems.push(problem)).ok()?;
    let mut legacy = Legacy {
        outline: Outline::read(&file, &root, problems)?,
        dir: host.path(&path).ok()?.parent()?.components().collect(),
        host,
        file,
        selection,
        variables: Variables::new(),
        build_names: Vec::new(),
    };
    legacy.variables = variables::evaluate(&legacy.outline, &inputs, legacy.scope(), problems);
    let builders = legacy.outline.builders.iter();
    let names = builders.map(|builder| legacy.build_name(builder, problems));
    legacy.build_names = names.collect();
    Some(Box::new(legacy))
}

struct Legacy {
    host: Arc<Host>,
    file: Arc<SourceFile>,
    /// The file's folder. Absolute.
    dir: PathBuf,
    selection: Selection,
    outline: Outline,
    variables: Variables,
    /// Each builder's name, filled in.
    build_names: Vec<String>,
}

impl Legacy {
    fn scope(&self) -> Scope<'_> {
        Scope {
            is_strict: true,
            template_dir: Some(&self.dir),
            ..Scope::new(&self.host)
        }
    }
}

// The variables may be sensitive.
impl fmt::Debug for Legacy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Legacy").field(&self.file).finish()
    }
}

fn read(path: &Path, host: &Host) -> Result<(Arc<SourceFile>, Node), Diagnostic> {
    let file = host
        .read_source(path)
        .map_err(|fault| fault.in_file(path))?;
    let root = json::parse(&file)?;
    Ok((file, root))
}
