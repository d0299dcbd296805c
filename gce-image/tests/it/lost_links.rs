//! A link that is cut in the middle of a script, while the guest runs on.

use std::sync::Arc;
use std::time::Duration;

use gce_image::{
    Access, Build, Dialer, Duplex, ErrorKind, Event, Result, Route, Shell, Ssh, Step, async_trait,
};
use gcp_emulator::Emulator;
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::support::{Run, assert_nothing_remains, cloud, config, sandbox};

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
        .keep_alive_deadline(Duration::from_secs(3));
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
