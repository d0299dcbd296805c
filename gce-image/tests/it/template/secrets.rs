//! Sensitive values stay out of all that a template reports.

use gce_image::template::{DataSource, Registry};
use gce_image::{Cloud, Result, async_trait};
use serde_json::{Value, json};

use super::support::{build, folder, one_build, problems, template};
use crate::support::{cloud, recorder};

const PASSWORD: &str = "variable \"pw\" { sensitive = true }";

fn sensitive_local(expression: &str) -> String {
    format!("local \"s\" {{\n  sensitive = true\n  expression = {expression}\n}}")
}

/// All that loading says of a template with `top`.
fn refusal(top: &str) -> String {
    let folder = one_build(top, "", "");
    template!(folder).load().unwrap_err().to_string()
}

#[test]
fn a_message_that_escapes_a_secret_does_not_show_it() {
    for secret in ["hun\"ter\\2", "hun\u{1}ter", "hun\tter\nhun\"ted<\n"] {
        for used in [
            "{a = 1}[var.pw]",
            "parseint(var.pw, 10)",
            "cidrhost(var.pw, 1)",
            "{a = 1}[split(\"\\n\", var.pw)[0]]",
        ] {
            let folder = one_build(&format!("{PASSWORD}\nlocals {{ x = {used} }}"), "", "");
            let loaded = template!(folder).var("pw", secret).load();
            let told = loaded.unwrap_err().to_string();
            assert!(told.contains("<secret>") && !told.contains("hun"), "{told}");
        }
    }
}

#[test]
fn a_secret_is_masked_as_json_and_as_hcl_spell_it() {
    let described = "image_description = jsonencode([var.pw])";
    let folder = one_build(PASSWORD, described, "");
    let template = template!(folder).var("pw", "a\"&b").load().unwrap();
    let options = template.builds()[0].options();
    assert_eq!(options["image_description"], "[\"<secret>\"]");

    let folder = one_build(PASSWORD, r#"nonsense = "hun\"$${ter}""#, "");
    let loaded = template!(folder).var("pw", "hun\"${ter}").load();
    let told = loaded.unwrap_err().to_string();
    assert!(told.contains("nonsense = \"<secret>\""), "{told}");
}

#[test]
fn a_mistake_in_a_sensitive_expression_shows_none_of_its_text() {
    for expression in [
        r#""hunter2-${var.typo}""#,
        r#"parseint("hunter2", 10)"#,
        r#"{a = 1}["hunter2"]"#,
    ] {
        let variable = format!("variable \"v\" {{\nsensitive = true\ndefault = {expression}\n}}");
        for top in [sensitive_local(expression), variable] {
            let told = refusal(&top);
            assert!(told.contains("main.pkr.hcl:3"), "{told}");
            assert!(!told.contains("hunter2"), "{told}");
        }
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_sensitive_number_is_masked_in_options_and_output() {
    let folder = one_build(
        "variable \"pin\" {\ntype = number\nsensitive = true\ndefault = 4815\n}",
        "disk_size = var.pin",
        r#"provisioner "shell-local" { inline = ["echo pin ${var.pin}"] }"#,
    );
    let template = template!(folder).load().unwrap();
    assert_eq!(template.builds()[0].options()["disk_size"], "<secret>");
    let run = build(&recorder().await, &template).await;
    assert_eq!(run.output(), ["pin <secret>"]);
}

#[test]
fn a_misspelt_sensitive_variable_is_a_warning() {
    let legacy = r#"{"variables": {"password": "x"}, "sensitive-variables": ["pasword", "given"],
        "builders": [{"type": "googlecompute", "project_id": "demo-project", "ssh_username": "packer",
        "zone": "us-central1-a", "source_image_family": "debian-12"}]}"#;
    let folder = folder(&[("web.json", legacy)]);
    let template = template!(folder, "web.json").var("given", "hunter2");
    let template = template.load().unwrap();
    let warnings: Vec<_> = template.warnings().iter().map(|it| it.message()).collect();
    assert_eq!(
        warnings,
        [r#"sensitive-variables names "pasword", which is no variable; did you mean "password"?"#]
    );
}

#[test]
fn the_number_and_size_of_secrets_are_limited() {
    let many =
        |rows| format!(r#"[for a in range({rows}): [for b in range(100): "s${{a}}-${{b}}"]]"#);
    let most = one_build(&sensitive_local(&many(100)), "", "");
    assert_eq!(template!(most).load().unwrap().builds().len(), 1);
    let more = one_build(&sensitive_local(&many(101)), "", "");
    assert_eq!(
        problems(template!(more).load()),
        ["Limit: the template has more than 10000 sensitive values"]
    );

    let large = one_build(PASSWORD, "", "");
    let load = |secret: String| template!(large).var("pw", secret).load();
    load("x".repeat(8 << 20)).unwrap();
    // Escaped, the quotes take twice as much again.
    for secret in ["x".repeat((8 << 20) + 1), "\"".repeat(3 << 20)] {
        let told = problems(load(secret));
        assert!(told[0].ends_with("take more than 8 MiB"), "{told:?}");
    }
}

#[test]
fn a_secret_past_the_limit_shows_in_no_problem() {
    let all = r#"[[for a in range(101): [for b in range(100): "s${a}-${b}"]], "hunter2"]"#;
    let uses = "locals {\na = {a = 1}[local.s[1]]\nb = [\"hunter2\", var.typo]\n}";
    let told = refusal(&format!("{}\n{uses}", sensitive_local(all)));
    assert!(
        told.contains("var.typo") && !told.contains("hunter2"),
        "{told}"
    );
}

#[derive(Debug)]
struct Vault;

#[async_trait]
impl DataSource for Vault {
    async fn read(&self, _: &Cloud) -> Result<Value> {
        Ok(json!({"word": "hun\"te\u{301}r", "pin": 4815}))
    }

    fn is_sensitive(&self) -> bool {
        true
    }
}

#[tokio::test]
async fn a_data_sources_secrets_are_masked_however_they_are_spelt() {
    let folder = one_build(
        "data \"vault\" \"v\" {}",
        r#"image_description = {a = "b"}["${data.vault.v.word} ${data.vault.v.pin}"]"#,
        "",
    );
    let registry = Registry::new().data_source("vault", |_| Some(Vault));
    let template = template!(folder).registry(registry).load().unwrap();
    let emulator = recorder().await;
    let error = template.resolve(Some(&cloud(&emulator))).await.unwrap_err();
    assert!(
        error.to_string().contains("\"<secret> <secret>\""),
        "{error}"
    );
}
