//! Shielded and Confidential VMs.

use serde_json::{Value, json};

use crate::compute::catalog::MachineType;
use crate::compute::errors::{bad_request, invalid};
use crate::compute::rules::has_feature;
use crate::compute::stamps::overlay;
use crate::server::ApiError;

/// The VM's field `shieldedInstanceConfig`.
pub(super) fn shielded_config(requested: &Value, boot_disk: &Value) -> Result<Value, ApiError> {
    if !has_feature(boot_disk, "UEFI_COMPATIBLE") {
        if requested
            .as_object()
            .is_some_and(|flags| flags.values().any(|flag| flag == true))
        {
            return Err(bad_request(
                "Shielded VM Config can only be set when using a UEFI-compatible disk.",
            ));
        }
        return Ok(Value::Null);
    }
    let mut config =
        json!({"enableSecureBoot": false, "enableVtpm": true, "enableIntegrityMonitoring": true});
    overlay(&mut config, requested.clone());
    Ok(config)
}

/// Checks `confidentialInstanceConfig` of a VM that has its defaults.
pub(super) fn check_confidential(vm: &Value, machine: &MachineType) -> Result<(), ApiError> {
    let config = &vm["confidentialInstanceConfig"];
    let technology = match config["confidentialInstanceType"].as_str() {
        Some(named) if !named.ends_with("UNSPECIFIED") => named,
        _ if config["enableConfidentialCompute"] == true => "SEV",
        _ => return Ok(()),
    };
    let (series, migrating_series): (&[&str], &[&str]) = match technology {
        "SEV" => (&["c2d", "c3d", "n2d"], &["c3d", "n2d"]),
        "SEV_SNP" => (&["n2d"], &[]),
        "TDX" => (&["a3", "c3"], &[]),
        other => {
            return Err(ApiError::unimplemented(format!(
                "Confidential VMs of type {other}"
            )));
        }
    };
    let feature = format!("{technology}_CAPABLE");
    let rule = if !series.contains(&machine.series()) {
        format!(
            "It needs a machine type of the series {}, not {}.",
            series.join(" or "),
            machine.name
        )
    } else if !has_feature(&vm["disks"][0], &feature) {
        format!("The boot disk must have the guest OS feature {feature}.")
    } else if vm["scheduling"]["onHostMaintenance"] == "MIGRATE"
        && !migrating_series.contains(&machine.series())
    {
        "It does not support live migration: onHostMaintenance must be TERMINATE.".to_owned()
    } else {
        return Ok(());
    };
    Err(invalid(
        "resource.confidentialInstanceConfig",
        technology,
        rule,
    ))
}
