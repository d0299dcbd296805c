use gce_image::{Build, ErrorKind, Export, Shell, Source, Sweep};
use gcp_emulator::Fault;

use super::web;
use crate::support::{IMAGE_PATH, Run, body_of, cloud, config, recorder, remains, run, sandbox};

fn export() -> Export {
    Export::builder().paths(["gs://images/web.tar.gz"]).build()
}

#[tokio::test]
async fn a_worker_gets_a_disk_of_the_image_and_then_goes() {
    let emulator = recorder().await;
    let run = run(&emulator, web!().post_process(export()).build().unwrap()).await;

    assert_eq!(
        run.outcome().artifacts()[0].objects(),
        ["gs://images/web.tar.gz"]
    );
    let source = body_of(&emulator, "compute.disks.insert")["sourceImage"].to_string();
    assert!(source.contains(IMAGE_PATH), "{source}");
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn a_refused_worker_fails_with_the_reason_and_keeps_only_the_image() {
    let emulator = recorder().await;
    let fault = Fault::refuse("compute.instances.insert", 403, "forbidden");
    emulator
        .inject(fault.nth(2).message("no workers here"))
        .unwrap();
    let run = run(&emulator, web!().post_process(export()).build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert!(run.error_text().contains("no workers here"));
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn the_builds_id_sweeps_what_its_workers_left() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.instances.delete", 403, "forbidden");
    let refusal = emulator.inject(refusal.always()).unwrap();
    let no_second_worker = Fault::refuse("compute.instances.insert", 403, "forbidden");
    emulator.inject(no_second_worker.nth(3)).unwrap();
    let config = web!().post_process(export()).post_process(export());
    let run = run(&emulator, config.build().unwrap()).await;

    // The build's VM and disk, and the first worker's VM and two disks.
    assert_eq!(run.error().leftovers().len(), 5, "{}", run.error());
    assert_eq!(run.error().step(), Some(2));
    refusal.lift();
    let sweep = Sweep::builder().project("demo-project").build_id(&run.id);
    let report = sweep.build().unwrap().delete(&cloud(&emulator)).await;
    assert!(report.unwrap().is_complete());
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn a_cancelled_export_removes_its_worker_before_the_build_ends() {
    let emulator = recorder().await;
    let fault = Fault::stall_reply("compute.instances.insert").nth(2);
    let fault = emulator.inject(fault).unwrap();
    let build = Build::start(
        &cloud(&emulator),
        web!().post_process(export()).build().unwrap(),
    );
    fault.struck().await;
    build.cancel_handle().cancel();

    assert_eq!(Run::of(build).await.error().kind(), ErrorKind::Cancelled);
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_refused_bucket_write_fails_with_the_reason_and_keeps_only_the_image() {
    let emulator = sandbox().await;
    let stand_ins = Shell::inline([
        "cd /usr/local/bin && rm -f gce_export gcloud",
        r#"printf '#!/bin/sh\necho "wrote $2"\n' > gce_export"#,
        r#"printf '#!/bin/sh\necho "403: may not write $4" >&2; exit 1\n' > gcloud"#,
        "chmod +x gce_export gcloud",
    ]);
    let worker = config!().image_name("worker").provision(stand_ins);
    run(&emulator, worker.build().unwrap()).await.outcome();
    let export = Export::builder()
        .paths(["gs://images/it's $HOME.tar.gz", "gs://locked/web.tar.gz"])
        .source(Source::image("worker"));
    let run = run(
        &emulator,
        web!().post_process(export.build()).build().unwrap(),
    )
    .await;

    let text = run.error_text();
    assert!(
        text.contains("wrote gs://images/it's $HOME.tar.gz"),
        "{text}"
    );
    assert_eq!(
        text.matches("403: may not write gs://locked/web.tar.gz")
            .count(),
        1,
        "{text}"
    );
    assert_eq!(
        remains(&emulator),
        [IMAGE_PATH, "projects/demo-project/global/images/worker"]
    );
}

#[test]
fn bad_paths_and_a_bad_worker_are_found_before_the_build() {
    let paths = [
        "images/a",
        "gs://images/",
        "gs://images/*",
        "gs://images/a",
        "gs://images/a",
    ];
    let export = Export::builder().paths(paths).zone("nowhere").build();
    let problems = web!().post_process(export).build().unwrap_err();
    let fields: Vec<_> = problems.iter().map(|problem| problem.path()).collect();
    let expected = ["paths[0]", "paths[1]", "paths[2]", "paths[4]", "zone"];
    assert_eq!(
        fields,
        expected.map(|field| format!("post_process[0].{field}"))
    );
}
