//! With nothing changed, no VM starts.

use gce_image::{
    Build, Cache, DryRun, EncryptionKey, ErrorKind, ImageOptions, Manifest, Shell, Source, Verify,
};
use gcp_emulator::Fault;
use serde_json::json;

use super::{age, cached, how, label, named, path, run_counting, why};
use crate::support::{IMAGE_PATH, Run, cloud, config, json_of, recorder, remains, run};

#[tokio::test]
async fn the_same_name_gets_the_same_image_for_a_few_reads() {
    let emulator = recorder().await;
    let first = run(&emulator, named("web-1")).await;
    assert_eq!(
        (&*how(&first), &*why(&first)),
        ("built", "this owner has no entry yet")
    );

    for force in [false, true] {
        let config = cached!()
            .image_name("web-1")
            .image_family("web")
            .force(force);
        let config = config.image_labels([("built", "later")]).build().unwrap();
        let (again, mut calls) = run_counting(&emulator, config).await;
        assert_eq!(how(&again), "returned web-1");
        assert_eq!(again.outcome().image(), first.outcome().image());
        assert_eq!(again.warnings(), [""; 0]);
        calls.sort();
        let reads = "images.get images.getFromFamily images.getFromFamily images.list \
                     machineTypes.get zones.get";
        assert_eq!(calls.join(" "), reads);
    }
}

#[tokio::test]
async fn the_reads_of_a_hit_do_not_wait_for_one_another() {
    let emulator = recorder().await;
    run(&emulator, named("web-1")).await.outcome();
    let stalls = [
        "images.get",
        "images.list",
        "images.getFromFamily",
        "zones.get",
    ];
    let stalls = stalls.map(|method| Fault::stall(format!("compute.{method}")).always());
    let stalls = stalls.map(|fault| emulator.inject(fault).unwrap());
    let build = Build::start(&cloud(&emulator), named("web-1"));
    for stall in &stalls {
        stall.struck().await;
    }
    stalls.iter().for_each(|stall| stall.lift());
    assert_eq!(how(&Run::of(build).await), "returned web-1");
}

#[tokio::test]
async fn a_new_name_gets_a_copy_with_the_licences_features_architecture_and_age() {
    let emulator = recorder().await;
    let config = |name: &str, family: &str| {
        let licence = "projects/vm-options/global/licenses/enable-vmx";
        let options = ImageOptions::builder()
            .licenses([licence])
            .guest_os_features(["IDPF"]);
        let config = cached!().image_name(name).image_family(family);
        let config = config
            .image_description(name)
            .image_labels([("name", name)]);
        config.image_options(options.build()).build().unwrap()
    };
    run(&emulator, config("web-1", "web")).await.outcome();
    let origin = age(&emulator, "web-1", 3).await;

    let (second, calls) = run_counting(&emulator, config("web-2", "live")).await;
    assert_eq!(how(&second), "copied web-1");
    let is_read = |call: &&String| ["get", "list", "wait"].iter().any(|it| call.contains(it));
    let changes: Vec<_> = calls.iter().filter(|call| !is_read(call)).collect();
    assert_eq!(changes, ["images.insert"]);

    let (original, copy) = (
        json_of(&emulator, IMAGE_PATH),
        json_of(&emulator, &path("web-2")),
    );
    for field in ["licenses", "guestOsFeatures", "architecture", "diskSizeGb"] {
        assert!(!copy[field].is_null(), "{field}");
        assert_eq!(copy[field], original[field]);
    }
    assert_eq!([&copy["family"], &copy["description"]], ["live", "web-2"]);
    assert_eq!(copy["labels"]["name"], "web-2");
    assert_eq!(copy["labels"]["gce-image-build"], second.id);
    assert_eq!(copy["labels"]["gce-image-origin"], origin);
}

#[tokio::test]
async fn with_no_name_the_image_is_returned_only_while_its_family_leads_to_it() {
    let emulator = recorder().await;
    let unnamed = || cached!().image_family("web").build().unwrap();
    run(&emulator, named("web-1")).await.outcome();
    assert_eq!(how(&run(&emulator, unnamed()).await), "returned web-1");

    let newer = json!({"name": "web-2", "family": "web"});
    emulator.add_image("demo-project", newer).unwrap();
    let by_name = run(&emulator, named("web-1")).await;
    let warning = "the family still leads to web-2, which is newer than web-1";
    assert_eq!(by_name.warnings(), [warning]);
    assert_eq!(how(&run(&emulator, unnamed()).await), "copied web-1");
}

