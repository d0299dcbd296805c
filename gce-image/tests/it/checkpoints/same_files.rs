//! The cache does not change what is on the disk.

use gce_image::{Access, Cache, File, ImageConfig, Machine, Source, StartupScript};

use super::*;
use crate::support::{config, run, sandbox};

/// Each file that a build can have touched, with its kind, mode and contents. The inspector's own
/// key and the host's name are those of the VM that looks.
const LISTING: &str = r#"cd /
    set -- boot etc home opt root srv usr/local/etc var ! -path 'home/inspector*' ! -name hostname ! -name hosts
    find "$@" -printf '%p %y %m %l\n' | sort
    find "$@" -type f -exec cksum {} + | sort -k 3
    cat etc/history"#;

/// Lists the disk of `image` as it was saved: the new VM's agent tidies no account of the build's.
async fn look(emulator: &Emulator, image: impl Into<Source>, script: &str) -> Vec<String> {
    let config = config!(image.into())
        .skip_create_image(true)
        .access(Access::builder().user("inspector").build())
        .provision(Shell::inline([script]));
    let run = run(emulator, config.build().unwrap()).await;
    run.output().into_iter().map(str::to_owned).collect()
}

fn note(what: &str) -> String {
    format!("echo {what} >>/etc/history")
}

fn recipe(cache: Option<Cache>, access: &Access, last: &str) -> ImageConfig {
    let machine = Machine::builder().metadata([("shutdown-script", note("shutdown"))]);
    let first = [
        &note("first"),
        "echo kept >~/draft && chmod 640 ~/draft && ln -s /etc/history /opt/link",
        "rm /etc/shells && touch /run/volatile",
    ];
    let second = [&note("second"), "test ! -e /run/volatile"];
    let config = config!()
        .maybe_cache(cache)
        .access(access.clone())
        .machine(machine.build())
        .startup_script(StartupScript::text(note("startup")))
        .provision(Shell::inline(first))
        .checkpoint()
        .provision(File::content("port = 80\n", "/etc/app.conf"))
        .provision(Shell::inline(second))
        .checkpoint()
        .provision(Shell::inline([&note(last), "cp ~/draft /srv || true"]));
    config.build().unwrap()
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_resumed_a_saving_and_an_uncached_build_leave_the_same_files() {
    let access = |os_login, remove_user| {
        let access = Access::builder().os_login(os_login);
        access.remove_user(remove_user).build()
    };
    for access in [access(false, false), access(true, true)] {
        let emulator = sandbox().await;
        let listing = async |config, steps: &[usize]| {
            let run = run(&emulator, config).await;
            let image = run.outcome().image().unwrap();
            assert_eq!((&*steps_run(&run), run.warnings()), (steps, vec![]));
            look(&emulator, image, LISTING).await
        };
        let all = [1, 2, 3, 4];
        let uncached = listing(recipe(None, &access, "last"), &all).await;
        let history = ["startup", "first", "second", "last", "shutdown"];
        assert_eq!(uncached[uncached.len() - history.len()..], history);
        assert!(uncached.iter().any(|line| line.starts_with("opt/link l")));

        let saving = listing(recipe(Some(cache()), &access, "last"), &all).await;
        assert_eq!(saving, uncached);

        // With its image gone, the same build finds only its checkpoints.
        let made = calls(&emulator, INSERT_IMAGE).pop().unwrap();
        let name = made.body()["name"].as_str().unwrap();
        delete_image(&emulator, name).await;
        let resumed = listing(recipe(Some(cache()), &access, "last"), &[4]).await;
        assert_eq!(resumed, uncached);
    }
}

async fn delete_image(emulator: &Emulator, name: &str) {
    let path = format!("projects/demo-project/global/images/{name}");
    let (cloud, url) = (emulator.cloud(), format!("/compute/v1/{path}"));
    let (service, verb) = (gcp_types::Service::Compute, "DELETE".parse().unwrap());
    let sent = gcp_types::internal::send_json(&cloud, service, verb, &url, None);
    sent.await.unwrap();
    while remains(emulator).contains(&path) {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_script_for_every_boot_runs_as_often_in_a_resumed_build() {
    let emulator = sandbox().await;
    let script = format!("{}; touch /run/booted", note("boot"));
    let settle = "until [ -e /run/booted ]; do sleep 0.02; done";
    for (last, steps) in [("one", &[1, 2][..]), ("two", &[2])] {
        let config = config!()
            .cache(cache())
            .startup_script(StartupScript::text(&script).wrapped(false))
            .provision(Shell::inline([settle]))
            .checkpoint()
            .provision(Shell::inline([settle, &note(last), "cat /etc/history"]));
        let run = run(&emulator, config.build().unwrap()).await;
        assert_eq!(run.output(), ["boot", "boot", last]);
        assert_eq!(steps_run(&run), steps);
    }
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_checkpoint_holds_no_key_of_the_build_and_no_shutdown_script_has_run() {
    let emulator = sandbox().await;
    let of_project = note("project");
    emulator
        .set_project_metadata("demo-project", "shutdown-script", &of_project)
        .unwrap();
    let machine = Machine::builder().metadata([("shutdown-script", note("build"))]);
    // The next VM's agent would tidy the accounts that it knows of, and so hide what we left.
    let forgets = Shell::inline([": >/etc/history", "rm /var/lib/google/google_users"]);
    let config = config!().cache(cache()).machine(machine.build());
    let config = config.provision(forgets).checkpoint();
    let run = run(&emulator, config.build().unwrap()).await;
    run.outcome();

    let checkpoint = Source::image(format!("{}-after-1", run.vm_name()));
    let script = "cat /etc/history /home/builder/.ssh/authorized_keys; echo end";
    assert_eq!(look(&emulator, checkpoint, script).await, ["end"]);
}

#[needs_sandbox::needs_sandbox]
#[tokio::test]
async fn a_disk_that_keeps_the_builds_key_is_not_saved() {
    let emulator = sandbox().await;
    let breaks_sudo = [
        r#"printf '#!/bin/sh\n[ "$2" = true ] || { echo locked >&2; exit 1; }' >/usr/local/bin/sudo"#,
        "chmod +x /usr/local/bin/sudo",
    ];
    let config = config!().cache(cache()).skip_create_image(true);
    let config = config.provision(Shell::inline(breaks_sudo)).checkpoint();
    let run = run(&emulator, config.build().unwrap()).await;

    run.outcome();
    insta::assert_snapshot!(run.warnings().join("\n"), @"the checkpoint after step 1 is not saved: the build's public key could not be removed: locked");
    assert_eq!(remains(&emulator), [""; 0]);
}
