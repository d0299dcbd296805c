//! Validating a template, beside `packer inspect`, at the usual size and larger.

use std::path::PathBuf;
use std::time::Instant;

use gce_image::template::Template;
use serde_json::json;

use crate::Result;
use crate::measure::{Race, median};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How often each program runs. The median counts.
    #[arg(long, default_value_t = 21)]
    rounds: usize,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    std::fs::create_dir("/run/bench")?;
    std::env::set_current_dir("/run/bench")?;
    let mut loads = json!({});
    for scale in [1, 10, 100] {
        let (path, text) = (format!("x{scale}.pkr.hcl"), template(scale));
        std::fs::write(&path, &text)?;
        let mut milliseconds = Vec::new();
        for _ in 0..options.rounds {
            let started = Instant::now();
            Template::builder().path(&path).load()?;
            milliseconds.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        let (lines, time) = (
            text.lines().count(),
            median(&mut milliseconds).unwrap_or_default(),
        );
        eprintln!("Loading {lines} lines in the process: {time:.2} ms");
        loads[lines.to_string()] = time.into();
    }

    let ours = format!("{} template-client", std::env::current_exe()?.display());
    let race = Race {
        work: "A usual template, as a whole process",
        reset: "rm -f output".into(),
        check: "grep -q googlecompute.web-0 output".into(),
        runners: [
            ("gce-image", ours.as_str()),
            ("packer inspect", "packer inspect"),
        ]
        .map(|(name, program)| {
            (
                name,
                format!("{program} x1.pkr.hcl > output"),
                options.rounds,
            )
        })
        .into(),
    };
    println!(
        "{:#}",
        json!([{"work": "Loading, by lines", "milliseconds": loads}, race.run().await?])
    );
    Ok(())
}

/// What a user's program would do.
pub(crate) fn validate(path: PathBuf) -> Result<()> {
    for build in Template::builder().path(path).load()?.builds() {
        println!("{}", build.name());
    }
    Ok(())
}

/// `scale` builds, each with 12 variables, 4 locals and 8 steps, as is usual in public templates.
fn template(scale: usize) -> String {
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
