//! The cache, its keys and checkpoints.

use gce_image::{Cache, Step};
use gcp_emulator::Emulator;

use crate::folder::in_folder;
use crate::pages;
use crate::steps::PLAYBOOK;
use crate::support::{assert_holds, bake, config, images, recorder, sent_to_vm, vms};

async fn is_reused(emulator: &Emulator, step: impl Into<Step>) -> bool {
    let config = config!().cache(Cache::default()).provision(step);
    let outcome = bake(emulator, config.build().unwrap()).await;
    outcome.reuse().is_some()
}

#[tokio::test]
async fn a_second_build_needs_no_vm() {
    let emulator = recorder().await;
    for name in ["web-1", "web-2"] {
        pages::cache::bake(&emulator.cloud(), name).await.unwrap();
        assert!(images(&emulator).contains(&name.to_owned()));
    }
    assert_eq!(vms(&emulator).len(), 1);
}

#[tokio::test]
async fn a_new_release_starts_at_the_checkpoint() {
    let emulator = recorder().await;
    for release in [42, 43] {
        bake(&emulator, pages::checkpoints::config(release).unwrap()).await;
    }
    assert_holds(&sent_to_vm(&emulator, 0), &["nginx", "release 42"]);
    let second = sent_to_vm(&emulator, 1);
    assert!(second.contains("release 43") && !second.contains("nginx"));
}

#[tokio::test]
async fn a_named_text_decides_whether_a_step_runs() {
    let emulator = recorder().await;
    for (release, reused) in [("1.4.2", false), ("1.4.2", true), ("1.4.3", false)] {
        let step = pages::cache_keys::fetch(release);
        assert_eq!(is_reused(&emulator, step).await, reused, "{release}");
    }
}

#[tokio::test]
async fn a_provisioner_of_ones_own_is_cached_by_its_inputs() {
    let emulator = recorder().await;
    for (zone, reused) in [("UTC", false), ("UTC", true), ("CET", false)] {
        let step = pages::cache_keys::SetTimeZone(zone.into());
        assert_eq!(is_reused(&emulator, step).await, reused, "{zone}");
    }
    assert_holds(&sent_to_vm(&emulator, 1), &["set-timezone", "CET"]);
}

mod interop {
    use super::*;

    #[test]
    #[ignore = "needs Ansible: run scripts/interop"]
    fn a_named_folder_decides_whether_ansible_runs() {
        in_folder(&[("ansible/site.yml", PLAYBOOK)], async {
            let emulator = recorder().await;
            for (notes, reused) in [("old", false), ("old", true), ("new", false)] {
                std::fs::write("ansible/notes", notes).unwrap();
                let step = pages::cache_keys::configure();
                assert_eq!(is_reused(&emulator, step).await, reused, "{notes}");
            }
            assert_holds(&sent_to_vm(&emulator, 1), &["log-in"]);
        });
    }
}
