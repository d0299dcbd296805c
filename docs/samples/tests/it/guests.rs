//! Logins, commands and transfers.

use std::sync::{Arc, Mutex};

use gcp_comm::{Command, Communicator, CommunicatorExt, Connector, HostKeys, Login};
use gcp_comm::{ServerTrust, Ssh, Target, WinRm};
use gcp_emulator::{Emulator, Guest, GuestAnswer};

use crate::folder::{in_folder, read};
use crate::pages;
use crate::printed::assert_printed;
use crate::routes::ToEmulator;
use crate::support::{CERTIFICATE, KEY, LOCKED_KEY, PASSPHRASE};
use crate::support::{admitting, assert_holds, key, recorder, sent_to, start};

fn answer(emulator: &Emulator, command: &str, output: &str) {
    let answer = GuestAnswer::to(command).stdout(output);
    emulator.add_answer(answer).unwrap();
}

/// The VM at `host`, with a route that leads port 22 to it.
fn target(emulator: &Emulator, host: &str, login: Login) -> Target {
    Target::new(host, login)
        .host_keys(HostKeys::trust_on_first_use())
        .via(ToEmulator::new(host, emulator.ssh_port()))
}

async fn add_vm(emulator: &Emulator) -> String {
    emulator.add_vm("vm", &admitting("admin")).await.unwrap()
}

async fn connect(emulator: &Emulator, host: &str) -> Box<dyn Communicator> {
    let target = target(emulator, host, Login::key("admin", key()));
    Ssh::default().connect(&target).await.unwrap()
}

/// Puts the key of the VM at `host` in `~/.ssh/known_hosts` as that of `name`. Only for use
/// [`in_folder`].
pub(crate) async fn trust(emulator: &Emulator, host: &str, user: &str, name: String) {
    let note = HostKeys::verify_with(move |key| {
        std::fs::create_dir_all(".ssh").unwrap();
        std::fs::write(".ssh/known_hosts", format!("{name} {key}\n")).unwrap();
        async { Ok(()) }
    });
    let target = target(emulator, host, Login::key(user, key())).host_keys(note);
    Ssh::default().connect(&target).await.unwrap();
}

async fn add_known_vm(emulator: &Emulator) -> String {
    let (host, port) = (add_vm(emulator).await, emulator.ssh_port());
    trust(emulator, &host, "admin", format!("[{host}]:{port}")).await;
    host
}

#[test]
fn the_readmes_ask_a_known_host_for_its_uptime() {
    in_folder(&[("id_ed25519", KEY)], async {
        let emulator = recorder().await;
        answer(&emulator, "uptime", "up 3 days");
        let (host, port) = (add_known_vm(&emulator).await, emulator.ssh_port());
        let outputs = [
            pages::readme::uptime(&host, port).await.unwrap(),
            pages::gcp_comm_readme::uptime(&host, port).await.unwrap(),
        ];
        assert_eq!(outputs, ["up 3 days"; 2]);
    });
}

#[needs_sandbox::needs_sandbox]
#[test]
fn a_script_is_uploaded_and_run_and_its_log_fetched() {
    let script = "echo logged >/tmp/setup.log; echo done";
    in_folder(&[("id_ed25519", KEY), ("setup.sh", script)], async {
        let emulator = start(Guest::Sandbox).await;
        let host = add_known_vm(&emulator).await;
        let report = pages::communicators::set_up(&host, emulator.ssh_port()).await;
        assert_eq!(report.unwrap(), "done\n");
        assert_eq!(read("logs/setup.log"), "logged\n");
    });
}

#[tokio::test]
async fn a_search_streams_its_output_to_a_file() {
    let emulator = recorder().await;
    answer(&emulator, "grep", "out of memory\n");
    let guest = connect(&emulator, &add_vm(&emulator).await).await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let sink = file.reopen().unwrap().into();
    let exit = pages::communicators::search_logs(&*guest, "out of", sink).await;
    assert!(exit.unwrap().success());
    assert_eq!(std::fs::read_to_string(file).unwrap(), "out of memory\n");
    let parts = ["LC_ALL=", "'out of' /var/log/*.log"];
    assert_holds(&sent_to(&emulator, "vm"), &parts);
}

