//! Packer templates, read into ordinary configs.

mod description;
mod functions;
mod host;
mod place;
mod settings;
mod steps;
mod value;

pub use settings::Settings;
