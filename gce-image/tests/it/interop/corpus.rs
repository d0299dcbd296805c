//! The public templates in the shared folder, with `corpus.json` for what each needs beside it.

use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use gce_image::template::Template;
use gce_image::{DiagnosticCode, Diagnostics};
use gcp_emulator::{Emulator, Guest};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::cloud;

const SKIPPED: [&str; 3] = ["goss", "shell-local", "ansible"];

struct Case {
    name: String,
    entry: String,
    var_files: Vec<String>,
    /// `vars`, `env`, `files` and `secrets` to add, `skip` for more types, and `stops_at` for the plugins
    /// that it lacks.
    /// An `edit` says why the template cannot do without it.
    needs: Value,
    folder: TempDir,
}

fn cases() -> Vec<Case> {
    let users = PathBuf::from(std::env::var("INTEROP_SHARED").unwrap()).join("data/users");
    let needs: Value =
        serde_json::from_slice(&std::fs::read("tests/it/interop/corpus.json").unwrap()).unwrap();
    let table = std::fs::read_to_string(users.join("CASES.tsv")).unwrap();
    let rows = table.lines().filter_map(|row| row.strip_prefix("packer/"));
    let cases: Vec<_> = rows
        .map(|row| {
            let cells: Vec<_> = row.split('\t').collect();
            // Deep enough for the templates that reach into their parent folders.
            let folder = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(folder.path().join("a/b")).unwrap();
            let mut copy = std::process::Command::new("cp");
            copy.arg("-r").arg(users.join("packer").join(cells[0]));
            assert!(
                copy.arg(folder.path().join(WORKING_DIR))
                    .status()
                    .unwrap()
                    .success()
            );
            // Their pauses would add up to seven minutes.
            let shorten = r#"s/(pause_(before|after)"? *[=:] *")[0-9]+s/\11ms/"#;
            let mut find = std::process::Command::new("find");
            find.arg(folder.path())
                .args(["-type", "f", "-exec", "sed", "-Ei", shorten, "{}", "+"]);
            assert!(find.status().unwrap().success());
            if let Value::Object(edit) = &needs[cells[0]]["edit"] {
                let [file, from, to] =
                    ["file", "from", "to"].map(|key| edit[key].as_str().unwrap());
                let path = folder.path().join(WORKING_DIR).join(file);
                let text = std::fs::read_to_string(&path).unwrap();
                std::fs::write(path, text.replace(from, to)).unwrap();
            }
            Case {
                name: cells[0].into(),
                entry: cells[2].into(),
                var_files: cells[3]
                    .split(' ')
                    .filter(|file| *file != "-")
                    .map(Into::into)
                    .collect(),
                needs: needs[cells[0]].clone(),
                folder,
            }
        })
        .collect();
    assert_eq!(cases.len(), 29);
    cases
}

const WORKING_DIR: &str = "a/b/case";

impl Case {
    fn pairs(&self, key: &str) -> Vec<(&str, &str)> {
        let pairs = self.needs[key].as_object().into_iter().flatten();
        pairs
            .map(|(name, value)| (name.as_str(), value.as_str().unwrap()))
            .collect()
    }

    fn words(&self, key: &str) -> Vec<&str> {
        let words = self.needs[key].as_array().into_iter().flatten();
        words.map(|word| word.as_str().unwrap()).collect()
    }

    /// Writes a stand-in for each file that the template misses.
    fn load(&self, skipped: &[&str]) -> Result<Template, Diagnostics> {
        for (path, text) in self.pairs("files") {
            assert!(self.stand_in(Path::new(path), text) || self.working_dir().join(path).exists());
        }
        loop {
            let builder = Template::builder().working_dir(self.working_dir());
            let mut builder = builder.path(&self.entry).env(self.pairs("env"));
            builder = self
                .var_files
                .iter()
                .fold(builder, |builder, file| builder.var_file(file));
            builder = self
                .pairs("vars")
                .into_iter()
                .fold(builder, |builder, (name, value)| builder.var(name, value));
            builder = skipped
                .iter()
                .fold(builder, |builder, kind| builder.skip_provisioner(*kind));
            let problems = match builder.load() {
                Err(problems) => problems,
                loaded => return loaded,
            };
            let missing = problems
                .iter()
                .filter(|problem| problem.code() == DiagnosticCode::MissingFile);
            let paths = missing.filter_map(|problem| {
                let (_, rest) = problem.message().split_once("cannot read ")?;
                Some(Path::new(rest.split_once(": ")?.0))
            });
            if paths.filter(|path| self.stand_in(path, "true\n")).count() == 0 {
                return Err(problems);
            }
        }
    }

