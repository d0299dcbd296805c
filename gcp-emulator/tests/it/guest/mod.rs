//! The guests, reached as a client reaches them: made over HTTP, and logged in to with russh.

mod agent;
mod answers;
mod client;
mod files;
#[cfg(target_os = "linux")]
mod host;
mod image_files;
mod interop;
mod recorder;
mod sandbox;
mod vm;
mod windows;
