//! Which checkpoint a build starts from.

use gce_image::{Cache, CacheMiss, Shell};
use gcp_emulator::Fault;
use serde_json::json;

use super::misses::Own;
use super::{age, cached, checkpoint_names, how, in_two_parts, label, misses, path, set_label};
use crate::support::{json_of, recorder, run};

#[tokio::test]
async fn the_deepest_that_matches_is_taken_and_each_deeper_miss_is_explained() {
    let emulator = recorder().await;
    let steps = |second, third| {
        let config = cached!().checkpoint().provision(Shell::inline([second]));
        config
            .checkpoint()
            .provision(Shell::inline([third]))
            .build()
            .unwrap()
    };
    run(&emulator, steps("echo 2", "echo 3")).await.outcome();
    assert_eq!(
        how(&run(&emulator, steps("echo 2", "echo c")).await),
        "resumed after 2"
    );

    let shallow = run(&emulator, steps("echo b", "echo 3")).await;
    assert_eq!(how(&shallow), "resumed after 1");
    assert!(matches!(
        misses(&shallow)[..],
        [
            (None, CacheMiss::StepChanged { step: 2, .. }),
            (Some(2), CacheMiss::StepChanged { step: 2, .. })
        ]
    ));
}

#[tokio::test]
async fn a_failed_build_leaves_its_checkpoint_and_unknown_inputs_end_the_chain() {
    let emulator = recorder().await;
    let with = |own| {
        cached!()
            .checkpoint()
            .provision(own)
            .checkpoint()
            .image_name("web-1")
    };
    run(&emulator, with(Own::Failing).build().unwrap())
        .await
        .error();

    let second = run(&emulator, with(Own::Idle).build().unwrap()).await;
    assert_eq!(how(&second), "resumed after 1");
    assert!(matches!(
        misses(&second)[1],
        (Some(2), CacheMiss::UnknownInputs { step: 2, .. })
    ));
    assert_eq!(checkpoint_names(&emulator).len(), 1);
    assert!(label(&emulator, "web-1", "gce-image-key").is_null());
}

#[tokio::test]
async fn a_resumed_build_is_as_old_as_its_checkpoint() {
    let emulator = recorder().await;
    run(&emulator, in_two_parts("web-1", "echo a"))
        .await
        .outcome();
    let checkpoint = &checkpoint_names(&emulator)[0];
    let origin = age(&emulator, checkpoint, 6).await;
    run(&emulator, in_two_parts("web-2", "echo b"))
        .await
        .outcome();
    assert_eq!(label(&emulator, "web-2", "gce-image-origin"), origin);

    age(&emulator, checkpoint, 7).await;
    let late = run(&emulator, in_two_parts("web-3", "echo c")).await;
    assert_eq!(how(&late), "built");
    assert!(matches!(
        misses(&late)[1],
        (Some(1), CacheMiss::TooOld { .. })
    ));
}

#[tokio::test]
async fn one_that_may_not_be_booted_is_given_up_and_so_is_its_age() {
    let emulator = recorder().await;
    run(&emulator, in_two_parts("web-1", "a")).await.outcome();
    age(&emulator, &checkpoint_names(&emulator)[0], 6).await;
    let refusal = Fault::refuse("compute.instances.insert", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let second = run(&emulator, in_two_parts("web-2", "b")).await;

    assert_eq!(how(&second), "built");
    assert!(second.warnings()[0].contains("could not be booted"));
    let origin = label(&emulator, "web-2", "gce-image-origin");
    assert!(origin.as_str().unwrap().ends_with(&second.id));
}

#[tokio::test]
async fn one_in_another_project_is_not_booted() {
    let emulator = recorder().await;
    run(&emulator, in_two_parts("web-1", "a")).await.outcome();
    let name = &checkpoint_names(&emulator)[0];
    let twin = json!({"name": name, "labels": json_of(&emulator, &path(name))["labels"]});
    emulator.add_project("other-project").unwrap();
    emulator.add_image("other-project", twin).unwrap();
    set_label(&emulator, name, "gce-image-owner", "others").await;

    let config = cached!(Cache::builder().other_projects(["other-project"]).build());
    let config = config.checkpoint().provision(Shell::inline(["b"]));
    let second = run(&emulator, config.build().unwrap()).await;
    assert_eq!(how(&second), "built");
    assert!(misses(&second)[1].1.to_string().contains("another project"));
}
