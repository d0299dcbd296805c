use gcp_types::internal::Validate;
use gcp_types::{
    Accelerator, Diagnostic, DiagnosticCode, Diagnostics, EncryptionKey, Error, ErrorKind, Input,
    Labels, NodeAffinity, Secret, Severity, Zone,
};
use serde_json::json;

fn problems_of(part: &impl Validate) -> String {
    let mut problems = Diagnostics::new();
    problems.check("part", part);
    problems.to_string()
}

#[test]
fn every_problem_is_reported_with_its_path() {
    let mut problems = Diagnostics::new();
    let zone = problems.take("zone", Input::<Zone>::from("mars"));
    problems.within("machine", |problems| {
        problems.check(
            "gpus",
            &vec![Accelerator::new("nvidia-l4", 1), Accelerator::new("L4", 0)],
        );
        problems.check("affinity", &NodeAffinity::new("team", "in", ["web"]));
    });

    let error = Error::from(problems.finish(|| zone).unwrap_err());

    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_eq!(error.diagnostics().unwrap().len(), 4);
    assert_eq!(
        error.to_string(),
        r#"4 problems:
  zone: "mars" is not a valid zone: expected a name such as us-central1-a
  machine.gpus[1].type: "L4" is not a valid name: it has 'L'; use lower-case letters, digits and hyphens
  machine.gpus[1].count: it must be at least 1; for none, leave the accelerator out
  machine.affinity.operator: "in" is neither IN nor NOT_IN"#
    );
}

#[test]
fn warnings_alone_do_not_stop_a_build() {
    let mut problems = Diagnostics::new();
    problems.warning(
        "sysctls",
        DiagnosticCode::UnknownField,
        "not on the known list",
    );
    assert_eq!(problems.finish(|| Some(7)), Ok(7));
}

#[test]
fn a_diagnostic_in_a_file_has_the_documented_text_and_json() {
    let diagnostic = Diagnostic::new(
        Severity::Warning,
        DiagnosticCode::UnknownField,
        "spec.x",
        "why",
    )
    .in_file("pool.yaml", Some(7));

    assert_eq!(diagnostic.to_string(), "pool.yaml:7: warning: spec.x: why");
    assert_eq!(
        serde_json::to_value(&diagnostic).unwrap(),
        json!({"severity": "warning", "code": "unknown-field", "message": "why",
               "path": "spec.x", "file": "pool.yaml", "line": 7})
    );
}

#[cfg(unix)]
#[test]
fn a_file_name_that_is_not_unicode_still_serialises() {
    use std::os::unix::ffi::OsStrExt;
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9.yaml");
    let diagnostic = Diagnostic::new(Severity::Error, DiagnosticCode::Syntax, "", "why");

    let json = serde_json::to_value(diagnostic.in_file(name, None)).unwrap();

    assert_eq!(json["file"], "caf\u{fffd}.yaml");
}

#[test]
fn labels_follow_googles_rules_in_any_script() {
    let good = Labels::from([
        ("team", ""),
        ("größe", "1_a-b"),
        ("チーム", &"é".repeat(63)),
    ]);
    assert_eq!(problems_of(&good), "no problems");

    assert!(problems_of(&Labels::from([("1st", "a")])).contains("must start with a lower-case"));
    assert!(
        problems_of(&Labels::from([("v", "1.2")]))
            .starts_with(r#"part.v: "1.2" is not a valid label value"#)
    );
    let many: Labels = (0..65).map(|n| (format!("k{n}"), "")).collect();
    assert_eq!(
        problems_of(&many),
        "part: there are 65 labels; the limit is 64"
    );
}

#[test]
fn an_accelerator_type_may_be_a_link() {
    let link = "projects/acme/zones/europe-west1-b/acceleratorTypes/nvidia-l4";
    assert_eq!(Accelerator::new(link, 2), Accelerator::new("nvidia-l4", 2));
}

#[test]
fn a_raw_key_is_checked_and_never_shown() {
    let key = format!("{}=", "Q".repeat(43));
    let from_a_file = EncryptionKey::raw(format!("{key}\r\n"));
    assert_eq!(problems_of(&from_a_file), "no problems");
    assert_eq!(
        from_a_file.raw_key().map(Secret::expose),
        Some(key.as_str())
    );
    assert!(!format!("{from_a_file:?}").contains("QQQ"));

    assert_eq!(
        problems_of(&EncryptionKey::raw("c2hvcnQ=")),
        "part: not a valid raw encryption key: it has 5 bytes and needs 32"
    );
    assert!(problems_of(&EncryptionKey::kms("disk-key")).contains("not a valid KMS key name"));
}
