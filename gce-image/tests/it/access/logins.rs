//! Who logs in, with what, and when.

use gce_image::{
    ErrorKind, KeyKind, Login, Machine, Network, PrivateKey, Provisioner, StepContext,
};
use gcp_emulator::{BootDelays, DEMO_PROJECT, Fault};

use super::*;
use crate::support::{assert_nothing_remains, config, recorder};

async fn new_key() -> PrivateKey {
    PrivateKey::generate(KeyKind::Ed25519).await.unwrap()
}

#[tokio::test]
async fn the_key_in_metadata_expires_with_the_build_and_project_keys_are_blocked() {
    let emulator = recorder().await;
    try_access(&emulator, Access::default()).await.outcome();

    let labels = &body_of(&emulator, "compute.instances.insert")["labels"];
    let deadline = labels["gce-image-expires"].as_str().unwrap();
    let deadline = jiff::Timestamp::from_second(deadline.parse().unwrap()).unwrap();
    let deadline = deadline.to_string().replace('Z', "+0000");
    let metadata = metadata(&emulator);
    let words: Vec<_> = metadata["ssh-keys"].split(' ').collect();
    let details = format!(r#"{{"userName":"builder","expireOn":"{deadline}"}}"#);
    assert_eq!(words[0], "builder:ecdsa-sha2-nistp256");
    assert_eq!(words[2..], ["google-ssh", &details]);
    assert_eq!(metadata["block-project-ssh-keys"], "TRUE");
}

#[tokio::test]
async fn each_kind_of_temporary_key_logs_in() {
    for (kind, algorithm) in [
        (KeyKind::Ed25519, "ssh-ed25519"),
        (KeyKind::EcdsaP384, "ecdsa-sha2-nistp384"),
        (KeyKind::Rsa { bits: 2048 }, "ssh-rsa"),
    ] {
        let emulator = recorder().await;
        let access = Access::builder().temporary_key(kind).build();
        try_access(&emulator, access).await.outcome();
        assert!(metadata(&emulator)["ssh-keys"].starts_with(&format!("builder:{algorithm} ")));
    }
}

#[tokio::test]
async fn the_callers_own_login_installs_nothing_and_removes_nothing() {
    let (emulator, key) = (recorder().await, new_key().await);
    let line = format!("ada:{}", key.public_key());
    emulator
        .set_project_metadata(DEMO_PROJECT, "ssh-keys", &line)
        .unwrap();
    let config = config!()
        .access(Access::builder().login(Login::key("ada", key)).build())
        .provision(Shell::inline(["true"]));
    let run = run(&emulator, config.build().unwrap()).await;

    run.outcome();
    let keys: Vec<_> = metadata(&emulator).into_keys().collect();
    assert_eq!(keys, ["enable-guest-attributes"]);
    let activity = emulator.guest_activity(&run.vm_name()).unwrap();
    let users: Vec<_> = activity.commands().iter().map(|it| it.user()).collect();
    assert_eq!(users, ["ada"]);
}

#[tokio::test]
async fn the_secrets_of_a_login_are_masked() {
    #[derive(Debug)]
    struct Tells;

    #[async_trait]
    impl Provisioner for Tells {
        fn name(&self) -> String {
            "tells".into()
        }

        async fn provision(&self, context: &mut StepContext) -> Result<()> {
            let login = context.target().login();
            context.say(login.password_secret().unwrap().expose());
            context.say(login.private_key().unwrap().to_openssh()?.expose());
            Ok(())
        }
    }

    let (emulator, key) = (recorder().await, new_key().await);
    let line = format!("ada:{}", key.public_key());
    let login = Login::key("ada", key).with_password("hunter2");
    let config = trial!()
        .machine(Machine::builder().metadata([("ssh-keys", line)]).build())
        .access(Access::builder().login(login).build())
        .provision(Tells);
    let config = config.build().unwrap();
    assert!(!format!("{config:?}").contains("hunter2"));
    let run = run(&emulator, config).await;

    let mut lines = run.output();
    lines.dedup();
    assert_eq!(lines, ["<secret>"]);
}

#[tokio::test]
async fn refused_logins_end_at_the_last_attempt_and_name_the_user() {
    let emulator = recorder().await;
    emulator.delay_boot(BootDelays::builder().account(NEVER).build());
    let access = Access::builder().user("ada").handshake_attempts(1);
    let run = try_access(&emulator, access.build()).await;

    assert_eq!(run.error().kind(), ErrorKind::Unauthenticated);
    let parts = ["attempt 1", "refused the login of \"ada\"", "guest agent"];
    assert_says(&run.error_text(), &parts);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn the_pause_follows_the_first_login_and_no_other() {
    #[derive(Debug)]
    struct Reconnects;

    #[async_trait]
    impl Provisioner for Reconnects {
        fn name(&self) -> String {
            "reconnects".into()
        }

        async fn provision(&self, context: &mut StepContext) -> Result<()> {
            context.reconnect().await
        }
    }

    let (emulator, pause) = (recorder().await, Duration::from_millis(300));
    let ssh = NotingSsh::new(&emulator);
    let access = Access::builder()
        .protocol(ssh.protocol())
        .pause_before_connecting(pause);
    let config = trial!().access(access.build()).provision(Reconnects);
    run(&emulator, config.build().unwrap()).await.outcome();

    // A second pause would have made a fourth login.
    let [first, second, _] = ssh.logins.lock().unwrap()[..] else {
        panic!("{ssh:?}")
    };
    assert!(second - first >= pause);
}

#[tokio::test]
async fn keys_can_be_added_after_the_vm_has_started_even_if_a_reply_is_lost() {
    let emulator = recorder().await;
    let set_metadata = "compute.instances.setMetadata";
    emulator.inject(Fault::lose_reply(set_metadata)).unwrap();
    let theirs = format!("ada:{}", new_key().await.public_key());
    let machine = Machine::builder().metadata([("ssh-keys", theirs.as_str()), ("role", "web")]);
    let config = trial!()
        .machine(machine.build())
        .access(Access::builder().wait_to_add_ssh_keys("100ms").build());
    run(&emulator, config.build().unwrap()).await.outcome();

    let at_first = metadata(&emulator);
    assert_eq!(at_first["block-project-ssh-keys"], "TRUE");
    let mut later = items(calls(&emulator, set_metadata).last().unwrap().body());
    let keys = later.remove("ssh-keys").unwrap();
    assert_eq!(later, at_first);
    let (ours, rest) = keys.split_once('\n').unwrap();
    assert!(ours.starts_with("builder:"));
    assert_eq!(rest, theirs);
}

#[tokio::test]
async fn without_access_the_image_is_made_with_no_key_no_address_and_no_login() {
    let emulator = recorder().await;
    emulator.delay_boot(BootDelays::builder().ssh(NEVER).build());
    let config = config!()
        .network(Network::builder().external_ip(false).build())
        .access(Access::none());
    let run = run(&emulator, config.build().unwrap()).await;

    assert!(run.outcome().image().is_some());
    assert_eq!(metadata(&emulator), BTreeMap::new());
}

#[tokio::test]
async fn a_project_that_cannot_be_read_is_taken_to_have_no_os_login() {
    let emulator = recorder().await;
    let forbidden = Fault::refuse("compute.projects.get", 403, "forbidden");
    emulator.inject(forbidden.always()).unwrap();
    let run = try_access(&emulator, Access::default()).await;

    run.outcome();
    assert_says(&run.warnings().concat(), &["taking OS Login to be off"]);
    assert!(!metadata(&emulator).contains_key("enable-oslogin"));
}
