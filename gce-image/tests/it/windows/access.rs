//! How a build reaches Windows: the password reset, WinRM and SSH.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use gce_image::{
    Access, Command, CommunicatorExt, Dialer, DryRun, Duplex, Error, ErrorKind, Event,
    HostKeyCheck, HostKeys, KeyKind, Login, Machine, Provisioner, Result, Route, ServerTrust,
    Source, Ssh, StartupScript, StepContext, Tcp, Timeouts, WinRm, async_trait,
};
use gcp_emulator::{BootDelays, Emulator, Fault};
use serde_json::Value;

use crate::access::{NEVER, assert_says, calls, destination, items, metadata};
use crate::support::{Run, assert_nothing_remains, config, recorder, run};

const SET_METADATA: &str = "compute.instances.setMetadata";
const TUNNEL: &str = "iap.connect";

macro_rules! windows {
    () => {
        config!(Source::family("windows-2022").in_project("windows-cloud"))
    };
}

/// Runs a command, and says which system the connection takes the guest for.
#[derive(Debug)]
struct Visit;

#[async_trait]
impl Provisioner for Visit {
    fn name(&self) -> String {
        "visit".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        context.communicator().run(&Command::raw("rem")).await?;
        let os = context.communicator().guest_os();
        context.say(&format!("{os:?}"));
        Ok(())
    }
}

async fn visit(emulator: &Emulator, access: Access, timeout: &str) -> Run {
    let config = windows!()
        .access(access)
        .timeouts(Timeouts::builder().connect(timeout).build())
        .provision(Visit);
    run(emulator, config.build().unwrap()).await
}

fn over_http() -> WinRm {
    WinRm::builder().https(false).build()
}

/// The lines of `windows-keys` at each change of the metadata.
fn requests(emulator: &Emulator) -> Vec<Vec<Value>> {
    let changes = calls(emulator, SET_METADATA);
    let lines = changes.iter().map(|change| {
        let all = change.body()["items"].as_array().unwrap();
        assert_eq!(items(change.body()).len(), all.len(), "a key is doubled");
        let value = &items(change.body())["windows-keys"];
        let lines = value.lines().map(serde_json::from_str);
        lines.collect::<Result<_, _>>().unwrap()
    });
    lines.collect()
}

#[tokio::test]
async fn stock_windows_is_reached_with_no_option_and_only_a_public_key_in_metadata() {
    let emulator = recorder().await;
    let run = run(&emulator, windows!().provision(Visit).build().unwrap()).await;

    assert_eq!(run.output(), ["Windows"]);
    assert_eq!(run.warnings(), [""; 0]);
    assert_eq!(destination(&run).2, emulator.winrm_https_port());
    let is_verified = |event: &Event| {
        matches!(
            event,
            Event::Connected {
                is_verified: true,
                ..
            }
        )
    };
    assert!(run.events.iter().any(is_verified));
    assert!(!metadata(&emulator).contains_key("ssh-keys"));

    let requests = requests(&emulator);
    assert_eq!((requests.len(), requests[0].len()), (1, 1));
    let request = requests[0][0].as_object().unwrap();
    let mut fields: Vec<_> = request.keys().collect();
    fields.sort();
    let public = "email expireOn exponent hashFunction modulus userName";
    assert_eq!(fields, public.split(' ').collect::<Vec<_>>());
    assert_eq!(request["userName"], "builder");
    assert_eq!(request["exponent"], "AQAB");
    assert_eq!(request["modulus"].as_str().unwrap().len(), 344);
}

#[tokio::test]
async fn stock_windows_is_reached_over_http_as_well() {
    let emulator = recorder().await;
    let access = Access::builder().protocol(over_http()).build();
    let run = visit(&emulator, access, "1m").await;

    assert_eq!(run.output(), ["Windows"]);
    assert_eq!(destination(&run).2, emulator.winrm_http_port());
}

#[tokio::test]
async fn the_request_is_renewed_for_a_slow_agent_beside_the_requests_of_others() {
    let emulator = recorder().await;
    let delays = BootDelays::builder().password_agent(Duration::from_secs(7));
    emulator.delay_boot(delays.build());
    let theirs = r#"{"userName":"ada"}"#;
    let config = windows!()
        .machine(
            Machine::builder()
                .metadata([("windows-keys", theirs)])
                .build(),
        )
        .timeouts(Timeouts::builder().windows_password("12s").build())
        .provision(Visit);
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["Windows"]);
    let requests = requests(&emulator);
    for lines in &requests {
        assert_eq!((lines.len(), lines[0].to_string()), (2, theirs.into()));
    }
    let (first, second) = (&requests[0][1], &requests[1][1]);
    assert_ne!(first["modulus"], second["modulus"]);
    assert!(first["expireOn"].as_str() < second["expireOn"].as_str());
}

