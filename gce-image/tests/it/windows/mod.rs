//! Builds of Windows images.

mod access;
mod steps;