    fn working_dir(&self) -> PathBuf {
        self.folder.path().join(WORKING_DIR)
    }

    /// Says whether it made one. It writes nowhere but in the case's own folder.
    fn stand_in(&self, named: &Path, text: &str) -> bool {
        let mut path = self.working_dir().join(named);
        if path.to_string_lossy().ends_with('/') {
            path.push("stand-in");
        }
        let ups = path
            .components()
            .filter(|part| part.as_os_str() == "..")
            .count();
        if path.exists() || !path.starts_with(self.working_dir()) || ups > 3 {
            return false;
        }
        std::fs::create_dir_all(path.parent().unwrap()).is_ok()
            && std::fs::write(path, text).is_ok()
    }
}

#[test]
#[ignore = "needs the shared folder: run scripts/interop"]
fn every_case_loads_or_stops_only_at_a_plugin_that_it_names() {
    let mut failures = String::new();
    for case in cases() {
        let lacking = case.words("stops_at");
        let is_as_expected = match &case.load(&[]) {
            Ok(_) if lacking.is_empty() => continue,
            Ok(_) => false,
            Err(problems) => {
                let errors = || {
                    problems
                        .iter()
                        .filter(|one| one.severity() == gce_image::Severity::Error)
                };
                let names = |error: &gce_image::Diagnostic, plugin: &str| {
                    error.code() == DiagnosticCode::Unsupported && error.message().contains(plugin)
                };
                errors().all(|error| lacking.iter().any(|plugin| names(error, plugin)))
                    && lacking
                        .iter()
                        .all(|plugin| errors().any(|error| names(error, plugin)))
            }
        };
        if !is_as_expected {
            failures += &format!("== {}: {:?}\n", case.name, case.load(&[]).map(drop));
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// Gives the emulator the projects and the source image that a build takes for granted.
fn seed(emulator: &Emulator, options: &Value) {
    let project = options["project_id"].as_str().unwrap();
    let sources = options["source_image_project_id"]
        .as_array()
        .into_iter()
        .flatten();
    let projects = sources.chain([&options["image_project_id"], &options["project_id"]]);
    let projects: Vec<_> = projects.filter_map(Value::as_str).collect();
    for project in &projects {
        let _exists = emulator.add_project(project);
    }
    let features = ["UEFI_COMPATIBLE", "GVNIC"].map(|feature| json!({"type": feature}));
    let licence = "projects/windows-cloud/global/licenses/windows-server-2022-dc";
    let licences = Vec::from_iter((options["communicator"] == "winrm").then_some(licence));
    let image = json!({
        "licenses": licences,
        "name": options["source_image"].as_str().unwrap_or("stand-in"),
        "family": options["source_image_family"].as_str().unwrap_or("stand-in"),
        "guestOsFeatures": features,
    });
    let is_own = options["source_image_project_id"].is_null();
    let _exists = emulator.add_image(if is_own { project } else { projects[0] }, image);
}

async fn build(case: &Case) -> Result<(), String> {
    let skipped = [&SKIPPED[..], &case.words("skip")].concat();
    let template = case
        .load(&skipped)
        .map_err(|problems| problems.to_string())?;
    let run = async |index: usize| -> gce_image::Result<()> {
        let emulator = Emulator::builder().guest(Guest::Recorder).start().await?;
        for (secret, payload) in case.pairs("secrets") {
            emulator.add_secret_version(secret, payload).unwrap();
        }
        let build = template
            .resolve(Some(&cloud(&emulator)))
            .await?
            .swap_remove(index);
        seed(&emulator, build.summary().options());
        let outcome = {
            let limit = std::time::Duration::from_secs(120);
            let ended = tokio::time::timeout(limit, build.start().finish()).await;
            ended.unwrap_or_else(|_| panic!("{} hangs", case.name))?
        };
        assert_eq!(outcome.leftovers(), []);
        Ok(())
    };
    let results = join_all((0..template.builds().len()).map(run)).await;
    results
        .into_iter()
        .collect::<Result<(), _>>()
        .map_err(|error| format!("{error:#}"))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the shared folder: run scripts/interop"]
async fn every_case_builds_on_the_recorder() {
    let cases = cases();
    let results = join_all(cases.iter().map(build)).await;
    let failures: String = (cases.iter().zip(results))
        .filter_map(|(case, result)| Some(format!("== {}: {}\n", case.name, result.err()?)))
        .collect();
    assert!(failures.is_empty(), "{failures}");
}
