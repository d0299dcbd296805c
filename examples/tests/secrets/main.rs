//! Plants a marker in each kind of secret, and finds it in no output of passing and failing builds.
//!
//! It is a program of its own, since it listens to the whole process.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod transcript;

use std::sync::{Arc, Mutex};

use gce_image::template::Template;
use gce_image::{
    Access, Ansible, AnsibleLocal, BootDisk, Build, Cloud, Credentials, EncryptionKey, HttpProxy,
    ImageConfig, ImageOptions, LocalShell, Login, Machine, PowerShell, Provisioner, Result, Route,
    Shell, Socks5, Source, StepContext, Timeouts, async_trait,
};
use gcp_emulator::{Emulator, Fault, Guest};
use tokio::net::TcpListener;

use transcript::note;

const MARKER: &str = "MARKERxMARKER";
/// 32 bytes in base64.
const RAW_KEY: &str = "MARKERxMARKERxAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

fn secret(kind: &str) -> String {
    format!("{MARKER}-{kind}")
}

macro_rules! config {
    ($family:expr) => {
        ImageConfig::builder()
            .project("demo-project")
            .zone("us-central1-a")
            .source(Source::family($family))
    };
}

/// Learns the passwords and keys that builds make for themselves.
#[derive(Clone, Debug, Default)]
struct Gossip(Arc<Mutex<Vec<gce_image::Secret>>>);

#[async_trait]
impl Provisioner for Gossip {
    fn name(&self) -> String {
        "gossip".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        note(format_args!("{context:?}"));
        let login = context.target().login();
        let mut learnt = Vec::from_iter(login.password().cloned());
        if let Some(key) = login.private_key() {
            // The first lines are the same in many keys, or hold the public half.
            let key = key.to_openssh()?;
            learnt.extend(key.expose().lines().nth(5).map(gce_image::Secret::new));
        }
        self.0.lock().unwrap().extend(learnt);
        Ok(())
    }
}

/// Notes all that a build shows, and returns whether it passed.
async fn watch(mut build: Build) -> bool {
    note(format_args!("{build:?}"));
    while let Some(event) = build.next_event().await {
        let json = serde_json::to_string(&event).unwrap();
        note(format_args!("{event} {event:?} {json}"));
    }
    let result = build.finish().await;
    note(format_args!("{result:?}"));
    match &result {
        Ok(outcome) => note(serde_json::to_string(outcome).unwrap()),
        Err(error) => note(format_args!("{error:#}")),
    }
    result.is_ok()
}

async fn passes(cloud: &Cloud, config: &ImageConfig) -> bool {
    note(format_args!("{cloud:?} {config:?}"));
    watch(Build::start(cloud, config.clone())).await
}

async fn start(guest: Guest) -> (Emulator, Cloud) {
    let emulator = Emulator::builder().guest(guest).start().await.unwrap();
    let credentials = Credentials::access_token(secret("token"));
    note(format_args!("{credentials:?}"));
    let cloud = emulator.cloud().with_credentials(credentials).await;
    (emulator, cloud.unwrap())
}

async fn linux_builds(gossip: &Gossip) {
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
            .provision(gossip.clone())
            .provision(local)
            .provision(Shell::inline([format!("echo {}", secret("masked"))]))
            .provision(remote.secret_env("WORD", secret("shell")));
        config.build().unwrap()
    };
    assert!(passes(&cloud, &config("good", "true")).await);
    assert!(!passes(&cloud, &config("failed-step", "exit 3")).await);
    let refusal = Fault::refuse("compute.images.insert", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    assert!(!passes(&cloud, &config("refused", "true")).await);
}

async fn windows_builds(gossip: &Gossip) {
    let (emulator, cloud) = start(Guest::Recorder).await;
    let step = PowerShell::inline(["Write-Output $env:WORD"])
        .secret_env("WORD", secret("powershell"))
        .elevated("admin", secret("elevated"));
    let config = config!("windows-2022").provision(gossip.clone());
    let config = config.provision(step).build().unwrap();
    let refusal = Fault::refuse("compute.images.insert", 403, "forbidden");
    emulator.inject(refusal).unwrap();
    assert!(!passes(&cloud, &config).await);
    assert!(passes(&cloud, &config).await);
}

async fn ansible_builds() {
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

async fn refused_logins() {
    let (_emulator, cloud) = start(Guest::Recorder).await;
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = silent.local_addr().unwrap().port();
    let socks = Socks5::builder().host("127.0.0.1").port(port);
    let socks = socks.login("ada", secret("socks")).build();
    let proxy = HttpProxy::builder().host("127.0.0.1").port(port);
    let proxy = proxy.login("ada", secret("proxy")).build();
    let by_password = || {
        let login = Login::new("ada").with_password(secret("password"));
        Access::builder().login(login).build()
    };
    for (family, access) in [
        ("debian-12", Access::builder().route(socks).build()),
        ("debian-12", Access::builder().route(proxy).build()),
        ("debian-12", by_password()),
        ("windows-2022", by_password()),
    ] {
        let timeouts = Timeouts::builder().connect("1s").build();
        let config = config!(family).access(access).timeouts(timeouts);
        assert!(!passes(&cloud, &config.build().unwrap()).await);
    }

    let key = format!(r#"{{"type": "service_account", "private_key": "{MARKER}""#);
    let refused = cloud.with_credentials(Credentials::key_json(key)).await;
    let error = refused.unwrap_err();
    note(format_args!("{error:#} {error:?}"));
}

const TEMPLATE: &str = r#"
variable "word" { sensitive = true }
data "googlecompute-secretsmanager" "stored" {
  project_id = "demo-project"
  name = "stored"
}
source "googlecompute" "web" {
  project_id = "demo-project"
  zone = "us-central1-a"
  source_image_family = "debian-12"
  ssh_username = "packer"
}
build {
  sources = ["source.googlecompute.web"]
  provisioner "shell" {
    inline = ["echo ${var.word} ${data.googlecompute-secretsmanager.stored.payload}", "exit 3"]
  }
}"#;

async fn template_build() {
    let (emulator, cloud) = start(Guest::Sandbox).await;
    emulator.add_secret_version("projects/demo-project/secrets/stored", secret("stored"));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.pkr.hcl"), TEMPLATE).unwrap();
    let template = Template::builder().path(folder.path()).env([("", ""); 0]);
    let template = template.var("word", secret("variable")).load().unwrap();
    let builds = template.resolve(Some(&cloud)).await.unwrap();
    note(format_args!("{template:?} {builds:?}"));
    assert!(!watch(builds[0].start()).await);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn no_secret_shows_at_trace_level() {
    transcript::start();
    let gossip = Gossip::default();
    Box::pin(linux_builds(&gossip)).await;
    Box::pin(windows_builds(&gossip)).await;
    Box::pin(ansible_builds()).await;
    Box::pin(refused_logins()).await;
    Box::pin(template_build()).await;

    for proof_of_listening in ["gce_image::", "russh::", "<secret> <secret>"] {
        let heard = transcript::lines_with(proof_of_listening);
        assert!(!heard.is_empty(), "{proof_of_listening}");
    }
    let learnt = gossip.0.lock().unwrap();
    assert_eq!(learnt.len(), 5, "three keys and two passwords");
    let learnt = learnt.iter().map(gce_image::Secret::expose);
    for secret in learnt.chain([MARKER]) {
        assert_eq!(transcript::lines_with(secret), [""; 0]);
    }
}