#[tokio::test]
async fn a_silent_agent_ends_the_build_at_the_password_timeout() {
    let emulator = recorder().await;
    emulator.delay_boot(BootDelays::builder().password_agent(NEVER).build());
    let config = windows!().timeouts(Timeouts::builder().windows_password("1s").build());
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    let parts = ["password of builder", "timeouts.windows_password"];
    assert_says(&run.error_text(), &parts);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn the_agents_error_ends_the_build_at_once() {
    let emulator = recorder().await;
    let config = windows!().machine(Machine::builder().name("builder").build());
    let run = run(&emulator, config.build().unwrap()).await;

    assert_says(&run.error_text(), &["refused: error creating user builder"]);
    assert_eq!(requests(&emulator).len(), 1);
    assert_nothing_remains(&emulator, &run);
}

#[tokio::test]
async fn a_caller_who_may_not_read_the_answer_is_told_the_permission() {
    let emulator = recorder().await;
    let fault = Fault::refuse("compute.instances.getSerialPortOutput", 403, "forbidden");
    emulator.inject(fault.always()).unwrap();
    let run = visit(&emulator, Access::default(), "1m").await;

    assert_eq!(run.error().kind(), ErrorKind::Permission);
    assert_says(&run.error_text(), &["or give access.login a password"]);
}

#[tokio::test]
async fn the_password_is_in_no_event_error_or_request() {
    #[derive(Debug)]
    struct Blabs(Arc<Mutex<String>>);

    #[async_trait]
    impl Provisioner for Blabs {
        fn name(&self) -> String {
            "blabs".into()
        }

        async fn provision(&self, context: &mut StepContext) -> Result<()> {
            let password = context.target().login().password_secret().unwrap().expose();
            *self.0.lock().unwrap() = password.to_owned();
            context.say(&format!("said {password}"));
            Err(Error::new(ErrorKind::Other, format!("failed {password}")))
        }
    }

    let (emulator, password) = (recorder().await, Arc::default());
    let config = windows!().provision(Blabs(Arc::clone(&password)));
    let run = run(&emulator, config.build().unwrap()).await;

    let shown = format!(
        "{:?} {:?} {:?}",
        run.events,
        run.error(),
        emulator.requests()
    );
    assert_says(&shown, &["said <secret>", "failed <secret>"]);
    let password = password.lock().unwrap();
    assert!(password.len() >= 15);
    assert!(
        !shown
            .replace('\\', "")
            .contains(&password.replace('\\', ""))
    );
}

#[tokio::test]
async fn iap_waits_for_a_slow_windows_and_names_the_port_if_it_never_answers() {
    let through_iap = || Access::builder().route(Route::iap()).build();
    let emulator = recorder().await;
    for code in [4047, 4003] {
        emulator
            .inject(Fault::close(TUNNEL, code).times(6))
            .unwrap();
    }
    let run = visit(&emulator, through_iap(), "1m").await;
    assert_eq!(run.output(), ["Windows"]);
    assert!(calls(&emulator, TUNNEL).len() > 12);

    emulator.delay_boot(BootDelays::builder().winrm(NEVER).build());
    let run = visit(&emulator, through_iap(), "2s").await;
    let port = format!("port {}", emulator.winrm_https_port());
    assert_says(&run.error_text(), &["4003", &port, "35.235.240.0/20"]);
}

#[tokio::test]
async fn a_refused_password_is_tried_again() {
    /// Leads at first to a VM on which the account has another password.
    #[derive(Debug)]
    struct NotReady(String, AtomicUsize);

    #[async_trait]
    impl Dialer for NotReady {
        async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
            let is_early = self.1.fetch_add(1, Ordering::Relaxed) < 2;
            let host = if is_early { &self.0 } else { host };
            Tcp::default().dial(host, port).await
        }
    }

    let emulator = recorder().await;
    let other = emulator.add_windows_vm("other", "builder", "old").await;
    let dialer = Arc::new(NotReady(other.unwrap(), AtomicUsize::new(0)));
    let access = Access::builder()
        .protocol(over_http())
        .route(Route::custom(dialer));
    let run = visit(&emulator, access.build(), "1m").await;

    assert_eq!(run.output(), ["Windows"]);
}

#[tokio::test]
async fn a_wrong_password_is_not_reset_and_names_the_schemes_at_the_deadline() {
    let emulator = recorder().await;
    let login = Login::new("ada").with_password("wrong");
    let run = visit(&emulator, Access::builder().login(login).build(), "3s").await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    let text = run.error_text();
    assert_says(&text, &["Negotiate", "must accept access.login"]);
    assert!(!text.contains("firewall"), "{text}");
    assert!(calls(&emulator, SET_METADATA).is_empty());
}

