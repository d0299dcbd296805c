//! From the caller's wishes to a checked [`Template`].

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gcp_types::{Diagnostic, DiagnosticCode, Diagnostics, Severity};

use super::assemble::Assembler;
use super::description::{DataValues, Format, Request, Selection, VariableInput};
use super::host::Host;
use super::report::Reporter;
use super::{Policy, Registry, Template, TemplateBuild, hcl, legacy, on_a_deep_stack};

/// The bounds of a template that a tenant of your service has written.
///
/// It can read and write only below `root`, sees only the environment that you give it, runs no
/// command on this machine, reaches no host but its VM, and brings no credentials or endpoints.
/// Its VM has no service account unless it names one. `policy` sees all that it wants to use in
/// the cloud, before any call.
#[derive(Clone)]
pub struct Restrictions {
    root: PathBuf,
    policy: Arc<dyn Policy>,
}

impl Restrictions {
    /// `root` is a folder that exists.
    pub fn new(root: impl Into<PathBuf>, policy: impl Policy + 'static) -> Self {
        Self {
            root: root.into(),
            policy: Arc::new(policy),
        }
    }
}

impl fmt::Debug for Restrictions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut restrictions = f.debug_struct("Restrictions");
        restrictions
            .field("root", &self.root)
            .finish_non_exhaustive()
    }
}

#[bon::bon]
impl Template {
    /// Starts to load a template. The path is required.
    #[builder(finish_fn(name = load, doc {
        /// Reads and checks the template, and reports all problems together. It makes no network
        /// call and runs no command, but blocks while it reads files.
    }))]
    pub fn new(
        #[builder(field)] inputs: Inputs,
        /// A `.pkr.hcl`, `.pkr.json` or legacy JSON file, or a folder of the first two kinds.
        #[builder(into)]
        path: PathBuf,
        /// Where relative paths start, as Packer's working directory. The default is the root of
        /// the restrictions, or else the process's own.
        #[builder(into)]
        working_dir: Option<PathBuf>,
        /// The environment that `env`, `PKR_VAR_` and local commands see. The default is the
        /// process's, and in restricted mode an empty one.
        #[builder(with = |pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>| {
            pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect()
        })]
        env: Option<BTreeMap<String, String>>,
        /// Whether the template may run commands on this machine, by `shell-local` or `ansible`.
        /// The default is that it may. In restricted mode it never may.
        #[builder(default = true)]
        local_commands: bool,
        /// Lets each build reuse the image of an earlier one that had the same inputs.
        cache: Option<crate::Cache>,
        /// Packer's `-force`: each build replaces an image of its name.
        #[builder(default)]
        force: bool,
        /// Like Packer's `-on-error=abort`: a failed build leaves its VM for debugging.
        #[builder(default)]
        keep_on_error: bool,
        /// The owner of the builds' resources, by which a [`Sweep`](crate::Sweep) can select.
        #[builder(into)]
        owner: Option<String>,
        /// Your own plugins beside the built-in ones.
        #[builder(default)]
        registry: Registry,
        /// Turns restricted mode on.
        restricted: Option<Restrictions>,
    ) -> Result<Self, Diagnostics> {
        let host = Arc::new(host(working_dir, env, restricted.as_ref())?);
        let mut problems = Diagnostics::new();
        let reporter = Reporter::new(&host, &inputs.variables);
        let request = Request {
            host: Arc::clone(&host),
            path,
            inputs: inputs.variables,
            selection: Selection {
                only: globs("only", &inputs.only, &mut problems),
                except: globs("except", &inputs.except, &mut problems),
            },
        };
        let assembler = Arc::new(Assembler {
            allows_local: local_commands && restricted.is_none(),
            policy: restricted.map(|restrictions| restrictions.policy),
            skipped: inputs.skipped,
            path: request.path.clone(),
            host,
            registry,
            reporter,
            cache,
            force,
            keep_on_error,
            owner,
        });

        let (format, builds) = on_a_deep_stack(|| {
            let Some(format) = parse(request, &mut problems) else {
                return (None, Vec::new());
            };
            let description = format.describe(&DataValues::new(), &mut problems);
            assembler.data_sources(&description, &mut problems);
            let builds = assembler.builds(&description, &mut problems).into_iter();
            let builds: Vec<TemplateBuild> = builds.map(|build| build.summary).collect();
            (Some(format), builds)
        })
        .map_err(|error| mistake("", DiagnosticCode::Other, error))?;

        let warnings = assembler.reporter.tidy(problems);
        warnings.clone().finish(|| {
            Some(Self {
                format: format?.into(),
                builds: builds
                    .into_iter()
                    .map(assembler.reporter.build_masker())
                    .collect(),
                assembler,
                warnings,
            })
        })
    }
}

