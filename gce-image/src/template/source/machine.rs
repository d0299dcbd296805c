//! The VM's hardware, scheduling, identity and metadata.

use std::collections::BTreeMap;
use std::time::Duration;

use super::options::Options;
use crate::config::metadata_from_file;
use crate::{
    Accelerator, Machine, NodeAffinity, Provisioning, Reservation, Scheduling, ServiceAccount,
    ShieldedVm, StartupScript,
};

const FILES: &str = "metadata_files";

pub(super) fn read(options: &mut Options<'_, '_>) -> Machine {
    let account = service_account(options);
    let scopes = options.list("scopes");
    let has_scopes = account.is_some() && !scopes.is_empty();
    Machine::builder()
        .machine_type(options.text_or("machine_type", "e2-standard-2"))
        .maybe_name(options.text("instance_name"))
        .maybe_min_cpu_platform(options.text("min_cpu_platform"))
        .nested_virtualization(options.flag("enable_nested_virtualization"))
        .maybe_accelerator(accelerator(options))
        .shielded(shielded(options))
        .scheduling(scheduling(options))
        .metadata(metadata(options))
        .resource_manager_tags(options.map("resource_manager_tags"))
        .labels(options.map("labels"))
        .service_account(account.unwrap_or_else(ServiceAccount::none))
        .maybe_scopes(has_scopes.then_some(scopes))
        .build()
}

pub(super) fn startup_script(options: &mut Options<'_, '_>) -> StartupScript {
    let text = options.text_file("startup_script_file", |text| Ok(text.to_owned()));
    // In Packer, a metadata file wins even over this one.
    let files = options.shown.get(FILES);
    let is_replaced = files.is_some_and(|files| files.get(StartupScript::KEY).is_some());
    let script = text.filter(|_| !is_replaced).map(StartupScript::text);
    let is_wrapped = options.choice("wrap_startup_script");
    let script = script
        .unwrap_or_default()
        .wrapped(is_wrapped.unwrap_or(true));
    // Packer never waits on Windows, so only a template that asks in so many words does here.
    script.awaited_on_windows(is_wrapped == Some(true))
}

/// The files are read now, so that what a policy has seen of them is what the VM gets.
fn metadata(options: &mut Options<'_, '_>) -> BTreeMap<String, String> {
    let mut items = options.map("metadata");
    for (key, file) in options.map(FILES) {
        let value = options.read(FILES, &file, |bytes| metadata_from_file(&key, bytes));
        items.extend(value.map(|value| (key, value)));
    }
    items
}

fn service_account(options: &mut Options<'_, '_>) -> Option<ServiceAccount> {
    const DISABLE: &str = "disable_default_service_account";
    let is_disabled = options.flag(DISABLE);
    let Some(email) = options.text("service_account_email") else {
        let has_default = !is_disabled && !options.settings.host.is_restricted();
        return has_default.then(ServiceAccount::default);
    };
    if is_disabled {
        let message = "it does not go with service_account_email";
        options.settings.invalid(DISABLE, message);
    }
    Some(match email.as_str() {
        "default" => ServiceAccount::default(),
        _ => email.into(),
    })
}

fn accelerator(options: &mut Options<'_, '_>) -> Option<Accelerator> {
    let kind = options.text("accelerator_type");
    let count = options.number("accelerator_count")?;
    if !options.settings.has("accelerator_type") {
        options.missing("accelerator_count", "it needs accelerator_type");
    }
    Some(Accelerator::new(kind?, count))
}

/// Packer sends only the flags that are true, so `false` leaves Compute Engine's default.
fn shielded(options: &mut Options<'_, '_>) -> ShieldedVm {
    let monitors = options.flag("enable_integrity_monitoring");
    ShieldedVm::builder()
        .maybe_secure_boot(options.flag("enable_secure_boot").then_some(true))
        .maybe_vtpm(options.choice("enable_vtpm").filter(|on| *on || monitors))
        .maybe_integrity_monitoring(monitors.then_some(true))
        .build()
}

fn scheduling(options: &mut Options<'_, '_>) -> Scheduling {
    let is_preemptible = options.flag("preemptible");
    let run_limit = options.number("max_run_duration_in_seconds");
    // Packer checks the action, but sends it only with a limit.
    let is_action = |word: &str| ["STOP", "DELETE"].contains(&word.to_uppercase().as_str());
    let action = options.text("instance_termination_action");
    let action = action.filter(|word| run_limit.is_some() || !is_action(word));
    Scheduling::builder()
        .maybe_provisioning(is_preemptible.then_some(Provisioning::Preemptible))
        .maybe_on_host_maintenance(options.text("on_host_maintenance"))
        .maybe_run_limit(run_limit.map(Duration::from_secs))
        .maybe_termination_action(action)
        .node_affinities(options.blocks("node_affinity", node_affinity))
        .maybe_reservation(options.block("reservation_affinity", reservation))
        .build()
}

fn node_affinity(options: &mut Options<'_, '_>) -> Option<NodeAffinity> {
    let key = options.text("key").unwrap_or_default();
    let operator = options.text("operator").unwrap_or_default();
    Some(NodeAffinity::new(key, operator, options.list("values")))
}

fn reservation(options: &mut Options<'_, '_>) -> Option<Reservation> {
    const KIND: &str = "consume_reservation_type";
    let (kind, key) = (options.text(KIND), options.text("key"));
    let values = options.list("values");
    let reservation = match kind.as_deref().map(str::to_uppercase).as_deref() {
        Some("SPECIFIC_RESERVATION") => {
            return Some(Reservation::specific(key.unwrap_or_default(), values));
        }
        Some("NO_RESERVATION") => Some(Reservation::none()),
        Some("ANY_RESERVATION") => Some(Reservation::any()),
        None => None,
        Some(other) => {
            let known = "NO_RESERVATION, ANY_RESERVATION or SPECIFIC_RESERVATION";
            options
                .settings
                .invalid(KIND, format!("{other:?} is not {known}"));
            return None;
        }
    };
    if key.is_some() || !values.is_empty() {
        let message = "only SPECIFIC_RESERVATION takes a key and values";
        options.settings.invalid(KIND, message);
    }
    reservation
}