#[tokio::test]
async fn another_project_gets_a_copy_from_where_the_cache_looks() {
    let emulator = recorder().await;
    let into = |project: &str, cache| {
        emulator.add_project(project).unwrap();
        let options = ImageOptions::builder().project(project).build();
        cached!(cache)
            .image_name("web-1")
            .image_options(options)
            .build()
            .unwrap()
    };
    run(&emulator, into("acme-staging", Cache::default()))
        .await
        .outcome();
    let wider = Cache::builder().other_projects(["acme-staging"]).build();
    let copied = run(&emulator, into("acme-live", wider)).await;
    assert_eq!(how(&copied), "copied web-1");
    assert_eq!(
        copied.outcome().to_string(),
        "projects/acme-live/global/images/web-1"
    );

    assert_eq!(how(&run(&emulator, named("web-1")).await), "built");
    let from_the_builds = run(&emulator, into("acme-other", Cache::default())).await;
    assert_eq!(how(&from_the_builds), "copied web-1");
}

#[tokio::test]
async fn force_replaces_another_image_by_a_copy_and_never_copies_what_it_deletes() {
    let emulator = recorder().await;
    let forced = |name: &str, family: &str| {
        let config = cached!().image_name(name).image_family(family);
        config.force(true).build().unwrap()
    };
    run(&emulator, named("web-1")).await.outcome();
    let moved = run(&emulator, forced("web-1", "live")).await;
    assert_eq!(how(&moved), "built");
    assert!(why(&moved).starts_with("web-1 has the name that is asked for, but not"));

    emulator
        .add_image("demo-project", json!({"name": "web-2"}))
        .unwrap();
    assert_eq!(
        run(&emulator, named("web-2")).await.error().kind(),
        ErrorKind::Conflict
    );
    assert_eq!(
        how(&run(&emulator, forced("web-2", "web")).await),
        "copied web-1"
    );
    assert_eq!(json_of(&emulator, &path("web-2"))["family"], "web");
}

#[tokio::test]
async fn a_hit_has_the_encryption_key_and_the_location_that_are_asked_for() {
    const KEYS: [&str; 2] = [
        "SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0=",
        "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=",
    ];
    let emulator = recorder().await;
    let build = async |name: Option<&str>, key: &str, location: &str| {
        let options = ImageOptions::builder().encryption_key(EncryptionKey::raw(key));
        let options = options.storage_location(location).build();
        let config = cached!().maybe_image_name(name).image_options(options);
        let run = run(&emulator, config.build().unwrap()).await;
        let image = json_of(&emulator, &run.outcome().to_string());
        assert_eq!(image["storageLocations"], json!([location]));
        (
            run,
            image["imageEncryptionKey"]["sha256"]
                .as_str()
                .unwrap()
                .to_owned(),
        )
    };
    let (_, lock) = build(Some("web-1"), KEYS[0], "eu").await;
    let (copied, same_lock) = build(Some("web-2"), KEYS[0], "eu").await;
    assert_eq!((&*how(&copied), &same_lock), ("copied web-1", &lock));
    assert_eq!(build(None, KEYS[0], "asia").await.1, lock);

    let (rekeyed, other_lock) = build(None, KEYS[1], "eu").await;
    assert!(why(&rekeyed).ends_with("had other image options"));
    assert_ne!(other_lock, lock);
}

#[tokio::test]
async fn a_build_whose_copy_is_refused_builds() {
    let emulator = recorder().await;
    run(&emulator, named("web-1")).await.outcome();
    emulator
        .inject(Fault::refuse("compute.images.insert", 403, "forbidden"))
        .unwrap();
    let second = run(&emulator, named("web-2")).await;
    assert_eq!(how(&second), "built");
    assert!(why(&second).starts_with("creating image web-2"));
    assert_eq!(remains(&emulator), [path("web-1"), path("web-2")]);
}

