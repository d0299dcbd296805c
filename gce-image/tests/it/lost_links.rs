//! A link that is cut in the middle of a script, while the guest runs on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gce_image::{
    Access, Build, Dialer, Duplex, Error, ErrorKind, Event, Reboot, Result, Route, Shell, Ssh,
    Step, async_trait,
};
use gcp_emulator::Emulator;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::support::{Run, assert_nothing_remains, cloud, config, run, sandbox, trial};

#[derive(Clone, Copy, Debug)]
enum Cut {
    Close,
    Reset,
    Silence,
}

/// Relays to the guest, and cuts the links that are open when it is told to.
#[derive(Debug)]
struct Relay {
    cut: Cut,
    order: Arc<Notify>,
}

#[async_trait]
impl Dialer for Relay {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        let mut guest = gce_image::Tcp::default().dial(host, port).await?;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let mut far = listener.accept().await.unwrap().0;
        let (cut, order) = (self.cut, Arc::clone(&self.order));
        tokio::spawn(async move {
            tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut far, &mut guest) => return,
                () = order.notified() => {}
            }
            match cut {
                Cut::Close => drop(far),
                Cut::Reset => far.set_zero_linger().map(|()| drop(far)).unwrap(),
                Cut::Silence => {}
            }
            // The guest never learns of it, and so does not end the script.
            std::future::pending::<()>().await;
        });
        Ok(Box::new(near))
    }
}

/// Cuts the link when `step` first prints.
async fn run_and_cut(emulator: &Emulator, step: Step, cut: Cut) -> Run {
    let order = Arc::new(Notify::new());
    let relay = Relay {
        cut,
        order: Arc::clone(&order),
    };
    let ssh = Ssh::builder()
        .keep_alive_interval(Duration::from_millis(200))
        .keep_alive_timeout(Duration::from_secs(3));
    let access = Access::builder()
        .protocol(ssh.build())
        .route(Route::custom(Arc::new(relay)));
    let config = config!().access(access.build()).provision(step);
    let mut build = Build::start(&cloud(emulator), config.build().unwrap());
    while !matches!(build.next_event().await.unwrap(), Event::Output { .. }) {}
    order.notify_waiters();
    Run::of(build).await
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_close_a_reset_and_silence_each_fail_the_build_as_a_disconnect() {
    let emulator = sandbox().await;
    for cut in [Cut::Close, Cut::Reset, Cut::Silence] {
        let step = Shell::inline(["echo begun; sleep 600"]);
        let run = run_and_cut(&emulator, step.into(), cut).await;

        assert_eq!(run.error().kind(), ErrorKind::Disconnected, "{cut:?}");
        assert!(run.error_text().contains("its last output:\n  | begun"));
        assert_nothing_remains(&emulator, &run);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_retry_first_ends_and_removes_the_script_that_was_cut_off() {
    let emulator = sandbox().await;
    let step = Shell::inline([
        r#"if [ ! -e /tmp/first ]; then echo $$ "$0" >/tmp/first; echo begun; sleep 600; fi"#,
        "read -r pid script </tmp/first",
        "grep -qs 'State:.[RS]' /proc/$pid/status || echo ended",
        r#"test -e "$script" || echo removed"#,
    ]);
    let run = run_and_cut(&emulator, Step::new(step).max_retries(1), Cut::Reset).await;

    assert_eq!(run.output(), ["ended", "removed"]);
}

/// Its first link closes after 100 kB to the guest. Later ones are sound, unless it refuses them.
#[derive(Debug, Default)]
struct Frail {
    has_dialled: AtomicBool,
    refuses_later: bool,
}

impl Frail {
    fn access(self) -> Access {
        Access::builder()
            .route(Route::custom(Arc::new(self)))
            .build()
    }
}

#[async_trait]
impl Dialer for Frail {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        if self.refuses_later && self.has_dialled.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Unavailable, "the relay is shut"));
        }
        let guest = gce_image::Tcp::default().dial(host, port).await?;
        if self.has_dialled.swap(true, Ordering::Relaxed) {
            return Ok(guest);
        }
        let (near, far) = tokio::io::duplex(4096);
        tokio::spawn(async move {
            let (from_build, mut to_build) = tokio::io::split(far);
            let (mut from_guest, mut to_guest) = tokio::io::split(guest);
            let mut from_build = from_build.take(100_000);
            tokio::select! {
                _ = tokio::io::copy(&mut from_build, &mut to_guest) => {}
                _ = tokio::io::copy(&mut from_guest, &mut to_build) => {}
            }
        });
        Ok(Box::new(near))
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_script_that_is_cut_off_on_its_way_is_sent_again_though_a_disconnect_is_expected() {
    let emulator = sandbox().await;
    let padding = format!("# {}", "x".repeat(300_000));
    let step = Shell::inline(["echo ran", &padding]).expect_disconnect(true);
    let config = trial!().access(Frail::default().access()).provision(step);
    let run = run(&emulator, config.build().unwrap()).await;

    assert_eq!(run.output(), ["ran"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_reboot_says_what_kept_it_from_connecting_again() {
    let emulator = sandbox().await;
    let dialer = Frail {
        refuses_later: true,
        ..Frail::default()
    };
    let config = trial!()
        .access(dialer.access())
        .provision(Reboot::new().timeout("4s"));
    let text = run(&emulator, config.build().unwrap()).await.error_text();

    assert!(text.contains("did not come back within 4s"), "{text}");
    assert!(text.contains("the relay is shut"), "{text}");
}
