//! The `shell` and `file` provisioners.

use std::sync::Arc;

use gcp_types::Diagnostics;
use serde_json::Value as Json;

use super::{BuildNames, file, shell};
use crate::Provisioner;
use crate::template::source::tests::{Site, assert_only, rows};

/// The provisioner, its settings, and what its `Debug` text holds.
const EFFECTS: &str = r#"
["shell", {"inline": ["a", "b"]}, "Inline([\"a\", \"b\"])"]
["shell", {"inline": ["a"]}, "{\"PACKER_BUILDER_TYPE\": Plain(\"googlecompute\"), \"PACKER_BUILD_NAME\": Plain(\"web\")}"]
["shell", {"inline": ["a"], "environment_vars": ["A=1=2", "B=1"], "env": {"B": 2}}, "\"A\": Plain(\"1=2\"), \"B\": Plain(\"2\")"]
["shell", {"inline": ["a"], "inline_shebang": "/bin/bash"}, "inline_shebang: Some(\"/bin/bash\")"]
["shell", {"script": "a.sh", "inline_shebang": "/bin/bash", "scripts": [], "inline": []}, "root/a.sh\"])"]
["shell", {"scripts": ["a.sh"], "valid_exit_codes": [0, "2"]}, "valid_exit_codes: [0, 2]"]
["shell", {"inline": ["a"], "valid_exit_codes": []}, "valid_exit_codes: [0]"]
["shell", {"inline": ["a"], "execute_command": "sh {{.Path}}"}, "execute_command: Some("]
["shell", {"inline": ["a"], "execute_command": "reboot"}, "remote_file: Some("]
["shell", {"inline": ["a"], "env_var_format": "%s=%s ", "use_env_var_file": true}, "Some(\"%s=%s \"), use_env_var_file: true"]
["shell", {"inline": ["a"], "remote_folder": "~/x", "remote_file": "f"}, "remote_folder: \"./x\", remote_file: Some(\"f\")"]
["shell", {"inline": ["a"], "remote_path": "/p", "remote_file": "f"}, "remote_file: None, remote_path: Some(\"/p\")"]
["shell", {"inline": ["a"], "binary": true, "expect_disconnect": "true", "skip_clean": true}, "binary: true, expect_disconnect: true, skip_clean: true"]
["shell", {"inline": ["a"], "start_retry_timeout": "0s"}, "start_retry_timeout: Length(Some(Input(Ok(GoDuration(300s)))))"]
["shell", {"inline": ["a"], "pause_after": "9s"}, "pause_after: Length(Some(Input(Ok(GoDuration(9s)))))"]
["file", {"source": "a.sh", "destination": "~/"}, "root/a.sh\"), remote: \"./\""]
["file", {"sources": ["a.sh"], "source": "./", "destination": "/d/"}, "root/./\"), remote: \"/d/\""]
["file", {"source": "absent", "generated": true, "destination": "/d"}, "is_generated: true"]
["file", {"content": "abc", "generated": true, "destination": "/d"}, "Content(3 bytes)"]
["file", {"source": "/a", "direction": "download", "generated": true, "destination": "out/"}, "root/out/\"), remote: \"/a\""]
["file", {"source": "/*.log", "direction": "download", "destination": "out"}, "DownloadMatching("]
"#;

/// The provisioner, its settings, the line of the one problem, and a part of its message.
const MISTAKES: &str = r#"
["shell", {}, "shell", "exactly one of"]
["shell", {"inline": ["a"], "script": "a.sh"}, "script", "exactly one of"]
["shell", {"script": "."}, "script", "not a regular file"]
["shell", {"script": "absent"}, "script", "cannot read"]
["shell", {"scripts": ["a.sh", "../outside"]}, "scripts", "outside the folder"]
["shell", {"inline": ["a"], "environment_vars": ["A"]}, "environment_vars", "NAME=value"]
["shell", {"inline": ["a"], "env": {"a b": ""}}, "env", "variable name"]
["shell", {"inline": ["a"], "valid_exit_codes": ["x"]}, "valid_exit_codes", "exit codes"]
["file", {"source": "a.sh"}, "file", "destination: file needs it"]
["file", {"destination": "/d"}, "file", "sources or content"]
["file", {"source": "absent", "destination": "/d"}, "source", "cannot read"]
["file", {"sources": [""], "destination": "/d"}, "sources", "not a path"]
["file", {"source": "a.sh", "content": "a", "destination": "/d"}, "content", "does not go with"]
["file", {"content": "a", "destination": "/d/"}, "destination", "is a folder"]
["file", {"source": "a.sh", "destination": "/d", "direction": "up"}, "direction", "upload or download"]
["file", {"source": "../outside", "destination": "/d"}, "source", "outside the folder"]
["file", {"source": "/a", "destination": "../new", "direction": "download"}, "destination", "outside the folder"]
"#;

