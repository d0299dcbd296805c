//! Hand-made blocks, with one setting on each line.

mod effects;
mod mistakes;
mod restricted;

use std::collections::BTreeMap;
use std::path::PathBuf;

use gcp_types::Diagnostics;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::{Decoded, Parts, decode};
use crate::template::Settings;
use crate::template::description::{Block, Setting};
use crate::template::host::Host;
use crate::template::place::SourceFile;
use crate::template::value::Value;

/// As a setting's value, it stands for one that is not yet known.
pub(crate) const UNKNOWN: &str = "<unknown>";

/// A working directory, `root`, in a folder that also holds `outside`.
pub(crate) struct Site {
    pub(crate) host: Host,
    folder: TempDir,
}

impl Site {
    pub(crate) fn new(is_restricted: bool) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join("root");
        std::fs::create_dir(&root).unwrap();
        let socket = root.join("agent.sock").display().to_string();
        let env = BTreeMap::from([("SSH_AUTH_SOCK".into(), socket)]);
        let host = Host::new(root.clone(), env, is_restricted.then_some(root));
        let site = Self { host, folder };
        site.write("../outside", "not for a tenant");
        site.write("a.sh", "echo a\r\n");
        site
    }

    pub(crate) fn outside(&self) -> PathBuf {
        self.folder.path().join("outside")
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        let path = self.host.working_dir.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub(crate) fn read<T>(
        &self,
        kind: &str,
        settings: &Json,
        read: impl FnOnce(&mut Settings<'_>) -> T,
    ) -> (T, Diagnostics) {
        let settings = settings.as_object().unwrap();
        let lines: String = settings.keys().map(|name| format!("{name}\n")).collect();
        let file = SourceFile::new("t.pkr.hcl", &format!("{kind}\n{lines}"));
        let setting = |(name, value): (&String, &Json)| {
            let start = file.text().find(&format!("\n{name}\n")).unwrap() + 1;
            let value = if value == UNKNOWN {
                Value::Unknown
            } else {
                value.into()
            };
            (
                name.clone(),
                Setting {
                    value,
                    place: file.at(start..start),
                },
            )
        };
        let block = Block {
            kind: kind.into(),
            place: file.at(0..0),
            settings: settings.iter().map(setting).collect(),
        };
        let mut problems = Diagnostics::new();
        let made = Settings::read(&block, &self.host, &mut problems, read);
        (made, problems)
    }

    /// Decodes the least that a source needs, with `changes`.
    fn source(&self, changes: &Json, parts: Parts) -> (Option<Decoded>, Diagnostics) {
        let mut settings = json!({
            "project_id": "demo-project",
            "zone": "us-central1-a",
            "source_image_family": "debian-12",
            "ssh_username": "ada",
        });
        let changes = changes.as_object().unwrap().clone();
        settings.as_object_mut().unwrap().extend(changes);
        self.read("googlecompute", &settings, |settings| {
            decode(settings, parts)
        })
    }

    #[track_caller]
    fn decoded(&self, changes: &Json) -> Decoded {
        let (decoded, problems) = self.source(changes, Parts::default());
        decoded.unwrap_or_else(|| panic!("{changes}: {problems}"))
    }

    #[track_caller]
    fn problems(&self, changes: &Json) -> Diagnostics {
        self.source(changes, Parts::default()).1
    }
}

/// There is one problem, it stands on the line of `name`, and it says `text`.
#[track_caller]
pub(crate) fn assert_only(problems: &Diagnostics, name: &str, text: &str) {
    let found: Vec<_> = problems.iter().collect();
    let is_it = matches!(found[..], [only] if only.excerpt() == Some(name) && only.message().contains(text));
    assert!(is_it, "expected {text:?} at {name}, found {problems}");
}

/// The rows of a table that is written as JSON.
pub(crate) fn rows<T: serde::de::DeserializeOwned>(table: &str) -> Vec<T> {
    let rows = serde_json::Deserializer::from_str(table).into_iter();
    rows.collect::<Result<_, _>>().unwrap()
}
