//! Steps on Linux, on Windows and on this machine.

use gce_image::{DryRun, Shell};
use gcp_emulator::{Emulator, Guest, GuestAnswer};

use crate::folder::in_folder;
use crate::pages;
use crate::support::{assert_holds, bake, config, images, recorder, sent_to_vm, start};

/// A play that needs nothing of the guest but SSH.
pub(crate) const PLAYBOOK: &str = "\
- hosts: all
  gather_facts: false
  tasks:
  - raw: log-in {{ group_names[0] }} {{ registry_token | default('') }}
";

const LOCAL_FILES: [(&str, &str); 2] = [
    ("site.yml", PLAYBOOK),
    ("site/Makefile", "site.tar:\n\techo packed >site.tar\n"),
];

/// The recorder does not restart, so it is told to show a new boot id.
pub(crate) fn answer_one_reboot(emulator: &Emulator) {
    for id in ["before", "after"] {
        let answer = GuestAnswer::to("random/boot_id").stdout(id).times(1);
        emulator.add_answer(answer).unwrap();
    }
}

#[test]
fn linux_steps_reach_the_guest() {
    let files = [("site/index.html", "Welcome"), ("install.sh", "set-up")];
    in_folder(&files, async {
        let emulator = recorder().await;
        answer_one_reboot(&emulator);
        let config = pages::steps::describe("hunter2".into()).await;
        bake(&emulator, config.unwrap()).await;
        let parts = ["dist-upgrade", "boot_id", "Welcome", "set-up", "hunter2"];
        assert_holds(&sent_to_vm(&emulator, 0), &parts);
    });
}

#[needs_sandbox::needs_sandbox]
#[test]
fn files_are_installed_as_root() {
    let files = [("app.conf", "debug = no"), ("rootfs/etc/motd", "Welcome")];
    in_folder(&files, async {
        let emulator = start(Guest::Sandbox).await;
        let [settings, tree] = pages::steps::system_files();
        let config = config!().provision(settings).provision(tree);
        let check = Shell::inline([
            "test $(stat -c %a /etc/app.conf) = 600",
            "grep Welcome /etc/motd",
        ]);
        bake(&emulator, config.provision(check).build().unwrap()).await;
    });
}

#[test]
fn windows_steps_reach_the_guest() {
    let files = [
        ("updates.ps1", "Install-Updates"),
        ("site/index.html", "Welcome"),
        ("register.cmd", "register-me"),
    ];
    in_folder(&files, async {
        let emulator = recorder().await;
        let config = pages::windows_steps::describe("hunter2".into()).await;
        bake(&emulator, config.unwrap()).await;
        let parts = ["Web-Server", "Install-Updates", "wwwroot", "register-me"];
        assert_holds(&sent_to_vm(&emulator, 0), &parts);
    });
}

#[tokio::test]
async fn a_windows_build_restarts_and_ends_with_sysprep() {
    let emulator = recorder().await;
    bake(&emulator, pages::windows::describe().await.unwrap()).await;
    let parts = ["Web-Server", "LastBootUpTime", "GCESysprep"];
    assert_holds(&sent_to_vm(&emulator, 0), &parts);
    assert_eq!(images(&emulator).len(), 1);
}

#[test]
fn local_steps_pass_preflight() {
    in_folder(&LOCAL_FILES, async {
        let emulator = recorder().await;
        let config = pages::local_steps::describe("hunter2".into()).await;
        let dry_run = DryRun::of(&emulator.cloud(), &config.unwrap()).await;
        assert!(!dry_run.unwrap().requests().is_empty());
    });
}

mod interop {
    use super::*;
    use crate::folder::read;

    #[test]
    #[ignore = "needs Ansible and make: run scripts/interop"]
    fn local_steps_run_make_and_ansible() {
        in_folder(&LOCAL_FILES, async {
            let emulator = recorder().await;
            let config = pages::local_steps::describe("hunter2".into()).await;
            bake(&emulator, config.unwrap()).await;
            assert_eq!(read("site/site.tar"), "packed\n");
            assert_holds(&sent_to_vm(&emulator, 0), &["log-in web hunter2"]);
        });
    }
}
