//! Packer templates, through the public API.

mod limits;
#[cfg(unix)]
mod links;
mod loading;
mod masking;
mod policy;
mod restricted;
mod running;
mod secrets;
pub(crate) mod support;
mod winrm;
