//! YAML in and out. JSON is read as the YAML that it also is.

mod node;
mod parse;
mod write;

pub(super) use node::Node;
pub(super) use parse::{Problem, parse};
pub(crate) use write::write;
