//! The `shell`, `powershell`, `windows-shell` and `file` provisioners.

use std::sync::Arc;

use gcp_types::Diagnostics;
use serde_json::Value as Json;

use super::{BuildNames, file, shell, windows};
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
["powershell", {"inline": ["a"], "environment_vars": ["a=1"], "env": {"A": 2}}, "{\"A\": Plain(\"2\"), \"PACKER_BUILDER_TYPE\""]
["powershell", {"script": "a.sh", "valid_exit_codes": [3010, -1, 4294967294]}, "[3010, 4294967295, 4294967294]"]
["powershell", {"inline": ["a"], "elevated_user": "SYSTEM", "elevated_password": ""}, "user: \"SYSTEM\""]
["powershell", {"inline": ["a"], "execution_policy": "RemoteSigned", "use_pwsh": true, "debug_mode": 2}, "RemoteSigned, use_pwsh: true, debug_mode: 2"]
["powershell", {"inline": ["a"], "execute_command": "x {{.Path}}", "use_pwsh": true}, "execute_command: Some("]
["powershell", {"inline": ["a"], "elevated_user": "u", "execute_command": "x {{.Path}}", "elevated_env_var_format": "%s%s"}, "execute_command: None, env_var_format: Some(\"%s%s\")"]
["powershell", {"inline": ["a"], "elevated_user": "u", "elevated_execute_command": "x {{.Path}}"}, "execute_command: Some("]
["powershell", {"inline": ["a"], "remote_path": "c:/a.ps1", "binary": true, "skip_clean": true}, "Some(\"c:/a.ps1\"), binary: true, skip_clean: true"]
["powershell", {"inline": ["a"], "remote_env_var_path": "c:/v.ps1"}, "remote_env_var_path: Some(\"c:/v.ps1\")"]
["powershell", {"inline": ["a"], "start_retry_timeout": "1s", "pause_after": "9s"}, "(1s))))), pause_after: Length(Some(Input(Ok(GoDuration(9s)"]
["windows-shell", {"scripts": ["a.sh"], "env_var_format": "set \"%s=%s\" && ", "remote_path": "c:/a.CMD"}, "env_var_format: None, remote_path: Some("]
["windows-shell", {"inline": ["a"], "execute_command": "{{.Vars}}{{.Path}}", "env_var_format": "set %s=%s&"}, "env_var_format: Some("]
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
["powershell", {}, "powershell", "exactly one of"]
["powershell", {"scripts": ["../outside"]}, "scripts", "outside the folder"]
["powershell", {"inline": ["a"], "elevated_password": "hunter2"}, "elevated_password", "needs elevated_user"]
["powershell", {"inline": ["a"], "elevated_user": " "}, "elevated_user", "name an account"]
["powershell", {"inline": ["a"], "elevated_user": "u", "elevated_execute_command": "x"}, "elevated_execute_command", "cannot find the script"]
["powershell", {"inline": ["a"], "execute_command": "a\nb {{.Path}}"}, "execute_command", "one line"]
["powershell", {"inline": ["a"], "execute_command": "{{.Script}}"}, "execute_command", "none of {{.Path}} and {{.Vars}}"]
["powershell", {"inline": ["a"], "execution_policy": "lax"}, "execution_policy", "none of bypass"]
["powershell", {"inline": ["a"], "debug_mode": 3}, "debug_mode", "0, 1 and 2"]
["powershell", {"inline": ["a"], "remote_path": "c:/a.txt"}, "remote_path", "ends in .ps1"]
["powershell", {"inline": ["a"], "remote_env_var_path": "c:/a|b.ps1"}, "remote_env_var_path", "cannot hold '|'"]
["powershell", {"inline": ["a"], "env": {"a=b": ""}}, "env", "variable name"]
["windows-shell", {"script": "../outside"}, "script", "outside the folder"]
["windows-shell", {"inline": ["a"], "execute_command": "{{.Path}}", "env_var_format": "%s%s"}, "env_var_format", "no {{.Vars}}"]
["file", {"content": "a", "destination": "C:\\d\\"}, "destination", "is a folder"]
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
        "powershell" => windows::decode_powershell(settings, &build),
        "windows-shell" => windows::decode_batch(settings, &build),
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
