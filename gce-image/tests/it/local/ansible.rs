//! What a stand-in for Ansible is given.

use std::path::Path;

use gce_image::{Ansible, ErrorKind};

use super::{fields_at_fault, folder, run_alone};

/// Prints its arguments, and what the files among them hold.
const STAND_IN: &str = r#"#!/bin/sh
[ "$1" != --version ] || exec echo 'ansible-playbook [core 2.19.1]'
printf '%s\n' "$*" >>arguments
for word; do
    case $word in
    *@/*) cat "${word#*@}"; echo; files=$(dirname "${word#*@}") ;;
    *inventory*) cat "$word" ;;
    esac
done
[ -z "$files" ] || { ls -l "$files/key" | cut -c1-10; echo "$files"; }
"#;

fn step(folder: &Path) -> Ansible {
    Ansible::playbook("site.yml")
        .working_dir(folder)
        .command("bin/ansible")
        .galaxy_command("bin/ansible")
}

#[tokio::test]
async fn secrets_reach_ansible_in_private_files_that_are_removed() {
    let folder = folder(&[("bin/ansible", STAND_IN), ("site.yml", "")]);
    let run = run_alone(
        step(folder.path())
            .secret_var("token", "hunter2")
            .extra_arguments(["-e", "a=hunter2 b=c", "-v"]),
    )
    .await;

    let arguments = std::fs::read_to_string(folder.path().join("arguments")).unwrap();
    assert!(!arguments.contains("hunter2") && arguments.contains(" -v "));
    let output = run.output();
    assert!(
        output.contains(&r#"{"token": !unsafe "<secret>"}"#),
        "{output:?}"
    );
    assert!(output.contains(&r#"{"a":"<secret>","b":"c"}"#));
    let [.., mode, files] = output[..] else {
        panic!()
    };
    assert_eq!(mode, "-rw-------");
    assert!(!Path::new(files).exists());
}

#[tokio::test]
async fn a_secret_that_must_stay_an_argument_is_warned_of() {
    let folder = folder(&[("bin/ansible", STAND_IN), ("site.yml", "")]);
    let run = run_alone(
        step(folder.path())
            .secret_env("T", "hunter2")
            .extra_arguments(["--tags=hunter2"]),
    )
    .await;
    assert!(
        run.warnings()
            .concat()
            .contains("extra argument 1 holds a secret")
    );
}

#[tokio::test]
async fn the_inventory_is_kept_only_on_request() {
    let folder = folder(&[
        ("bin/ansible", STAND_IN),
        ("site.yml", ""),
        ("hosts/group_vars/all", ""),
    ]);
    let step = step(folder.path())
        .inventory_directory("hosts")
        .inventory_file_template("{{ .HostAlias }} at={{.Host}} as={{.User}}\n")
        .host_alias("vm")
        .user("me")
        .groups(["web"])
        .empty_groups(["db"]);
    for (keeps, entries) in [(false, 1), (true, 2)] {
        let run = run_alone(step.clone().keep_inventory_file(keeps)).await;
        let expected = "vm at=127.0.0.1 as=me\n[web]\nvm at=127.0.0.1 as=me\n[db]\n";
        assert!(run.output().join("\n").contains(expected));
        assert_eq!(
            folder.path().join("hosts").read_dir().unwrap().count(),
            entries
        );
    }
}

#[tokio::test]
async fn galaxy_installs_roles_and_collections_first() {
    let folder = folder(&[
        ("bin/ansible", STAND_IN),
        ("site.yml", ""),
        ("r.yml", "roles: []\ncollections: []"),
    ]);
    let step = step(folder.path())
        .galaxy_file("r.yml")
        .galaxy_force_install(true)
        .galaxy_roles_path("roles");
    run_alone(step).await.outcome();
    let arguments = std::fs::read_to_string(folder.path().join("arguments")).unwrap();
    let arguments = arguments.replace(folder.path().to_str().unwrap(), ".");
    assert!(arguments.starts_with(
        "install -r ./r.yml -f -p ./roles\ncollection install -r ./r.yml -f\n--extra-vars"
    ));
}

#[tokio::test]
async fn a_command_that_is_not_ansible_fails_the_version_check() {
    let folder = folder(&[("bin/ansible", "#!/bin/sh\necho hello"), ("site.yml", "")]);
    let step = step(folder.path());
    assert!(
        run_alone(step.clone())
            .await
            .error_text()
            .contains("does not report Ansible 2 or newer")
    );
    assert_eq!(
        run_alone(step.clone().command("bin/missing"))
            .await
            .error()
            .kind(),
        ErrorKind::Io
    );
    assert_eq!(
        run_alone(step.skip_version_check(true)).await.output(),
        ["hello"]
    );
}

#[test]
fn mistakes_are_reported_together() {
    let step = Ansible::playbook("missing.yml")
        .groups(["a]\n[b"])
        .inventory_file_template("{{.Password}}");
    assert_eq!(
        fields_at_fault(&step),
        ["playbook", "groups", "inventory_file_template"]
    );
}
