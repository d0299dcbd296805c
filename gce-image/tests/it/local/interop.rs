//! Real Ansible and OpenSSH against the sandbox guest.

use gce_image::{Access, Ansible, Route, Shell};

use super::folder;
use crate::support::{run, sandbox, trial};

const ODD: &str = "it's {{ 1 + 1 }} \"é\" \\ 🦀";
const PLAYBOOK: &str = r#"
- hosts: web
  gather_facts: false
  vars: {ansible_python_interpreter: /usr/bin/python3}
  tasks:
    - copy:
        content: "{{ odd }}\n{{ inventory_hostname }} {{ token | length }} {{ again | upper }}\n"
        dest: /tmp/from-ansible
"#;

async fn a_playbook_changes_the_guest(access: Access) {
    let folder = folder(&[("site.yml", PLAYBOOK)]);
    let step = Ansible::playbook(folder.path().join("site.yml"))
        .groups(["web"])
        .var("odd", ODD)
        .secret_var("token", "hunter2")
        .extra_arguments(["-e", "again='hunter2 x'"]);
    let config = trial!()
        .access(access)
        .provision(step)
        .provision(Shell::inline(["cat /tmp/from-ansible"]));
    let run = run(&sandbox().await, config.build().unwrap()).await;
    let output = run.output();
    assert!(
        output.ends_with(&[ODD, "default 7 HUNTER2 X"]),
        "{output:#?}"
    );
    assert!(!output.concat().contains("WARNING"), "{output:#?}");
}

#[tokio::test]
#[ignore = "needs Ansible: run scripts/interop"]
async fn ansible_reaches_the_guest_directly() {
    a_playbook_changes_the_guest(Access::default()).await;
}

#[tokio::test]
#[ignore = "needs Ansible: run scripts/interop"]
async fn ansible_reaches_the_guest_through_iap() {
    a_playbook_changes_the_guest(Access::builder().route(Route::iap()).build()).await;
}

#[tokio::test]
#[ignore = "needs Ansible: run scripts/interop"]
async fn ansible_checks_the_host_key_though_its_config_says_not_to() {
    let folder = folder(&[
        ("site.yml", PLAYBOOK),
        ("ansible.cfg", "[defaults]\nhost_key_checking = False\n"),
    ]);
    // Under another name the guest's key is not on the list.
    let step = Ansible::playbook("site.yml")
        .working_dir(folder.path())
        .groups(["web"])
        .extra_arguments(["-e", "odd=a token=b again=c"])
        .ssh_extra_args(["-o HostKeyAlias=other -o BatchMode=yes"]);
    let error = run(&sandbox().await, trial!().provision(step).build().unwrap())
        .await
        .error_text();
    assert!(error.contains("Host key verification failed"), "{error}");
}
