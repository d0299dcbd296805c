//! Packer templates.

use gce_image::template::Template;
use gcp_emulator::Emulator;

use crate::folder::in_folder;
use crate::pages;
use crate::support::{assert_holds, images, recorder, sent_to_vm};

const TWO_SOURCES: &str = r#"
variable "project" { type = string }
variable "release" { type = string }

source "googlecompute" "base" {
  project_id          = var.project
  zone                = "us-central1-a"
  source_image_family = "debian-12"
  ssh_username        = "packer"
}

build {
  source "googlecompute.base" {
    name       = "web"
    image_name = "web-${var.release}"
  }
  source "googlecompute.base" {
    name       = "db"
    image_name = "db-${var.release}"
  }
}
"#;

/// A template that builds `web` on the image `base` of `project`.
fn template(project: &str, steps: &str) -> String {
    format!(
        r#"
source "googlecompute" "web" {{
  project_id              = "{project}"
  zone                    = "us-central1-a"
  source_image            = "base"
  source_image_project_id = ["{project}"]
  image_name              = "web"
  ssh_username            = "packer"
}}

build {{
  sources = ["source.googlecompute.web"]
  {steps}
}}
"#
    )
}

async fn build(template: Template) -> Emulator {
    let emulator = recorder().await;
    let base = serde_json::json!({"name": "base"});
    emulator.add_image("tenant-a", base).unwrap();
    for build in template.resolve(Some(&emulator.cloud())).await.unwrap() {
        build.start().finish().await.unwrap();
    }
    emulator
}

#[test]
fn the_chosen_build_gets_its_variables() {
    let files = [
        ("packer/images.pkr.hcl", TWO_SOURCES),
        ("prod.pkrvars.hcl", r#"project = "acme-images""#),
    ];
    in_folder(&files, async {
        let emulator = recorder().await;
        pages::templates::bake(&emulator.cloud()).await.unwrap();
        assert_eq!(images(&emulator), ["web-7"]);
    });
}

#[test]
fn a_plugin_of_ones_own_runs() {
    let step = r#"provisioner "apt" { packages = ["nginx", "jq"] }"#;
    in_folder(&[("web.pkr.hcl", &template("tenant-a", step))], async {
        let template = Template::builder().path("web.pkr.hcl");
        let template = template.registry(pages::templates::registry()).load();
        let emulator = build(template.unwrap()).await;
        let parts = ["install -y $PACKAGES", "nginx jq"];
        assert_holds(&sent_to_vm(&emulator, 0), &parts);
    });
}

#[test]
fn a_tenant_builds_in_its_own_project_only() {
    let [own, other] = ["tenant-a", "acme-prod"].map(|project| template(project, ""));
    let files = [("own/web.pkr.hcl", &*own), ("other/web.pkr.hcl", &*other)];
    in_folder(&files, async {
        let emulator = build(pages::templates::load("own").unwrap()).await;
        assert_eq!(images(&emulator), ["base", "web"]);

        let refusal = pages::templates::load("other").unwrap_err().to_string();
        assert_holds(&refusal, &["acme-prod", "ask the platform team"]);
    });
}
