//! A template's sensitive values, and the options that are secret without being marked.

use gce_image::ErrorKind;
use gce_image::template::Template;
use gcp_emulator::Guest;
use serde_json::json;
use tempfile::TempDir;

use crate::builds::watch;
use crate::doors::Door;
use crate::transcript::note;
use crate::{IN_BASE64, secret, start};

const TEMPLATE: &str = r#"
variable "word" { sensitive = true }
data "googlecompute-secretsmanager" "stored" {
  project_id = "demo-project"
  name = "stored"
}
source "googlecompute" "web" {
  project_id = "demo-project"
  zone = "us-central1-a"
  source_image_family = "debian-12"
  ssh_username = "packer"
}
build {
  sources = ["source.googlecompute.web"]
  provisioner "shell" {
    inline = ["echo ${var.word} ${data.googlecompute-secretsmanager.stored.payload}", "exit 3"]
  }
}"#;

pub(crate) async fn with_sensitive_values() {
    let (emulator, cloud) = start(Guest::Sandbox).await;
    let stored = "projects/demo-project/secrets/stored";
    emulator
        .add_secret_version(stored, secret("stored"))
        .unwrap();
    let folder = folder_with(TEMPLATE);
    let template = Template::builder().path(folder.path()).env([("", ""); 0]);
    let template = template.var("word", secret("variable")).load().unwrap();
    let builds = template.resolve(Some(&cloud)).await.unwrap();
    note(format_args!("{template:?} {builds:?}"));
    let failure = watch(builds[0].start()).await;
    assert_eq!(failure, Some(ErrorKind::CommandFailed));
}

pub(crate) async fn with_passwords() {
    let (_emulator, cloud) = start(Guest::Recorder).await;
    let (ssh, socks) = (Door::ssh().await, Door::socks5().await);
    let winrm = Door::winrm().await;
    let (word, common) = (
        secret("option"),
        r#"project_id = "demo-project"
        zone = "us-central1-a""#,
    );
    let by_ssh = format!(
        r#"source_image_family = "debian-12"
        ssh_username = "ada"
        ssh_password = "{word}-guest"
        ssh_handshake_attempts = 1"#
    );
    // A VM that publishes no host key lets another server stand in for it.
    let direct = format!(
        r#"{by_ssh}
        metadata = {{ enable-guest-attributes = "FALSE" }}
        ssh_host = "127.0.0.1"
        ssh_port = {}"#,
        ssh.port
    );
    let through = |hop: &str, port: u16| {
        format!(
            r#"{by_ssh}
            ssh_{hop}_host = "127.0.0.1"
            ssh_{hop}_port = {port}
            ssh_{hop}_username = "ada"
            ssh_{hop}_password = "{word}-{hop}""#
        )
    };
    let by_winrm = format!(
        r#"source_image_family = "windows-2022"
        access_token = "{word}-token"
        communicator = "winrm"
        winrm_username = "ada"
        winrm_password = "{word}"
        winrm_use_ntlm = false
        winrm_no_proxy = true
        winrm_host = "127.0.0.1"
        winrm_port = {}"#,
        winrm.port
    );
    let failure = async |options: &str| {
        let load = |options: &str| {
            let folder = folder_with(&format!(
                r#"source "googlecompute" "web" {{
                  {common}
                  {options}
                }}
                build {{ sources = ["source.googlecompute.web"] }}"#
            ));
            let template = Template::builder().path(folder.path());
            template.env([("", ""); 0]).load()
        };
        // A report quotes the lines around each mistake.
        let problems = load(&options.replace("_username", "_usrname")).unwrap_err();
        note(format_args!(
            "{problems:#} {problems:?} {}",
            json!(problems)
        ));

        let template = load(options).unwrap();
        let builds = template.resolve(Some(&cloud)).await.unwrap();
        let options = template.builds()[0].options();
        note(format_args!("{template:?} {options} {builds:?}"));
        watch(builds[0].start()).await
    };
    for (options, door, whose, kind) in [
        (direct, &ssh, "guest", ErrorKind::Unauthenticated),
        (
            through("bastion", ssh.port),
            &ssh,
            "bastion",
            ErrorKind::Unauthenticated,
        ),
        (
            through("proxy", socks.port),
            &socks,
            "proxy",
            ErrorKind::Permission,
        ),
    ] {
        assert_eq!(failure(&options).await, Some(kind), "{whose}");
        door.assert_heard(&[format!("{word}-{whose}")]);
    }
    assert_eq!(failure(&by_winrm).await, Some(ErrorKind::Permission));
    winrm.assert_heard(&[IN_BASE64[1].to_owned()]);
}

fn folder_with(template: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.pkr.hcl"), template).unwrap();
    folder
}