/// The emulator's guests trust no authority, so the refusal shows what was offered.
#[test]
fn a_login_offers_its_certificate_and_then_asks_the_agent() {
    let files = [
        (".ssh/id_ed25519", LOCKED_KEY),
        (".ssh/id_ed25519-cert.pub", CERTIFICATE),
    ];
    in_folder(&files, async {
        let emulator = recorder().await;
        let login = pages::ssh::login(PASSPHRASE.into(), "123456".into()).await;
        let target = target(&emulator, &add_vm(&emulator).await, login.unwrap());
        let refusal = Ssh::default().connect(&target).await.unwrap_err();
        let parts = [r#""admin" with the certificate "samples""#, "no-agent"];
        assert_holds(&format!("{refusal:#}"), &parts);
    });
}

#[tokio::test]
async fn a_patient_client_reaches_the_guest() {
    let emulator = recorder().await;
    answer(&emulator, "hostname", "vm");
    let host = add_vm(&emulator).await;
    let target = target(&emulator, &host, Login::key("admin", key()));
    let guest = pages::ssh::reach(&target).await.unwrap();
    assert_eq!(guest.run(&Command::new("hostname")).await.unwrap(), "vm");
}

#[test]
fn drivers_go_to_a_windows_guest_over_ssh() {
    in_folder(&[("drivers/disk.inf", "[Version]")], async {
        let emulator = recorder().await;
        answer(&emulator, "Get-ChildItem -Name", "disk.inf");
        let keys = admitting("admin");
        let metadata = [("enable-windows-ssh", "TRUE"), ("ssh-keys", &keys)];
        let host = emulator.add_windows_vm_with("vm", "builder", "hunter2", &metadata);
        let target = target(&emulator, &host.await.unwrap(), Login::key("admin", key()));
        assert_eq!(pages::ssh::install(&target).await.unwrap(), "disk.inf");
        assert_holds(&sent_to(&emulator, "vm"), &["Setup", "[Version]"]);
    });
}

#[tokio::test]
async fn winrm_trusts_a_thumbprint() {
    let emulator = recorder().await;
    let host = emulator.add_windows_vm("vm", "builder", "hunter2").await;
    let (host, port) = (host.unwrap(), emulator.winrm_https_port());

    let seen = Arc::new(Mutex::new(String::new()));
    let noted = Arc::clone(&seen);
    let note = ServerTrust::verify_with(move |thumbprint| {
        *noted.lock().unwrap() = thumbprint.to_string();
        async { Ok(()) }
    });
    let target = Target::new(&host, Login::password("builder", "hunter2")).server_trust(note);
    let winrm = WinRm::builder().port(port).build();
    winrm.connect(&target).await.unwrap().close().await;
    let thumbprint = seen.lock().unwrap().clone();

    answer(&emulator, "ver", "Microsoft Windows");
    let version = pages::winrm::version(&host, port, "hunter2", &thumbprint).await;
    assert_eq!(version.unwrap(), "Microsoft Windows");
}

#[needs_sandbox::needs_sandbox]
#[test]
fn a_site_goes_up_and_logs_come_down() {
    in_folder(&[("site/index.html", "Welcome")], async {
        let emulator = start(Guest::Sandbox).await;
        let guest = connect(&emulator, &add_vm(&emulator).await).await;
        let log = Command::raw("mkdir -p /var/log/nginx && echo GET >/var/log/nginx/access.log");
        guest.run(&log).await.unwrap();

        pages::transfers::deploy(&*guest).await.unwrap();
        let page = guest.download_bytes("/tmp/site/index.html").await;
        assert_eq!(page.unwrap(), b"Welcome");
        assert_eq!(read("logs/nginx/access.log"), "GET\n");
        assert_printed("1 files, 4 bytes");
    });
}

#[test]
fn an_upload_shows_its_progress() {
    in_folder(&[("models/base.bin", "weights")], async {
        let emulator = recorder().await;
        let guest = connect(&emulator, &add_vm(&emulator).await).await;
        let moved = pages::transfers::upload_loudly(&*guest).await.unwrap();
        assert_eq!((moved.files(), moved.bytes()), (1, 7));
        assert_printed(r#"7 of 7 bytes, file 1 of 1: "models/base.bin""#);
    });
}
