//! One bounded pass that observes, plans and acts, and the status that it leaves.

mod desired;

pub use desired::{DeletionPolicy, DesiredPool, DesiredPoolBuilder};
