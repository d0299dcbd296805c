use super::*;

#[test]
fn a_folder_is_read_without_its_subfolders_and_other_files() {
    let mut case = Case::default()
        .file(
            "t/a.pkr.hcl",
            "\u{feff}build {\r\n sources = [\"googlecompute.a\"]\r\n}\r\n",
        )
        .file(
            "t/b.pkr.hcl",
            "source \"googlecompute\" \"a\" { probe = path.root }",
        )
        .file("t/notes.hcl", "not hcl")
        .file("t/sub/c.pkr.hcl", "not hcl");
    case.path = Some("t");
    assert_eq!(case.run().probe(), json!("t"));
}

#[test]
fn a_single_file_is_read_alone() {
    let mut case = probing("[var.a, path.root, packer.version]", "variables { a = 1 }")
        .file("other.pkr.hcl", "not hcl")
        .file("x.auto.pkrvars.hcl", "a = 2");
    case.path = Some("main.pkr.hcl");
    assert_eq!(case.run().probe(), json!([1, ".", "1.15.1"]));
}

#[test]
fn a_folder_without_templates_is_an_error() {
    Case::default().run().has(&[(0, "has no *.pkr.hcl")]);
}

#[test]
fn each_file_that_cannot_be_parsed_is_reported() {
    let outcome = template("build {").file("b.pkr.json", "{").run();
    assert_eq!(outcome.codes(), [DiagnosticCode::Syntax; 2]);
}

#[test]
fn misplaced_blocks_and_attributes_are_all_reported() {
    let text = r#"varaible "a" {}
        source "googlecompute" {}
        packer { required_version = "< 1.0" }
        locals {
          tags {}
        }
        build {
          sources = []
          provisoner "shell" {}
          dynamic "provisioner" { for_each = [] }
        }"#;
    template(text).run().has(&[
        (1, "did you mean \"variable\"?"),
        (2, "takes two labels"),
        (3, "rules out Packer 1.15"),
        (5, "write it as an attribute"),
        (9, "did you mean \"provisioner\"?"),
        (10, "one content block"),
    ]);
}

#[test]
fn the_json_syntax_says_the_same() {
    let text = r#"{
      "//": "a comment",
      "packer": {"required_plugins": {"googlecompute": {"version": ">= 1"}}},
      "variable": {"sizes": {"type": "list(number)", "default": ["10", 20]}},
      "locals": [{"key": "team"}, {"all": "${var.sizes}"}],
      "source": {"googlecompute": {"a": {
        "labels": {"${local.key}": "a \"b\" \\n ${source.name} $${x}"},
        "sizes": "${local.all}",
        "dynamic": {"disk": {
          "for_each": "${var.sizes}", "iterator": "it", "content": {"size": "${it.value}"}
        }}
      }}},
      "build": {
        "sources": ["source.googlecompute.a"],
        "provisioner": [{"shell": {"inline": ["a"]}}, {"file": {}}, {"shell": [{}, {}]}]
      }
    }"#;
    let described = Case::default().file("a.pkr.json", text).run().clean();
    let build = &described.builds[0];
    let expected = json!({
        "labels": {"team": "a \"b\" \\n a ${x}"},
        "sizes": [10, 20],
        "disk": [{"size": 10}, {"size": 20}],
    });
    assert_eq!(settings(&build.source), expected);
    let kinds: Vec<_> = build.provisioners.iter().map(|it| &it.block.kind).collect();
    assert_eq!(kinds, ["shell", "file", "shell", "shell"]);
}

#[test]
fn a_mistake_in_json_has_its_line() {
    let text = r#"{"locals": {
        "a": "${var.nope}",
        "b": ["${1 +}"],
        "a": 1
      }, "biuld": {}}"#;
    Case::default().file("a.pkr.json", text).run().has(&[
        (2, "var.nope is not defined"),
        (3, ""),
        (4, "a is already defined"),
        (5, "did you mean \"build\"?"),
    ]);
}
