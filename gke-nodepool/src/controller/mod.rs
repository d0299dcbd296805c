//! A Kubernetes controller for Config Connector's `ContainerNodePool` objects.
//!
//! Needs the feature `controller`.

#![allow(dead_code)]

mod connection;
mod crd;
mod lease;

pub use connection::Kubernetes;
pub use crd::crd;
pub use lease::Election;
