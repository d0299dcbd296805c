//! Steps that run programs on this machine, and Ansible.
#![cfg(unix)]

mod ansible;
mod ansible_local;
mod interop;
mod shell;

use std::os::unix::fs::PermissionsExt;

use gce_image::{Diagnostics, Provisioner};
use tempfile::TempDir;

use crate::support::{Run, recorder, run, trial};

/// A folder of files, of which those in `bin` are executable. Its name needs quoting.
fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::with_prefix("it's a folder ").unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        if name.starts_with("bin/") {
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
    }
    folder
}

async fn run_alone(step: impl Provisioner + 'static) -> Run {
    run(&recorder().await, trial!().provision(step).build().unwrap()).await
}

fn fields_at_fault(step: &impl Provisioner) -> Vec<String> {
    let mut problems = Diagnostics::new();
    step.validate(&mut problems);
    problems
        .iter()
        .map(|problem| problem.path().to_owned())
        .collect()
}
