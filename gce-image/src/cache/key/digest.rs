//! Digests, and the encoding below them.

use std::fmt;

use aws_lc_rs::digest::{Context, SHA256};

/// The first 160 bits of a hash of some inputs. It prints as 40 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Digest(pub(super) [u8; 20]);

/// The digest of all that led to a disk or an image. It prints as 40 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(pub(super) Digest);

/// Hashes a series of fields, each after its length, so that no two series read alike.
pub(super) struct Fields(Context);

impl Fields {
    pub(super) fn new(purpose: &str) -> Self {
        let mut fields = Self(Context::new(&SHA256));
        fields.add("gce-image cache 1").add(purpose);
        fields
    }

    pub(super) fn add(&mut self, field: impl AsRef<[u8]>) -> &mut Self {
        let field = field.as_ref();
        self.0.update(&(field.len() as u64).to_be_bytes());
        self.0.update(field);
        self
    }

    pub(super) fn finish(self) -> Digest {
        let hash = self.0.finish();
        Digest(std::array::from_fn(|index| hash.as_ref()[index]))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
