//! What a failed build's error says, as text and as JSON.

use gce_image::{Error, ErrorKind, Provisioner, Result, Shell, StepContext, async_trait};
use gcp_emulator::Fault;
use serde_json::json;

use crate::support::{config, recorder, run};

#[derive(Debug)]
struct Advising;

#[async_trait]
impl Provisioner for Advising {
    fn name(&self) -> String {
        "configure".into()
    }

    async fn provision(&self, _: &mut StepContext) -> Result<()> {
        Err(Error::new(ErrorKind::CommandFailed, "refused").with_advice("correct the settings"))
    }
}

#[tokio::test]
async fn leftovers_follow_the_advice_and_are_stored_once() {
    let config = config!()
        .keep_on_error(true)
        .provision(Shell::inline(["true"]))
        .provision(Advising)
        .on_error(Shell::inline(["true"]));
    let run = run(&recorder().await, config.build().unwrap()).await;

    insta::assert_snapshot!(run.error_text(), @r"
    step 2 of 2 (configure): refused
    help: correct the settings
    help: a Sweep with build_id ID deletes what is temporary among these:
      projects/demo-project/zones/us-central1-a/instances/gce-image-ID may be left behind: it is kept for debugging, until the build's deadline
      projects/demo-project/zones/us-central1-a/disks/gce-image-ID may be left behind: it is kept for debugging, until the build's deadline
    ");
    let failure = run.error();
    assert_eq!(
        Error::from(failure.clone()).to_string(),
        failure.to_string()
    );
    let stored = json!(failure);
    assert_eq!(stored["step"], 2);
    assert_eq!(
        stored["error"]["message"],
        "step 2 of 2 (configure): refused"
    );
    assert_eq!(stored["error"]["advice"], "correct the settings");
    assert_eq!(stored["leftovers"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn a_failure_after_the_steps_names_no_step_and_no_image() {
    let emulator = recorder().await;
    let refusal = Fault::refuse("compute.images.insert", 400, "invalid");
    emulator.inject(refusal).unwrap();
    let config = config!().provision(Shell::inline(["true"]));
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!((run.error().step(), run.error().image()), (None, None));
    assert!(!run.error_text().contains("Sweep"));
}
