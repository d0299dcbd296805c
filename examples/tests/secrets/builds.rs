//! Secrets in a build's settings and steps, and those that it makes for itself.

use gce_image::{
    Access, Ansible, AnsibleLocal, BootDisk, Build, BuildSet, Cloud, DryRun, EncryptionKey,
    ErrorKind, ImageConfig, ImageOptions, LocalShell, Machine, PowerShell, PrivateKey, Provisioner,
    Result, Route, Shell, StepContext, async_trait,
};
use gcp_emulator::{Fault, Guest};
use serde_json::json;

use crate::transcript::{learn, note, note_error};
use crate::{secret, start};

/// `MARKERxMARKER-a-raw-key-32-bytes` in base64, so the marker gives it away in either form.
const RAW_KEY: &str = "TUFSS0VSeE1BUktFUi1hLXJhdy1rZXktMzItYnl0ZXM=";

macro_rules! config {
    ($family:expr) => {
        gce_image::ImageConfig::builder()
            .project("demo-project")
            .zone("us-central1-a")
            .source(gce_image::Source::family($family))
    };
}
pub(crate) use config;

/// Learns the passwords and keys that builds make for themselves.
#[derive(Debug)]
struct Gossip;

#[async_trait]
impl Provisioner for Gossip {
    fn name(&self) -> String {
        "gossip".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        note(format_args!("{context:?}"));
        let login = context.target().login();
        if let Some(password) = login.password_secret() {
            learn(password.expose());
        }
        if let Some(key) = login.private_key() {
            learn_key(key);
        }
        Ok(())
    }
}

/// Learns the private scalar of a P-256 key, as bytes and as it stands in the key's file.
pub(crate) fn learn_key(key: &PrivateKey) {
    let text = key.to_openssh().unwrap();
    let parsed = russh::keys::PrivateKey::from_openssh(text.expose()).unwrap();
    let scalar = parsed.key_data().ecdsa().unwrap().private_key_bytes();
    assert_eq!(scalar.len(), 32);
    learn(scalar);
    // The lines before hold the public point, twice. The scalar begins at byte 267 or 268.
    learn(&text.expose().lines().nth(6).unwrap()[8..48]);
}

/// Notes all that a build shows, and returns how it failed, if it did.
pub(crate) async fn watch(mut build: Build) -> Option<ErrorKind> {
    note(format_args!("{build:?}"));
    while let Some(event) = build.next_event().await {
        note(format_args!("{event} {event:?} {}", json!(event)));
    }
    let result = build.finish().await;
    match &result {
        Ok(outcome) => note(format_args!("{outcome} {outcome:?} {}", json!(outcome))),
        Err(error) => note_error(error),
    }
    result.err().map(|error| error.kind())
}

pub(crate) async fn passes(cloud: &Cloud, config: &ImageConfig) -> bool {
    failure(cloud, config).await.is_none()
}

pub(crate) async fn failure(cloud: &Cloud, config: &ImageConfig) -> Option<ErrorKind> {
    note(format_args!("{cloud:?} {config:?}"));
    watch(Build::start(cloud, config.clone())).await
}

pub(crate) async fn on_linux() {
    let (emulator, cloud) = start(Guest::Sandbox).await;
    let config = |name: &str, last_line: &str| {
        let key = EncryptionKey::raw(RAW_KEY);
        let local = LocalShell::inline(["echo $WORD"]).secret_env("WORD", secret("local"));
        let remote = Shell::inline(["set -x", "echo $WORD; echo $WORD >&2", last_line]);
        let machine = Machine::builder().metadata([("licence", secret("metadata"))]);
        let config = config!("debian-12")
            .image_name(name)
            .machine(machine.build())
            .access(Access::builder().route(Route::iap()).build())
            .boot_disk(BootDisk::builder().encryption_key(key.clone()).build())
            .image_options(ImageOptions::builder().encryption_key(key).build())
            .mask(secret("masked"))
            .provision(Gossip)
            .provision(local)
            .provision(Shell::inline([format!("echo {}", secret("masked"))]))
            .provision(remote.secret_env("WORD", secret("shell")));
        config.build().unwrap()
    };
    assert!(passes(&cloud, &config("good", "true")).await);
    let failed = failure(&cloud, &config("failed-step", "exit 3")).await;
    assert_eq!(failed, Some(ErrorKind::CommandFailed));
    let refusal = Fault::refuse("compute.images.insert", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    let refused = failure(&cloud, &config("refused", "true")).await;
    assert_eq!(refused, Some(ErrorKind::Permission));

    let dry_run = DryRun::of(&cloud, &config("dry", "true")).await.unwrap();
    note(format_args!("{dry_run} {dry_run:?} {}", json!(dry_run)));

    let set = BuildSet::builder()
        .add("passing", config("in-a-set", "true"))
        .add("failing", config("failed-in-a-set", "exit 3"));
    let mut set = set.start(&cloud).unwrap();
    while let Some(event) = set.next_event().await {
        note(format_args!("{event} {event:?} {}", json!(event)));
    }
    let report = set.finish().await;
    note(format_args!("{report} {report:?} {}", json!(report)));
    assert!(report.get("passing").unwrap().is_ok());
    note_error(&report.check().unwrap_err());
}

pub(crate) async fn on_windows() {
    let (emulator, cloud) = start(Guest::Recorder).await;
    let step = PowerShell::inline(["Write-Output $env:WORD"])
        .secret_env("WORD", secret("powershell"))
        .elevated("admin", secret("elevated"));
    let config = config!("windows-2022").provision(Gossip);
    let config = config.provision(step).build().unwrap();
    let refusal = Fault::refuse("compute.images.insert", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    assert_eq!(failure(&cloud, &config).await, Some(ErrorKind::Permission));
    assert!(passes(&cloud, &config).await);
}

pub(crate) async fn with_ansible() {
    let (_emulator, cloud) = start(Guest::Recorder).await;
    let playbook = tempfile::NamedTempFile::new().unwrap();
    let on_guest = AnsibleLocal::playbook(playbook.path()).secret_var("word", secret("var"));
    let here = Ansible::playbook(playbook.path())
        .command("/no/such/ansible-playbook")
        .secret_var("word", secret("var"))
        .secret_env("WORD", secret("env"));
    let config = config!("debian-12").provision(on_guest).provision(here);
    assert!(!passes(&cloud, &config.build().unwrap()).await);
}
