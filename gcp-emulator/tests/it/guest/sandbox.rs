//! Commands, disks and power in the sandbox.

use gcp_emulator::Guest;
use needs_sandbox::needs_sandbox;
use russh::Sig;
use serde_json::json;

use super::client::{Outcome, outcome_of};
use super::vm::{KEY, USER, Vm, eventually, key_line, new_key};

const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";

#[needs_sandbox]
#[tokio::test]
async fn a_command_has_input_two_outputs_and_a_status() {
    assert_eq!(Guest::detect().await, Guest::Sandbox);
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let client = vm.log_in().await;
    let line = "cat /dev/stdin; echo $USER $PWD $(hostname) >/dev/stderr; exit 7";
    let expected = Outcome {
        stdout: "input".into(),
        stderr: "tester /home/tester vm\n".into(),
        status: Some(7),
        signal: None,
    };
    assert_eq!(client.run(line, b"input").await, expected);
    assert_eq!(client.run("no-such-program", b"").await.status, Some(127));
    assert_eq!(client.run("echo \0", b"").await.status, Some(126));
}

#[needs_sandbox]
#[tokio::test]
async fn more_than_a_window_flows_both_ways_at_once() {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let client = vm.log_in().await;
    let input = "0123456789".repeat(1_200_000);
    assert!(client.run("cat", input.as_bytes()).await.stdout == input);
    assert_eq!(
        client.run("head -c 3", input.as_bytes()).await.stdout,
        "012"
    );
}

#[needs_sandbox]
#[tokio::test]
async fn a_signal_reaches_the_whole_command_and_is_reported() {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let client = vm.log_in().await;
    let signalled = async |line, signal| {
        let channel = client.start(line).await;
        channel.signal(signal).await.unwrap();
        outcome_of(channel.split().0).await
    };
    let killed = signalled("sleep 600 & echo up; wait", Sig::KILL).await;
    assert_eq!(
        (killed.status, killed.signal.as_deref()),
        (None, Some("KILL"))
    );
    let trapped = signalled(
        "trap 'exit 9' TERM; echo up; while :; do sleep 0.1; done",
        Sig::TERM,
    );
    assert_eq!(trapped.await.status, Some(9));
}

#[needs_sandbox]
#[tokio::test]
async fn sudo_takes_the_usual_options_and_resets_the_environment() {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let script = r#"export A=kept
        sudo sh -c 'echo $USER $HOME ${A-reset}'
        sudo -nE B=given sh -c 'echo $A $B'
        sudo -H -u tester -- printenv HOME
        echo pwd | sudo -i
        sudo -u stranger true 2>&1 || true"#;
    assert_eq!(
        vm.log_in().await.output(script).await,
        "root /root reset\nkept given\n/home/tester\n/root\nsudo: unknown user stranger\n"
    );
}

#[needs_sandbox]
#[tokio::test]
async fn an_image_keeps_files_modes_links_and_deletions() {
    let first = Vm::start(Guest::Sandbox, &[]).await;
    let bake = "echo one >/etc/baked; echo gone >/tmp/scratch
        printf '#!/bin/sh\necho tool' >/usr/local/bin/tool; chmod 4751 /usr/local/bin/tool
        ln -s /etc/baked /opt/link; mkdir -m 0 /srv/shut; echo in >/srv/shut/file
        rm /usr/bin/tac; rm -r /var/lib; mkdir /var/lib";
    first.log_in().await.output(bake).await;

    let second = first.successor("second", &[]).await;
    let check = "tool; stat -c %a /usr/local/bin/tool /srv/shut; cat /opt/link /srv/shut/file
        test ! -e /usr/bin/tac; test ! -e /tmp/scratch; hostname; echo two >/etc/baked";
    let seen = second.log_in().await.output(check).await;
    assert_eq!(seen, "tool\n4751\n0\none\nin\nsecond\n");

    first.call("start", json!({})).await;
    assert_eq!(first.log_in().await.output("cat /etc/baked").await, "one\n");
}

