//! Post-processors in the typed API.

mod export;
mod import;
mod manifest;

use gce_image::{
    Access, Artifact, Build, ErrorKind, Event, LocalShell, PostContext, PostProcessor,
    PostSequence, Result, Secret, Timeouts, async_trait,
};

use crate::support::{IMAGE_PATH, Run, cloud, config, recorder, remains, run};

/// A builder for the image `web-1`, which logs in to nothing.
macro_rules! web {
    () => {
        crate::support::config!()
            .access(gce_image::Access::none())
            .image_name("web-1")
    };
}
use web;

#[derive(Debug)]
enum Probe {
    Tell,
    Panic,
    Hang,
}

#[async_trait]
impl PostProcessor for Probe {
    fn name(&self) -> String {
        "probe".into()
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        let facts = context.facts();
        context.say(&format!(
            "{input} by {}, hunter2",
            facts.port().map_or("nobody", |_| "SSH")
        ));
        match self {
            Self::Tell => Ok(Artifact::from_objects(["gs://bucket/told"])),
            Self::Panic => panic!("lost hunter2"),
            Self::Hang => std::future::pending().await,
        }
    }

    fn secrets(&self) -> Vec<Secret> {
        vec!["hunter2".into()]
    }
}

#[tokio::test]
async fn each_sequence_starts_from_the_image_once_the_vm_is_gone() {
    let emulator = recorder().await;
    let config = config!()
        .image_name("web-1")
        .post_process(PostSequence::new(Probe::Tell).then(Probe::Tell))
        .post_process(Probe::Tell);
    let run = run(&emulator, config.build().unwrap()).await;

    let inputs: Vec<_> = run
        .output()
        .iter()
        .map(|line| line.split_once(" by SSH").unwrap().0)
        .collect();
    assert_eq!(inputs, [IMAGE_PATH, "gs://bucket/told", IMAGE_PATH]);
    assert!(!format!("{:?}", run.events).contains("hunter2"));
    assert_eq!(
        run.outcome().to_string(),
        format!("{IMAGE_PATH}\ngs://bucket/told")
    );
    let last_deletion = run
        .events
        .iter()
        .rposition(|event| matches!(event, Event::Deleting { .. }));
    let start = run
        .events
        .iter()
        .position(|event| matches!(event, Event::PostProcessorStarted { .. }));
    assert!(last_deletion.unwrap() < start.unwrap());
}

#[tokio::test]
async fn a_failure_ends_the_build_and_names_the_image_that_stays() {
    let emulator = recorder().await;
    let config = web!().post_process(Probe::Panic).post_process(Probe::Tell);
    let run = run(&emulator, config.build().unwrap()).await;

    let text = run.error_text();
    assert!(
        text.starts_with("post-processor (probe): panicked: lost "),
        "{text}"
    );
    assert!(
        text.ends_with(&format!("the image {IMAGE_PATH} is kept")),
        "{text}"
    );
    assert!(!text.contains("hunter2"));
    assert_eq!(run.error().image().unwrap().path(), IMAGE_PATH);
    assert_eq!(run.error().step(), Some(1));
    assert!(matches!(run.events.last(), Some(Event::Failed { .. })));
    assert_eq!(remains(&emulator), [IMAGE_PATH]);
}

#[tokio::test]
async fn cancelling_or_the_deadline_stops_a_post_processor_and_keeps_the_image() {
    for kind in [ErrorKind::Cancelled, ErrorKind::Timeout] {
        let emulator = recorder().await;
        let config = config!()
            .access(Access::none())
            .image_name("web-1")
            .timeouts(Timeouts::builder().whole_build("1h").build())
            .post_process(Probe::Hang);
        let mut build = Build::start(&cloud(&emulator), config.build().unwrap());
        while !matches!(build.next_event().await.unwrap(), Event::Output { .. }) {}
        match kind {
            ErrorKind::Cancelled => build.cancel_handle().cancel(),
            _ => tokio::time::pause(),
        }
        assert_eq!(Run::of(build).await.error().kind(), kind);
        assert_eq!(remains(&emulator), [IMAGE_PATH]);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_local_shell_is_told_the_image() {
    let emulator = recorder().await;
    let shell = LocalShell::inline(["echo $GCE_IMAGE_PROJECT $GCE_IMAGE_NAME"]);
    let run = run(&emulator, web!().post_process(shell).build().unwrap()).await;
    assert_eq!(run.output(), ["demo-project web-1"]);
}
