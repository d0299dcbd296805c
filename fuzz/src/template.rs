use std::fs;

use gce_image::template::{Restrictions, Template, Use};

use crate::check_problems;

/// Problems lie within the file, and loading writes nothing.
pub fn template(input: &[u8]) -> bool {
    // Under the first name, the content decides between HCL's JSON form and the legacy one.
    let name = match input.trim_ascii_start().starts_with(b"{") {
        true => "fuzz.pkr.json",
        false => "fuzz.pkr.hcl",
    };
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join(name), input).unwrap();
    let restrictions = Restrictions::new(root.path(), |_: &str, _: &Use| Ok(()));
    let loaded = Template::builder()
        .path(name)
        .restricted(restrictions)
        .load();

    check_problems(loaded.as_ref().map(Template::warnings), input);
    // The loader turns a panic of the evaluator into a problem without a file.
    for problem in loaded.as_ref().err().iter().flat_map(|all| all.iter()) {
        let is_panic =
            problem.file().is_none() && problem.message().contains("could not be evaluated");
        assert!(!is_panic, "{problem}");
    }
    assert_eq!(root.path().read_dir().unwrap().count(), 1);
    loaded.is_ok()
}
