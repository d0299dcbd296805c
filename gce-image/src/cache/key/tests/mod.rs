mod knobs;
mod settings;
mod steps;
#[cfg(feature = "template")]
mod templates;

use std::collections::HashSet;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use self::knobs::{Knobs, Reach};
use super::digester::Digester;
use super::{Chain, Digest, Key, Resolved};
use crate::*;

fn config_of(steps: impl IntoIterator<Item = Step>) -> ImageConfig {
    let mut config = ImageConfig::builder()
        .project("demo-project")
        .zone("us-central1-a")
        .source(Source::family("debian-12"))
        .build()
        .unwrap();
    config.steps.extend(steps);
    config
}

/// `rounds` of `None` are those of a real build.
async fn chain_from(config: &ImageConfig, source_id: &str, rounds: Option<u32>) -> Result<Chain> {
    let source = Image {
        project: "debian-cloud".parse().unwrap(),
        name: "debian-12-v1".parse().unwrap(),
        family: None,
        id: source_id.into(),
        details: Box::default(),
    };
    let mut metadata = config.machine.read_metadata().await?;
    config.startup_script.put_into(&mut metadata).await?;
    let keys = config.image.options.read_secure_boot_keys().await?;
    let resolved = Resolved {
        source: &source,
        guest_os: GuestOs::Posix,
        metadata: &metadata,
        secure_boot_keys: keys.as_ref(),
    };
    let mut digester = Digester::new(config);
    digester.rounds = rounds.unwrap_or(digester.rounds);
    Chain::by(&digester, config, resolved).await
}

async fn chain(config: &ImageConfig) -> Chain {
    chain_from(config, "1", Some(1)).await.unwrap()
}

async fn digest(step: impl Into<Step>) -> Option<Digest> {
    chain(&config_of([step.into()])).await.steps()[0]
}

/// The key after each number of steps, and then the final one.
async fn keys(k: &Knobs) -> Vec<Key> {
    let source_id = k.input("1", "2");
    let mut config = settings::config(k);
    (config.steps, config.checkpoints) = steps::all(k);
    let chain = chain_from(&config, source_id, Some(1)).await.unwrap();
    let keys = (0..=config.steps.len()).map(|steps| chain.key_after(steps));
    let keys = keys.chain([chain.final_key()]);
    keys.map(Option::unwrap).collect()
}

#[tokio::test]
async fn each_input_changes_the_keys_after_it_and_nothing_else_changes_any() {
    let plain = Knobs::new(&[]);
    let distinct: HashSet<_> = keys(&plain).await.into_iter().collect();
    assert_eq!(distinct.len(), 15);
    let knobs = plain.seen.take();

    let mut runner = TestRunner::deterministic();
    let mixes = proptest::collection::vec(proptest::bool::ANY, knobs.len());
    for _ in 0..2 {
        let mut turned = mixes.new_tree(&mut runner).unwrap().current();
        let mut before = keys(&Knobs::new(&turned)).await;
        for (index, (place, reach)) in knobs.iter().enumerate() {
            turned[index] ^= true;
            let after = keys(&Knobs::new(&turned)).await;
            let changed = (0..after.len()).filter(|&at| before[at] != after[at]);
            let first = match reach {
                Reach::From(steps) => *steps,
                Reach::Image => after.len() - 1,
                Reach::Nothing => after.len(),
            };
            let expected = Vec::from_iter(first..after.len());
            assert_eq!(Vec::from_iter(changed), expected, "the knob at {place}");
            before = after;
        }
    }
}

/// Keys are stored on images. If this one changes, every cache is emptied.
#[tokio::test]
async fn a_key_is_the_same_in_every_release_and_on_every_machine() {
    let shell = Shell::inline(["apt-get install -y nginx"]).secret_env("TOKEN", "hunter2");
    let mut config = config_of([shell.into(), File::content("hello\n", "/etc/motd").into()]);
    config.checkpoints = vec![1];
    let chain = chain_from(&config, "1", None).await.unwrap();
    assert_eq!(
        chain.final_key().unwrap().to_string(),
        "6150b3c28645a8bca835e9e6a9dac543004b8024"
    );
}

#[tokio::test]
async fn inputs_that_only_join_alike_differ() {
    let of = Inputs::new;
    let mut digests = HashSet::new();
    for inputs in [
        of("k").text("a", "bc"),
        of("k").text("ab", "c"),
        of("ka").text("", "bc"),
        of("k").text("a", "b").text("a", "c"),
        of("k").text("a", "c").text("a", "b"),
        of("k").text("a", "bc").text("", ""),
        of("k").parts("p", [of("q").text("a", "b")]),
        of("k").parts("p", [of("q")]).text("a", "b"),
    ] {
        let step = Step::new(LocalShell::inline(["true"])).inputs(inputs);
        assert!(digests.insert(digest(step).await.unwrap()));
    }
}

