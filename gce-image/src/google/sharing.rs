//! Who holds a role on an image.

use gcp_types::internal::{ComputeRequest, Wait};
use gcp_types::{ErrorKind, Result};
use google_cloud_compute_v1::model::{Binding, Policy};
use reqwest::Method;
use serde_json::json;

use super::Compute;
use crate::Resource;

/// Under any lower version a policy's conditions are hidden, and lost when it is written back.
const POLICY_VERSION: i32 = 3;

/// An image's whole policy, seen through one role.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Holders<'a> {
    policy: Policy,
    role: &'a str,
}

impl Holders<'_> {
    /// A grant under a condition does not count as having the role.
    pub(crate) fn add(&mut self, principal: &str) {
        let (role, bindings) = (Some(self.role), &mut self.policy.bindings);
        let is_plain = |it: &Binding| it.role.as_deref() == role && it.condition.is_none();
        let mut members = bindings
            .iter()
            .filter(|it| is_plain(it))
            .flat_map(|it| &it.members);
        if members.any(|member| is_same(member, principal)) {
            return;
        }
        match bindings.iter_mut().find(|it| is_plain(it)) {
            Some(binding) => binding.members.push(principal.to_owned()),
            None => bindings.push(Binding::new().set_role(self.role).set_members([principal])),
        }
    }

    /// Grants under a condition go too.
    pub(crate) fn remove(&mut self, principal: &str) {
        self.policy.bindings.retain_mut(|binding| {
            if binding.role.as_deref() == Some(self.role) {
                binding.members.retain(|member| !is_same(member, principal));
            }
            !binding.members.is_empty()
        });
    }
}

/// Addresses and domains have no case, but a federated identity does.
fn is_same(member: &str, principal: &str) -> bool {
    member == principal
        || (!member.starts_with("principal") && member.eq_ignore_ascii_case(principal))
}

impl Compute {
    /// Reads, edits and writes under the policy's etag, and starts again if another got in between.
    pub(crate) async fn edit_holders(
        &self,
        image: &Resource,
        role: &str,
        edit: impl Fn(&mut Holders<'_>),
    ) -> Result<()> {
        let retry = self.cloud.retry();
        let mut wait = Wait::new("the policy to stay as it was read", retry.deadline())
            .pauses(retry.first_pause(), retry.longest_pause());
        let mut may_have_written = false;
        let error = loop {
            let seen = match self.policy(image).await {
                Ok(policy) => Holders { policy, role },
                Err(error) => break error,
            };
            let mut wanted = seen.clone();
            edit(&mut wanted);
            if wanted == seen {
                return Ok(());
            }
            let Err(error) = self.set_policy(image, wanted.policy).await else {
                return Ok(());
            };
            may_have_written |= error.outcome_is_unknown();
            // After a lost reply the other writer is this one, which the next read shows.
            if error.kind() != ErrorKind::Conflict || wait.pause().await.is_err() {
                break error;
            }
        };
        Err(match may_have_written {
            true => error.with_unknown_outcome(),
            false => error,
        })
    }

    async fn policy(&self, image: &Resource) -> Result<Policy> {
        let path = image.path();
        let request = ComputeRequest::get(format!("{path}/getIamPolicy"))
            .query("optionsRequestedPolicyVersion", POLICY_VERSION);
        let action = format!("reading the IAM policy of {path}");
        request.call(&self.cloud, &action).await
    }

    async fn set_policy(&self, image: &Resource, policy: Policy) -> Result<()> {
        let path = image.path();
        let request = ComputeRequest::new(Method::POST, format!("{path}/setIamPolicy"))
            .body(json!({"policy": policy.set_version(POLICY_VERSION)}));
        let action = format!("setting the IAM policy of {path}");
        request.call::<Policy>(&self.cloud, &action).await.map(drop)
    }
}
