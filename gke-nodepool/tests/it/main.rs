//! gke-nodepool through its public API.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[cfg(feature = "controller")]
mod controller;
#[cfg(feature = "manifest")]
mod converting;
mod faults;
mod fleet;
mod handles;
mod hardware;
mod life_cycle;
mod lists;
#[cfg(feature = "manifest")]
mod loading;
mod name_prefixes;
mod opentofu;
mod outputs;
mod partial_specs;
mod planning;
mod plans;
mod printing;
mod reading;
mod reconciling;
mod replacing;
mod spec_fields;
mod spec_rules;
mod specs;
mod steering;
mod support;
mod tenants;
mod wire;
