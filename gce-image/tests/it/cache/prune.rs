//! Old checkpoints go by pruning, and by nothing else.

use std::time::Duration;

use gce_image::{Prune, Sweep, SweepStatus};
use gcp_emulator::{Emulator, Fault};

use super::{age, checkpoint_names, in_two_parts};
use crate::support::{IMAGE_PATH, assert_refuses_another_version, cloud, recorder, remains, run};

async fn with_a_checkpoint() -> (Emulator, String) {
    let emulator = recorder().await;
    run(&emulator, in_two_parts("web-1", "true"))
        .await
        .outcome();
    let checkpoint = checkpoint_names(&emulator).remove(0);
    (emulator, checkpoint)
}

fn prune(owner: Option<&str>) -> Prune {
    let prune = Prune::builder().project("demo-project");
    prune.maybe_owner(owner).build().unwrap()
}

#[tokio::test]
async fn only_old_checkpoints_of_the_owner_are_taken() {
    let (emulator, checkpoint) = with_a_checkpoint().await;
    let cloud = cloud(&emulator);
    let young = prune(None).delete(&cloud).await.unwrap();
    assert_eq!(young.to_string(), "Found nothing to prune");

    age(&emulator, &checkpoint, 8).await;
    age(&emulator, "web-1", 8).await;
    assert_eq!(
        prune(Some("them"))
            .delete(&cloud)
            .await
            .unwrap()
            .checkpoints(),
        []
    );
    let found = prune(None).find(&cloud).await.unwrap().to_string();
    assert!(
        found.starts_with(&format!("Found checkpoint {checkpoint} (192h")),
        "{found}"
    );
    assert_eq!(remains(&emulator).len(), 2);

    let report = prune(Some("default")).delete(&cloud).await.unwrap();
    assert!(report.is_complete());
    assert_refuses_another_version(&report);
    assert_eq!(report.checkpoints()[0].status(), SweepStatus::Deleted);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn a_refused_delete_is_in_the_report() {
    let (emulator, checkpoint) = with_a_checkpoint().await;
    age(&emulator, &checkpoint, 8).await;
    emulator
        .inject(Fault::refuse("compute.images.delete", 403, "forbidden"))
        .unwrap();
    let report = prune(None).delete(&cloud(&emulator)).await.unwrap();
    assert!(!report.is_complete());
    assert!(
        report
            .to_string()
            .starts_with("Could not delete checkpoint")
    );
}

#[tokio::test]
async fn a_sweep_leaves_checkpoints_alone() {
    let (emulator, checkpoint) = with_a_checkpoint().await;
    let sweep = Sweep::builder()
        .project("demo-project")
        .older_than(Duration::ZERO);
    let report = sweep.build().unwrap().delete(&cloud(&emulator)).await;
    assert_eq!(report.unwrap().resources(), []);
    assert_eq!(checkpoint_names(&emulator), [checkpoint]);
}
