//! A working folder and a home for a sample that names local files.

use std::process::Command;
use std::{env, fs, thread};

const MARK: &str = "SAMPLES_IN_FOLDER";
const PASSED: &str = "passed in its folder";

/// Runs `test` in a new folder that holds `files`, and is also the home folder.
///
/// Those belong to the whole process, so the calling test is run again, in a process of its own.
pub(crate) fn in_folder(files: &[(&str, &str)], test: impl Future<Output = ()>) {
    if env::var_os(MARK).is_some() {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().build().unwrap().block_on(test);
        return println!("{PASSED}");
    }

    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let output = Command::new(env::current_exe().unwrap())
        .args(["--include-ignored", "--nocapture", "--exact"])
        .arg(thread::current().name().unwrap())
        .current_dir(&folder)
        .env(MARK, "1")
        .envs(["HOME", "USERPROFILE"].map(|name| (name, folder.path())))
        .env("SSH_AUTH_SOCK", folder.path().join("no-agent"))
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    let has_passed = output.status.success() && stdout.contains(PASSED);
    assert!(has_passed, "{stdout}{stderr}");
}

pub(crate) fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap()
}
