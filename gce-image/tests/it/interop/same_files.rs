//! One template, built by Packer 1.6.6 and by us.

use gce_image::{Shell, Source};
use gcp_emulator::Emulator;
use serde_json::json;

use super::packer;
use crate::support::{config, run, sandbox};
use crate::template::support::{build, folder, template};

/// The mode, the name and the hash of all that the steps left in the image.
async fn files_in(emulator: &Emulator, image: &str) -> Vec<String> {
    let list = "cd /opt/app; find . -printf '%M %p\\n' | sort -k2; find . -type f | sort | xargs -d'\\n' sha256sum";
    let config = config!(Source::image(image)).skip_create_image(true);
    let run = run(
        emulator,
        config.provision(Shell::inline([list])).build().unwrap(),
    )
    .await;
    run.output().into_iter().map(Into::into).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Packer 1.6.6: run scripts/interop"]
async fn shell_and_file_steps_leave_the_same_files_as_under_packer() {
    let template = |image: &str| {
        json!({
            "variables": {"word": "it's Grüße"},
            "builders": [{
                "type": "googlecompute", "name": "web", "image_name": image,
                "project_id": "demo-project", "zone": "us-central1-a",
                "source_image_family": "debian-12", "source_image_project_id": "debian-cloud",
                "ssh_username": "packer", "temporary_key_pair_type": "ed25519",
            }],
            "provisioners": [
                {"type": "shell", "inline": ["sudo mkdir -p /opt/app/whole /opt/app/inside"]},
                {"type": "file", "source": "site", "destination": "/opt/app/whole"},
                {"type": "file", "source": "site/", "destination": "/opt/app/inside"},
                {"type": "file", "source": "site/run.sh", "destination": "/opt/app/"},
                {"type": "file", "source": "site/a b.txt", "destination": "/opt/app/renamed"},
                {
                    "type": "shell", "script": "crlf.sh",
                    "environment_vars": ["WORD={{user `word`}}", "EMPTY="],
                },
                {
                    "type": "shell", "use_env_var_file": true, "environment_vars": ["A=$HOME `id`"],
                    "inline": ["echo \"$A {{build_name | upper}}\" > /opt/app/from-file"],
                },
                {
                    "type": "shell", "valid_exit_codes": [7], "remote_path": "/opt/app/kept.sh",
                    "skip_clean": true, "execute_command": "{{.Vars}} sudo -E sh -eu '{{.Path}}'",
                    "inline": ["echo $PACKER_BUILDER_TYPE > /opt/app/by-sudo", "exit 7"],
                },
                {"type": "shell", "except": ["web"], "inline": ["touch /opt/app/never"]},
            ],
        })
    };
    let script = "#!/bin/sh\r\necho \"$WORD|$EMPTY|$PACKER_BUILD_NAME\" > /opt/app/from-script\r\n";
    let folder = folder(&[
        ("crlf.sh", script),
        ("ours.json", &template("ours").to_string()),
    ]);
    let make = "mkdir -p site/deep; echo 1 > 'site/a b.txt'; echo 2 > site/deep/.hidden; \
                echo true > site/run.sh; chmod 750 site/run.sh";
    let mut shell = std::process::Command::new("sh");
    assert!(
        shell
            .args(["-ec", make])
            .current_dir(&folder)
            .status()
            .unwrap()
            .success()
    );

    let emulator = sandbox().await;
    packer::build(&emulator, folder.path(), template("packers")).await;
    build(&emulator, &template!(folder, "ours.json").load().unwrap())
        .await
        .outcome();

    let theirs = files_in(&emulator, "packers").await;
    assert!(theirs.len() > 25, "{theirs:#?}");
    assert_eq!(files_in(&emulator, "ours").await, theirs);
}
