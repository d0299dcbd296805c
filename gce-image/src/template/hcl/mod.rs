//! Packer's HCL2 templates, in the native syntax and in JSON.

mod builds;
mod component;
mod definitions;
mod files;
mod json_syntax;
mod pass;
mod schema;
mod scope;
#[cfg(test)]
mod tests;
mod tree;
mod variables;
mod version;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use gcp_types::Diagnostics;

use self::definitions::Definitions;
use self::files::Files;
use self::pass::Pass;
use self::scope::Scope;
use self::tree::Body;
use super::description::{DataValues, Description, Format, Request, Selection};
use super::go_template::PACKER_VERSION;
use super::host::Host;
use super::value::Value;

struct Hcl {
    /// The blocks of all its files.
    template: Body,
    /// With `var`, `path` and `packer`.
    scope: Scope,
    definitions: Definitions,
    selection: Selection,
}

/// Gives `None` if a file cannot be read or parsed. After any other error the template can still
/// be described, which finds the rest.
pub(crate) fn load(request: Request, problems: &mut Diagnostics) -> Option<Box<dyn Format>> {
    let Request {
        host,
        path,
        inputs,
        selection,
    } = request;
    let files = Files::find(&host, &path)
        .map_err(|fault| problems.push(fault.in_file(&path)))
        .ok()?;
    let template = files.read(&host, problems)?;
    let scope = surroundings(&host, &files.folder);
    check_version(&template, &scope, problems);
    let scope = variables::set(&template, &files.auto_var_files, &inputs, &scope, problems);
    Some(Box::new(Hcl {
        definitions: Definitions::declare(&template, &scope, problems),
        template,
        scope,
        selection,
    }))
}

/// A scope with `path` and `packer`.
fn surroundings(host: &Arc<Host>, folder: &Path) -> Scope {
    let text = |path: &Path| {
        let text = path.to_string_lossy();
        Value::from(text.replace(std::path::MAIN_SEPARATOR, "/"))
    };
    let base_dir = host.path(folder).unwrap_or_else(|_| folder.to_owned());
    let paths = [("root", text(folder)), ("cwd", text(&host.working_dir))];
    // Only HCP Packer has versions of an image. The run's id is as unique as theirs.
    let packer = [
        ("version", PACKER_VERSION),
        ("iterationID", &host.run_id),
        ("versionFingerprint", &host.run_id),
    ];
    Scope::new(Arc::clone(host), &base_dir)
        .with("path", paths)
        .with("packer", packer.map(|(name, text)| (name, text.into())))
}

fn check_version(template: &Body, scope: &Scope, problems: &mut Diagnostics) {
    const NAME: &str = "required_version";
    for node in template.blocks_of("packer") {
        if let Some(expr) = node.body.get(NAME)
            && let Some(constraints) = scope.text(expr, NAME, problems)
            && let Err(fault) = version::check(&constraints)
        {
            let message = format!("{NAME}: {}", fault.message);
            problems.push(expr.place.error(fault.code, message));
        }
    }
}

impl Format for Hcl {
    fn describe(&self, data: &DataValues, problems: &mut Diagnostics) -> Description {
        let (scope, findings) = self.definitions.evaluate(&self.scope, data);
        let mut pass = Pass::new(&scope.host, problems);
        builds::skip_registry(&self.template, &mut pass);
        let builds = builds::describe(&self.template, &scope, &self.selection, &mut pass);
        Description {
            data_sources: self.definitions.settle(findings, &scope, data, &mut pass),
            builds,
        }
    }
}

// Variables may hold secrets.
impl fmt::Debug for Hcl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut template = f.debug_struct("Hcl");
        template.field("selection", &self.selection);
        template.finish_non_exhaustive()
    }
}
