use gcp_emulator::Policy;
use serde_json::json;

use crate::fixtures::{Compute, INSTANCES, vm, with};

#[tokio::test]
async fn a_policy_refuses_what_it_forbids_and_names_its_constraint() {
    let compute = Compute::start().await;
    let enabled = json!([{"key": "enable-guest-attributes", "value": "TRUE"}]);
    compute
        .change(INSTANCES, with(vm("a"), "metadata.items", enabled))
        .await;
    for (policy, method, constraint) in [
        (
            Policy::NoSerialPort,
            "serialPort",
            "constraints/compute.disableInstanceDataAccessApis",
        ),
        (
            Policy::NoGuestAttributes,
            "getGuestAttributes?queryPath=hostkeys/",
            "constraints/compute.disableGuestAttributesAccess",
        ),
    ] {
        let path = format!("{INSTANCES}/a/{method}");
        compute.get(&path).await.ok();
        compute.emulator.enforce_policy(policy);
        compute
            .get(&path)
            .await
            .assert_refused(412, "conditionNotMet", constraint);
    }

    compute.emulator.enforce_policy(Policy::NoExternalIp);
    compute.post(INSTANCES, vm("b")).await.assert_refused(
        412,
        "conditionNotMet",
        "constraints/compute.vmExternalIpAccess",
    );
    compute
        .change(INSTANCES, with(vm("b"), "networkInterfaces", json!([{}])))
        .await;
}
