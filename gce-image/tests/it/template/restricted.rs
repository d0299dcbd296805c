//! A tenant's template gets none of the service's rights.

use gce_image::ErrorKind;

use super::support::{build, folder, load_restricted, one_build, problems};
use crate::support::{body_of, recorder};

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
        let problems = problems(load_restricted(&folder));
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
    let template = load_restricted(&folder).unwrap();
    assert_eq!(template.builds()[0].options()["image_description"], "<>");
    assert_eq!(
        template.resolve(None).await.unwrap_err().kind(),
        ErrorKind::InvalidInput
    );

    let emulator = recorder().await;
    build(&emulator, &template).await.outcome();
    assert!(body_of(&emulator, "compute.instances.insert")["serviceAccounts"].is_null());
}
