//! Packer templates, through the public API.

mod loading;
mod restricted;
mod running;
pub(crate) mod support;
