//! Loading manifests: everything around `spec`.

mod annotations;
mod files;
mod interop;
mod references;
mod unfinished;

use gke_nodepool::manifest::Manifests;
use gke_nodepool::{Diagnostic, DiagnosticCode, Diagnostics, NodePoolSpec, Severity};

const WEB: &str = "\
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata:
  name: web
spec:
  location: us-central1-a
  clusterRef:
    external: demo
  nodeConfig:
    machineType: e2-medium
";

fn load(text: impl AsRef<[u8]>) -> Result<Manifests, Diagnostics> {
    let loader = Manifests::builder().project("demo-project");
    loader.text("pool.yaml", text).load()
}

fn spec(text: impl AsRef<[u8]>) -> NodePoolSpec {
    let [spec] = load(text).unwrap().specs().try_into().unwrap();
    spec
}

/// `WEB` with more lines under `metadata`, from line 5.
fn with_metadata(lines: &str) -> String {
    WEB.replace("  name: web\n", &format!("  name: web\n{lines}\n"))
}

/// `WEB` with an annotation of Config Connector's on line 6.
fn annotated(annotation: &str) -> String {
    with_metadata(&format!(
        "  annotations:\n    cnrm.cloud.google.com/{annotation}"
    ))
}

fn errors(text: impl AsRef<[u8]>) -> Vec<Diagnostic> {
    let problems = load(text).unwrap_err().into_iter();
    problems
        .filter(|p| p.severity() == Severity::Error)
        .collect()
}

/// Asserts that there is one error, and where and what it is.
#[track_caller]
fn refused(text: impl AsRef<[u8]>, line: u64, code: DiagnosticCode, words: &str) {
    let [error]: [Diagnostic; 1] = errors(text).try_into().unwrap();
    assert_eq!(error.file().unwrap().to_str(), Some("pool.yaml"));
    assert_eq!((error.line(), error.code()), (Some(line), code), "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
