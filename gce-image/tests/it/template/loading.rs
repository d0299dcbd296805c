//! Mistakes, limits and files as people save them.

use gce_image::DiagnosticCode;

use super::support::{folder, one_build, problems, template};

#[test]
fn all_mistakes_come_in_one_pass_with_line_excerpt_and_nearest_name() {
    let folder = one_build(
        "variable \"size\" { default = 10 }",
        "machine_typ = \"e2-small\"\ndisk_size = var.sise",
        "provisioner \"shell\" { script = \"gone.sh\" }\nprovisioner \"goss\" {}",
    );
    let problems = template!(folder, "main.pkr.hcl").load().unwrap_err();

    let mut found: Vec<_> = problems.iter().collect();
    found.sort_by_key(|problem| problem.line());
    let places: Vec<_> = found
        .iter()
        .map(|one| (one.line().unwrap(), one.code()))
        .collect();
    assert_eq!(places[0], (7, DiagnosticCode::UnknownField), "{problems}");
    assert_eq!(places[1].0, 8);
    assert_eq!(
        places[2..],
        [
            (12, DiagnosticCode::MissingFile),
            (13, DiagnosticCode::Unsupported)
        ]
    );
    assert_eq!(
        found[0].to_string(),
        "main.pkr.hcl:7: googlecompute has no setting \"machine_typ\"; did you mean \
         \"machine_type\"?\n    | machine_typ = \"e2-small\""
    );
    assert!(
        found[1].message().contains("did you mean \"size\""),
        "{problems}"
    );
    assert!(found[3].message().contains("goss"));
}

#[test]
fn a_marked_a_crlf_and_a_utf16_file_read_like_a_clean_one() {
    let folder = one_build(
        "",
        "image_name = \"web-1\"\nimage_description = <<-E\n  Grüße\n  E",
        "",
    );
    let path = folder.path().join("main.pkr.hcl");
    let clean = std::fs::read_to_string(&path).unwrap();
    let options = || {
        template!(folder).load().unwrap().builds()[0]
            .options()
            .clone()
    };
    assert_eq!(options()["image_description"], "Grüße\n");

    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    for saved in [
        windows.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        std::fs::write(&path, saved).unwrap();
        assert_eq!(options()["image_description"], "Grüße\n");
    }
}

#[test]
fn what_is_too_deep_or_too_large_is_refused() {
    let doubling: String = (0..60)
        .map(|n| format!("l{} = \"${{local.l{n}}}${{local.l{n}}}\"\n", n + 1))
        .collect();
    let sharing: String = (0..60)
        .map(|n| format!("l{} = [local.l{n}, local.l{n}]\n", n + 1))
        .collect();
    for locals in [
        format!("l60 = {}1{}", "[".repeat(100_000), "]".repeat(100_000)),
        format!("l60 = {}true", "!".repeat(100_000)),
        format!("l60 = 1{}", " + 1".repeat(100_000)),
        "l60 = setproduct(range(1000), range(1000), range(1000))".to_owned(),
        format!("l0 = \"x\"\n{doubling}"),
        format!("l0 = \"x\"\n{sharing}"),
    ] {
        let top = format!("locals {{\n{locals}\n}}");
        let folder = one_build(&top, "image_description = jsonencode(local.l60)", "");
        let problems = problems(template!(folder).load());
        assert!(
            problems[0].starts_with("Limit"),
            "{:.40}: {problems:?}",
            locals
        );
    }
}

#[test]
fn another_builder_is_a_warning_and_no_build_at_all_an_error() {
    let other = "source \"amazon-ebs\" \"web\" {}\nbuild { sources = [\"source.amazon-ebs.web\"] }";
    let both = one_build(other, "", "");
    let template = template!(both).load().unwrap();
    assert_eq!(template.builds()[0].name(), "googlecompute.web");
    let warning = template.warnings().iter().next().unwrap();
    assert_eq!(
        warning.message(),
        "amazon-ebs.web is skipped, since its builder is amazon-ebs"
    );

    let none = problems(template!(both).only("amazon-*").load());
    assert_eq!(
        none[1],
        "MissingValue: there is no googlecompute build, or none is selected"
    );
}

#[test]
fn a_type_that_is_skipped_by_name_is_listed() {
    let folder = one_build(
        "",
        "",
        "provisioner \"goss\" {}\npost-processor \"shell-local\" {}",
    );
    let template = template!(folder)
        .skip_provisioner("goss")
        .skip_provisioner("shell-local");
    let template = template.load().unwrap();

    assert_eq!(template.builds()[0].skipped(), ["goss", "shell-local"]);
    assert_eq!(template.warnings().len(), 2);
}

#[test]
fn a_sensitive_value_shows_in_no_problem_option_or_debug_text() {
    let variable = "variable \"token\" {\n  sensitive = true\n  default = \"Hunter 2\"\n}";
    let wrong = one_build(
        variable,
        "disk_size = var.token\nimage_name = \"Hunter 2\"",
        "",
    );
    let problems = template!(wrong).load().unwrap_err().to_string();
    assert!(
        problems.contains("<secret>") && !problems.contains("Hunter"),
        "{problems}"
    );

    let right = one_build(variable, "image_description = \"by ${var.token}\"", "");
    let template = template!(right).load().unwrap();
    assert_eq!(
        template.builds()[0].options()["image_description"],
        "by <secret>"
    );
    assert!(!format!("{template:?}").contains("Hunter"));
}

#[test]
fn a_legacy_template_is_known_by_its_content() {
    let legacy = r#"{"variables": {"size": "30"}, "builders": [{"type": "googlecompute",
        "project_id": "demo-project", "zone": "us-central1-a", "source_image_family": "debian-12",
        "ssh_username": "packer", "disk_size": "{{user `size`}}", "tags": "a,b"}]}"#;
    for name in ["web.json", "web.pkr.json"] {
        let folder = folder(&[(name, legacy)]);
        let template = template!(folder, name).var("size", "40").load().unwrap();
        let options = template.builds()[0].options();
        assert_eq!(options["disk_size"], 40);
        assert_eq!(options["tags"], serde_json::json!(["a", "b"]));
    }
}
