//! `communicator = "winrm"`: what each option does to a build.

use std::sync::{Arc, Mutex};

use gce_image::{ErrorKind, Event};
use gcp_emulator::{BootDelays, Emulator};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::support::{build, folder, problems, template};
use crate::access::{NEVER, assert_says, calls, destination};
use crate::support::{Run, recorder};

fn files(in_source: &str, in_build: &str) -> TempDir {
    let text = format!(
        r#"source "googlecompute" "win" {{
  project_id = "demo-project"
  zone = "us-central1-a"
  source_image_family = "windows-2022"
  skip_create_image = true
  communicator = "winrm"
  winrm_username = "ada"
  {}
}}
build {{
  sources = ["source.googlecompute.win"]
  {in_build}
}}"#,
        in_source.replace("; ", "\n")
    );
    folder(&[("main.pkr.hcl", &text)])
}

async fn with(emulator: &Emulator, in_source: &str) -> Run {
    let folder = files(in_source, "");
    build(emulator, &template!(folder).load().unwrap()).await
}

fn is_verified(run: &Run) -> bool {
    let is_it = |event: &Event| {
        matches!(
            event,
            Event::Connected {
                is_verified: true,
                ..
            }
        )
    };
    run.outcome();
    run.events.iter().any(is_it)
}

#[tokio::test]
async fn ssl_picks_the_port_and_insecure_skips_the_published_certificate() {
    let emulator = recorder().await;
    let run = with(&emulator, "").await;
    assert!(!is_verified(&run));
    let (user, _, port) = destination(&run);
    assert_eq!((user, port), ("ada", emulator.winrm_http_port()));

    let run = with(&emulator, "winrm_use_ssl = true; use_iap = true").await;
    assert!(is_verified(&run));
    assert_eq!(destination(&run).2, emulator.winrm_https_port());
    assert!(!calls(&emulator, "iap.connect").is_empty());

    let run = with(&emulator, "winrm_use_ssl = true; winrm_insecure = true").await;
    assert!(!is_verified(&run));
}

#[tokio::test]
async fn a_host_a_port_and_a_password_are_used_as_given() {
    let emulator = recorder().await;
    let host = emulator.add_windows_vm("other", "ada", "pw").await.unwrap();
    let port = emulator.winrm_http_port();
    let login = format!(r#"winrm_host = "{host}"; winrm_password = "pw""#);
    let run = with(&emulator, &format!("{login}; winrm_use_ntlm = true")).await;
    run.outcome();
    assert_eq!(destination(&run), ("ada", &*host, port));
    assert!(calls(&emulator, "compute.instances.setMetadata").is_empty());

    // Stock Windows has Basic turned off.
    let basic = format!(r#"{login}; winrm_use_ntlm = false; winrm_timeout = "2s""#);
    let run = with(&emulator, &basic).await;
    assert_says(&run.error_text(), &["2s", "Negotiate"]);

    let port = emulator.winrm_https_port();
    let other = format!(r#"{login}; winrm_port = {port}; winrm_timeout = "1ms""#);
    assert_eq!(destination(&with(&emulator, &other).await).2, port);
}

#[tokio::test]
async fn the_password_timeout_ends_the_wait_for_the_agent() {
    let emulator = recorder().await;
    emulator.delay_boot(BootDelays::builder().password_agent(NEVER).build());
    let run = with(&emulator, r#"windows_password_timeout = "1s""#).await;

    assert_eq!(run.error().kind(), ErrorKind::Timeout);
    assert_says(&run.error_text(), &["password of ada", "1s"]);
}

#[cfg(unix)]
#[tokio::test]
async fn steps_and_post_processors_are_given_the_password_that_was_reset_and_it_is_masked() {
    let block = r#""shell-local" {
    inline = ["echo ${build.ConnType} ${length(build.Password)} ${build.Password == build.WinRMPassword}", "cat <<'END'", build.WinRMPassword, "END"]
  }"#;
    for kind in ["provisioner", "post-processor"] {
        let folder = files("", &format!("{kind} {block}"));
        // Post-processors are skipped where no image is made.
        let path = folder.path().join("main.pkr.hcl");
        let text = std::fs::read_to_string(&path).unwrap();
        std::fs::write(path, text.replace("skip_create_image = true", "")).unwrap();
        let run = build(&recorder().await, &template!(folder).load().unwrap()).await;

        assert_eq!(run.output(), ["winrm 15 true", "<secret>"], "{kind}");
    }
}

#[tokio::test]
async fn ansible_says_that_it_needs_ssh() {
    let step = r#"provisioner "ansible" { playbook_file = "main.pkr.hcl" }"#;
    let folder = files("", step);
    let run = build(&recorder().await, &template!(folder).load().unwrap()).await;

    assert_eq!(run.error().kind(), ErrorKind::Unsupported);
    assert_says(&run.error_text(), &["by SSH, and this build by WinRM"]);
}

/// An HTTP proxy's URL, and the requests that it has had. Each is led to `vm`.
async fn proxy_to(vm: (String, u16)) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let asked = Arc::<Mutex<Vec<String>>>::default();
    let notes = Arc::clone(&asked);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while client.read_line(&mut head).await.unwrap() > 2 {}
            notes.lock().unwrap().push(head);
            let mut vm = TcpStream::connect(vm.clone()).await.unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut vm).await });
        }
    });
    (url, asked)
}

#[tokio::test]
async fn the_environments_proxy_is_taken_unless_winrm_no_proxy_is_set() {
    let emulator = recorder().await;
    let host = emulator.add_windows_vm("other", "ada", "pw").await.unwrap();
    let (url, asked) = proxy_to((host, emulator.winrm_http_port())).await;
    let load = |folder: &TempDir, url: &str| {
        let template = gce_image::template::Template::builder().working_dir(folder.path());
        template.path(".").env([("http_proxy", url)]).load()
    };
    let folder = files(r#"winrm_host = "vm.invalid"; winrm_password = "pw""#, "");
    build(&emulator, &load(&folder, &url).unwrap())
        .await
        .outcome();
    assert!(asked.lock().unwrap()[0].starts_with("CONNECT vm.invalid:"));

    let unusable = "ftp://ada:hunter2@proxy.invalid";
    let said = problems(load(&folder, unusable)).concat();
    assert!(
        said.contains("HTTP_PROXY is not") && !said.contains("hunter2"),
        "{said}"
    );
    let direct = load(&files("winrm_no_proxy = true", ""), unusable).unwrap();
    build(&emulator, &direct).await.outcome();
}
