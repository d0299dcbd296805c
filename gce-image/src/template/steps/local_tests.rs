//! The decoders of `shell-local`, `ansible` and `ansible-local`.

use std::sync::Arc;

use gcp_emulator::{Emulator, Guest};
use gcp_types::Diagnostics;

use super::{BuildNames, ansible, ansible_local, shell_local};
use crate::template::description::{Block, Setting};
use crate::template::host::Host;
use crate::template::place::SourceFile;
use crate::template::value::Value;
use crate::template::{Settings, json};
use crate::{Build, Event, ImageConfig, Provisioner, Source};

type Decoder = fn(&mut Settings<'_>, &BuildNames) -> Option<Arc<dyn Provisioner>>;

const PLAYBOOK: &str = r#"
- hosts: all
  gather_facts: false
  vars: {ansible_ssh_use_tty: false} # The sandbox has no terminals.
  tasks:
    - raw: echo "is $USER, not {{ ansible_user }}, in {{ packer_build_name }}"
      register: said
    - debug: {var: said.stdout_lines}
"#;

struct Decoded {
    step: Option<Arc<dyn Provisioner>>,
    problems: Vec<String>,
    _folder: tempfile::TempDir,
}

/// Reads settings given as JSON, in which `"?"` stands for a value that is not known yet.
fn decode(decoder: Decoder, text: &str) -> Decoded {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("site.yml"), PLAYBOOK).unwrap();
    let env =
        std::env::vars().filter(|(name, _)| ["PATH", "HOME", "LD_LIBRARY_PATH"].contains(&&**name));
    let host = Host::new(folder.path().into(), env.collect(), None);
    let file = SourceFile::new("t.json", text);
    let Value::Map(entries) = json::parse(&file).unwrap().to_value() else {
        panic!("{text}")
    };
    let setting = |(name, value): (&String, &Value)| {
        let value = match value.to_text().as_deref() {
            Some("?") => Value::Unknown,
            _ => value.clone(),
        };
        (
            name.clone(),
            Setting {
                value,
                place: file.at(0..1),
            },
        )
    };
    let block = Block {
        kind: "step".into(),
        place: file.at(0..1),
        settings: entries.iter().map(setting).collect(),
    };
    let build = BuildNames {
        name: "web".into(),
        builder_type: "googlecompute".into(),
    };
    let mut problems = Diagnostics::new();
    let step = Settings::read(&block, &host, &mut problems, |settings| {
        decoder(settings, &build)
    });
    let problems = problems
        .iter()
        .map(|problem| problem.message().to_owned())
        .collect();
    Decoded {
        step,
        problems,
        _folder: folder,
    }
}

async fn output_of(decoded: Decoded, guest: Guest) -> Vec<String> {
    assert_eq!(decoded.problems, [""; 0]);
    let emulator = Emulator::builder().guest(guest).start().await.unwrap();
    let config = ImageConfig::builder()
        .project("demo-project")
        .zone("us-central1-a")
        .source(Source::family("debian-12"))
        .skip_create_image(true)
        .provision(decoded.step.clone().unwrap());
    let mut build = Build::start(&emulator.cloud(), config.build().unwrap());
    let mut lines = Vec::new();
    while let Some(event) = build.next_event().await {
        if let Event::Output { line, .. } = event {
            lines.push(line);
        }
    }
    build.finish().await.unwrap();
    lines
}

#[cfg(unix)]
#[tokio::test]
async fn shell_local_runs_in_the_working_directory_with_packers_variables() {
    let text = r#"{"command": "ls; echo $PACKER_BUILD_NAME $PACKER_BUILDER_TYPE $A $B; exit 4",
        "environment_vars": ["A=1=2", "B=list"], "env": {"B": "map"}, "valid_exit_codes": [4], "scripts": []}"#;
    let output = output_of(decode(shell_local::decode, text), Guest::Recorder).await;
    assert_eq!(output, ["site.yml", "web googlecompute 1=2 map"]);
}

#[test]
fn each_problem_is_reported_once_in_its_settings_name() {
    let (shell, here, there): (Decoder, Decoder, Decoder) =
        (shell_local::decode, ansible::decode, ansible_local::decode);
    for (decoder, text, start) in [
        (shell, "{}", "inline: give exactly one"),
        (
            shell,
            r#"{"command": "a", "inline": ["b"]}"#,
            "inline: give exactly one",
        ),
        (shell, r#"{"script": "missing"}"#, "script: cannot read"),
        (
            shell,
            r#"{"command": "a", "environment_vars": ["=b"]}"#,
            "environment_vars: item 1",
        ),
        (here, "{}", "playbook_file: step needs it"),
        (
            here,
            r#"{"playbook_file": "missing"}"#,
            "playbook_file: cannot read",
        ),
        (
            here,
            r#"{"playbook_file": "site.yml", "sftp_command": "x"}"#,
            "sftp_command: it has no effect",
        ),
        (
            here,
            r#"{"playbook_file": "site.yml", "inventory_file": "i", "groups": ["a"]}"#,
            "groups: it has no effect",
        ),
        (there, "{}", "playbook_file: give exactly one"),
        (
            there,
            r#"{"playbook_files": ["missing"]}"#,
            "playbook_files: cannot read",
        ),
        (
            there,
            r#"{"playbook_file": "site.yml", "role_paths": ["site.yml"]}"#,
            "role_paths: ",
        ),
    ] {
        let problems = decode(decoder, text).problems;
        assert!(
            matches!(&problems[..], [only] if only.starts_with(start)),
            "{text}: {problems:?}"
        );
    }
}

#[test]
fn an_unknown_value_is_no_problem() {
    for (decoder, text) in [
        (
            shell_local::decode as Decoder,
            r#"{"inline": "?", "env": "?"}"#,
        ),
        (ansible::decode, r#"{"playbook_file": "?", "groups": "?"}"#),
        (ansible_local::decode, r#"{"playbook_files": "?"}"#),
    ] {
        let decoded = decode(decoder, text);
        assert!(
            decoded.step.is_none() && decoded.problems.is_empty(),
            "{text}"
        );
    }
}

mod interop {
    use super::*;

    #[tokio::test]
    #[ignore = "needs Ansible: run scripts/interop"]
    async fn with_the_proxy_on_tasks_run_as_the_builds_user() {
        let text = r#"{"playbook_file": "site.yml", "user": "other", "extra_arguments": ["--scp-extra-args", ""]}"#;
        let output = output_of(decode(ansible::decode, text), Guest::Sandbox).await;
        assert!(
            output.concat().contains("is builder, not other, in web"),
            "{output:#?}"
        );
    }
}
