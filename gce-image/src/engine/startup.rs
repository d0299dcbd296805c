//! The guest's start.

use gcp_types::Result;

use super::launch::RunningVm;
use super::login::GuestLogin;
use super::preflight::Findings;
use super::{Connection, Job};

impl Job {
    /// Waits until the guest is ready for the steps. A build with no communicator gets `None`.
    pub(super) async fn reach_guest(
        &self,
        vm: &RunningVm,
        _findings: &Findings,
        login: &GuestLogin,
    ) -> Result<Option<Connection>> {
        self.connect(vm, login).await
    }
}
