//! Each miss says why.

use std::path::PathBuf;

use gce_image::{
    BootDisk, Cache, CacheMiss, ErrorKind, File, NewDisk, Provisioner, Result, Shell, Source, Step,
    StepContext, async_trait,
};
use gcp_emulator::Fault;
use serde_json::json;

use super::{age, cached, how, label, misses, named, set_label, why};
use crate::support::{IMAGE_PATH, config, recorder, remains, run};

/// A step of the caller's own, which does not name its inputs.
#[derive(Debug)]
pub(super) enum Own {
    Idle,
    Failing,
    Writing(PathBuf),
}

#[async_trait]
impl Provisioner for Own {
    fn name(&self) -> String {
        "own".to_owned()
    }

    async fn provision(&self, _: &mut StepContext) -> Result<()> {
        match self {
            Self::Idle => {}
            Self::Failing => return Err(gce_image::Error::new(ErrorKind::Other, "no luck")),
            Self::Writing(path) => std::fs::write(path, "edited").unwrap(),
        }
        Ok(())
    }
}

impl Own {
    pub(super) fn with_inputs(self) -> Step {
        Step::new(self).inputs(gce_image::Inputs::new("own"))
    }
}

#[tokio::test]
async fn a_change_is_named_and_a_taken_name_stays_a_mistake() {
    let emulator = recorder().await;
    run(&emulator, named("web-1")).await.outcome();
    let step = |text| Shell::inline([text]);
    let other_source = config!(Source::family("debian-11")).cache(Cache::default());
    let other_step = config!()
        .cache(Cache::default())
        .provision(step("echo other"));
    let larger = BootDisk::builder().size_gb(99).build();
    for (config, reason) in [
        (
            other_source.image_name("web-1").build(),
            "web-1 had another source",
        ),
        (
            cached!().boot_disk(larger).image_name("web-1").build(),
            "web-1 had other settings",
        ),
        (
            other_step.image_name("web-1").build(),
            "step 1 has changed since web-1",
        ),
        (
            cached!()
                .provision(step("echo more"))
                .image_name("web-1")
                .build(),
            "step 2 has changed since web-1",
        ),
        (
            cached!().provision(Own::Idle).image_name("web-1").build(),
            "step 2 cannot name its inputs",
        ),
        (
            cached!().checkpoint().image_name("web-1").build(),
            "web-1 had other checkpoints, or differs in a way that its labels do not tell",
        ),
    ] {
        let run = run(&emulator, config.unwrap()).await;
        assert_eq!(why(&run), reason);
        assert_eq!(run.error().kind(), ErrorKind::Conflict);
    }
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn another_owners_image_is_no_hit() {
    let emulator = recorder().await;
    run(&emulator, named("web-1")).await.outcome();
    let theirs = |name| cached!().owner("them").image_name(name).image_family("web");
    let clash = run(&emulator, theirs("web-1").build().unwrap()).await;
    assert_eq!(clash.error().kind(), ErrorKind::Conflict);
    let own = run(&emulator, theirs("web-2").build().unwrap()).await;
    assert_eq!(
        (&*how(&own), &*why(&own)),
        ("built", "this owner has no entry yet")
    );
}

#[tokio::test]
async fn an_entry_expires_and_copying_does_not_renew_it() {
    let emulator = recorder().await;
    let within = |name, max_age| {
        let cache = Cache::builder().max_age(max_age).build();
        cached!(cache).image_name(name).build().unwrap()
    };
    run(&emulator, named("web-1")).await.outcome();
    age(&emulator, "web-1", 8).await;
    assert_eq!(
        how(&run(&emulator, within("web-2", "240h")).await),
        "copied web-1"
    );

    let late = run(&emulator, named("web-3")).await;
    assert!(
        why(&late).starts_with("the work in web-2 is 192h"),
        "{}",
        why(&late)
    );
    assert_eq!(how(&late), "built");
    assert_eq!(
        how(&run(&emulator, within("web-4", "240h")).await),
        "copied web-3"
    );
    assert_eq!(how(&run(&emulator, within("web-5", "0s")).await), "built");
}

#[tokio::test]
async fn labels_of_another_version_or_of_no_build_are_passed_over() {
    for (key, value, reason) in [
        ("gce-image-cache", "v2-image", "other-version"),
        ("gce-image-origin", "yesterday", "no-entry"),
        ("gce-image-inputs", "", "no-entry"),
        ("gce-image-expires", "1", "no-entry"),
        ("gce-image-kept", "why", "no-entry"),
    ] {
        let emulator = recorder().await;
        run(&emulator, named("web-1")).await.outcome();
        set_label(&emulator, "web-1", key, value).await;
        let second = run(&emulator, named("web-1")).await;
        assert_eq!(json!(misses(&second)[0].1), json!({"why": reason}), "{key}");
    }
}

#[tokio::test]
async fn an_image_that_is_not_ready_is_no_hit() {
    let emulator = recorder().await;
    let stall = emulator
        .inject(Fault::stall_operation("compute.images.insert"))
        .unwrap();
    let first = gce_image::Build::start(&crate::support::cloud(&emulator), named("web-1"));
    stall.struck().await;
    let second = run(&emulator, named("web-2")).await;
    assert_eq!(
        (&*how(&second), &*why(&second)),
        ("built", "web-1 is not ready")
    );
    stall.lift();
    first.finish().await.unwrap();
}

#[tokio::test]
async fn a_caller_who_may_not_list_images_still_builds_and_hits_by_name() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.images.list", 403, "forbidden");
    emulator.inject(refusal.always()).unwrap();
    let first = run(&emulator, named("web-1")).await;
    assert_eq!(how(&first), "built");
    assert!(why(&first).starts_with("listing the images of project demo-project"));
    assert_eq!(how(&run(&emulator, named("web-1")).await), "returned web-1");
    assert_eq!(how(&run(&emulator, named("web-2")).await), "built");
}

