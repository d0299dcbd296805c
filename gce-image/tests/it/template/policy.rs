//! What the policy for a tenant's template is asked.

use std::sync::{Arc, Mutex};

use gce_image::template::{Restrictions, Template, Use};

use super::support::{build, load_restricted, one_build, only_the_demo_project, problems};
use crate::support::{cloud, recorder, remains};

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
        let problems = problems(load_restricted(&one_build(top, in_source, in_build)));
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

#[test]
fn the_policy_sees_os_login_nodes_and_a_parameters_location() {
    let nodes =
        "node_affinity {\nkey = \"group\"\noperator = \"NOT_IN\"\nvalues = [\"a\", \"b\"]\n}";
    for (in_source, used) in [
        ("use_os_login = true", "OS Login"),
        ("metadata = { enable-oslogin = \"TRUE\" }", "OS Login"),
        ("metadata_files = { enable-oslogin = \"on\" }", "OS Login"),
        (nodes, "the nodes whose group is not a or b"),
    ] {
        let folder = one_build("", in_source, "");
        std::fs::write(folder.path().join("on"), "1").unwrap();
        assert_eq!(
            problems(load_restricted(&folder)),
            [format!(
                "InvalidValue: googlecompute.web may not use {used}: it is not yours"
            )]
        );
    }

    let folder = one_build(
        r#"data "googlecompute-parametermanager" "p" {
             project_id = "other-project"
             location = "us-east1"
             name = "app"
             version = "v1"
           }"#,
        "image_description = data.googlecompute-parametermanager.p.payload",
        "",
    );
    let problems = problems(load_restricted(&folder));
    assert!(
        problems[0].contains("app in other-project at us-east1"),
        "{problems:?}"
    );
}

#[tokio::test]
async fn only_the_template_turns_os_login_on_and_never_the_project() {
    for (in_source, is_on) in [
        ("", false),
        ("metadata = { enable-oslogin = \"perhaps\" }", false),
        ("oslogin_ssh_username = \"ada\"", false),
        ("use_os_login = true", true),
    ] {
        let emulator = recorder().await;
        let set = emulator.set_project_metadata("demo-project", "enable-oslogin", "TRUE");
        set.unwrap();
        let folder = one_build("", in_source, "");
        let policy = move |_: &str, used: &Use| match used {
            Use::OsLogin if !is_on => Err("it is not yours".to_owned()),
            _ => Ok(()),
        };
        let restrictions = Restrictions::new(folder.path(), policy);
        let template = Template::builder().path(".").restricted(restrictions);
        build(&emulator, &template.load().unwrap()).await.outcome();

        let requests = emulator.requests();
        let mut methods = requests.iter().map(|request| request.method());
        assert_eq!(
            methods.any(|method| method.starts_with("oslogin")),
            is_on,
            "{in_source}"
        );
    }
}

#[tokio::test]
async fn a_post_processor_that_uses_the_builds_facts_meets_the_policy_before_it_runs() {
    let export = r#"post-processor "googlecompute-export" {
                      paths = ["gs://other/${build.ID}.tar.gz"]
                      service_account_email = "worker@demo-project.iam.gserviceaccount.com"
                    }"#;
    let folder = one_build("", "image_name = \"kept\"", export);
    let emulator = recorder().await;
    let run = build(&emulator, &load_restricted(&folder).unwrap()).await;

    let said = run.error_text();
    assert!(
        said.contains("gs://other/") && said.contains("it is not yours"),
        "{said}"
    );
    assert_eq!(
        remains(&emulator),
        ["projects/demo-project/global/images/kept"]
    );
    let requests = emulator.requests();
    let methods = requests.iter().map(|request| request.method());
    let vms = methods.filter(|method| *method == "compute.instances.insert");
    assert_eq!(vms.count(), 1);
}
