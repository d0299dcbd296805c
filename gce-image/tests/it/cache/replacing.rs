//! With `force`, a copy from the cache takes the place of another image.

use gce_image::{DryRun, ImageConfig, Verify};
use gcp_emulator::{Emulator, Fault};
use serde_json::json;

use super::misses::Own;
use super::{cached, how, named, path, why};
use crate::support::{cloud, json_of, recorder, remains, run};

const INSERT: &str = "compute.images.insert";

async fn with_entry_and_old_image(entry: ImageConfig) -> Emulator {
    let emulator = recorder().await;
    run(&emulator, entry).await.outcome();
    let old = json!({"name": "web-2", "family": "web"});
    emulator.add_image("demo-project", old).unwrap();
    emulator
}

fn forced() -> ImageConfig {
    let config = cached!().image_name("web-2").force(true);
    config.build().unwrap()
}

#[tokio::test]
async fn a_refused_copy_and_then_a_failed_check_leave_the_old_image() {
    let checked = |name: &str, check: Own| {
        let verify = Verify::builder().check(check.with_inputs()).build();
        let config = cached!().image_name(name).force(true).verify(verify);
        config.build().unwrap()
    };
    let emulator = with_entry_and_old_image(checked("web-1", Own::Idle)).await;
    let old = json_of(&emulator, &path("web-2"));
    let refusal = Fault::refuse(INSERT, 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let run = run(&emulator, checked("web-2", Own::Failing)).await;

    assert!(why(&run).starts_with("creating image"));
    assert!(run.error_text().contains("no luck"));
    assert_eq!(json_of(&emulator, &path("web-2")), old);
    assert_eq!(remains(&emulator).len(), 2);
}

#[tokio::test]
async fn a_refusal_after_the_old_image_has_gone_keeps_the_candidate() {
    let emulator = with_entry_and_old_image(named("web-1")).await;
    let refusal = Fault::refuse(INSERT, 403, "forbidden").nth(2);
    emulator.inject(refusal).unwrap();
    let run = run(&emulator, forced()).await;

    let kept = run.error().kept_image().unwrap().path();
    assert!(remains(&emulator).contains(&kept));
    assert!(
        run.error()
            .to_string()
            .contains("the old image may be gone")
    );
}

#[tokio::test]
async fn a_dry_run_shows_the_candidate_and_a_build_leaves_none() {
    let emulator = with_entry_and_old_image(named("web-1")).await;
    let dry = DryRun::of(&cloud(&emulator), &forced()).await.unwrap();
    let [first, _delete_old, second, _delete_candidate] = dry.requests() else {
        panic!("{dry}")
    };
    let name = first.body().unwrap()["name"].as_str().unwrap();
    assert_eq!(second.body().unwrap()["sourceImage"], path(name));

    assert_eq!(how(&run(&emulator, forced()).await), "copied web-1");
    assert_eq!(remains(&emulator).len(), 2);
}
