//! Go's template language, as Packer uses it within strings.

mod datum;
mod functions;
mod late;
mod render;
mod syntax;
#[cfg(test)]
mod tests;
mod time;

use std::path::Path;

pub(crate) use late::await_facts;
pub(crate) use time::{format_time, strftime};

use super::description::BuildFacts;
use super::fault::Fault;
use super::host::Host;

/// The release of Packer that templates see.
pub(crate) const PACKER_VERSION: &str = "1.15.1";

/// Gives the value of a legacy template's variable.
pub(crate) type User<'a> = &'a dyn Fn(&str) -> Result<String, Fault>;

/// What a string's actions may use. A function whose input is `None` fails.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) host: &'a Host,
    /// Whether an action that does not parse is an error. If not, it stays in the text.
    pub(crate) is_strict: bool,
    pub(crate) reads_env: bool,
    pub(crate) user: Option<User<'a>>,
    pub(crate) build_name: Option<&'a str>,
    pub(crate) build_type: Option<&'a str>,
    pub(crate) template_dir: Option<&'a Path>,
    /// Without them, an action that needs one stays in the text, for [`await_facts`].
    pub(crate) facts: Option<&'a BuildFacts>,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(host: &'a Host) -> Self {
        Self {
            host,
            is_strict: false,
            reads_env: false,
            user: None,
            build_name: None,
            build_type: None,
            template_dir: None,
            facts: None,
        }
    }

    /// Carries out the actions of `text`, but leaves those with a field such as `.Path`.
    pub(crate) fn fill(&self, text: &str) -> Result<String, Fault> {
        render::render(text, self).map(|rendered| rendered.text)
    }
}

/// Fills in a string of an HCL block. What is meant for Docker, Jinja and the like stays.
pub(crate) fn fill_in(
    text: &str,
    host: &Host,
    build_name: &str,
    build_type: &str,
) -> Result<String, Fault> {
    let scope = Scope {
        build_name: Some(build_name),
        build_type: Some(build_type),
        ..Scope::new(host)
    };
    scope.fill(text)
}
