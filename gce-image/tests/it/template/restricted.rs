//! A tenant's template gets none of the service's rights.

use std::sync::{Arc, Mutex};

use gce_image::template::{Restrictions, Template, Use};
use gce_image::{Diagnostics, ErrorKind};
use tempfile::TempDir;

use super::support::{build, folder, one_build, problems};
use crate::support::{body_of, cloud, recorder};

fn only_the_demo_project(_: &str, used: &Use) -> Result<(), String> {
    match used.to_string().contains("demo-project") {
        true => Ok(()),
        false => Err("it is not yours".into()),
    }
}

fn load(folder: &TempDir) -> Result<Template, Diagnostics> {
    let restrictions = Restrictions::new(folder.path(), only_the_demo_project);
    Template::builder()
        .path(".")
        .restricted(restrictions)
        .load()
}

#[test]
fn nothing_outside_the_root_or_the_vm_can_be_reached() {
    let outside = folder(&[("secret", "of the service")]);
    let secret = outside.path().join("secret");
    let secret = secret.display();
    for (in_source, in_build) in [
        (format!("image_description = file(\"{secret}\")"), ""),
        (format!("startup_script_file = \"{secret}\""), ""),
        (format!("metadata_files = {{ a = \"{secret}\" }}"), ""),
        ("image_description = file(\"link/secret\")".into(), ""),
        ("image_description = file(\"../x\")".into(), ""),
        ("access_token = \"t\"".into(), ""),
        ("ssh_host = \"127.0.0.1\"".into(), ""),
        ("ssh_agent_auth = true".into(), ""),
        (
            String::new(),
            "provisioner \"shell\" { script = \"link/secret\" }",
        ),
        (
            String::new(),
            "provisioner \"shell-local\" { inline = [\"true\"] }",
        ),
        (
            String::new(),
            "provisioner \"ansible\" { playbook_file = \"main.pkr.hcl\" }",
        ),
        (
            String::new(),
            "post-processor \"shell-local\" { inline = [\"true\"] }",
        ),
        (
            String::new(),
            "post-processor \"manifest\" { output = \"link/new.json\" }",
        ),
    ] {
        let folder = one_build("", &in_source, in_build);
        #[cfg(unix)]
        std::os::unix::fs::symlink(outside.path(), folder.path().join("link")).unwrap();
        let problems = problems(load(&folder));
        assert!(
            problems[0].starts_with("Unsupported"),
            "{in_source}{in_build}: {problems:?}"
        );
    }
}

#[tokio::test]
async fn the_vm_has_no_account_and_the_template_no_environment_and_no_cloud_of_its_own() {
    let variable = "variable \"path\" { default = env(\"PATH\") }";
    let folder = one_build(variable, "image_description = \"<${var.path}>\"", "");
    let template = load(&folder).unwrap();
    assert_eq!(template.builds()[0].options()["image_description"], "<>");
    assert_eq!(
        template.resolve(None).await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );

    let emulator = recorder().await;
    build(&emulator, &template).await.outcome();
    assert!(body_of(&emulator, "compute.instances.insert")["serviceAccounts"].is_null());
}

#[test]
fn the_policy_refuses_each_kind_of_use_before_any_call() {
    let secret = "data \"googlecompute-secretsmanager\" \"s\" {\nproject_id = \"other-project\"\nname = \"s\"\n}";
    for (top, in_source, in_build) in [
        ("", "image_project_id = \"other-project\"", ""),
        (
            "",
            "service_account_email = \"admin@other-project.iam.gserviceaccount.com\"",
            "",
        ),
        (
            "",
            "network = \"projects/other-project/global/networks/n\"",
            "",
        ),
        (
            "",
            "disk_attachment { source_volume = \"projects/other-project/zones/us-central1-a/disks/d\" }",
            "",
        ),
        (
            secret,
            "image_description = data.googlecompute-secretsmanager.s.payload",
            "",
        ),
        (
            "",
            "",
            "post-processor \"googlecompute-export\" { paths = [\"gs://other/a.tar.gz\"] }",
        ),
    ] {
        let problems = problems(load(&one_build(top, in_source, in_build)));
        let is_refusal =
            |problem: &String| problem.contains("other") && problem.ends_with("it is not yours");
        assert!(
            problems.iter().any(is_refusal),
            "{in_source}{in_build}: {problems:?}"
        );
    }
}

#[tokio::test]
async fn the_policy_sees_what_a_data_source_fills_in() {
    let emulator = recorder().await;
    let image = serde_json::json!({"name": "other-project"});
    emulator.add_image("demo-project", image).unwrap();
    let folder = one_build(
        "data \"googlecompute-image\" \"i\" {\nproject_id = \"demo-project\"\nfilters = \"name=other-project\"\n}",
        "image_project_id = data.googlecompute-image.i.name",
        "",
    );
    let seen = Arc::new(Mutex::new(Vec::new()));
    let record = Arc::clone(&seen);
    let policy = move |build: &str, used: &Use| {
        record.lock().unwrap().push(used.to_string());
        only_the_demo_project(build, used)
    };
    let restrictions = Restrictions::new(folder.path(), policy);
    let template = Template::builder()
        .path(".")
        .restricted(restrictions)
        .load()
        .unwrap();
    let error = template.resolve(Some(&cloud(&emulator))).await.unwrap_err();

    assert!(
        error
            .diagnostics()
            .unwrap()
            .to_string()
            .contains("it is not yours")
    );
    assert!(
        seen.lock()
            .unwrap()
            .contains(&"the project other-project".to_owned())
    );
    assert_eq!(emulator.requests().len(), 1);
}