#[tokio::test]
async fn a_cancelled_copy_is_deleted_and_its_original_is_not() {
    let emulator = recorder().await;
    run(&emulator, named("web-1")).await.outcome();
    let stall = emulator
        .inject(Fault::stall_reply("compute.images.insert"))
        .unwrap();
    let build = Build::start(&cloud(&emulator), named("web-2"));
    stall.struck().await;
    build.cancel_handle().cancel();
    stall.lift();
    assert_eq!(Run::of(build).await.error().kind(), ErrorKind::Cancelled);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn post_processors_run_on_a_hit() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    run(&emulator, named("web-1")).await.outcome();
    let file = folder.path().join("manifest.json");
    let manifest = Manifest::builder().output(&file).build();
    let config = cached!()
        .image_name("web-1")
        .image_family("web")
        .post_process(manifest);
    assert_eq!(
        how(&run(&emulator, config.build().unwrap()).await),
        "returned web-1"
    );
    assert!(std::fs::read_to_string(file).unwrap().contains("web-1"));
}

#[tokio::test]
async fn only_an_image_that_passed_the_same_checks_serves_a_build_that_verifies() {
    let emulator = recorder().await;
    let verifying = |name: &str, check: &str| {
        let verify = Verify::builder().check(Shell::inline([check])).build();
        cached!().image_name(name).verify(verify).build().unwrap()
    };
    run(&emulator, named("web-1")).await.outcome();
    let second = run(&emulator, verifying("web-2", "true")).await;
    assert_eq!(why(&second), "web-1 is not known to pass these checks");
    assert_eq!(how(&second), "built");

    let (third, calls) = run_counting(&emulator, verifying("web-3", "true")).await;
    assert_eq!(how(&third), "copied web-2");
    assert!(!calls.iter().any(|call| call.starts_with("instances")));
    assert_eq!(
        how(&run(&emulator, verifying("web-3", "true")).await),
        "returned web-3"
    );
    assert_eq!(
        how(&run(&emulator, verifying("web-4", "test -d /")).await),
        "built"
    );
}

#[tokio::test]
async fn a_dry_run_tells_what_the_cache_would_give() {
    let emulator = recorder().await;
    let dry = async |name| DryRun::of(&cloud(&emulator), &named(name)).await.unwrap();
    assert!(
        dry("web-1")
            .await
            .to_string()
            .contains("Cache miss: this owner has no entry")
    );
    run(&emulator, named("web-1")).await.outcome();

    let same = dry("web-1").await;
    assert_eq!(
        same.reuse().unwrap().to_string(),
        format!("using {IMAGE_PATH} as it is")
    );
    assert_eq!((same.cache_miss(), same.requests()), (None, &[][..]));
    let copy = dry("web-2").await;
    let [insert] = copy.requests() else {
        panic!("{copy}")
    };
    assert_eq!(insert.body().unwrap()["sourceImage"], IMAGE_PATH);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn the_cache_is_off_unless_asked_for() {
    let emulator = recorder().await;
    run(&emulator, named("web-1")).await.outcome();
    let config = config!(Source::family("debian-12").in_project("debian-cloud"));
    let config = config
        .image_name("web-2")
        .provision(Shell::inline(["echo first"]));
    let (plain, calls) = run_counting(&emulator, config.build().unwrap()).await;
    assert_eq!(how(&plain), "built");
    assert!(!calls.contains(&"images.list".to_owned()));
    assert!(label(&emulator, "web-2", "gce-image-cache").is_null());
}

#[cfg(feature = "template")]
#[tokio::test]
async fn a_template_that_gives_up_its_image_deletes_a_copy_but_not_a_returned_one() {
    use crate::template::support::{build, one_build, template};

    let emulator = recorder().await;
    let bake = async |name: &str, keeps: bool| {
        let post = format!(
            "post-processor \"artifice\" {{\nfiles = [\"main.pkr.hcl\"]\n\
             keep_input_artifact = {keeps}\n}}"
        );
        let folder = one_build("", &format!("image_name = \"{name}\""), &post);
        let template = template!(folder).cache(Cache::default()).load().unwrap();
        build(&emulator, &template).await
    };
    bake("web-1", true).await.outcome();
    assert_eq!(how(&bake("web-1", false).await), "returned web-1");
    assert_eq!(how(&bake("web-2", false).await), "copied web-1");
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}
