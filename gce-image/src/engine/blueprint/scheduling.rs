//! The VM's `scheduling` and `reservationAffinity`.

use gcp_types::Input;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Job;
use crate::config::{Provisioning, RUN_SECONDS, Reservation, TerminationAction};

pub(super) fn body(job: &Job, has_local_ssd: bool) -> Value {
    let machine = &job.config.machine;
    let scheduling = &machine.scheduling;
    let is_legacy = scheduling.provisioning == Provisioning::Preemptible;
    let model = Some(&scheduling.provisioning)
        .filter(|model| !is_legacy && **model != Provisioning::Standard);
    let action = (!is_legacy).then(|| scheduling.termination_action());
    let stops = action == Some(TerminationAction::Stop);
    json!({
        "provisioningModel": model,
        "preemptible": is_legacy.then_some(true),
        "automaticRestart": scheduling.is_interruptible().then_some(false),
        "onHostMaintenance": machine.on_host_maintenance(),
        "maxRunDuration": {"seconds": (!is_legacy).then(|| run_seconds(job).to_string())},
        "instanceTerminationAction": action,
        "onInstanceStopAction": {"discardLocalSsd": (stops && has_local_ssd).then_some(true)},
        "nodeAffinities": scheduling.node_affinities,
    })
}

/// The clock stands still while the VM is stopped, so no limit takes a disk that is being imaged.
fn run_seconds(job: &Job) -> u64 {
    let chosen = job.config.machine.scheduling.run_limit.as_ref();
    let chosen = chosen
        .and_then(Input::get)
        .map(|limit| limit.get().as_secs());
    let left = job.ownership.expires().as_second() - Timestamp::now().as_second();
    let left = u64::try_from(left).unwrap_or_default();
    let seconds = chosen.map_or(left, |chosen| chosen.min(left));
    seconds.clamp(*RUN_SECONDS.start(), *RUN_SECONDS.end())
}

pub(super) fn reservation(reservation: &Reservation) -> Value {
    let (key, values) = reservation.selector.clone().unzip();
    json!({"consumeReservationType": reservation.kind, "key": key, "values": values})
}
