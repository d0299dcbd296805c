//! What a caller's own plugins are told, and asked.

use gce_image::template::{DataSource, Registry, Restrictions, Template, Use};
use gce_image::{
    Artifact, Cloud, Diagnostics, PostContext, PostProcessor, PowerOff, Result, async_trait,
};
use serde_json::{Value, json};

use super::support::{one_build, only_the_demo_project, problems, template};

#[derive(Debug)]
struct Announce(String);

#[async_trait]
impl PostProcessor for Announce {
    fn name(&self) -> String {
        "announce".into()
    }

    async fn process(&self, input: &Artifact, _: &mut PostContext) -> Result<Artifact> {
        Ok(input.clone())
    }

    fn validate(&self, problems: &mut Diagnostics) {
        if !self.0.starts_with('#') {
            problems.invalid("channel", "it starts with #");
            problems.invalid("", "nobody would hear it");
        }
    }
}

#[test]
fn a_post_processor_is_validated_at_its_lines() {
    let registry = Registry::new().post_processor("announce", |settings| {
        settings.required_text("channel").map(Announce)
    });
    let load = |channel: &str| {
        let block = format!("post-processor \"announce\" {{\nchannel = {channel:?}\n}}");
        let folder = one_build("", "", &block);
        template!(folder).registry(registry.clone()).load()
    };
    load("#images").unwrap();

    let problems = load("images").unwrap_err();
    let found = problems.iter().map(|one| (one.line(), one.message()));
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            (Some(12), "channel: it starts with #"),
            (Some(11), "announce: nobody would hear it")
        ]
    );
}

#[test]
fn a_provisioner_that_powers_off_must_be_the_last() {
    let registry = Registry::new().provisioner("halt", |_| Some(PowerOff::command("poweroff")));
    let load = |steps: [&str; 2]| {
        let folder = one_build("", "", &steps.join("\n"));
        template!(folder).registry(registry.clone()).load()
    };
    let halt = "provisioner \"halt\" {}";
    let shell = "provisioner \"shell\" { inline = [\"true\"] }";
    load([shell, halt]).unwrap();
    assert_eq!(
        problems(load([halt, shell])),
        ["InvalidValue: a step that powers the guest off must be the last"]
    );
}

#[derive(Debug)]
struct Inventory;

#[async_trait]
impl DataSource for Inventory {
    async fn read(&self, _: &Cloud) -> Result<Value> {
        Ok(json!({}))
    }

    fn uses(&self) -> Vec<Use> {
        vec![Use::custom("inventory", "hosts")]
    }
}

#[test]
fn the_policy_judges_what_a_data_source_says_it_reads() {
    let folder = one_build(
        "data \"inventory\" \"all\" {}",
        "image_description = data.inventory.all.count",
        "",
    );
    let template = Template::builder()
        .path(".")
        .registry(Registry::new().data_source("inventory", |_| Some(Inventory)))
        .restricted(Restrictions::new(folder.path(), only_the_demo_project));
    assert_eq!(
        problems(template.load()),
        ["InvalidValue: data.inventory.all may not use the inventory hosts: it is not yours"]
    );
}
