//! What a template's build keeps out of its events and errors.

use gce_image::template::{Registry, Restrictions, Template};
use gce_image::{
    Artifact, PostContext, PostProcessor, Provisioner, Result, Secret, StepContext, async_trait,
};

use super::support::{build, one_build, only_the_demo_project, template};
use crate::support::{recorder, sandbox};

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_sensitive_value_is_masked_in_output_that_splits_it_and_the_clean_up_step_runs() {
    let folder = one_build(
        "variable \"token\" { sensitive = true }",
        "",
        r#"provisioner "shell" { inline = ["printf hun; sleep 0.1; echo ter2", "exit 3"] }
           error-cleanup-provisioner "shell" { inline = ["echo tidied ${var.token}"] }"#,
    );
    let emulator = sandbox().await;
    let run = build(
        &emulator,
        &template!(folder).var("token", "hunter2").load().unwrap(),
    )
    .await;

    let told = format!("{:?} {}", run.events, run.error());
    assert!(
        told.contains("tidied <secret>") && !told.contains("hunter2"),
        "{told}"
    );
    assert!(run.error_text().contains("| <secret>"));
}

/// Says its first text, and calls its second a secret.
#[derive(Debug)]
struct Say(String, Option<String>);

#[async_trait]
impl Provisioner for Say {
    fn name(&self) -> String {
        "say".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.say(&self.0);
        Ok(())
    }

    fn secrets(&self) -> Vec<Secret> {
        self.1.iter().map(Secret::new).collect()
    }
}

#[async_trait]
impl PostProcessor for Say {
    fn name(&self) -> String {
        "say".into()
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        context.say(&self.0);
        Ok(input.clone())
    }

    fn secrets(&self) -> Vec<Secret> {
        Provisioner::secrets(self)
    }
}

#[tokio::test]
async fn secrets_that_are_learnt_during_the_build_are_masked() {
    fn say(settings: &mut gce_image::template::Settings<'_>) -> Option<Say> {
        settings.secret("token");
        let secret = settings.text("secret");
        Some(Say(settings.required_text("text")?, secret))
    }
    let folder = one_build(
        "",
        "",
        r#"provisioner "say" { text = build.SSHPrivateKey }
           provisioner "say" {
             text = "a-${build.ID}"
             secret = "a-${build.ID}"
           }
           provisioner "say" {
             text = "b-${build.ID}"
             token = "b-${build.ID}"
           }
           post-processor "say" {
             text = "c-${build.ID}"
             secret = "c-${build.ID}"
           }"#,
    );
    let registry = Registry::new()
        .provisioner("say", say)
        .post_processor("say", say);
    let template = template!(folder).registry(registry).load().unwrap();
    let run = build(&recorder().await, &template).await;

    run.outcome();
    let lines = run.output();
    assert!(
        lines.len() > 5 && lines.iter().all(|line| *line == "<secret>"),
        "{lines:?}"
    );
}

#[tokio::test]
async fn a_post_processor_is_given_the_builds_key_masked() {
    fn say(settings: &mut gce_image::template::Settings<'_>) -> Option<Say> {
        Some(Say(settings.required_text("text")?, None))
    }
    let block =
        r#"post-processor "say" { text = "${build.SSHPublicKey}\n${build.SSHPrivateKey}" }"#;
    let folder = one_build("", "", block);
    let registry = Registry::new().post_processor("say", say);
    let template = template!(folder).registry(registry).load().unwrap();
    let run = build(&recorder().await, &template).await;

    let lines = run.output();
    assert!(lines[0].starts_with("ecdsa-sha2-nistp256 "), "{lines:?}");
    assert!(
        lines.len() > 1 && lines[1..].iter().all(|line| *line == "<secret>"),
        "{lines:?}"
    );
}

#[tokio::test]
async fn a_tenant_is_not_given_the_builds_private_key() {
    fn say(settings: &mut gce_image::template::Settings<'_>) -> Option<Say> {
        Some(Say(settings.required_text("text")?, None))
    }
    for kind in ["provisioner", "post-processor"] {
        let text = r#"text = "${build.SSHPublicKey != ""} ${length(build.SSHPrivateKey)}""#;
        let folder = one_build("", "", &format!("{kind} \"say\" {{ {text} }}"));
        let registry = Registry::new()
            .provisioner("say", say)
            .post_processor("say", say);
        let restrictions = Restrictions::new(folder.path(), only_the_demo_project);
        let template = Template::builder().path(".").restricted(restrictions);
        let template = template.registry(registry).load().unwrap();
        let run = build(&recorder().await, &template).await;

        assert_eq!(run.output(), ["true 0"], "{kind}");
    }
}
