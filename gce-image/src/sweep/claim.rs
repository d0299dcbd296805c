//! What a resource's labels say, and whether a sweep may take it.

use gcp_types::Labels;
use jiff::Timestamp;

use super::Sweep;
use crate::google::Item;
use crate::google::os_login::OurKey;
use crate::ownership::{BUILD_LABEL, EXPIRES_LABEL, KEPT_LABEL, OWNER_LABEL};

/// A build's claim on something temporary.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Claim {
    pub(super) owner: String,
    pub(super) build_id: String,
    pub(super) created: Option<Timestamp>,
    pub(super) expires: Timestamp,
}

impl Claim {
    /// `None` for what is kept or published, and for labels that no build would write.
    pub(super) fn on(item: &Item) -> Option<Self> {
        // A verified image joins its family a moment before it loses its expiry.
        Self::read(&item.labels, item.created).filter(|_| !item.is_published)
    }

    pub(super) fn on_key(key: &OurKey) -> Option<Self> {
        is_build_id(&key.build_id).then(|| Self {
            owner: key.owner.clone(),
            build_id: key.build_id.clone(),
            created: Some(key.created),
            expires: key.expires,
        })
    }

    fn read(labels: &Labels, created: Option<Timestamp>) -> Option<Self> {
        let is_number = |text: &&str| text.bytes().all(|byte| byte.is_ascii_digit());
        let expires = labels.get(EXPIRES_LABEL).filter(is_number)?;
        let claim = Self {
            owner: labels.get(OWNER_LABEL)?.to_owned(),
            build_id: labels
                .get(BUILD_LABEL)
                .filter(|id| is_build_id(id))?
                .to_owned(),
            created,
            expires: Timestamp::from_second(expires.parse().ok()?).ok()?,
        };
        labels.get(KEPT_LABEL).is_none().then_some(claim)
    }

    pub(super) fn is_due(&self, sweep: &Sweep, now: Timestamp) -> bool {
        let is_stale = match sweep.older_than {
            None => sweep.build_id.is_some() || self.expires <= now,
            Some(age) => (self.created.zip(now.checked_sub(age).ok()))
                .is_some_and(|(created, latest)| created <= latest),
        };
        is_stale
            && (sweep.owner.as_ref()).is_none_or(|owner| *owner == self.owner)
            && (sweep.build_id.as_ref()).is_none_or(|id| *id == self.build_id)
    }
}

pub(super) fn is_build_id(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::ownership::{BuildId, Ownership};

    #[test]
    fn only_what_a_build_labels_as_temporary_is_claimed() {
        let ownership = Ownership::new(BuildId::random(), "ci".into(), Duration::from_secs(60));
        let temporary = ownership.temporary(&Labels::new());
        let claim = Claim::read(&temporary, None).unwrap();
        assert_eq!(claim.build_id, ownership.id().as_str());
        assert_eq!((&*claim.owner, claim.expires), ("ci", ownership.expires()));

        assert_eq!(Claim::read(&ownership.lasting(&Labels::new()), None), None);
        assert_eq!(Claim::read(&ownership.kept(&temporary, "why"), None), None);
        for (key, value) in [
            (KEPT_LABEL, ""),
            (BUILD_LABEL, "nightly"),
            (EXPIRES_LABEL, ""),
            (EXPIRES_LABEL, "-1"),
            (EXPIRES_LABEL, "never"),
            (EXPIRES_LABEL, "99999999999999999"),
        ] {
            let mut labels = temporary.clone();
            labels.insert(key, value);
            assert_eq!(Claim::read(&labels, None), None, "{key}={value}");
        }
    }
}
