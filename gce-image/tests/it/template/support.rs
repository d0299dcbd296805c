//! A folder of template files, and what loading it says.

use gce_image::Diagnostics;
use gce_image::template::{Restrictions, Template, Use};
use gcp_emulator::Emulator;
use tempfile::TempDir;

use crate::support::{Run, cloud};

/// The least that a source needs.
pub(crate) const SOURCE: &str = r#"
  project_id = "demo-project"
  zone = "us-central1-a"
  source_image_family = "debian-12"
  ssh_username = "packer"
"#;

pub(crate) fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    folder
}

/// A folder whose `main.pkr.hcl` has one source, `web`, and one build of it. `top` stands before
/// them, and the other two inside.
pub(crate) fn one_build(top: &str, in_source: &str, in_build: &str) -> TempDir {
    let text = format!(
        "{top}\nsource \"googlecompute\" \"web\" {{{SOURCE}{in_source}\n}}\n\
         build {{\n  sources = [\"source.googlecompute.web\"]\n{in_build}\n}}\n"
    );
    folder(&[("main.pkr.hcl", &text)])
}

/// A builder for the template in `folder`, which sees no environment.
macro_rules! template {
    ($folder:expr) => {
        crate::template::support::template!($folder, ".")
    };
    ($folder:expr, $path:expr) => {
        gce_image::template::Template::builder()
            .working_dir($folder.path())
            .path($path)
            .env([("", ""); 0])
    };
}
pub(crate) use template;

pub(crate) fn only_the_demo_project(_: &str, used: &Use) -> Result<(), String> {
    match used.to_string().contains("demo-project") {
        true => Ok(()),
        false => Err("it is not yours".into()),
    }
}

pub(crate) fn load_restricted(folder: &TempDir) -> Result<Template, Diagnostics> {
    let restrictions = Restrictions::new(folder.path(), only_the_demo_project);
    Template::builder()
        .path(".")
        .restricted(restrictions)
        .load()
}

/// Runs the template's only build.
pub(crate) async fn build(emulator: &Emulator, template: &Template) -> Run {
    let builds = template.resolve(Some(&cloud(emulator))).await.unwrap();
    assert_eq!(builds.len(), 1);
    Run::of(builds[0].start()).await
}

/// The code and the message of each problem.
#[track_caller]
pub(crate) fn problems(loaded: Result<Template, Diagnostics>) -> Vec<String> {
    let problems = loaded.unwrap_err().into_iter();
    problems
        .map(|problem| format!("{:?}: {}", problem.code(), problem.message()))
        .collect()
}
