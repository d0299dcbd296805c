//! pywinrm and pyspnego, which are written against Windows, judge the server.

use std::process::Stdio;

use gcp_emulator::Guest;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::client::{BASIC, PASSWORD, UNENCRYPTED, USER, Vm};
use crate::fixtures::with;

const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/pywinrm_client.py");

fn job(url: String, auth: &str) -> Value {
    json!({"url": url, "auth": auth, "user": USER, "password": PASSWORD, "line": "echo hello& exit 7"})
}

/// The outcome of each job.
async fn pywinrm<const N: usize>(jobs: [Value; N]) -> Vec<Value> {
    std::env::var("INTEROP_TOOLS").expect("pywinrm runs only under scripts/interop");
    let mut python = Command::new("python3");
    python
        .arg(CLIENT)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut python = python.kill_on_drop(true).spawn().unwrap();
    let jobs = Value::from_iter(jobs).to_string();
    python
        .stdin
        .take()
        .unwrap()
        .write_all(jobs.as_bytes())
        .await
        .unwrap();
    let output = python.wait_with_output().await.unwrap();
    assert!(output.status.success());
    let outcomes: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(outcomes.len(), N);
    outcomes
}

#[tokio::test]
#[ignore = "needs pywinrm and pwsh: run scripts/interop"]
async fn pywinrm_runs_commands_with_basic_and_with_ntlm() {
    let stock = Vm::start(Guest::Sandbox, &["rem"]).await;
    let open = Vm::start(Guest::Sandbox, &[BASIC, UNENCRYPTED]).await;
    // requests sends a Basic password in Latin-1.
    let plain = with(
        job(open.http(), "ntlm"),
        "line",
        "net user plain Secret-1 /add",
    );
    assert_eq!(pywinrm([plain]).await[0]["exit_code"], 0);
    let basic = |url| {
        with(
            with(job(url, "basic"), "user", "plain"),
            "password",
            "Secret-1",
        )
    };
    let outcomes = pywinrm([
        job(stock.http(), "ntlm"),
        job(stock.https(), "ntlm"),
        with(job(stock.https(), "ntlm"), "encryption", "always"),
        with(job(stock.http(), "ntlm"), "user", r"WIN\Builder"),
        with(job(open.http(), "ntlm"), "encryption", "never"),
        basic(open.http()),
        basic(open.https()),
    ]);
    for outcome in outcomes.await {
        assert_eq!(
            outcome["stdout"].as_str().map(str::trim_end),
            Some("hello"),
            "{outcome}"
        );
        assert_eq!(outcome["exit_code"], 7);
    }
}

#[tokio::test]
#[ignore = "needs pywinrm and pwsh: run scripts/interop"]
async fn pywinrm_streams_sealed_input_and_output_across_a_timed_out_poll() {
    let vm = Vm::start(Guest::Sandbox, &["rem"]).await;
    let script = "$text = [Console]::In.ReadToEnd(); Start-Sleep 3; [Console]::Out.Write($text); \
                  [Console]::Error.Write('warned'); exit 3";
    let text: String = (0..150_000).map(|n| format!("{n},")).collect();
    let job = with(job(vm.http(), "ntlm"), "powershell", script);
    let outcome = &pywinrm([with(job, "stdin", text.as_str())]).await[0];
    assert_eq!(outcome["exit_code"], 3, "{}", outcome["stderr"]);
    assert!(outcome["stdout"] == text);
    assert!(outcome["stderr"].as_str().unwrap().contains("warned"));
    assert!(outcome["timed_out_polls"].as_u64().unwrap() > 0);
    assert!(outcome["largest_reply"].as_u64().unwrap() <= 153_600);
}

#[tokio::test]
#[ignore = "needs pywinrm and pwsh: run scripts/interop"]
async fn pywinrm_gets_output_beyond_ascii_only_in_utf_8() {
    let vm = Vm::start(Guest::Sandbox, &["rem"]).await;
    let job = with(job(vm.http(), "ntlm"), "line", "echo é");
    let outcomes = pywinrm([job.clone(), with(job, "code_page", 65001)]).await;
    let fault = outcomes[0]["fault"].as_str().unwrap();
    assert!(fault.contains("WINRS_CODEPAGE=65001"), "{fault}");
    assert_eq!(outcomes[1]["stdout"].as_str().unwrap().trim_end(), "é");
}

#[tokio::test]
#[ignore = "needs pywinrm: run scripts/interop"]
async fn pywinrm_is_refused_with_a_wrong_password_or_an_unencrypted_body() {
    let vm = Vm::start(Guest::Recorder, &[BASIC]).await;
    let commands = vm.activity().commands().len();
    let outcomes = pywinrm([
        with(job(vm.http(), "ntlm"), "password", "wrong"),
        with(job(vm.https(), "ntlm"), "password", "wrong"),
        with(job(vm.https(), "basic"), "password", "wrong"),
        with(job(vm.http(), "ntlm"), "user", "nobody"),
        with(job(vm.http(), "ntlm"), "encryption", "never"),
    ]);
    for outcome in outcomes.await {
        assert_eq!(outcome, json!({"status": 401}));
    }
    assert_eq!(vm.activity().commands().len(), commands);
}

#[tokio::test]
#[ignore = "needs pyspnego: run scripts/interop"]
async fn a_login_is_refused_with_a_wrong_mic_or_a_binding_to_another_channel() {
    let vm = Vm::start(Guest::Recorder, &["rem"]).await;
    let log_in = |flaw: &str| with(job(vm.https(), "ntlm"), "login_flaw", flaw);
    let outcomes = pywinrm(["none", "no binding", "wrong binding", "wrong mic"].map(log_in)).await;
    assert_eq!(
        outcomes,
        [200, 200, 401, 401].map(|status| json!({"status": status}))
    );
}
