use super::*;
use crate::template::description::Component;

const SEVERAL: &str = r#"
    source "googlecompute" "a" { id = "${source.type}/${source.name}" }
    source "amazon-ebs" "a" { id = var.undefined }
    build {
      name    = "web"
      sources = ["sources.googlecompute.a", "source.amazon-ebs.a"]
      source "googlecompute.a" {
        name = "big"
        size = 100
      }
      provisioner "shell" {
        inline   = ["${build.name} {{build_name}} {{.Path}}"]
        override = { big = { inline = ["other"] } }
      }
      provisioner "file" { only = ["googlecompute.big"] }
      provisioner "goss" {
        except = ["googlecompute.a", "googlecompute.big"]
        tests  = var.undefined
      }
      error-cleanup-provisioner "shell" { except = ["googlecompute.big"] }
      post-processor "manifest" {}
      post-processors {
        post-processor "first" {}
        post-processor "second" { name = "upload" }
        post-processor "third" { only = ["googlecompute.a"] }
      }
    }"#;

/// One build of one source, whose body starts on line 4.
fn building(body: &str) -> Case {
    let source = r#"source "googlecompute" "a" { zone = "z" }"#;
    template(format!(
        "{source}\nbuild {{\nsources = [\"googlecompute.a\"]\n{body}\n}}"
    ))
}

fn kinds(components: &[Component]) -> Vec<&str> {
    components.iter().map(|it| it.block.kind.as_str()).collect()
}

fn names(described: &Description) -> Vec<&str> {
    described.builds.iter().map(|it| it.name.as_str()).collect()
}

#[test]
fn each_source_gets_its_own_steps() {
    let described = template(SEVERAL).run().clean();
    let expected = [
        "web.googlecompute.a",
        "web.amazon-ebs.a",
        "web.googlecompute.big",
    ];
    assert_eq!(names(&described), expected);
    let (plain, big) = (&described.builds[0], &described.builds[2]);
    assert_eq!(
        settings(&big.source),
        json!({"id": "googlecompute/big", "size": 100})
    );
    assert_eq!(big.source_name, "a");
    assert_eq!(kinds(&plain.provisioners), ["shell"]);
    assert_eq!(kinds(&big.provisioners), ["shell", "file"]);
    let first = &plain.provisioners[0];
    assert_eq!(
        settings(&first.block),
        json!({"inline": ["web a {{.Path}}"]})
    );
    assert!(first.late.is_none());
    assert_eq!(
        settings(&big.provisioners[0].block),
        json!({"inline": ["other"]})
    );
    assert!(plain.error_cleanup.is_some() && big.error_cleanup.is_none());
    assert_eq!(
        kinds(&plain.post_processors[1]),
        ["first", "second", "third"]
    );
    assert_eq!(kinds(&big.post_processors[1]), ["first", "second"]);
}

#[test]
fn globs_select_builds_and_cut_sequences_short() {
    let mut case = template(SEVERAL);
    case.selection.only = vec![glob("*.googlecompute.*")];
    case.selection.except = vec![glob("*.big"), glob("up*"), glob("manifest")];
    let described = case.run().clean();
    assert_eq!(names(&described), ["web.googlecompute.a"]);
    let sequences = described.builds[0].post_processors.iter();
    assert_eq!(
        sequences.map(|it| kinds(it)).collect::<Vec<_>>(),
        [["first"]]
    );
}

#[test]
fn an_unselected_build_is_not_evaluated() {
    let mut case = building("provisioner \"shell\" { inline = var.undefined }");
    case.selection.except = vec![glob("googlecompute.a")];
    assert!(case.run().clean().builds.is_empty());
}

#[test]
fn dynamic_blocks_expand_at_every_level() {
    let text = r#"
        dynamic "source" {
          for_each = ["a"]
          labels   = ["googlecompute", source.value]
          content {
            disk { size = 1 }
          }
        }
        build {
          dynamic "source" {
            for_each = { x = [2, 3] }
            labels   = ["googlecompute.a"]
            iterator = each
            content {
              name = each.key
              dynamic "disk" {
                for_each = each.value
                content { size = disk.value * 10 + disk.key }
              }
            }
          }
          dynamic "provisioner" {
            for_each = ["shell", "file"]
            labels   = [provisioner.value]
            content { at = "${provisioner.key} ${source.name}" }
          }
        }"#;
    let described = template(text).run().clean();
    assert_eq!(names(&described), ["googlecompute.x"]);
    let build = &described.builds[0];
    let disks = json!({"disk": [{"size": 1}, {"size": 20}, {"size": 31}]});
    assert_eq!(settings(&build.source), disks);
    assert_eq!(kinds(&build.provisioners), ["shell", "file"]);
    assert_eq!(settings(&build.provisioners[1].block), json!({"at": "1 x"}));
}

#[test]
fn dynamic_blocks_cannot_multiply_without_end() {
    let level =
        |inner| format!("dynamic \"x\" {{\nfor_each = local.n\ncontent {{\n{inner}\n}}\n}}");
    let nested = level(level(level(String::new())));
    let outcome = building(&format!("provisioner \"shell\" {{\n{nested}\n}}"))
        .file("n.pkr.hcl", "locals { n = range(1000) }")
        .run();
    assert_eq!(outcome.codes(), [DiagnosticCode::Limit]);
}

#[test]
fn steps_that_depend_on_a_data_source_ask_for_it() {
    let body =
        "dynamic \"provisioner\" {\nfor_each = data.t.n.all\nlabels = [\"shell\"]\ncontent {}\n}";
    let case = building(body).file("d.pkr.hcl", "data \"t\" \"n\" {}");
    assert_eq!(case.run().clean().data_sources[0].0, "n");
}

#[test]
fn a_step_that_uses_the_vm_is_evaluated_again_with_the_same_locals() {
    let body = "provisioner \"shell\" {\nhost = \"at ${build.Host}\"\nid = local.id\n}";
    let case = building(body).file("l.pkr.hcl", "locals { id = uuidv4() }");
    let described = case.run().clean();
    let step = &described.builds[0].provisioners[0];
    let early = settings(&step.block);
    assert_eq!(early["host"], "<unknown>");
    let (facts, mut problems) = ([("Host".into(), "vm".into())].into(), Diagnostics::new());
    let late = step.late.as_ref().unwrap().evaluate(&facts, &mut problems);
    assert_eq!(settings(&late), json!({"host": "at vm", "id": early["id"]}));
    assert!(problems.is_empty());
}

#[test]
fn all_mistakes_of_a_build_come_in_one_pass() {
    let body = r#"source "googlecompute.b" {}
        source "googlecompute.a" { zone = "again" }
        provisioner "shell" { a = build.Hots }
        provisioner "shell" { only = [build.ID] }
        provisioner "shell" { override = ["a"] }
        error-cleanup-provisioner "shell" {}
        error-cleanup-provisioner "shell" {}
        hcp_packer_registry { bucket_name = var.undefined }"#;
    let mut outcome = building(body).run();
    let mut seen = std::collections::BTreeSet::new();
    let problems = outcome.problems.into_iter();
    outcome.problems = problems.filter(|it| seen.insert(it.to_string())).collect();
    outcome.has(&[
        (4, "did you mean \"googlecompute.a\"?"),
        (5, "zone is already set at ./main.pkr.hcl:1"),
        (6, "did you mean \"Host\"?"),
        (7, "build.ID can be used only in"),
        (8, "override: expected a map"),
        (10, "only one error-cleanup-provisioner"),
        (11, "hcp_packer_registry is skipped"),
    ]);
}
