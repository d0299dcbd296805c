//! Packer's list of builds.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gcp_types::internal::{home, read_file, read_text};
use gcp_types::{Diagnostics, Error, ErrorKind, Result, async_trait};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{Artifact, PostContext, PostProcessor};

/// Room for some 200,000 builds.
const LARGEST_MANIFEST: u64 = 64 << 20;

/// Adds the build to a JSON file in the format of Packer's `manifest`.
///
/// Builds in any number of processes can share the file.
#[derive(Clone, Debug, bon::Builder)]
pub struct Manifest {
    /// The file. The default is `packer-manifest.json`.
    #[builder(into, default = "packer-manifest.json")]
    output: PathBuf,
    /// The entry's `name`. The default is `googlecompute`.
    #[builder(into, default = "googlecompute")]
    build_name: String,
    /// The entry's `packer_run_uuid`, for builds that belong together. With it, a config's `force`
    /// drops the entries of other runs. The default is the build's id.
    #[builder(into)]
    run_id: Option<String>,
    /// Lists files without their folders.
    #[builder(default)]
    strip_path: bool,
    /// Leaves out the time.
    #[builder(default)]
    strip_time: bool,
    /// The entry's `custom_data`, which is written as it is, secrets too.
    #[builder(default, with = |pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| {
        pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
    })]
    custom_data: BTreeMap<String, String>,
}

impl Manifest {
    fn entry(&self, artifact: &Artifact, run_id: &str) -> Value {
        let describe = |path: &Path, size: u64| {
            let short = path.file_name().filter(|_| self.strip_path);
            json!({"name": short.unwrap_or(path.as_os_str()).to_string_lossy(), "size": size})
        };
        let size = |file| fs::metadata(file).map_or(0, |found| found.len());
        let local = artifact.files().iter();
        let objects = artifact.objects().iter();
        let files: Vec<_> = (local.map(|file| describe(file, size(file))))
            .chain(objects.map(|object| describe(Path::new(object), 0)))
            .collect();
        let mut entry = json!({
            "name": self.build_name,
            "builder_type": "googlecompute",
            "files": (!files.is_empty()).then_some(files),
            "artifact_id": artifact.image().map_or("", |image| image.name().as_str()),
            "packer_run_uuid": run_id,
            "custom_data": (!self.custom_data.is_empty()).then_some(&self.custom_data),
        });
        if !self.strip_time {
            entry["build_time"] = Timestamp::now().as_second().into();
        }
        entry
    }

    fn record(&self, artifact: &Artifact, run_id: &str, drops_others: bool) -> Result<()> {
        let path = home::expand(&self.output)?;
        // A link stays a link.
        let path = fs::canonicalize(&path).unwrap_or_else(|_| path.to_path_buf());
        refuse_odd_file(&path).map_err(io_error)?;
        let _lock = lock(&path).map_err(io_error)?;
        let (mut manifest, mut builds) = match read_file(&path, LARGEST_MANIFEST) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Default::default(),
            bytes => parse(&bytes.map_err(io_error)?)?,
        };
        if drops_others {
            builds.retain(|build| build["packer_run_uuid"] == run_id);
        }
        builds.push(self.entry(artifact, run_id));
        manifest.insert("builds".into(), builds.into());
        manifest.insert("last_run_uuid".into(), run_id.into());
        replace(&path, &format!("{:#}\n", Value::from(manifest))).map_err(io_error)
    }
}

#[async_trait]
impl PostProcessor for Manifest {
    fn name(&self) -> String {
        format!("write the manifest {}", self.output.display())
    }

    async fn process(&self, input: &Artifact, context: &mut PostContext) -> Result<Artifact> {
        let drops_others = self.run_id.is_some() && context.workshop.config().force;
        let run_id = self.run_id.as_deref();
        let run_id = run_id.unwrap_or(context.facts().build_id()).to_owned();
        let (manifest, artifact) = (self.clone(), input.clone());
        let record = move || manifest.record(&artifact, &run_id, drops_others);
        let recorded = tokio::task::spawn_blocking(record).await;
        recorded.map_err(|cause| io_error(cause.into()))??;
        Ok(input.clone())
    }

    fn validate(&self, problems: &mut Diagnostics) {
        if self.output.file_name().is_none() || self.output.is_dir() {
            problems.invalid("output", format!("{:?} is not a file", self.output));
        }
    }
}

/// Gives the file's keys and its builds.
fn parse(bytes: &[u8]) -> Result<(Map<String, Value>, Vec<Value>)> {
    let broken = |flaw: String| {
        Error::new(
            ErrorKind::InvalidInput,
            format!("it is not a manifest: {flaw}"),
        )
        .with_advice("mend or remove the file, which was left as it is")
    };
    let text = read_text(bytes).map_err(|error| broken(error.message().into()))?;
    if text.trim().is_empty() {
        return Ok(Default::default());
    }
    let mut manifest: Map<String, Value> =
        serde_json::from_str(&text).map_err(|cause| broken(cause.to_string()))?;
    match manifest.get_mut("builds").map(Value::take) {
        None | Some(Value::Null) => Ok((manifest, Vec::new())),
        Some(Value::Array(builds)) => Ok((manifest, builds)),
        Some(_) => Err(broken("builds is not a list".into())),
    }
}

/// The lock has a file of its own, which stays: a lock on one that is replaced or removed would
/// not keep out whoever comes next.
fn lock(manifest: &Path) -> io::Result<File> {
    if let Some(folder) = manifest.parent() {
        fs::create_dir_all(folder)?;
    }
    let path = hidden_sibling(manifest, "lock");
    refuse_odd_file(&path)?;
    let file = File::create_new(&path).or_else(|cause| match cause.kind() {
        io::ErrorKind::AlreadyExists => File::options().write(true).open(&path),
        _ => Err(cause),
    })?;
    file.lock().map(|()| file)
}

/// A pipe would wait for its other end, and a link may lead anywhere.
fn refuse_odd_file(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if !found.is_file() => {
            let message = format!("{} is not a regular file", path.display());
            Err(io::Error::other(message))
        }
        _ => Ok(()),
    }
}

/// A reader sees the old text or the new, even after a crash.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let draft = hidden_sibling(path, &uuid::Uuid::new_v4().simple().to_string());
    let mut file = File::create_new(&draft)?;
    let mut finish = || {
        if let Ok(old) = fs::metadata(path) {
            file.set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    finish().inspect_err(|_| drop(fs::remove_file(&draft)))
}

fn hidden_sibling(path: &Path, extension: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!(".{name}.{extension}"))
}

fn io_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, cause.to_string())
}
