//! Packer templates, through the public API.

#[cfg(unix)]
mod links;
mod loading;
mod masking;
mod policy;
mod restricted;
mod running;
mod secrets;
pub(crate) mod support;
