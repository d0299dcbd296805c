//! A key has no labels, so its comment says which build it belongs to.

use aws_lc_rs::digest::{SHA256, digest};
use gcloud_sdk::google::cloud::oslogin::common::SshPublicKey;
use gcp_comm::PublicKey;
use gcp_types::ProjectId;
use jiff::Timestamp;

use crate::Resource;
use crate::ownership::Ownership;

const MARK: &str = "gce-image";

/// A key that a build has imported, or is about to.
#[derive(Clone, Debug)]
pub(crate) struct OurKey {
    pub(crate) resource: Resource,
    pub(crate) owner: String,
    pub(crate) build_id: String,
    pub(crate) created: Timestamp,
    pub(crate) expires: Timestamp,
    pub(super) account: String,
    /// `TYPE BASE64`.
    key: String,
}

impl OurKey {
    pub(crate) fn new(
        account: &str,
        key: &PublicKey,
        project: &ProjectId,
        ownership: &Ownership,
        expires: Timestamp,
    ) -> gcp_types::Result<Self> {
        let build_id = ownership.id().to_string();
        let mut ours = Self {
            resource: Resource::login_key(project, &format!("{MARK}-{build_id}").parse()?),
            owner: ownership.owner().to_owned(),
            build_id,
            created: Timestamp::now(),
            expires,
            account: account.to_owned(),
            key: key.to_string(),
        };
        // Stands for the fingerprint until the profile has been seen.
        let hash = digest(&SHA256, ours.line().as_bytes());
        let hash: String = hash.as_ref().iter().map(|b| format!("{b:02x}")).collect();
        ours.resource.place_in_profile(account, &hash);
        Ok(ours)
    }

    /// `None` for a key that no build made.
    pub(super) fn read(account: &str, fingerprint: &str, stored: &SshPublicKey) -> Option<Self> {
        let words: Vec<_> = stored.key.split_whitespace().collect();
        let [kind, data, MARK, fields @ ..] = words.as_slice() else {
            return None;
        };
        let field = |name: &str| fields.iter().find_map(|field| field.strip_prefix(name));
        let build_id = field("build=")?.to_owned();
        let name = format!("{MARK}-{build_id}").parse().ok()?;
        let mut resource = Resource::login_key(&field("project=")?.parse().ok()?, &name);
        resource.place_in_profile(account, fingerprint);
        // Zero is no expiry, which somebody must have chosen by hand.
        let expiry = Some(stored.expiration_time_usec).filter(|expiry| *expiry > 0)?;
        Some(Self {
            resource,
            owner: field("owner=")?.to_owned(),
            build_id,
            created: Timestamp::from_second(field("created=")?.parse().ok()?).ok()?,
            expires: Timestamp::from_microsecond(expiry).ok()?,
            account: account.to_owned(),
            key: format!("{kind} {data}"),
        })
    }

    pub(super) fn line(&self) -> String {
        let Self {
            key,
            owner,
            build_id,
            ..
        } = self;
        let (project, created) = (self.resource.project(), self.created.as_second());
        format!("{key} {MARK} project={project} owner={owner} build={build_id} created={created}")
    }

    pub(super) fn is_entry(&self, stored: &SshPublicKey) -> bool {
        // Two builds may share a key of the caller's, and each has an entry of its own.
        // So have a build's VM and its test VM.
        Self::read(&self.account, "", stored).is_some_and(|other| {
            other.build_id == self.build_id
                && other.key == self.key
                && other.created.as_second() == self.created.as_second()
        })
    }
}