#[tokio::test]
async fn a_login_that_may_outrun_the_first_boot_is_a_warning_unless_the_scripts_are_awaited() {
    for is_awaited in [false, true] {
        let script = [("sysprep-specialize-script-cmd", "net user ada pw /add")];
        let login = Login::new("ada").with_password("pw");
        let config = windows!()
            .machine(Machine::builder().metadata(script).build())
            .startup_script(StartupScript::default().awaited_on_windows(is_awaited))
            .access(Access::builder().login(login).build())
            .provision(Visit);
        let run = run(&recorder().await, config.build().unwrap()).await;

        assert_eq!(run.output(), ["Windows"]);
        let warnings = run.warnings().concat();
        let is_warned = warnings.contains("before Windows' set-up restarts");
        assert_eq!(is_warned, !is_awaited, "{warnings}");
    }
}

#[tokio::test]
async fn another_machine_at_the_address_is_told_by_its_certificate() {
    let emulator = recorder().await;
    let other = emulator.add_windows_vm("other", "builder", "pw").await;
    let access = Access::builder().host(other.unwrap()).build();
    let run = visit(&emulator, access, "3s").await;

    assert_eq!(run.error().kind(), ErrorKind::HostKey);
    assert_says(&run.error_text(), &["shows certificate", "not published"]);
}

#[tokio::test]
async fn a_certificate_that_cannot_be_checked_is_pinned_or_refused_as_asked() {
    let emulator = recorder().await;
    let fault = Fault::refuse("compute.instances.getGuestAttributes", 403, "forbidden");
    emulator.inject(fault.always()).unwrap();
    let run = visit(&emulator, Access::default(), "1m").await;
    assert_eq!(run.output(), ["Windows"]);
    assert_says(&run.warnings()[0], &["trusting the certificate of"]);

    let pinned = ServerTrust::thumbprint("ab".repeat(20).parse().unwrap());
    for check in [HostKeyCheck::RequirePublished, pinned.into()] {
        let run = visit(&emulator, Access::builder().host_keys(check).build(), "1m").await;
        assert_eq!(run.error().kind(), ErrorKind::HostKey);
    }
}

#[tokio::test]
async fn ssh_to_windows_takes_a_key_in_metadata_even_where_os_login_is_on() {
    let emulator = recorder().await;
    let config = windows!()
        .machine(
            Machine::builder()
                .metadata([("enable-oslogin", "TRUE")])
                .build(),
        )
        .access(Access::builder().protocol(Ssh::default()).build())
        .provision(Visit);
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["Windows"]);
    assert_eq!(run.warnings(), [""; 0]);
    assert_eq!(destination(&run).2, emulator.ssh_port());
    assert_eq!(metadata(&emulator)["enable-windows-ssh"], "TRUE");
    assert_eq!(metadata(&emulator)["enable-oslogin"], "FALSE");
    assert!(calls(&emulator, SET_METADATA).is_empty());
}

#[tokio::test]
async fn access_that_does_not_suit_the_image_is_refused_before_anything_is_made() {
    let (emulator, new) = (recorder().await, Access::builder);
    let (plain, ssh) = (new().protocol(over_http()), new().protocol(Ssh::default()));
    let mut cases = Vec::new();
    for (access, text) in [
        (new().login(Login::new("ada")).build(), "needs a password"),
        (new().user("a".repeat(21)).build(), "at most 20"),
        (new().os_login(true).build(), "no OS Login"),
        (new().remove_user(true).build(), "access.remove_user"),
        (new().temporary_key(KeyKind::Ed25519).build(), "SSH keys"),
        (new().wait_to_add_ssh_keys("1s").build(), "SSH keys"),
        (
            new().host_keys(HostKeys::unchecked()).build(),
            "give a ServerTrust",
        ),
        (
            ssh.host_keys(ServerTrust::unchecked()).build(),
            "give HostKeys",
        ),
        (
            plain.host_keys(HostKeyCheck::RequirePublished).build(),
            "over HTTP",
        ),
    ] {
        cases.push((windows!().access(access).build(), text));
    }
    let machine = Machine::builder().metadata([("disable-account-manager", "True")]);
    cases.push((
        windows!().machine(machine.build()).build(),
        "disable-account-manager",
    ));
    let winrm = new().protocol(WinRm::default()).build();
    cases.push((config!().access(winrm).build(), "no Windows licence"));

    for (config, text) in cases {
        let config = config.unwrap();
        assert!(DryRun::of(&emulator.cloud(), &config).await.is_err());
        assert_says(&run(&emulator, config).await.error_text(), &[text]);
    }
    assert!(calls(&emulator, "compute.instances.insert").is_empty());
}
