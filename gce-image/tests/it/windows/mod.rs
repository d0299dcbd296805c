//! Builds of Windows images.

mod access;
