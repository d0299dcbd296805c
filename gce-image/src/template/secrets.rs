//! The sensitive values that a template has shown so far.

use std::collections::BTreeSet;

use gcp_types::Secret;

use super::fault::Fault;

const MOST_SECRETS: usize = 10_000;
/// In bytes, with every spelling.
const LARGEST_TOTAL: usize = 8 << 20;

#[derive(Default)]
pub(super) struct Secrets {
    values: BTreeSet<String>,
    escaped: BTreeSet<String>,
    bytes: usize,
}

impl Secrets {
    pub(super) fn add(&mut self, text: &str) -> Result<(), Fault> {
        if text.is_empty() || self.values.contains(text) {
            return Ok(());
        }
        if self.values.len() >= MOST_SECRETS {
            let message = format!("the template has more than {MOST_SECRETS} sensitive values");
            return Err(Fault::limit(message));
        }
        // Before the spellings too, since they can be many times as long.
        let bytes = within_limit(self.bytes + text.len())?;
        let escaped = spellings(text);
        self.bytes = within_limit(bytes + escaped.iter().map(String::len).sum::<usize>())?;
        self.values.insert(text.to_owned());
        self.escaped.extend(escaped);
        Ok(())
    }

    pub(super) fn all(&self) -> Vec<Secret> {
        self.values.union(&self.escaped).map(Secret::new).collect()
    }
}

fn within_limit(bytes: usize) -> Result<usize, Fault> {
    match bytes {
        0..=LARGEST_TOTAL => Ok(bytes),
        _ => Err(Fault::limit(format!(
            "the template's sensitive values take more than {} MiB",
            LARGEST_TOTAL >> 20
        ))),
    }
}

/// The lines of `text` that look different between quotes: in a message, in JSON, in the JSON of
/// `jsonencode`, or in an excerpt of HCL. A mask looks for each line on its own.
fn spellings(text: &str) -> BTreeSet<String> {
    let unquoted = |quoted: String| {
        let inner = quoted.get(1..quoted.len() - 1);
        inner.unwrap_or_default().to_owned()
    };
    let mut all = BTreeSet::new();
    for line in text.split(['\r', '\n']).map(str::trim) {
        // As in a mask, a line of mere punctuation tells nothing.
        if !line.contains(char::is_alphanumeric) && line != text.trim() {
            continue;
        }
        let json = unquoted(serde_json::Value::from(line).to_string());
        let go = (json.replace('<', "\\u003c").replace('>', "\\u003e")).replace('&', "\\u0026");
        let hcl = json.replace("${", "$${").replace("%{", "%%{");
        let found = [unquoted(format!("{line:?}")), json, go, hcl];
        all.extend(found.into_iter().filter(|spelling| spelling != line));
    }
    all
}