/// What the repeatable setters have gathered.
#[derive(Debug, Default)]
struct Inputs {
    variables: Vec<VariableInput>,
    only: Vec<String>,
    except: Vec<String>,
    skipped: BTreeSet<String>,
}

impl<S: template_builder::State> TemplateBuilder<S> {
    /// Packer's `-var`. It wins over var files and the environment.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let (name, value) = (name.into(), value.into());
        self.inputs
            .variables
            .push(VariableInput::Text { name, value });
        self
    }

    /// Packer's `-var-file`. A later file wins over an earlier one.
    pub fn var_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.variables.push(VariableInput::File(path.into()));
        self
    }

    /// Packer's `-only`: selects the builds whose name matches this or another such glob.
    pub fn only(mut self, glob: impl Into<String>) -> Self {
        self.inputs.only.push(glob.into());
        self
    }

    /// Packer's `-except`: leaves out the builds and post-processors whose name matches.
    pub fn except(mut self, glob: impl Into<String>) -> Self {
        self.inputs.except.push(glob.into());
        self
    }

    /// Leaves out every provisioner and post-processor of this type, such as `goss`. Each is a
    /// warning, and is listed in [`TemplateBuild::skipped`].
    pub fn skip_provisioner(mut self, kind: impl Into<String>) -> Self {
        self.inputs.skipped.insert(kind.into());
        self
    }
}

fn host(
    working_dir: Option<PathBuf>,
    env: Option<BTreeMap<String, String>>,
    restricted: Option<&Restrictions>,
) -> Result<Host, Diagnostics> {
    let folder = |field: &str, path: &Path| {
        let real = path.join(".").canonicalize();
        real.map_err(|cause| {
            let message = format!("cannot use the folder {}: {cause}", path.display());
            mistake(field, DiagnosticCode::MissingFile, message)
        })
    };
    let root = restricted.map(|restrictions| folder("restricted", &restrictions.root));
    let root = root.transpose()?;
    let working_dir = working_dir.as_deref().or(root.as_deref());
    let working_dir = folder("working_dir", working_dir.unwrap_or(Path::new(".")))?;
    let env = env.unwrap_or_else(|| {
        let own = std::env::vars_os().filter(|_| root.is_none());
        own.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect()
    });
    Ok(Host::new(working_dir, env, root))
}

fn globs(
    field: &str,
    patterns: &[String],
    problems: &mut Diagnostics,
) -> Vec<globset::GlobMatcher> {
    let compile = |pattern: &String| match globset::Glob::new(pattern) {
        Ok(glob) => Some(glob.compile_matcher()),
        Err(error) => {
            problems.invalid(field, error);
            None
        }
    };
    patterns.iter().filter_map(compile).collect()
}

/// The content decides for JSON, since people give legacy templates the name `.pkr.json` too.
fn parse(request: Request, problems: &mut Diagnostics) -> Option<Box<dyn Format>> {
    let name = request.path.to_string_lossy().to_ascii_lowercase();
    let is_folder = request
        .host
        .path(&request.path)
        .is_ok_and(|path| path.is_dir());
    let is_legacy = !is_folder
        && !name.ends_with(".hcl")
        && (!name.ends_with(".pkr.json")
            || (request.host.read_source(&request.path))
                .is_ok_and(|file| legacy::is_legacy(&file)));
    match is_legacy {
        true => legacy::load(request, problems),
        false => hcl::load(request, problems),
    }
}

fn mistake(field: &str, code: DiagnosticCode, message: impl ToString) -> Diagnostics {
    Diagnostic::new(Severity::Error, code, field, message.to_string()).into()
}
