//! Validating a template, beside `packer inspect`, at the usual size and larger.

use std::path::PathBuf;
use std::time::Instant;

use gce_image::template::Template;

use crate::Result;
use crate::harness::{CLIENT, Figure, Race, Row, Target, Unit};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each program runs. The median counts.
    #[arg(long, default_value_t = 21)]
    rounds: usize,
}

pub(crate) async fn run(options: Options) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut tenth = None;
    for scale in [1, 10, 100] {
        let (path, text) = (format!("x{scale}.pkr.hcl"), template(scale));
        std::fs::write(&path, &text)?;
        let mut seconds = Vec::new();
        for _ in 0..options.rounds {
            let started = Instant::now();
            Template::builder().path(&path).load()?;
            seconds.push(started.elapsed().as_secs_f64());
        }
        let time = Figure::median("gce-image", seconds, Unit::Seconds);
        let work = format!("Loading {} lines, in the process", text.lines().count());
        let row = Row::new(work, time.clone());
        rows.push(match tenth.replace(time) {
            Some(tenth) => row.linear_from(&tenth),
            None => row,
        });
    }

    let line = |program: &str| format!("{program} x1.pkr.hcl > output");
    let race = Race {
        reset: "rm -f output".into(),
        check: "grep -q googlecompute.web-0 output".into(),
        contenders: [
            (
                "gce-image",
                line(&format!("{CLIENT} template")),
                options.rounds,
            ),
            ("packer inspect", line("packer inspect"), options.rounds),
        ],
    };
    let [ours, packer] = race.run().await?;
    let row = Row::new("The smallest, as a whole process", ours.time());
    rows.push(row.peer(packer.time()).target(Target::times_faster(10.0)));
    Ok(rows)
}

/// What a user's program would do.
pub(crate) fn validate(path: PathBuf) -> Result<()> {
    for build in Template::builder().path(path).load()?.builds() {
        println!("{}", build.name());
    }
    Ok(())
}

/// `scale` builds, each with 12 variables, 4 locals and 8 steps, as is usual in public templates.
pub(crate) fn template(scale: usize) -> String {
    let mut text = String::new();
    for n in 0..scale {
        for variable in 0..12 {
            text += &format!(
                "variable \"v{n}_{variable}\" {{\n  type    = string\n  default = \"Value {variable}\"\n}}\n"
            );
        }
        text += &format!(
            r#"locals {{
  name{n}   = "${{local.stem{n}}}-${{local.time{n}}}"
  stem{n}   = lower(replace(var.v{n}_0, " ", "-"))
  time{n}   = regex_replace(timestamp(), "[- TZ:]", "")
  labels{n} = {{ for key in ["a", "b", "c"] : key => local.stem{n} }}
}}
source "googlecompute" "web-{n}" {{
  project_id          = "demo-project"
  zone                = "us-central1-a"
  source_image_family = "debian-12"
  image_name          = local.name{n}
  image_labels        = merge(local.labels{n}, {{ team = "web" }})
  ssh_username        = "packer"
  disk_size           = "30"
}}
build {{
  sources = ["source.googlecompute.web-{n}"]
"#
        );
        for step in 0..8 {
            text += &format!(
                "  provisioner \"shell\" {{\n    environment_vars = [\"A=${{var.v{n}_{step}}}\"]\n    \
                 inline           = [\"echo $A\", \"true\"]\n  }}\n"
            );
        }
        text += "}\n";
    }
    text
}
