//! Links and `..` neither lead a tenant outside its root nor tell what is there.

use std::fs;
use std::os::unix::fs::symlink;

use gce_image::template::{Registry, Restrictions, Template};
use gce_image::{ErrorKind, LocalShell};
use tempfile::TempDir;

use super::support::{build, folder, load_restricted, one_build, only_the_demo_project, problems};
use crate::support::recorder;

/// A template whose `ansible-local` step follows `earlier` and has `setting`, beside an empty folder `files`.
fn with_ansible(earlier: &str, setting: &str) -> TempDir {
    let step = format!(
        "{earlier}\nprovisioner \"ansible-local\" {{\nplaybook_file = \"site.yml\"\n{setting}\n}}"
    );
    let root = one_build("", "", &step);
    fs::write(root.path().join("site.yml"), "[]").unwrap();
    fs::create_dir_all(root.path().join("files/deep")).unwrap();
    root
}

#[test]
fn a_link_in_any_folder_of_ansible_local_must_end_below_the_root() {
    let outside = folder(&[("secret", "of the service")]);
    let single = ["playbook_dir", "group_vars", "host_vars"].map(|name| (name, r#""files""#));
    let lists =
        ["playbook_paths", "role_paths", "collection_paths"].map(|name| (name, r#"["files"]"#));
    for (name, value) in single.into_iter().chain(lists) {
        let root = with_ansible("", &format!("{name} = {value}"));
        symlink("../../site.yml", root.path().join("files/deep/in")).unwrap();
        load_restricted(&root).unwrap();

        symlink(outside.path(), root.path().join("files/deep/out")).unwrap();
        let problems = problems(load_restricted(&root));
        assert!(
            problems[0].contains(name) && problems[0].contains("deep/out leads outside"),
            "{problems:?}"
        );
    }
}

#[tokio::test]
async fn a_link_that_comes_during_the_build_fails_its_step() {
    let outside = folder(&[("secret", "of the service")]);
    let root = with_ansible("provisioner \"link\" {}", "playbook_dir = \"files\"");
    let link = LocalShell::inline(["ln -s \"$OUTSIDE\" files/out"])
        .env("OUTSIDE", outside.path().to_str().unwrap())
        .working_dir(root.path());
    let template = Template::builder()
        .path(".")
        .registry(Registry::new().provisioner("link", move |_| Some(link.clone())))
        .restricted(Restrictions::new(root.path(), only_the_demo_project));

    let run = build(&recorder().await, &template.load().unwrap()).await;
    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert!(run.error_text().contains("files/out leads outside"));
}

#[test]
fn the_answer_is_the_same_whether_a_folder_outside_exists_or_not() {
    let script = |path| format!("provisioner \"shell\" {{ script = \"{path}\" }}");
    let search = "provisioner \"shell\" { inline = fileset(\".\", \"**/*.sh\") }";
    for (link, target, in_build) in [
        ("door", "OUTSIDE/asked", script("door/../../ROOT/a.sh")),
        ("door", "OUTSIDE/asked/../../ROOT", script("door/a.sh")),
        ("door", ".", script("OUTSIDE/asked/../../ROOT/a.sh")),
        ("door", "OUTSIDE/asked/../..", search.into()),
        ("more.pkr.hcl", "OUTSIDE/asked", String::new()),
    ] {
        let (outside, root) = (folder(&[]), one_build("", "", &in_build));
        let name = root.path().file_name().unwrap().to_str().unwrap();
        let fill = |text: &str| {
            text.replace("OUTSIDE", outside.path().to_str().unwrap())
                .replace("ROOT", name)
        };
        let main = root.path().join("main.pkr.hcl");
        fs::write(&main, fill(&fs::read_to_string(&main).unwrap())).unwrap();
        fs::write(root.path().join("a.sh"), "true").unwrap();
        symlink(fill(target), root.path().join(link)).unwrap();

        let without = problems(load_restricted(&root));
        fs::create_dir(outside.path().join("asked")).unwrap();
        assert_eq!(problems(load_restricted(&root)), without, "{target}");
        assert!(without[0].contains("outside the folder"), "{without:?}");
    }
}

#[test]
fn a_key_file_of_an_import_must_be_a_regular_file() {
    let root = one_build(
        "",
        "",
        r#"post-processor "googlecompute-import" {
             project_id = "demo-project"
             bucket = "demo-project"
             image_name = "web-2"
             image_signatures_db = ["pipe"]
           }"#,
    );
    crate::support::make_pipe(&root.path().join("pipe"));
    assert_eq!(
        problems(load_restricted(&root)),
        ["InvalidValue: image_signatures_db: pipe is not a regular file"]
    );
}
