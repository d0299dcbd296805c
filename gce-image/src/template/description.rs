//! What a template says once its expressions are evaluated, whichever format it is in.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics};

use super::host::Host;
use super::place::Place;
use super::value::Value;

/// The one builder whose builds are run.
pub(crate) const BUILDER: &str = "googlecompute";
/// The most blocks that one evaluation may make, by `dynamic` or by repeating them for each source.
pub(crate) const MOST_BLOCKS: usize = 100_000;

/// For the first block past [`MOST_BLOCKS`].
pub(crate) fn too_many_blocks(place: &Place) -> Diagnostic {
    let message = format!("the template expands to more than {MOST_BLOCKS} blocks");
    place.error(DiagnosticCode::Limit, message)
}

/// What the caller asks a format to load.
#[derive(Debug)]
pub(crate) struct Request {
    pub(crate) host: Arc<Host>,
    /// A file or a folder, as the caller named it.
    pub(crate) path: PathBuf,
    /// In the order given. A text wins over every file, and otherwise a later one wins.
    pub(crate) inputs: Vec<VariableInput>,
    pub(crate) selection: Selection,
}

#[derive(Clone)]
pub(crate) enum VariableInput {
    /// Packer's `-var NAME=VALUE`.
    Text { name: String, value: String },
    /// Packer's `-var-file`.
    File(PathBuf),
}

impl Debug for VariableInput {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text { name, .. } => name.fmt(f),
            Self::File(path) => path.fmt(f),
        }
    }
}

/// Packer's `-only` and `-except`.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub(crate) only: Vec<globset::GlobMatcher>,
    pub(crate) except: Vec<globset::GlobMatcher>,
}

impl Selection {
    /// Whether a build that goes by any of `names` is to run.
    pub(crate) fn includes(&self, names: &[&str]) -> bool {
        let matches = |glob: &globset::GlobMatcher| names.iter().any(|name| glob.is_match(name));
        (self.only.is_empty() || self.only.iter().any(matches)) && !self.except.iter().any(matches)
    }

    /// Whether `-except` names this post-processor.
    pub(crate) fn excludes(&self, name: &str) -> bool {
        self.except.iter().any(|glob| glob.is_match(name))
    }
}

/// The outputs of the data sources that have been read, by type and name.
pub(crate) type DataValues = BTreeMap<(String, String), Value>;

/// The attributes of `build` that are known once the VM exists.
pub(crate) const BUILD_FACTS: &[&str] = &[
    "ConnType",
    "Host",
    "ID",
    "PackerHTTPAddr",
    "PackerHTTPIP",
    "PackerHTTPPort",
    "PackerRunUUID",
    "Password",
    "Port",
    "SSHPrivateKey",
    "SSHPublicKey",
    "SourceImageName",
    "User",
    "WinRMPassword",
];

/// The attributes of `build.*`, by Packer's names.
pub(crate) type BuildFacts = BTreeMap<String, Value>;

/// A parsed template with its variables set.
pub(crate) trait Format: Debug + Send + Sync {
    /// Evaluates the selected builds. The output of a data source that `data` lacks is unknown.
    /// Random values such as `uuidv4()` may differ from one call to the next.
    fn describe(&self, data: &DataValues, problems: &mut Diagnostics) -> Description;
}

#[derive(Debug, Default)]
pub(crate) struct Description {
    /// The data sources that the selected builds need and `data` lacks, each with its name. One
    /// that depends on another has unknown settings until that has been read.
    pub(crate) data_sources: Vec<(String, Block)>,
    /// Those of other builders too.
    pub(crate) builds: Vec<BuildDescription>,
}

#[derive(Debug)]
pub(crate) struct BuildDescription {
    /// As Packer prints it: `BUILD.googlecompute.NAME` without an unnamed build's part, or a
    /// legacy builder's name.
    pub(crate) name: String,
    /// The value of `PACKER_BUILD_NAME`.
    pub(crate) source_name: String,
    /// Its `kind` is the builder's. Another builder's settings need not be evaluated.
    pub(crate) source: Block,
    /// Those that apply, with `only`, `except` and `override` carried out and taken away.
    pub(crate) provisioners: Vec<Component>,
    pub(crate) error_cleanup: Option<Component>,
    /// Each inner list is a sequence, in which one's artifact is the input of the next.
    pub(crate) post_processors: Vec<Vec<Component>>,
}

/// A provisioner or a post-processor.
#[derive(Clone, Debug)]
pub(crate) struct Component {
    pub(crate) block: Block,
    /// Set if the block uses `build.*`, which is unknown in it.
    pub(crate) late: Option<Arc<dyn Late>>,
}

/// Evaluates a block again once the VM exists.
pub(crate) trait Late: Debug + Send + Sync {
    fn evaluate(&self, facts: &BuildFacts, problems: &mut Diagnostics) -> Block;
}

/// A source, a provisioner, a post-processor or a data source.
#[derive(Clone)]
pub(crate) struct Block {
    /// Its type, such as `googlecompute` or `shell`.
    pub(crate) kind: String,
    pub(crate) place: Place,
    /// Nested blocks of one name are a list of maps. `{{timestamp}}` and the like are filled in,
    /// and `{{.Path}}` and the like are left. What failed to evaluate is unknown.
    pub(crate) settings: BTreeMap<String, Setting>,
}

#[cfg(test)]
impl Block {
    pub(crate) fn of_json(kind: &str, settings: &serde_json::Value) -> Self {
        let place = super::place::SourceFile::new("test.pkr.hcl", "").at(0..0);
        let setting = |(name, value): (&String, &serde_json::Value)| {
            let (value, place) = (value.into(), place.clone());
            (name.clone(), Setting { value, place })
        };
        Self {
            kind: kind.into(),
            settings: settings.as_object().unwrap().iter().map(setting).collect(),
            place,
        }
    }
}

impl Block {
    pub(crate) fn is_known(&self) -> bool {
        self.settings
            .values()
            .all(|setting| setting.value.is_known())
    }

    pub(crate) fn as_json(&self) -> serde_json::Map<String, serde_json::Value> {
        let settings = self.settings.iter();
        settings
            .map(|(name, setting)| (name.clone(), setting.value.to_json()))
            .collect()
    }
}

// The values may be sensitive.
impl Debug for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {:?}", self.kind, self.settings.keys())
    }
}

#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) value: Value,
    pub(crate) place: Place,
}
