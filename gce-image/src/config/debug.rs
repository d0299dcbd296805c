//! A config's `Debug` form. Any text in it, such as a script, may hold one of the build's secrets.

use std::fmt;

use gcp_types::Secret;

use super::ImageConfig;
use crate::provision::Mask;

impl fmt::Debug for ImageConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = fmt::from_fn(|f| show_unmasked(self, f));
        let text = match f.alternate() {
            true => format!("{fields:#?}"),
            false => format!("{fields:?}"),
        };
        let mask = Mask::new(self.secrets());
        mask.add(self.secrets().iter().map(as_debug_spells_it));
        f.write_str(&mask.text(&text))
    }
}

/// Line by line, as it is masked.
fn as_debug_spells_it(secret: &Secret) -> Secret {
    let escaped = |line| {
        let quoted = format!("{line:?}");
        quoted[1..quoted.len() - 1].to_owned()
    };
    let lines: Vec<_> = secret
        .expose()
        .lines()
        .map(str::trim)
        .map(escaped)
        .collect();
    Secret::new(lines.join("\n"))
}

fn show_unmasked(config: &ImageConfig, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    macro_rules! every_field {
        ($($field:ident)*) => {{
            let ImageConfig { $($field),* } = config;
            f.debug_struct("ImageConfig")$(.field(stringify!($field), $field))*.finish()
        }};
    }
    every_field! {
        project zone fallback_zones source machine boot_disk extra_disks network extra_networks
        access startup_script image skip_create_image cache force keep_on_error owner name_stem
        timeouts steps checkpoints on_error verify post_processors masked warnings
    }
}
