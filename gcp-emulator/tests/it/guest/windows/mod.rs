//! Windows guests, reached over SSH so that no WinRM client is needed.

mod interop;

use std::time::Duration;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{
    KeySize, OAEP_SHA256_MGF1SHA256, OaepPrivateDecryptingKey, PrivateDecryptingKey,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use gcp_emulator::{BootDelays, Guest, GuestAnswer};
use serde_json::{Value, json};

use super::client::Client;
use super::vm::{Vm, compute, eventually};

const IMAGE: &str = "projects/windows-cloud/global/images/family/windows-2022";
const SSH: (&str, &str) = ("enable-windows-ssh", "TRUE");
const BOOT_TIME: &str =
    "(Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToUniversalTime().Ticks";

async fn windows(guest: Guest, metadata: &[(&str, &str)]) -> Vm {
    Vm::insert(compute(guest).await, "vm", IMAGE, metadata).await
}

fn powershell(script: &str) -> String {
    let bytes: Vec<u8> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let encoded = BASE64_STANDARD.encode(bytes);
    format!(
        "powershell.exe -NoProfile -NonInteractive -InputFormat None -ExecutionPolicy Bypass -EncodedCommand {encoded}"
    )
}

async fn boot_time(vm: &Vm) -> u64 {
    let outcome = vm.log_in().await.run(&powershell(BOOT_TIME), b"").await;
    outcome.stdout.trim().parse().expect(&outcome.stderr)
}

async fn wait_until_off(vm: &Vm) {
    eventually(async || (vm.get("").await["status"] == "TERMINATED").then_some(())).await;
}

async fn wait_for_boots(vm: &Vm, count: usize) -> String {
    eventually(async || {
        let console = vm.console_with("Starting startup").await;
        (console.matches("Starting startup").count() == count).then_some(console)
    })
    .await
}

#[tokio::test]
async fn a_command_whose_answer_fails_leaves_the_machine_as_it_is() {
    let vm = windows(Guest::Recorder, &[SSH]).await;
    let answer = GuestAnswer::to("Stop-Computer").exit_code(5);
    vm.emulator().add_answer(answer).unwrap();
    let client = vm.log_in().await;
    let refused = client.run(&powershell("Stop-Computer"), b"").await;
    assert_eq!(refused.status, Some(5));
    assert!(boot_time(&vm).await > 0);

    // A power-off that was under way would win over this restart.
    client.run("shutdown /r /t 0", b"").await;
    wait_for_boots(&vm, 2).await;
}

#[tokio::test]
async fn password_requests_are_answered_once_on_port_four() {
    let key = PrivateDecryptingKey::generate(KeySize::Rsa2048).unwrap();
    let der = key.public_key().as_der().unwrap();
    // The modulus is followed only by the exponent's five bytes.
    let modulus = BASE64_STANDARD.encode(&der.as_ref()[der.as_ref().len() - 261..][..256]);
    let request = |user: &str, year: u32| {
        let end = format!("{year}-01-01T00:00:00Z");
        json!({"userName": user, "modulus": modulus, "exponent": "AQAB", "expireOn": end, "hashFunction": "sha256"})
    };
    let keys = format!("{{\n{}\n{}", request("late", 2001), request("ada", 2999));
    let vm = windows(Guest::Recorder, &[("windows-keys", &keys)]).await;
    let keys = format!("{keys}\n{}", request("VM", 2999));
    vm.set_metadata(&[("windows-keys", &keys)]).await;

    let replies: Vec<Value> = eventually(async || {
        let port = vm.get("/serialPort?port=4").await;
        let text = port["contents"]
            .as_str()
            .filter(|it| it.contains("errorMessage"))?;
        text.lines()
            .map(|line| serde_json::from_str(line).ok())
            .collect()
    })
    .await;
    let users: Vec<_> = replies.iter().map(|reply| &reply["userName"]).collect();
    assert_eq!(users, ["ada", "VM"]);
    let encrypted = BASE64_STANDARD.decode(replies[0]["encryptedPassword"].as_str().unwrap());
    let (key, mut buffer) = (OaepPrivateDecryptingKey::new(key).unwrap(), [0; 256]);
    let password = key.decrypt(
        &OAEP_SHA256_MGF1SHA256,
        &encrypted.unwrap(),
        &mut buffer,
        None,
    );
    assert_eq!(password.unwrap().len(), 15);
    assert_eq!(replies[1]["passwordFound"], false);
}

#[tokio::test]
async fn an_image_of_windows_is_windows_with_its_own_certificate_and_no_ssh() {
    let attributes = [("enable-guest-attributes", "TRUE")];
    let first = windows(Guest::Recorder, &attributes).await;
    let old = first.published_host_keys().await;
    let second = first.successor("second", &attributes).await;
    let new = second.published_host_keys().await;
    assert!(
        matches!(&new[..], [key] if key.starts_with("winrm ")),
        "{new:?}"
    );
    assert_ne!(old, new);
    assert!(Client::connect(second.address).await.is_err());
}

#[tokio::test]
async fn a_restart_gives_a_later_boot_time_and_repeats_only_the_startup_scripts() {
    let scripts = [
        SSH,
        ("startup-script", "linux"),
        ("windows-startup-script-cmd", "rem"),
        ("windows-startup-script-ps1", "1"),
        ("sysprep-specialize-script-bat", "rem"),
    ];
    let vm = windows(Guest::Recorder, &scripts).await;
    let before = boot_time(&vm).await;
    vm.log_in().await.run("shutdown /r /f /t 0", b"").await;
    let console = wait_for_boots(&vm, 2).await;
    assert!(console.contains("GCEMetadataScripts: windows-startup-script-ps1 exit status 0"));
    assert!(boot_time(&vm).await > before);

    let activity = vm.emulator().guest_activity("vm").unwrap();
    let (scripts, commands): (Vec<_>, Vec<_>) = activity
        .commands()
        .iter()
        .partition(|it| it.user() == "SYSTEM");
    let keys: Vec<_> = scripts.iter().map(|script| script.line()).collect();
    let startup = ["windows-startup-script-ps1", "windows-startup-script-cmd"];
    assert_eq!(
        keys,
        [&["sysprep-specialize-script-bat"][..], &startup, &startup].concat()
    );
    assert_eq!(commands[0].script(), Some(BOOT_TIME));
}

#[tokio::test]
async fn sysprep_in_a_step_succeeds_and_then_powers_off() {
    let compute = compute(Guest::Recorder).await;
    let delays = BootDelays::builder().power_off(Duration::from_millis(100));
    compute.emulator.delay_boot(delays.build());
    let vm = Vm::insert(compute, "vm", IMAGE, &[SSH]).await;
    let client = vm.log_in().await;
    let outcome = client
        .run(&powershell("step"), b"{}\n  GCESysprep\r\n")
        .await;
    assert_eq!(outcome.status, Some(0));
    wait_until_off(&vm).await;
}

#[tokio::test]
async fn a_windows_vm_is_added_with_its_scripts_done() {
    let emulator = &compute(Guest::Recorder).await.emulator;
    let script = [("windows-startup-script-cmd", "winrm quickconfig")];
    emulator
        .add_windows_vm_with("vm", "ada", "secret", &script)
        .await
        .unwrap();
    let activity = emulator.guest_activity("vm").unwrap();
    assert_eq!(activity.commands()[0].stdin(), b"winrm quickconfig");
}