#[tokio::test]
async fn a_step_that_cannot_name_its_inputs_ends_the_chain() {
    let named = || Step::new(Shell::inline(["true"]));
    for step in [
        Step::new(LocalShell::inline(["true"])),
        Step::new(Ansible::playbook("site.yml")),
        Step::new(File::download("/etc/motd", "motd")),
        Step::new(File::download_matching("/etc/*", "etc")),
        Step::new(File::upload("later", "/tmp/later").generated(true)),
        #[cfg(unix)]
        Step::new(File::upload("/dev/null", "/tmp/device")),
    ] {
        let chain = chain(&config_of([named(), step, named()])).await;
        let has_key = [0, 1, 2, 3, 4].map(|steps| chain.key_after(steps).is_some());
        assert_eq!(has_key, [true, true, false, false, false]);
        assert_eq!(chain.final_key(), None);
        assert!(matches!(chain.steps(), [Some(first), None, Some(last)] if first == last));
    }
}

#[tokio::test]
async fn the_callers_inputs_go_beside_the_provisioners() {
    let step = |line, version| {
        Step::new(Shell::inline([line])).inputs(Inputs::new("app").text("version", version))
    };
    let first = digest(step("a", "1")).await;
    assert_ne!(first, digest(step("a", "2")).await);
    assert_ne!(first, digest(step("b", "1")).await);
}

#[tokio::test]
async fn a_disk_that_outlives_the_build_or_comes_filled_rules_out_every_key() {
    for disk in [
        ExtraDisk::from(ExistingDisk::builder().source("data").build()),
        NewDisk::builder().source_image("data").build().into(),
        NewDisk::builder().size_gb(10).keep(true).build().into(),
    ] {
        let mut config = config_of([]);
        config.extra_disks.push(disk);
        let chain = chain(&config).await;
        assert!(chain.obstacle().is_some());
        assert_eq!((chain.key_after(0), chain.final_key()), (None, None));
    }
}

#[tokio::test]
async fn a_digest_is_slow_wherever_a_secret_is_and_only_there() {
    let k = Knobs::new(&[]);
    let across_chunks = "x".repeat((64 << 10) - 3) + "hunter2";
    let steps = [
        Step::new(Shell::inline(["true"]).secret_env("A", "other")),
        Step::new(Shell::inline(["true"]).env("A", "pw=hunter2")),
        Step::new(Shell::inline(["login hunter2"])),
        Step::new(Shell::script(k.file("a.sh", "login hunter2"))),
        Step::new(File::content("  second line\r\n", "/a")),
        Step::new(File::upload(k.folder("a", &across_chunks), "/a")),
        Step::new(File::upload(k.folder("b", "hunter"), "/b")),
    ];
    let mut config = config_of(steps);
    config.masked = vec!["hunter2".into(), "first line\nsecond line".into()];
    config.machine = Machine::builder().metadata([("token", "unmasked")]).build();

    let quick = chain(&config).await;
    let slow = chain_from(&config, "1", Some(2)).await.unwrap();
    let pairs = quick.steps().iter().zip(slow.steps());
    let is_stretched: Vec<_> = pairs.map(|(quick, slow)| quick != slow).collect();
    assert_eq!(is_stretched, [true, true, true, true, true, true, false]);
    assert_ne!(quick.settings(), slow.settings());

    config.owner = "another".into();
    assert_ne!(chain(&config).await.steps()[0], quick.steps()[0]);
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_and_a_loop_is_an_error() {
    let k = Knobs::new(&[]);
    let (plain, linked) = (k.folder("plain", "1"), k.path("linked"));
    std::fs::create_dir(&linked).unwrap();
    std::os::unix::fs::symlink(plain.join("main.yml"), linked.join("main.yml")).unwrap();
    let contents = |folder: &std::path::Path| File::upload(folder.join(""), "/srv");
    let expected = digest(contents(&plain)).await;
    assert_eq!(digest(contents(&linked)).await, expected);
    assert_ne!(digest(File::upload(&plain, "/srv")).await, expected);

    std::os::unix::fs::symlink(&linked, linked.join("loop")).unwrap();
    let config = config_of([contents(&linked).into()]);
    let error = chain_from(&config, "1", Some(1)).await.unwrap_err();
    let expected = format!(
        "the inputs of step 1: cannot read {}/loop: it links to a folder that holds it",
        linked.display()
    );
    assert_eq!(error.message(), expected);
}

#[test]
fn a_missing_input_is_reported_with_the_config() {
    let inputs = Inputs::new("app").file("lock", "no-such.lock");
    let problems = ImageConfig::builder()
        .project("demo-project")
        .zone("us-central1-a")
        .source(Source::family("debian-12"))
        .provision(Step::new(Shell::inline(["true"])).inputs(inputs))
        .build()
        .unwrap_err();
    let paths: Vec<_> = problems.iter().map(Diagnostic::path).collect();
    assert_eq!(paths, ["provision[0].inputs.lock"]);
}

#[test]
fn debug_shows_no_value() {
    let inputs = Inputs::new("app").text("password", "hunter2");
    let expected = r#"Inputs { kind: "app", names: ["password"] }"#;
    assert_eq!(format!("{inputs:?}"), expected);
}
