//! gcloud looks at what the libraries made.

use gce_image::{Build, ImageConfig, Source};
use gcp_emulator::{DEMO_PROJECT, DEMO_ZONE, Emulator, Guest};
use gke_nodepool::{Allow, NodeConfig, NodePoolSpec, NodePools};
use serde_json::Value;

async fn gcloud(emulator: &Emulator, arguments: &str) -> Value {
    let endpoint = emulator.endpoint();
    let output = tokio::process::Command::new("gcloud")
        .args(arguments.split(' '))
        .args(["--format", "json", "--project", DEMO_PROJECT])
        .env("CLOUDSDK_AUTH_ACCESS_TOKEN", "any")
        .env(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE",
            format!("{endpoint}/compute/v1/"),
        )
        .env(
            "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER",
            format!("{endpoint}/"),
        )
        .output()
        .await
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs gcloud: run scripts/interop"]
async fn gcloud_lists_the_image_and_describes_the_pool() {
    let emulator = Emulator::builder()
        .guest(Guest::Recorder)
        .start()
        .await
        .unwrap();
    let config = ImageConfig::builder()
        .project(DEMO_PROJECT)
        .zone(DEMO_ZONE)
        .source(Source::family("debian-12"))
        .image_name("web-1")
        .image_family("web")
        .build()
        .unwrap();
    Build::start(&emulator.cloud(), config)
        .finish()
        .await
        .unwrap();
    let spec = NodePoolSpec::builder()
        .project(DEMO_PROJECT)
        .location(DEMO_ZONE)
        .cluster("demo")
        .name("web")
        .config(NodeConfig::builder().machine_type("e2-standard-4").build())
        .build()
        .unwrap();
    let pools = NodePools::new(&emulator.cloud());
    pools
        .apply(pools.plan(&spec).await.unwrap(), Allow::KeepNodes)
        .await
        .unwrap();

    let images = gcloud(&emulator, "compute images list --no-standard-images").await;
    let pool = gcloud(
        &emulator,
        "container node-pools describe web --cluster demo --location us-central1-a",
    )
    .await;

    let [image] = images.as_array().unwrap().as_slice() else {
        panic!("{images}")
    };
    assert_eq!(
        [&image["name"], &image["family"], &image["status"]],
        ["web-1", "web", "READY"]
    );
    assert_eq!(
        [&pool["config"]["machineType"], &pool["status"]],
        ["e2-standard-4", "RUNNING"]
    );
}
