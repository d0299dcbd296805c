//! Small values that both images and node pools are described with.

mod accelerator;
mod affinity;
mod duration;
mod encryption;
mod labels;
mod secret;

pub use accelerator::Accelerator;
pub use affinity::{AffinityOperator, NodeAffinity};
pub use duration::GoDuration;
pub use encryption::EncryptionKey;
pub use labels::Labels;
pub use secret::Secret;