fn decode(site: &Site, kind: &str, settings: &Json) -> (Option<Arc<dyn Provisioner>>, Diagnostics) {
    let build = BuildNames {
        name: "web".into(),
        builder_type: "googlecompute".into(),
    };
    site.read(kind, settings, |settings| match kind {
        "shell" => shell::decode(settings, &build),
        _ => file::decode(settings, &build),
    })
}

#[test]
fn each_option_reaches_its_field() {
    let site = Site::new(false);
    for (kind, settings, expected) in rows::<(String, Json, String)>(EFFECTS) {
        let (step, problems) = decode(&site, &kind, &settings);
        let step = format!("{step:?}");
        assert!(
            step.contains(&expected) && !problems.has_errors(),
            "{settings}: {step} {problems}"
        );
    }
}

#[test]
fn each_mistake_is_reported_once_on_its_line() {
    let site = Site::new(true);
    for (kind, settings, name, text) in rows::<(String, Json, String, String)>(MISTAKES) {
        assert_only(&decode(&site, &kind, &settings).1, &name, &text);
    }
}

#[cfg(unix)]
#[test]
fn a_restricted_upload_may_hold_only_links_that_stay_below_the_root() {
    use std::os::unix::fs::symlink;

    let site = Site::new(true);
    let root = &site.host.working_dir;
    site.write("site/deep/page", "");
    site.write("shared/page", "");
    symlink("../../shared", root.join("site/deep/shared")).unwrap();
    let upload = serde_json::json!({"source": "site", "destination": "/tmp"});
    assert!(decode(&site, "file", &upload).0.is_some());
    symlink(site.outside(), root.join("shared/link")).unwrap();
    assert_only(
        &decode(&site, "file", &upload).1,
        "source",
        "shared/link leads outside",
    );
}

/// Makes a link while the build runs, after every check at its start.
#[cfg(unix)]
#[derive(Debug)]
struct Link(std::path::PathBuf, std::path::PathBuf);

#[cfg(unix)]
#[crate::async_trait]
impl Provisioner for Link {
    fn name(&self) -> String {
        "link".into()
    }

    async fn provision(&self, _: &mut crate::StepContext) -> crate::Result<()> {
        std::fs::remove_file(&self.1).ok();
        std::os::unix::fs::symlink(&self.0, &self.1).unwrap();
        Ok(())
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_that_appears_after_loading_stops_a_restricted_step() {
    use crate::{Build, ImageConfig, Source};

    let emulator = gcp_emulator::Emulator::builder().guest(gcp_emulator::Guest::Recorder);
    let emulator = emulator.start().await.unwrap();
    let table = r#"
        ["shell", {"script": "a.sh"}, "a.sh"]
        ["file", {"source": "site", "destination": "/tmp"}, "site/link"]
        ["file", {"source": "/tmp/a", "destination": "out/a", "direction": "download"}, "out"]
    "#;
    for (kind, settings, link) in rows::<(String, Json, String)>(table) {
        let site = Site::new(true);
        site.write("site/page", "");
        let config = ImageConfig::builder()
            .project("demo-project")
            .zone("us-central1-a")
            .source(Source::family("debian-12"))
            .provision(Link(site.outside(), site.host.working_dir.join(link)))
            .provision(decode(&site, &kind, &settings).0.unwrap());
        let build = Build::start(&emulator.cloud(), config.build().unwrap());
        let error = build.finish().await.unwrap_err().to_string();
        assert!(
            error.contains("step 2") && error.contains("leads outside"),
            "{error}"
        );
    }
}
