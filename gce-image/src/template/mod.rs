//! Packer templates, read into ordinary configs.

mod data;
mod description;
mod eval;
mod functions;
mod go_template;
mod host;
mod json;
mod legacy;
mod place;
pub(crate) mod policy;
mod post;
mod settings;
mod source;
mod steps;
mod syntax;
mod value;

pub use data::DataSource;
pub use policy::{Policy, Use};
pub use settings::Settings;