#[needs_sandbox]
#[tokio::test]
async fn a_replaced_folder_stays_replaced_in_an_image() {
    let first = Vm::start(Guest::Sandbox, &[]).await;
    first
        .log_in()
        .await
        .output("rm -r /etc/systemd; mkdir /etc/systemd")
        .await;
    let second = first.successor("second", &[]).await;
    assert_eq!(second.log_in().await.output("ls -A /etc/systemd").await, "");
}

#[needs_sandbox]
#[tokio::test]
async fn the_agent_removes_its_own_keys_from_an_image_and_leaves_others() {
    let (own, next) = (new_key(), new_key());
    let first = Vm::start(Guest::Sandbox, &[]).await;
    let add = format!(
        "echo {} >>~/.ssh/authorized_keys",
        own.public_key().to_openssh().unwrap()
    );
    first.log_in().await.output(&add).await;

    let second = first
        .successor("second", &[("ssh-keys", &key_line("next", &next))])
        .await;
    assert!(!second.admits(USER, &KEY).await);
    assert!(second.admits(USER, &own).await);
    assert!(second.admits("next", &next).await);
}

#[needs_sandbox]
#[tokio::test]
async fn processes_and_tmp_last_until_a_reboot() {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let client = vm.log_in().await;
    client
        .output("sleep 600 >/dev/null 2>&1 & echo $! >/tmp/pid; touch ~/kept")
        .await;
    let first_boot = client
        .output(&format!("kill -0 $(cat /tmp/pid); {BOOT_ID}"))
        .await;

    let outcome = client.run("sudo reboot", b"").await;
    assert_eq!(outcome, Outcome::default());
    let check = format!("test -e kept; test ! -e /tmp/pid; {BOOT_ID}");
    assert_ne!(vm.log_in().await.output(&check).await, first_boot);
    assert_eq!(vm.get("").await["status"], "RUNNING");
}

#[needs_sandbox]
#[tokio::test]
async fn a_guest_can_switch_itself_off() {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    for line in ["sudo poweroff", "sudo /sbin/shutdown -h now"] {
        assert_eq!(vm.log_in().await.run(line, b"").await.status, None);
        eventually(async || (vm.get("").await["status"] == "TERMINATED").then_some(())).await;
        vm.call("start", json!({})).await;
    }
}

#[needs_sandbox]
#[tokio::test]
async fn a_stop_is_clean_and_a_reset_is_not() {
    let vm = Vm::start(
        Guest::Sandbox,
        &[("shutdown-script", "echo script >>/var/log/ends")],
    )
    .await;
    let service = "trap 'echo service >>/var/log/ends; exit' TERM; echo up; sleep 600 & wait";
    let client = vm.log_in().await;
    let running = client.start(service).await;
    vm.emulator().reboot("vm").await.unwrap();
    assert_eq!(outcome_of(running.split().0).await, Outcome::default());

    let client = vm.log_in().await;
    let _running = client.start(service).await;
    vm.call("stop", json!({})).await;
    vm.call("start", json!({})).await;
    assert_eq!(
        vm.log_in().await.output("cat /var/log/ends").await,
        "script\nservice\n"
    );
}

#[needs_sandbox]
#[tokio::test]
async fn the_startup_script_runs_on_every_boot_and_logs_to_the_console() {
    let script = "#!/bin/sh\necho x >>/boots; echo boot $(wc -l </boots) >&2
        echo direct >/dev/ttyS0; sleep 600 &\nexit 3";
    let vm = Vm::start(Guest::Sandbox, &[("startup-script", script)]).await;
    let console = vm.console_with("Finished running startup scripts.").await;
    for line in [
        "startup-script: boot 1\r\n",
        "direct\n",
        "failed with error: exit status 3",
    ] {
        assert!(console.contains(line), "{console}");
    }
    vm.emulator().reboot("vm").await.unwrap();
    vm.console_with("startup-script: boot 2").await;
}
