//! Packer templates, through the public API.

mod budget;
mod limits;
#[cfg(unix)]
mod links;
mod loading;
mod masking;
mod plugins;
mod policy;
mod restricted;
mod running;
mod secrets;
mod setters;
pub(crate) mod support;
mod winrm;
