//! Packer templates, read into ordinary configs.

mod description;
mod functions;
mod go_template;
mod host;
mod json;
mod place;
mod policy;
mod settings;
mod source;
mod steps;
mod value;

pub use policy::{Policy, Use};
pub use settings::Settings;
