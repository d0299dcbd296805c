//! From a template to an image.

use gce_image::template::{DataSource, Registry};
use gce_image::{Cloud, Result, Shell, async_trait};
use serde_json::{Value, json};

use super::support::{build, one_build, template};
use crate::support::sandbox;

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn steps_see_the_build_and_run_scripts_with_windows_line_ends() {
    let steps = r#"
        provisioner "shell" { inline = ["echo ${build.User} ${build.SourceImageName} $PACKER_BUILD_NAME"] }
        provisioner "shell" {
          script = "crlf.sh"
          environment_vars = ["WORD=a b"]
          execute_command = "sudo sh -c '{{ .Vars }} {{ .Path }}'"
        }
        provisioner "shell" {
          inline = ["test -e once || { touch once; exit 1; }", "echo again"]
          max_retries = 1
        }
        provisioner "shell" {
          inline = ["exit 1"]
          continue_on_error = true
        }"#;
    let folder = one_build("", "", steps);
    std::fs::write(
        folder.path().join("crlf.sh"),
        "#!/bin/sh\r\necho \"$WORD\"\r\n",
    )
    .unwrap();
    let emulator = sandbox().await;
    let run = build(&emulator, &template!(folder).load().unwrap()).await;

    assert_eq!(
        run.output(),
        ["packer debian-12-v20260113 web", "a b", "again"]
    );
    assert!(
        run.outcome()
            .image()
            .unwrap()
            .name()
            .as_str()
            .starts_with("packer-")
    );
}

#[derive(Debug)]
struct Shout(String);

#[async_trait]
impl DataSource for Shout {
    async fn read(&self, _: &Cloud) -> Result<Value> {
        Ok(json!({"text": format!("{}!", self.0)}))
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_callers_own_plugins_run_and_data_is_unknown_until_resolved() {
    let registry = Registry::new()
        .data_source("shout", |settings| {
            settings.required_text("text").map(Shout)
        })
        .provisioner("say", |settings| {
            let text = settings.required_text("text")?;
            Some(Shell::inline(["echo \"$TEXT\""]).env("TEXT", text))
        });
    let folder = one_build(
        r#"data "shout" "b" { text = data.shout.a.text }
           data "shout" "a" { text = "hello" }"#,
        "image_description = data.shout.a.text",
        "provisioner \"say\" { text = data.shout.b.text }",
    );
    let template = template!(folder).registry(registry).load().unwrap();
    assert_eq!(
        template.builds()[0].options()["image_description"],
        "<unknown>"
    );
    let emulator = sandbox().await;
    let run = build(&emulator, &template).await;

    assert_eq!(run.output(), ["hello!!"]);
    let image = run.outcome().image().unwrap().path();
    assert_eq!(
        crate::support::json_of(&emulator, &image)["description"],
        "hello!"
    );
}

#[tokio::test]
async fn the_callers_cloud_wins_over_the_templates_which_applies_without_one() {
    let (ours, theirs) = (
        crate::support::recorder().await,
        crate::support::recorder().await,
    );
    let endpoint = theirs.endpoint();
    let options = format!(
        "communicator = \"none\"\naccess_token = \"of-the-template\"\n\
         custom_endpoints = {{ compute = \"{endpoint}/compute/v1/\" }}"
    );
    let folder = one_build("", &options, "");
    let template = template!(folder).load().unwrap();

    build(&ours, &template).await.outcome();
    assert_eq!(theirs.requests().len(), 0);
    let builds = template.resolve(None).await.unwrap();
    builds[0].start().finish().await.unwrap();
    assert_eq!(theirs.requests()[0].bearer_token(), Some("of-the-template"));
}

#[tokio::test]
async fn a_skipped_post_processor_keeps_the_image_that_an_export_gives_up() {
    let folder = one_build(
        "",
        "communicator = \"none\"\nimage_name = \"web-1\"",
        r#"post-processor "googlecompute-export" { paths = ["gs://images/web.tar.gz"] }
           post-processor "manifest" {}"#,
    );
    let emulator = crate::support::recorder().await;
    let template = template!(folder).skip_provisioner("manifest");
    build(&emulator, &template.load().unwrap()).await.outcome();

    assert_eq!(
        crate::support::remains(&emulator),
        [crate::support::IMAGE_PATH]
    );
    assert!(!folder.path().join("packer-manifest.json").exists());
}
