//! What `gce-image`, `gke-nodepool` and `gcp-comm` share: checked names, diagnostics, one error
//! type and the handle to Google Cloud.
//!
//! A value is checked once, when it is parsed, and a refusal names the rule:
//!
//! ```
//! use gcp_types::{GoDuration, Zone};
//!
//! let zone: Zone = "europe-west4-b".parse()?;
//! assert_eq!(zone.region(), "europe-west4");
//!
//! let limit: GoDuration = "1h30m".parse()?;
//! assert_eq!(limit.get().as_secs(), 5400);
//!
//! assert_eq!(
//!     "europe-west4".parse::<Zone>().unwrap_err().to_string(),
//!     r#""europe-west4" is not a valid zone: it is a region; name a zone such as europe-west4-b"#,
//! );
//! # Ok::<(), gcp_types::InvalidValue>(())
//! ```
//!
//! # Features
//!
//! With none, the crate does no I/O.
//!
//! | Feature | Adds |
//! |---|---|
//! | `wait` | `RetryPolicy`, `CancelHandle` and `async_trait`, on tokio |
//! | `cloud` | `Cloud`, `Credentials` and `RateLimit`, and all of `wait` |
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "cloud")]
mod cloud;
mod diagnostics;
mod error;
mod input;
#[doc(hidden)]
pub mod internal;
mod names;
mod values;
#[cfg(feature = "wait")]
mod wait;

/// The attribute with which this family's traits are implemented.
#[cfg(feature = "wait")]
pub use async_trait::async_trait;
#[cfg(feature = "cloud")]
pub use cloud::{Cloud, CloudBuilder, Credentials, RateLimit, Service, Token, TokenSource};
pub use diagnostics::{Diagnostic, DiagnosticCode, Diagnostics, Severity};
pub use error::{Error, ErrorKind, Result};
pub use input::{FromText, Input, InvalidValue};
pub use names::{KmsKeyName, Location, ProjectId, Region, ResourceName, ServiceAccountEmail, Zone};
pub use values::{
    Accelerator, AffinityOperator, EncryptionKey, GoDuration, Labels, NodeAffinity, Secret,
};
#[cfg(feature = "wait")]
pub use wait::{CancelHandle, RetryPolicy, RetryPolicyBuilder};
