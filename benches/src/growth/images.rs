//! Templates and image configs.

use gce_image::template::Template;
use gce_image::{ImageConfig, Machine, Shell, Source};
use serde_json::{Map, json};

use super::{Case, Work, expect_count};
use crate::Result;
use crate::template::template;

pub(super) const CASES: [Case; 4] = [
    Case {
        title: "Loading an HCL template, builds",
        usual_size: 1,
        prepare: |builds| load("builds.pkr.hcl", &template(builds), builds),
    },
    Case {
        title: "Loading an HCL template, steps and secrets",
        usual_size: 8,
        prepare: hcl_steps,
    },
    Case {
        title: "Loading a JSON template, steps and variables",
        usual_size: 8,
        prepare: legacy_steps,
    },
    Case {
        title: "Validating an image config, steps and metadata keys",
        usual_size: 10,
        prepare: config,
    },
];

fn load(path: &'static str, text: &str, builds: usize) -> Result<Work> {
    std::fs::write(path, text)?;
    Ok(Box::new(move || {
        let template = Template::builder().path(path).load()?;
        expect_count("builds", template.builds().len(), builds)
    }))
}

fn hcl_steps(count: usize) -> Result<Work> {
    let (mut variables, mut steps) = (String::new(), String::new());
    for n in 0..count {
        variables +=
            &format!("variable \"v{n}\" {{\n  default = \"secret-{n}\"\n  sensitive = true\n}}\n");
        steps += &format!("provisioner \"shell\" {{\n  inline = [\"login ${{var.v{n}}}\"]\n}}\n");
    }
    let text = format!(
        r#"{variables}
source "googlecompute" "web" {{
  project_id          = "demo-project"
  zone                = "us-central1-a"
  source_image_family = "debian-12"
  ssh_username        = "packer"
}}
build {{
  sources = ["source.googlecompute.web"]
  {steps}
}}
"#
    );
    load("steps.pkr.hcl", &text, 1)
}

fn legacy_steps(count: usize) -> Result<Work> {
    let variables = (0..count).map(|n| (format!("v{n}"), json!("value")));
    let step = |n| json!({"type": "shell", "inline": [format!("echo {{{{user `v{n}`}}}}")]});
    let template = json!({
        "variables": Map::from_iter(variables),
        "builders": [{
            "type": "googlecompute",
            "project_id": "demo-project",
            "zone": "us-central1-a",
            "source_image_family": "debian-12",
            "ssh_username": "packer",
        }],
        "provisioners": Vec::from_iter((0..count).map(step)),
    });
    load("steps.json", &format!("{template:#}"), 1)
}

fn config(count: usize) -> Result<Work> {
    let keys: Vec<_> = (0..count).map(|n| format!("key_{n}")).collect();
    Ok(Box::new(move || {
        let metadata = keys.iter().map(|key| (key.as_str(), "value"));
        let mut config = ImageConfig::builder()
            .project("demo-project")
            .zone("us-central1-a")
            .source(Source::family("debian-12"))
            .machine(Machine::builder().metadata(metadata).build());
        for key in &keys {
            config = config.provision(Shell::inline(["env"]).env(key, "value"));
        }
        std::hint::black_box(config.build()?);
        Ok(())
    }))
}
