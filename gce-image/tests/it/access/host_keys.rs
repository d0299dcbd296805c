//! Whether the server is the VM.

use gce_image::{ErrorKind, HostKeyCheck, HostKeys};
use gcp_emulator::{BootDelays, Fault, Policy};

use super::*;
use crate::support::{assert_nothing_remains, recorder};

const QUERY: &str = "compute.instances.getGuestAttributes";

fn checking(check: impl Into<HostKeyCheck>) -> Access {
    Access::builder().host_keys(check).build()
}

/// Whether the build knows the host key, and whether the guest published it.
fn trust(run: &Run) -> Option<(bool, bool)> {
    run.events.iter().find_map(|event| match event {
        Event::Connected {
            host_key,
            is_verified,
            ..
        } => Some((host_key.is_some(), *is_verified)),
        _ => None,
    })
}

async fn delaying(delays: BootDelays) -> Emulator {
    let emulator = recorder().await;
    emulator.delay_boot(delays);
    emulator
}

#[tokio::test]
async fn a_server_that_shows_another_key_than_was_published_gets_no_login() {
    let emulator = delaying(BootDelays::builder().host_key_reload(NEVER).build()).await;
    let ssh = NotingSsh::new(&emulator);
    let access = Access::builder().protocol(ssh.protocol()).build();
    let run = try_access_for(&emulator, access, "4s").await;

    assert_eq!(run.error().kind(), ErrorKind::HostKey);
    assert_says(&run.error_text(), &["which the guest has not published"]);
    assert!(ssh.logins.lock().unwrap().is_empty());
    // The pace that makes ten in a minute allows these at 0, 1 and 3 seconds.
    assert!((1..=3).contains(&calls(&emulator, QUERY).len()));
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_server_that_takes_up_the_published_keys_late_is_tried_again() {
    let delays = BootDelays::builder().host_key_reload(Duration::from_millis(700));
    let run = try_access(&delaying(delays.build()).await, Access::default()).await;

    run.outcome();
    assert_eq!(trust(&run), Some((true, true)));
}

#[tokio::test]
async fn a_plain_build_asks_for_the_keys_once() {
    let emulator = recorder().await;
    let run = try_access(&emulator, Access::default()).await;

    assert_eq!(trust(&run), Some((true, true)));
    assert_eq!(calls(&emulator, QUERY).len(), 1);
}

#[tokio::test]
async fn strict_checking_waits_for_keys_that_are_published_late() {
    let delays = BootDelays::builder().host_keys(Duration::from_millis(700));
    let emulator = delaying(delays.build()).await;
    let run = try_access(&emulator, checking(HostKeyCheck::RequirePublished)).await;

    run.outcome();
    assert_eq!(trust(&run), Some((true, true)));
}

#[tokio::test]
async fn a_guest_that_publishes_nothing_is_pinned_or_if_strict_refused() {
    let emulator = delaying(BootDelays::builder().host_keys(NEVER).build()).await;

    let lenient = try_access(&emulator, Access::default()).await;
    assert_eq!(trust(&lenient), Some((true, false)));
    assert_eq!(
        lenient.warnings(),
        ["trusting the host key of VM gce-image-ID unchecked: the guest has published none"]
    );

    let strict = try_access_for(&emulator, checking(HostKeyCheck::RequirePublished), "3s").await;
    assert_eq!(strict.error().kind(), ErrorKind::HostKey);
    assert_says(&strict.error_text(), &["the guest has published none"]);
}

#[tokio::test]
async fn keys_that_the_caller_may_not_read_are_pinned_or_if_strict_refused_at_once() {
    let emulator = recorder().await;
    let forbidden = Fault::refuse(QUERY, 403, "forbidden").message("Not yours.");
    emulator.inject(forbidden.always()).unwrap();
    assert_pinned_or_refused(&emulator, "Not yours.").await;
}

#[tokio::test]
async fn keys_that_a_policy_forbids_are_pinned_or_if_strict_refused_at_once() {
    let emulator = recorder().await;
    emulator.enforce_policy(Policy::NoGuestAttributes);
    assert_pinned_or_refused(&emulator, "disableGuestAttributesAccess").await;
}

async fn assert_pinned_or_refused(emulator: &Emulator, cause: &str) {
    let lenient = try_access(emulator, Access::default()).await;
    lenient.outcome();
    assert_eq!(trust(&lenient), Some((true, false)));
    assert_says(&lenient.warnings().concat(), &["unchecked", cause]);

    let strict = try_access(emulator, checking(HostKeyCheck::RequirePublished)).await;
    assert_eq!(strict.error().kind(), ErrorKind::HostKey);
    assert_says(&strict.error_text(), &["cannot check host key", cause]);
    assert_eq!(calls(emulator, QUERY).len(), 2);
}

#[tokio::test]
async fn the_callers_own_check_replaces_the_published_keys() {
    let emulator = recorder().await;

    let trusting = try_access(&emulator, checking(HostKeys::trust_on_first_use())).await;
    trusting.outcome();
    assert_eq!(trust(&trusting), Some((false, false)));
    assert_eq!(trusting.warnings(), [""; 0]);

    let refusing = try_access(&emulator, checking(HostKeys::pinned([]))).await;
    assert_eq!(refusing.error().kind(), ErrorKind::HostKey);
    assert_says(&refusing.error_text(), &["not among the pinned keys"]);

    assert!(calls(&emulator, QUERY).is_empty());
    assert!(!metadata(&emulator).contains_key("enable-guest-attributes"));
}

#[tokio::test]
async fn strict_checking_refuses_a_connector_that_skips_the_check() {
    #[derive(Debug)]
    struct Careless(Arc<NotingSsh>);

    #[async_trait]
    impl Connector for Careless {
        async fn connect(&self, target: &Target) -> Result<Box<dyn Communicator>> {
            let target = target.clone().host_keys(HostKeys::unchecked());
            self.0.connect(&target).await
        }
    }

    let emulator = recorder().await;
    let careless = Arc::new(Careless(NotingSsh::new(&emulator)));
    let access = Access::builder()
        .protocol(Protocol::custom(careless, emulator.ssh_port()))
        .host_keys(HostKeyCheck::RequirePublished);
    let run = try_access(&emulator, access.build()).await;

    assert_eq!(run.error().kind(), ErrorKind::HostKey);
    assert_says(&run.error_text(), &["without checking a host key"]);
}
