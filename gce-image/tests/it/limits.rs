//! Input that is past a stated limit, and input that is just within it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use gce_image::{
    Access, Ansible, BootDisk, Build, DiagnosticCode, Diagnostics, Event, Export, ImageConfig,
    ImageOptions, Labels, LocalShell, Machine, Manifest, PowerShell, Provisioner, Result,
    SecureBootKeys, Shell, StartupScript, Step, StepContext, WindowsShell, async_trait,
};
use tokio::sync::Notify;

use crate::support::{Run, cloud, config, recorder, run, trial};

const MIB: u64 = 1 << 20;

/// It is all zeros, and takes no room on most disks.
fn file_of(folder: &Path, size: u64) -> PathBuf {
    let path = folder.join(size.to_string());
    std::fs::File::create(&path).unwrap().set_len(size).unwrap();
    path
}

#[track_caller]
fn assert_past_limit(config: Result<ImageConfig, Diagnostics>, path: &str) {
    let problems = config.expect_err(path);
    let found: Vec<_> = problems.iter().map(|it| (it.path(), it.code())).collect();
    assert_eq!(found, [(path, DiagnosticCode::Limit)]);
}

#[test]
fn labels() {
    let labels = |count| Labels::from_iter((0..count).map(|n| (format!("key{n}"), "x")));
    let on_vm = |count| config!().machine(Machine::builder().labels(labels(count)).build());
    let on_disk = |count| config!().boot_disk(BootDisk::builder().labels(labels(count)).build());
    on_vm(56).image_labels(labels(56)).build().unwrap();
    on_disk(56).build().unwrap();
    assert_past_limit(on_vm(57).build(), "machine.labels");
    assert_past_limit(on_disk(57).build(), "boot_disk.labels");
    assert_past_limit(config!().image_labels(labels(57)).build(), "image_labels");
}

#[test]
fn an_images_description() {
    let described = |length| config!().image_description("é".repeat(length)).build();
    described(2048).unwrap();
    assert_past_limit(described(2049), "image_description");
}

#[test]
fn a_variable_of_a_windows_step() {
    let with = |length| {
        let step = PowerShell::inline(["exit"]).env("A", "é".repeat(length));
        config!().provision(step).build()
    };
    with(32_766).unwrap();
    let problems = with(32_767).unwrap_err().to_string();
    assert!(
        problems.ends_with("at most 32,766 characters"),
        "{problems}"
    );
}

#[tokio::test]
async fn an_objects_name() {
    let url = |length| format!("gs://bucket/{}", "a".repeat(length));
    let export = |length| {
        let export = Export::builder().paths([url(length)]);
        config!().post_process(export.build()).build()
    };
    export(1024).unwrap();
    assert!(
        export(1025)
            .unwrap_err()
            .to_string()
            .contains("up to 1,024 bytes")
    );

    let machine = Machine::builder().metadata([("startup-script-log-dest", url(1025))]);
    let config = trial!().machine(machine.build()).build().unwrap();
    let text = run(&recorder().await, config).await.error_text();
    assert!(text.contains("up to 1,024 bytes"), "{text}");
}

#[tokio::test]
async fn a_script_file() {
    let folder = tempfile::tempdir().unwrap();
    let script = file_of(folder.path(), 128 * MIB + 1);
    for step in [
        Step::new(Shell::script(&script).binary(true)),
        Step::new(PowerShell::script(&script)),
        Step::new(WindowsShell::script(&script)),
    ] {
        assert_past_limit(config!().provision(step).build(), "provision[0].scripts[0]");
    }

    let config = trial!().provision(LocalShell::script(&script));
    let text = run(&recorder().await, config.build().unwrap())
        .await
        .error_text();
    assert!(text.contains("larger than the limit of 128 MiB"), "{text}");
}

#[test]
fn a_file_of_a_config() {
    let folder = tempfile::tempdir().unwrap();
    let with_key = |size| {
        let keys = SecureBootKeys::builder().signatures([file_of(folder.path(), size)]);
        let options = ImageOptions::builder().secure_boot_keys(keys.build());
        config!().image_options(options.build()).build()
    };
    with_key(16 * MIB).unwrap();
    let field = "image_options.secure_boot_keys.signatures[0]";
    assert_past_limit(with_key(16 * MIB + 1), field);

    let file = file_of(folder.path(), 16 * MIB + 1);
    let machine = Machine::builder().metadata_files([("a", &file)]).build();
    assert_past_limit(
        config!().machine(machine).build(),
        "machine.metadata_files.a",
    );
    let script = StartupScript::file(file);
    assert_past_limit(config!().startup_script(script).build(), "startup_script");
}

#[tokio::test]
async fn a_requirements_file() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    let playbook = file_of(folder.path(), 0);
    let step = Ansible::playbook(playbook).skip_version_check(true);
    let step = step.galaxy_file(file_of(folder.path(), 16 * MIB + 1));
    let config = trial!().provision(step).build().unwrap();
    let text = run(&emulator, config).await.error_text();
    assert!(text.contains("larger than the limit of 16 MiB"), "{text}");
}

#[tokio::test]
async fn the_file_of_a_manifest() {
    let (emulator, folder) = (recorder().await, tempfile::tempdir().unwrap());
    let path = file_of(folder.path(), 64 * MIB + 1);
    let config = trial!().access(Access::none());
    let config = config.post_process(Manifest::builder().output(&path).build());
    let text = run(&emulator, config.build().unwrap()).await.error_text();
    assert!(text.contains("larger than the limit of 64 MiB"), "{text}");
    assert_eq!(path.metadata().unwrap().len(), 64 * MIB + 1);
}

/// Says the numbers below 3,000, tells of that, and never ends.
#[derive(Debug, Default)]
struct Count(Notify);

#[async_trait]
impl Provisioner for Count {
    fn name(&self) -> String {
        "count".into()
    }

    async fn provision(&self, context: &mut StepContext) -> Result<()> {
        (0..3000).for_each(|number| context.say(&number.to_string()));
        self.0.notify_one();
        std::future::pending().await
    }
}

#[tokio::test]
async fn the_unread_events_of_a_build() {
    let (emulator, count) = (recorder().await, Arc::<Count>::default());
    let config = trial!().provision(Arc::clone(&count)).build().unwrap();
    let mut build = Build::start(&cloud(&emulator), config);
    count.0.notified().await;

    assert!(build.missed_events() > 3000 - 1024);
    let oldest = build.next_event().await.unwrap();
    let expected = (3000 - 1024).to_string();
    assert!(
        matches!(&oldest, Event::Output { line, .. } if *line == expected),
        "{oldest}"
    );
    build.cancel_handle().cancel();
    assert_eq!(Run::of(build).await.error().leftovers(), []);
}
