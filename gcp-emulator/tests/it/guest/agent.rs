//! Logins, host keys and boot delays, which are the same for every guest.

use std::time::Duration;

use gcp_emulator::{BootDelays, Guest};
use russh::ChannelMsg;
use serde_json::json;

use super::client::Client;
use super::vm::{KEY, USER, Vm, compute, eventually, key_line, new_key};
use crate::fixtures::DEBIAN;

const PUBLISH: [(&str, &str); 1] = [("enable-guest-attributes", "TRUE")];
const NEVER: Duration = Duration::from_secs(3600);

async fn delayed(delays: BootDelays) -> Vm {
    let compute = compute(Guest::Recorder).await;
    compute.emulator.delay_boot(delays);
    Vm::insert(compute, "vm", DEBIAN, &PUBLISH).await
}

#[tokio::test]
async fn a_key_admits_only_its_user_and_only_while_it_is_in_metadata() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    let other = new_key();
    assert!(vm.admits(USER, &KEY).await);
    assert!(!vm.admits("root", &KEY).await);
    assert!(!vm.admits(USER, &other).await);

    vm.set_metadata(&[("ssh-keys", &key_line(USER, &other))])
        .await;
    assert!(!vm.admits(USER, &KEY).await);
    assert!(vm.admits(USER, &other).await);
}

#[tokio::test]
async fn an_expired_key_is_refused() {
    let line = |user, year| {
        let details = format!(r#"{{"userName":"{user}","expireOn":"{year}-01-02T03:04:05+0000"}}"#);
        format!("{} google-ssh {details}\n", key_line(user, &KEY))
    };
    let keys = line("past", 2020) + &line("future", 2999);
    let vm = Vm::start(Guest::Recorder, &[("ssh-keys", &keys)]).await;
    assert!(!vm.admits("past", &KEY).await);
    assert!(vm.admits("future", &KEY).await);
}

#[tokio::test]
async fn project_keys_work_until_they_are_blocked() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    let line = key_line("admin", &KEY);
    vm.emulator()
        .set_project_metadata("demo-project", "ssh-keys", &line)
        .unwrap();
    assert!(vm.admits("admin", &KEY).await);
    vm.set_metadata(&[("block-project-ssh-keys", "TRUE")]).await;
    assert!(!vm.admits("admin", &KEY).await);
}

#[tokio::test]
async fn host_keys_are_published_and_last_as_long_as_the_instance() {
    let vm = Vm::start(Guest::Recorder, &PUBLISH).await;
    let key = vm.log_in().await.host_key;
    assert!(vm.published_host_keys().await.contains(&key));

    vm.call("stop", json!({})).await;
    assert!(Client::connect(vm.address).await.is_err());
    vm.call("start", json!({})).await;
    assert_eq!(vm.log_in().await.host_key, key);

    let next = vm.successor("next", &[]).await;
    assert_ne!(next.log_in().await.host_key, key);
    assert!(next.published_host_keys().await.is_empty());
}

#[tokio::test]
async fn late_ssh_refuses_connections() {
    let vm = delayed(BootDelays::builder().ssh(NEVER).build()).await;
    assert!(Client::connect(vm.address).await.is_err());
}

#[tokio::test]
async fn a_late_account_refuses_logins() {
    let vm = delayed(BootDelays::builder().account(NEVER).build()).await;
    assert!(!vm.admits(USER, &KEY).await);
}

#[tokio::test]
async fn late_host_keys_replace_the_ones_shown_before() {
    let vm = delayed(BootDelays::builder().host_keys(NEVER).build()).await;
    let early = vm.log_in().await.host_key;
    assert!(vm.published_host_keys().await.is_empty());

    tokio::time::pause();
    tokio::time::advance(NEVER).await;
    tokio::time::resume();
    let published =
        eventually(async || Some(vm.published_host_keys().await).filter(|keys| !keys.is_empty()))
            .await;
    assert!(!published.contains(&early));
    assert!(published.contains(&vm.log_in().await.host_key));
}

#[tokio::test]
async fn what_is_late_comes_in_the_end() {
    let late = Duration::from_millis(50);
    let vm = delayed(BootDelays::builder().ssh(late).account(late * 2).build()).await;
    assert_eq!(vm.log_in().await.run("true", b"").await.status, Some(0));
}

#[tokio::test]
async fn what_the_server_lacks_is_refused_rather_than_left_unanswered() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    let client = vm.log_in().await;
    let mut channel = client.channel().await;
    channel
        .request_pty(true, "xterm", 80, 40, 0, 0, &[])
        .await
        .unwrap();
    channel.set_env(true, "NAME", "value").await.unwrap();
    channel.request_subsystem(true, "netconf").await.unwrap();
    assert!(matches!(channel.wait().await, Some(ChannelMsg::Success)));
    for _ in 0..2 {
        assert!(matches!(channel.wait().await, Some(ChannelMsg::Failure)));
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn the_sandbox_refuses_a_terminal() {
    let vm = Vm::start(Guest::Sandbox, &[]).await;
    let client = vm.log_in().await;
    let mut channel = client.channel().await;
    let request = channel.request_pty(true, "xterm", 80, 40, 0, 0, &[]);
    request.await.unwrap();
    assert!(matches!(channel.wait().await, Some(ChannelMsg::Failure)));
}

#[tokio::test]
async fn a_login_key_admits_its_user_while_os_login_is_on_and_until_it_expires() {
    let vm = Vm::start(Guest::Recorder, &[]).await;
    let line = KEY.public_key().to_openssh().unwrap();
    let add = |expiry| {
        vm.emulator()
            .add_login_key("ada@example.com", &line, expiry)
    };
    add(None).unwrap();
    assert!(!vm.admits("ada_example_com", &KEY).await);

    vm.set_metadata(&[("enable-oslogin", "TRUE")]).await;
    assert!(vm.admits("ada_example_com", &KEY).await);
    assert!(!vm.admits("ada_example_com", &new_key()).await);
    assert!(!vm.admits(USER, &KEY).await);

    add(Some(std::time::SystemTime::now())).unwrap();
    assert!(!vm.admits("ada_example_com", &KEY).await);
}
