//! Organisation policies.

use super::State;
use crate::Emulator;
use crate::server::ApiError;

/// An organisation policy, for [`Emulator::enforce_policy`].
///
/// A call that breaks one gets a 412 `conditionNotMet` whose message names the constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Policy {
    /// `constraints/compute.disableInstanceDataAccessApis`: serial port output cannot be read.
    NoSerialPort,
    /// `constraints/compute.disableGuestAttributesAccess`: guest attributes cannot be read, and
    /// guests publish none, whatever the metadata says.
    NoGuestAttributes,
    /// `constraints/compute.vmExternalIpAccess`: no VM is made with an external address.
    NoExternalIp,
}

impl Policy {
    fn constraint(self) -> &'static str {
        match self {
            Self::NoSerialPort => "disableInstanceDataAccessApis",
            Self::NoGuestAttributes => "disableGuestAttributesAccess",
            Self::NoExternalIp => "vmExternalIpAccess",
        }
    }
}

impl State {
    /// Refuses a call that `policy` forbids, if that is enforced.
    pub(super) fn check_policy(&self, policy: Policy, project: &str) -> Result<(), ApiError> {
        if self.policies.contains(&policy) {
            let constraint = policy.constraint();
            let message = format!(
                "Constraint constraints/compute.{constraint} violated for project {project}."
            );
            return Err(ApiError::new(412, "conditionNotMet", message));
        }
        Ok(())
    }
}

impl Emulator {
    /// Enforces an organisation policy in every project from now on. VMs keep the addresses that they have.
    pub fn enforce_policy(&self, policy: Policy) {
        let state = &mut self.shared.world().compute;
        state.policies.insert(policy);
        for (_, instance) in state.instances.iter() {
            state.show_metadata_to_guest(instance);
        }
    }
}
