use super::knobs::Knobs;
use super::{chain, chain_from};
use crate::template::{Restrictions, Template, Use};
use crate::{ErrorKind, ImageConfig};

const TEMPLATE: &str = r#"
source "googlecompute" "web" {
  project_id = "demo-project"
  zone = "us-central1-a"
  source_image_family = "debian-12"
  ssh_username = "packer"
  image_name = "web-${uuidv4()}"
  instance_name = "vm-${uuidv4()}"
  image_labels = { run = uuidv4() }
}
build {
  sources = ["source.googlecompute.web"]
  provisioner "shell" { script = "install.sh" }
  provisioner "file" {
    sources = ["install.sh", "site"]
    destination = "/tmp/"
  }
  provisioner "shell" { inline = ["echo ${build.ID}"] }
}
"#;

async fn load(k: &Knobs, page: &str, is_restricted: bool) -> ImageConfig {
    k.file("main.pkr.hcl", TEMPLATE);
    k.file("install.sh", "true");
    k.folder("site", page);
    let restrictions = Restrictions::new(k.path(""), |_: &str, _: &Use| Ok(()));
    let template = Template::builder().path(".").env([("", ""); 0]);
    let template = match is_restricted {
        true => template.restricted(restrictions).load(),
        false => template.working_dir(k.path("")).load(),
    };
    let emulator = gcp_emulator::Emulator::builder().guest(gcp_emulator::Guest::Recorder);
    let emulator = emulator.start().await.unwrap();
    let builds = template.unwrap().resolve(Some(&emulator.cloud())).await;
    builds.unwrap()[0].config().clone()
}

#[tokio::test]
async fn a_template_has_the_same_keys_in_any_folder_and_run_until_it_uses_the_build() {
    let first = chain(&load(&Knobs::new(&[]), "1", false).await).await;
    assert!(matches!(first.steps(), [Some(_), Some(_), None]));
    assert_eq!(
        first,
        chain(&load(&Knobs::new(&[]), "1", false).await).await
    );

    let edited = chain(&load(&Knobs::new(&[]), "2", false).await).await;
    assert_eq!(first.key_after(1), edited.key_after(1));
    assert_ne!(first.key_after(2), edited.key_after(2));
}

#[cfg(unix)]
#[tokio::test]
async fn a_restricted_template_gets_no_digest_of_a_file_outside_its_folder() {
    let (k, outside) = (Knobs::new(&[]), Knobs::new(&[]));
    let config = load(&k, "1", true).await;
    assert!(chain(&config).await.key_after(2).is_some());

    std::os::unix::fs::symlink(outside.file("private", "1"), k.path("site/link")).unwrap();
    let error = chain_from(&config, "1", Some(1)).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Permission);
}
