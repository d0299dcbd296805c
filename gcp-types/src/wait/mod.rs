//! Backoff, deadlines, cancellation and progress: all that a long task waits with.

mod cancel;
pub(crate) mod deadline;
pub(crate) mod events;
mod policy;

pub use cancel::CancelHandle;
pub use policy::{RetryPolicy, RetryPolicyBuilder};
