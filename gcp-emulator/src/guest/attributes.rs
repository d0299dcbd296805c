//! A VM's guest attributes, which last from one boot to the next.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::lock;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct GuestAttribute {
    pub(crate) namespace: String,
    pub(crate) key: String,
    pub(crate) value: String,
}

#[derive(Clone, Default)]
pub(super) struct Attributes(Arc<Mutex<Vec<GuestAttribute>>>);

impl Attributes {
    pub(super) fn all(&self) -> Vec<GuestAttribute> {
        lock(&self.0).clone()
    }

    pub(super) fn set(&self, namespace: &str, key: &str, value: String) {
        let mut attributes = lock(&self.0);
        attributes.retain(|old| old.namespace != namespace || old.key != key);
        attributes.push(GuestAttribute {
            namespace: namespace.to_owned(),
            key: key.to_owned(),
            value,
        });
    }

    /// Takes `attribute NAMESPACE/KEY BASE64` from a sandbox's `curl`, and ignores other lines.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "for the sandbox"))]
    pub(super) fn obey(&self, line: &str) {
        if let Some(request) = line.strip_prefix("attribute ")
            && let Some((path, value)) = request.split_once(' ')
            && let Some((namespace, key)) = path.split_once('/')
            && let Ok(value) = BASE64_STANDARD.decode(value)
        {
            self.set(namespace, key, String::from_utf8_lossy(&value).into_owned());
        }
    }
}
