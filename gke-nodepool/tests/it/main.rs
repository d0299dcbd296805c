//! gke-nodepool through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "manifest")]
mod converting;
mod faults;
mod handles;
mod life_cycle;
#[cfg(feature = "manifest")]
mod loading;
mod opentofu;
mod planning;
mod plans;
mod printing;
mod spec_fields;
mod spec_rules;
mod specs;
mod steering;
mod support;
mod wire;
