//! A token in a registry's header.
//!
//! It is part of the pool, so the JSON of a spec, a plan or a pool holds it. Nothing else may.

use gcp_emulator::{Fault, Guest};
use gke_nodepool::{
    Allow, Claim, ContainerdConfig, DesiredPool, Fleet, NodeConfig, NodePoolSpec, NodePools,
    Registry, RegistryHost, Tenant,
};
use serde_json::{Value, json};

use crate::transcript::{note, note_error};
use crate::{secret, start};

const UPDATE: &str = "container.nodePools.update";

fn spec(token: &str) -> NodePoolSpec {
    let host = RegistryHost::builder()
        .host("https://mirror.example.com")
        .headers([("Authorization", [secret(token)])]);
    let registry = Registry::new("docker.io", [host.build()]);
    let containerd = ContainerdConfig::builder().registries([registry]).build();
    let spec = NodePoolSpec::builder()
        .project("demo-project")
        .location("us-central1-a")
        .cluster("demo")
        .name("web")
        .config(NodeConfig::builder().containerd_config(containerd).build());
    spec.build().unwrap()
}

/// Without the members that carry a plan or its steps.
fn without(members: &[&str], mut json: Value) -> Value {
    let object = json.as_object_mut().unwrap();
    object.retain(|key, _| !members.contains(&key.as_str()));
    json
}

pub(crate) async fn with_a_registry_token() {
    let (emulator, cloud) = start(Guest::Recorder).await;
    let pools = NodePools::new(&cloud);
    let failure = Fault::fail_operation(UPDATE, "INTERNAL_ERROR");
    emulator.inject(failure).unwrap();
    for (token, allow, passes) in [
        ("created", Allow::KeepNodes, true),
        ("not-allowed", Allow::KeepNodes, false),
        ("failed", Allow::RecreateNodes, false),
        ("changed", Allow::RecreateNodes, true),
    ] {
        let plan = pools.plan(&spec(token)).await.unwrap();
        note(format_args!("{plan} {plan:?}"));
        let mut running = pools.apply(plan, allow).start();
        while let Some(event) = running.next_event().await {
            note(format_args!("{event} {event:?} {}", json!(event)));
        }
        let result = running.finish().await;
        note(format_args!("{result:?}"));
        assert_eq!(result.is_ok(), passes, "{token}");
        if let Err(error) = result {
            let json = without(&["steps", "inProgress"], json!(error));
            note(format_args!("{error:#} {:?} {json}", error.steps()));
            note_error(error.error());
        }
    }

    let refusal = Fault::refuse(UPDATE, 403, "forbidden").always();
    emulator.inject(refusal).unwrap();
    let (fleet, mut updates) = Fleet::builder().start().unwrap();
    let tenant = Tenant::with_any_project(&cloud);
    // The change is held at first, and then sent and refused.
    for may_disrupt in [false, true] {
        let desired = DesiredPool::builder(spec("wanted")).allow(Allow::RecreateNodes);
        let desired = desired.disrupt_on_adoption(may_disrupt).build();
        let pass = pools.reconcile(&desired, None).await;
        assert!(pass.error().is_some() && pass.plan().is_some());
        let json = without(&["plan"], json!(pass));
        note(format_args!(
            "{desired:?} {} {pass:?} {json}",
            pass.status()
        ));

        let claim = Claim::new("web", &tenant, desired);
        note(format_args!("{claim:?}"));
        fleet.set(claim).unwrap();
        let update = updates.next_update().await.unwrap();
        let json = without(&["plan"], json!(update));
        note(format_args!("{fleet:?} {update} {update:?} {json}"));
    }
    fleet.shutdown().await;
}
