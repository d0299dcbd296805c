//! Packer templates, through the public API.

mod loading;
mod restricted;
mod running;
mod secrets;
pub(crate) mod support;
