//! Bakes an image on a private Shielded VM, on an embedded emulator: no external address, no key
//! in metadata, a host key that must be the published one, and disk and image under a KMS key.
#![allow(clippy::print_stdout, clippy::print_stderr)]

use gce_image::{
    Access, BootDisk, Build, EncryptionKey, HostKeyCheck, ImageConfig, ImageOptions, Machine,
    Network, Route, Shell, ShieldedVm, Source,
};
use gcp_emulator::{Emulator, Policy};

const KEY: &str = "projects/demo-project/locations/us-central1/keyRings/images/cryptoKeys/web";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let emulator = Emulator::start().await?;
    emulator.enforce_policy(Policy::NoExternalIp);
    let cloud = emulator.cloud(); // For Google Cloud: `Cloud::from_env().await?`

    let shielded = ShieldedVm::builder()
        .secure_boot(true)
        .vtpm(true)
        .integrity_monitoring(true)
        .build();
    let access = Access::builder()
        .route(Route::iap())
        .os_login(true)
        .host_keys(HostKeyCheck::RequirePublished)
        .remove_user(true)
        .build();
    let key = EncryptionKey::kms(KEY);
    let config = ImageConfig::builder()
        .project("demo-project")
        .zone("us-central1-a")
        .source(Source::family("debian-12"))
        .machine(Machine::builder().shielded(shielded).build())
        .boot_disk(BootDisk::builder().encryption_key(key.clone()).build())
        .network(Network::builder().external_ip(false).build())
        .access(access)
        .image_name("hardened-1")
        .image_options(ImageOptions::builder().encryption_key(key).build())
        .provision(Shell::inline([
            "echo 'kernel.kptr_restrict = 2' | sudo tee /etc/sysctl.d/90-hardening.conf",
        ]))
        .build()?;

    let mut build = Build::start(&cloud, config);
    while let Some(event) = build.next_event().await {
        eprintln!("{event}");
    }
    println!("Baked {}", build.finish().await?);
    Ok(())
}
