//! What of the build's login is left in the image.

use gce_image::{Command, CommunicatorExt, KeyKind, PrivateKey, Provisioner, StepContext};
use gcp_emulator::DEMO_PROJECT;

use super::*;
use crate::support::{config, recorder, sandbox};

/// Runs a command that may take the connection with it.
#[derive(Debug)]
struct LastWords(&'static str);

#[async_trait]
impl Provisioner for LastWords {
    fn name(&self) -> String {
        "last words".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.communicator().run(&Command::raw(self.0)).await.ok();
        Ok(())
    }
}

/// Bakes an image, and gives what `look` prints on a VM made from it.
async fn bake_and_look(access: Access, last_step: &'static str, look: &str) -> (Run, Vec<String>) {
    let emulator = sandbox().await;
    // No listing of /home may show this user.
    let key = PrivateKey::generate(KeyKind::Ed25519).await.unwrap();
    let line = format!("colleague:{}", key.public_key());
    emulator
        .set_project_metadata(DEMO_PROJECT, "ssh-keys", &line)
        .unwrap();
    // The next VM's agent would tidy the accounts that it knows of, and so hide what we left.
    let forgets = Shell::inline(["sudo rm /var/lib/google/google_users"]);
    let config = config!().access(access).provision(forgets);
    let config = config.provision(LastWords(last_step));
    let baked = run(&emulator, config.build().unwrap()).await;

    let config = config!(baked.outcome().image().unwrap())
        .skip_create_image(true)
        .access(Access::builder().user("inspector").build())
        .provision(Shell::inline([look]));
    let looked = run(&emulator, config.build().unwrap()).await;
    let lines = looked.output().into_iter().map(str::to_owned).collect();
    (baked, lines)
}

fn removing_user() -> Access {
    Access::builder().remove_user(true).build()
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn our_key_and_its_copies_go_and_every_other_line_stays() {
    let step = r#"cd ~/.ssh && ours=$(cat authorized_keys) &&
        printf '%s\n' '# Added by Google' 'key one' "$ours" '  key \t *two*' '' >authorized_keys &&
        sudo mkdir /root/.ssh && echo "$ours" | sudo tee /root/.ssh/authorized_keys"#;
    let look = "cd /home/builder/.ssh; cat authorized_keys /root/.ssh/authorized_keys; \
                stat -c %a authorized_keys";
    let (baked, lines) = bake_and_look(Access::default(), step, look).await;

    assert_eq!(baked.warnings(), [""; 0]);
    let expected = ["# Added by Google", "key one", r"  key \t *two*", "", "600"];
    assert_eq!(lines, expected);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_account_is_removed_on_request() {
    let look = "ls /home; grep -c ^builder: /etc/passwd || true";
    let (baked, lines) = bake_and_look(removing_user(), "true", look).await;

    assert_eq!(baked.warnings(), [""; 0]);
    assert_eq!(lines, ["inspector", "0"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn under_os_login_the_home_folder_is_removed_on_request() {
    for (remove_user, homes) in [(false, "2"), (true, "1")] {
        let access = Access::builder().os_login(true).remove_user(remove_user);
        let (baked, lines) = bake_and_look(access.build(), "true", "ls /home | wc -l").await;

        assert_eq!(baked.warnings(), [""; 0]);
        assert_eq!(lines, [homes]);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_last_step_that_removed_the_user_leaves_nothing_to_do() {
    let step = "sudo sed -i /^builder:/d /etc/passwd && sudo rm -r /home/builder";
    let (baked, lines) = bake_and_look(removing_user(), step, "ls /home").await;

    assert_eq!(baked.warnings(), [""; 0]);
    assert_eq!(lines, ["inspector"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_guest_that_the_last_step_restarted_is_tidied_once_it_is_back() {
    let (baked, lines) = bake_and_look(removing_user(), "sudo reboot", "ls /home").await;

    assert_eq!(baked.warnings(), [""; 0]);
    assert_eq!(lines, ["inspector"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_guest_that_the_last_step_shut_down_is_imaged_with_a_warning() {
    let look = "grep -c google-ssh /home/builder/.ssh/authorized_keys";
    let (baked, lines) = bake_and_look(Access::default(), "sudo poweroff", look).await;

    assert_eq!(
        baked.warnings(),
        ["the build's public key may remain in the image: the guest has shut down"]
    );
    assert_eq!(lines, ["1"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_failure_to_remove_the_account_is_a_warning_with_its_cause() {
    let step = r"printf '#!/bin/sh\necho locked >&2; exit 1' >/usr/local/bin/userdel &&
        chmod +x /usr/local/bin/userdel";
    let look = "wc -c </home/builder/.ssh/authorized_keys";
    let (baked, lines) = bake_and_look(removing_user(), step, look).await;

    assert_eq!(
        baked.warnings(),
        ["the account builder may remain in the image: locked"]
    );
    assert_eq!(lines, ["0"]);
}

#[tokio::test]
async fn tidying_takes_one_command() {
    let emulator = recorder().await;
    let run = run(
        &emulator,
        config!().access(removing_user()).build().unwrap(),
    )
    .await;

    run.outcome();
    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    assert_eq!(activity.commands().len(), 1);
}
