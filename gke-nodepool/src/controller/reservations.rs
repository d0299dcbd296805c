//! The claims that are being made, until the cache shows them.
//!
//! Without this, two new objects for one pool could each find the other without a claim.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gcp_types::{Error, ErrorKind, Result};

use super::claim::Target;
use super::watch::Key;

#[derive(Default)]
pub(super) struct Reservations(Mutex<HashMap<Key, Target>>);

impl Reservations {
    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Target>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn make(&self, key: Key, target: &Target) -> Result<()> {
        let mut all = self.lock();
        if all
            .iter()
            .any(|(other, its)| *other != key && its.overlaps(target))
        {
            let message = format!("another object is just claiming {}", target.pool);
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        all.insert(key, target.clone());
        Ok(())
    }

    pub(super) fn end(&self, key: &Key) {
        self.lock().remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NodePoolSpec;
    use crate::controller::object::pools;

    #[test]
    fn one_object_at_a_time_claims_a_pool() {
        let key = |name| Key::new_with(name, pools());
        let target = |name: &str| {
            let spec = NodePoolSpec::builder()
                .project("acme-prod")
                .location("us-central1");
            Target::of(&spec.cluster("main").name(name).build().unwrap())
        };
        let reservations = Reservations::default();
        reservations.make(key("first"), &target("web")).unwrap();
        reservations.make(key("first"), &target("web")).unwrap();
        reservations.make(key("third"), &target("batch")).unwrap();
        assert!(reservations.make(key("second"), &target("web")).is_err());

        reservations.end(&key("first"));
        reservations.make(key("second"), &target("web")).unwrap();
    }
}
