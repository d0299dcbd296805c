use gcp_types::Diagnostics;
use gke_nodepool::manifest::Manifests;

use crate::check_problems;

/// Problems lie within the file, and each pool is written as YAML that loads back the same.
pub fn manifest(input: &[u8]) -> bool {
    let loaded = load(input);
    check_problems(loaded.as_ref().map(Manifests::warnings), input);
    for pool in loaded.iter().flat_map(Manifests::pools) {
        let yaml = pool.to_yaml();
        let again = load(yaml.as_bytes()).unwrap_or_else(|problems| panic!("{problems}\n{yaml}"));
        assert_eq!(again.specs(), [pool.spec().clone()], "{yaml}");
        assert_eq!(again.pools()[0].to_yaml(), yaml);
    }
    loaded.is_ok_and(|file| !file.pools().is_empty())
}

fn load(text: &[u8]) -> Result<Manifests, Diagnostics> {
    let file = Manifests::builder().text("pools.yaml", text);
    file.project("demo-project").load()
}
