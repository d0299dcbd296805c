//! What the guest receives, seen by a stand-in for Ansible.

use gce_image::{AnsibleLocal, File, Shell};

use super::{fields_at_fault, folder};
use crate::support::{Run, run, sandbox, trial};

async fn run_with(stand_in: &str, step: AnsibleLocal, afterwards: &str) -> Run {
    let install = "for name in playbook galaxy; do sudo install /tmp/stand-in /usr/local/bin/ansible-$name; done";
    let config = trial!()
        .provision(File::content(
            format!("#!/bin/sh\n{stand_in}\n"),
            "/tmp/stand-in",
        ))
        .provision(Shell::inline([install]))
        .provision(step)
        .provision(Shell::inline([afterwards]));
    run(&sandbox().await, config.build().unwrap()).await
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn every_upload_has_its_place_in_the_staging_directory() {
    let names = [
        "site.yml",
        "tree/files/f",
        "web/tasks/main.yml",
        "coll/c",
        "more/p.yml",
        "gv/all",
        "hv/h",
    ];
    let folder = folder(&names.map(|name| (name, "")));
    let at = |name| folder.path().join(name);
    let step = AnsibleLocal::playbook(at("site.yml"))
        .staging_directory("my stage")
        .playbook_dir(at("tree"))
        .role_paths([at("web/")])
        .collection_paths([at("coll")])
        .playbook_paths([at("more")])
        .group_vars(at("gv"))
        .host_vars(at("hv"))
        .inventory_groups(["web"]);
    let listing = "cd 'my stage'; find . -type f | LC_ALL=C sort; cat gce-image-inventory";
    assert_eq!(
        run_with(r#"test -f "$1""#, step, listing).await.output(),
        [
            "./collections/coll/c",
            "./files/f",
            "./gce-image-inventory",
            "./group_vars/all",
            "./host_vars/h",
            "./playbooks/more/p.yml",
            "./roles/web/tasks/main.yml",
            "./site.yml",
            "127.0.0.1",
            "[web]",
            "127.0.0.1"
        ]
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn galaxy_and_the_playbook_get_their_arguments_and_nothing_stays() {
    let folder = folder(&[
        ("p/site.yml", ""),
        ("hosts", ""),
        ("r.yml", "roles: []\ncollections: []"),
    ]);
    let at = |name| folder.path().join(name);
    let step = AnsibleLocal::playbooks([at("p/site.yml")])
        .playbook_dir(folder.path())
        .staging_directory("/tmp/s")
        .clean_staging_directory(true)
        .inventory_file(at("hosts"))
        .galaxy_file(at("r.yml"))
        .galaxy_roles_path("/tmp/roles")
        .secret_var("token", "hunter2")
        .extra_arguments(["--tags", "'a b'"]);
    let stand_in = r#"for word; do case $word in @*) printf '[%s]' "$(cat "${word#@}")";; *) printf '[%s]' "$word";; esac; done
        echo "$ANSIBLE_ROLES_PATH$ANSIBLE_COLLECTIONS_PATH""#;
    let run = run_with(
        stand_in,
        step,
        "test ! -e /tmp/s; ! grep -rs 'hunter[2]' /tmp",
    )
    .await;
    assert_eq!(
        run.output(),
        [
            "[install][-r][/tmp/s/r.yml][-p][/tmp/roles]",
            "[collection][install][-r][/tmp/s/r.yml][-p][/tmp/s/galaxy_collections]",
            r#"[/tmp/s/p/site.yml][--extra-vars][{"token": !unsafe "<secret>"}][--tags][a b][-c][local][-i][/tmp/s/hosts]:/tmp/roles:/tmp/s/galaxy_collections"#
        ]
    );
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_first_playbook_that_fails_is_named() {
    let folder = folder(&[
        ("a.yml", "exit 0"),
        ("b.yml", "exit 2"),
        ("c.yml", "exit 3"),
    ]);
    let step =
        AnsibleLocal::playbooks(["a.yml", "b.yml", "c.yml"].map(|name| folder.path().join(name)));
    let error = run_with(r#"sh "$1""#, step, "true").await.error_text();
    assert!(
        error.contains("ansible-playbook b.yml ended with exit code 2"),
        "{error}"
    );
}

#[test]
fn mistakes_are_reported_together() {
    let folder = folder(&[("file", "")]);
    let step = AnsibleLocal::playbook(folder.path())
        .role_paths([folder.path().join("file")])
        .staging_directory("~/stage");
    assert_eq!(
        fields_at_fault(&step),
        ["playbooks", "role_paths", "staging_directory"]
    );
}
