//! How a build reaches its VM.

use gce_image::{Build, Shell};
use gcp_emulator::Emulator;

use crate::folder::in_folder;
use crate::pages;
use crate::support::{CERTIFICATE, KEY, assert_holds, bake, bodies, config, recorder, vms};

const IMPORT_KEY: &str = "oslogin.users.importSshPublicKey";

fn was_called(emulator: &Emulator, method: &str) -> bool {
    !bodies(emulator, method).is_empty()
}

#[tokio::test]
async fn a_private_build_goes_through_iap_and_os_login() {
    let emulator = recorder().await;
    bake(&emulator, pages::access::private_build().await.unwrap()).await;
    assert!(vms(&emulator)[0]["networkInterfaces"][0]["accessConfigs"][0].is_null());
    assert!(was_called(&emulator, "iap.connect") && was_called(&emulator, IMPORT_KEY));
}

#[tokio::test]
async fn a_private_windows_build_goes_through_iap() {
    let emulator = recorder().await;
    let config = pages::access::private_windows_build().await;
    bake(&emulator, config.unwrap()).await;
    assert!(was_called(&emulator, "iap.connect"));
    assert!(was_called(
        &emulator,
        "compute.instances.getGuestAttributes"
    ));
}

#[tokio::test]
async fn an_os_login_key_lasts_two_hours() {
    let emulator = recorder().await;
    let hours_from_now = |hours: u64| {
        let now = std::time::UNIX_EPOCH.elapsed().unwrap();
        (now.as_secs() + hours * 3600) * 1_000_000
    };
    bake(&emulator, pages::os_login::config().await.unwrap()).await;
    let expiry = bodies(&emulator, IMPORT_KEY)[0]["expirationTimeUsec"].to_string();
    let expiry: u64 = expiry.trim_matches('"').parse().unwrap();
    assert!((hours_from_now(1)..hours_from_now(3)).contains(&expiry));
}

/// The emulator's guests trust no authority, so the refusal shows what was offered.
#[test]
fn a_build_offers_the_certificate_in_the_home_folder() {
    let files = [
        (".ssh/id_ed25519", KEY),
        (".ssh/id_ed25519-cert.pub", CERTIFICATE),
    ];
    in_folder(&files, async {
        let emulator = recorder().await;
        let access = pages::access::with_certificate().await.unwrap();
        let config = config!().access(access).provision(Shell::inline(["id"]));
        let build = Build::start(&emulator.cloud(), config.build().unwrap());
        let refusal = format!("{:#}", build.finish().await.unwrap_err());
        assert_holds(&refusal, &[r#""ada" with the certificate "samples""#]);
    });
}