#[tokio::test]
async fn a_build_that_keeps_a_disk_or_only_tries_its_steps_always_runs() {
    let emulator = recorder().await;
    let keeping = || cached!().attach(NewDisk::builder().size_gb(10).keep(true).build());
    run(&emulator, keeping().build().unwrap()).await.outcome();
    let again = run(&emulator, keeping().build().unwrap()).await;
    assert!(matches!(misses(&again)[0].1, CacheMiss::Unusable { .. }));
    assert_eq!(again.outcome().kept_disks().len(), 1);

    run(&emulator, named("web-1")).await.outcome();
    let trial = run(
        &emulator,
        cached!().skip_create_image(true).build().unwrap(),
    )
    .await;
    assert_eq!((&*how(&trial), trial.outcome().image()), ("built", None));
}

#[tokio::test]
async fn an_image_that_may_not_be_what_its_key_says_is_no_entry() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("motd");
    std::fs::write(&file, "as it was").unwrap();
    let edited = cached!().provision(Own::Writing(file.clone()).with_inputs());
    let edited = edited
        .provision(File::upload(&file, "/tmp/motd"))
        .image_name("web-1");
    let failed = cached!().provision(Own::Failing.with_inputs().continue_on_error(true));
    for (config, flaw) in [
        (edited.build(), "an input has changed since the build began"),
        (failed.image_name("web-2").build(), "a step has failed"),
    ] {
        let run = run(&emulator, config.unwrap()).await;
        assert!(
            run.warnings()
                .contains(&format!("the image is not cached: {flaw}"))
        );
        let name = run.outcome().image().unwrap().name().as_str();
        assert!(label(&emulator, name, "gce-image-key").is_null());
    }
}

#[test]
fn bad_settings_are_reported_with_their_places() {
    let cache = Cache::builder()
        .max_age("a week")
        .other_projects(["No Such"]);
    let problems = cached!(cache.build()).build().unwrap_err().to_string();
    assert!(problems.contains("cache.max_age"), "{problems}");
    assert!(problems.contains("cache.other_projects[0]"), "{problems}");
}
