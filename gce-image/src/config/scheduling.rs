//! Where the VM runs, on what terms, and for how long.

use std::ops::RangeInclusive;

use gcp_types::internal::{Validate, open_enum};
use gcp_types::{DiagnosticCode, Diagnostics, GoDuration, Input, NodeAffinity};

use super::texts;
use super::words::{check_among, check_form, upper_case};

/// The run limits that Compute Engine takes: 30 seconds to 120 days.
pub(crate) const RUN_SECONDS: RangeInclusive<u64> = 30..=120 * 24 * 3600;

const RESERVATION_NAME_KEY: &str = "compute.googleapis.com/reservation-name";

open_enum! {
    /// The terms on which the VM runs.
    pub enum Provisioning {
        /// It runs until the build stops it.
        Standard = "STANDARD",
        /// It costs less, and Google may take it away at any time.
        Spot = "SPOT",
        /// Spot's forerunner, which ends within 24 hours and takes no run limit.
        Preemptible = "PREEMPTIBLE",
    }
}

open_enum! {
    /// What happens to the VM when its host needs maintenance.
    pub enum HostMaintenance {
        /// It moves to another host and keeps running.
        Migrate = "MIGRATE",
        /// It stops.
        Terminate = "TERMINATE",
    }
}

open_enum! {
    /// What happens to the VM at its run limit, and to a Spot VM when it is preempted.
    pub enum TerminationAction {
        /// It stops, and its disks stay.
        Stop = "STOP",
        /// It is deleted with its temporary disks.
        Delete = "DELETE",
    }
}

/// Where the VM runs, on what terms, and for how long.
#[derive(Clone, Debug, bon::Builder)]
pub struct Scheduling {
    /// Standard, which is the default, Spot or preemptible.
    #[builder(default = Provisioning::Standard, with = |word: impl Into<Provisioning>| upper_case(word))]
    pub(crate) provisioning: Provisioning,
    /// How often a preempted build starts again on a new VM. The default is never.
    #[builder(default)]
    pub(super) preemption_retries: u32,
    /// The default is to migrate, unless the VM cannot: one that is Spot, preemptible,
    /// confidential or has GPUs terminates.
    #[builder(with = |word: impl Into<HostMaintenance>| upper_case(word))]
    pub(super) on_host_maintenance: Option<HostMaintenance>,
    /// How long the VM may run, from 30 seconds to 120 days. A build that is still using it then
    /// fails; imaging does not count. The time until the build's deadline is the default, and
    /// caps a longer limit.
    #[builder(into)]
    pub(crate) run_limit: Option<Input<GoDuration>>,
    /// The default is to stop at a `run_limit`, and otherwise to delete.
    #[builder(with = |word: impl Into<TerminationAction>| upper_case(word))]
    termination_action: Option<TerminationAction>,
    /// Rules for which sole-tenant nodes may run the VM.
    #[builder(default, with = FromIterator::from_iter)]
    pub(crate) node_affinities: Vec<NodeAffinity>,
    /// Which reserved capacity the VM may use. Compute Engine's default is any that matches.
    pub(crate) reservation: Option<Reservation>,
}

impl Scheduling {
    pub(crate) fn is_interruptible(&self) -> bool {
        matches!(
            self.provisioning,
            Provisioning::Spot | Provisioning::Preemptible
        )
    }

    pub(crate) fn termination_action(&self) -> TerminationAction {
        match (&self.termination_action, &self.run_limit) {
            (Some(action), _) => action.clone(),
            (None, Some(_)) => TerminationAction::Stop,
            (None, None) => TerminationAction::Delete,
        }
    }

    fn check_run_limit(&self, problems: &mut Diagnostics) {
        problems.check("run_limit", &self.run_limit);
        if let Some(limit) = self.run_limit.as_ref().and_then(Input::get)
            && !RUN_SECONDS.contains(&limit.get().as_secs())
        {
            let message = format!("a run limit is between 30 seconds and 120 days, not {limit}");
            problems.invalid("run_limit", message);
        }
        let (action, known) = (self.termination_action.as_ref(), TerminationAction::KNOWN);
        check_among("termination_action", action, known, problems);
        for (path, is_set) in [
            ("run_limit", self.run_limit.is_some()),
            ("termination_action", action.is_some()),
        ] {
            if is_set && self.provisioning == Provisioning::Preemptible {
                problems.invalid(path, "a preemptible VM takes none; use Spot");
            }
        }
    }
}

impl Default for Scheduling {
    fn default() -> Self {
        Self::builder().build()
    }
}

impl Validate for Scheduling {
    fn validate(&self, problems: &mut Diagnostics) {
        check_form("provisioning", Some(&self.provisioning), problems);
        if self.preemption_retries > 0 && !self.is_interruptible() {
            let message = "only a Spot or preemptible VM is ever preempted";
            problems.invalid("preemption_retries", message);
        }
        let (maintenance, known) = (self.on_host_maintenance.as_ref(), HostMaintenance::KNOWN);
        check_among("on_host_maintenance", maintenance, known, problems);
        self.check_run_limit(problems);
        problems.check("node_affinities", &self.node_affinities);
        problems.check("reservation", &self.reservation);
        let is_specific = |reservation: &Reservation| reservation.selector.is_some();
        if self.is_interruptible() && self.reservation.as_ref().is_some_and(is_specific) {
            let message = "a Spot or preemptible VM cannot use a reservation";
            problems.invalid("reservation", message);
        }
    }
}

/// Which reserved capacity a VM may use.
#[derive(Clone, Debug)]
pub struct Reservation {
    pub(crate) kind: &'static str,
    /// A label's key and its values.
    pub(crate) selector: Option<(String, Vec<String>)>,
}

impl Reservation {
    /// None, which leaves reservations to the VMs that they were made for.
    pub fn none() -> Self {
        Self {
            kind: "NO_RESERVATION",
            selector: None,
        }
    }

    /// Any reservation that matches the VM.
    pub fn any() -> Self {
        Self {
            kind: "ANY_RESERVATION",
            selector: None,
        }
    }

    /// The reservation of this name, or `projects/P/reservations/NAME` for a shared one.
    pub fn named(name: impl Into<String>) -> Self {
        Self::specific(RESERVATION_NAME_KEY, [name])
    }

    /// A reservation whose label `key` has one of `values`.
    pub fn specific(
        key: impl Into<String>,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            kind: "SPECIFIC_RESERVATION",
            selector: Some((key.into(), texts(values))),
        }
    }
}

impl Validate for Reservation {
    fn validate(&self, problems: &mut Diagnostics) {
        let Some((key, values)) = &self.selector else {
            return;
        };
        if key.is_empty() {
            problems.error("key", DiagnosticCode::MissingValue, "name a label");
        }
        if values.is_empty() || values.iter().any(String::is_empty) {
            let message = "give at least one value, and no empty one";
            problems.error("values", DiagnosticCode::MissingValue, message);
        }
    }
}
