//! Keeps a startup script's output, for its error and for `startup-script-log-dest`.

use std::collections::VecDeque;

use gcp_types::{Error, InvalidValue};

use crate::engine::serial::{TAIL_LINES, with_lines};
use crate::google::Object;

const KEPT_BYTES: usize = 8 << 20;
/// What Packer's upload is called when the destination is a folder.
const DEFAULT_NAME: &str = "startupscript.log";

/// The newest lines, already masked.
#[derive(Debug, Default)]
pub(super) struct Log {
    lines: VecDeque<String>,
    bytes: usize,
    has_lost_start: bool,
}

impl Log {
    pub(super) fn push(&mut self, line: String) {
        self.bytes += line.len() + 1;
        self.lines.push_back(line);
        while self.bytes > KEPT_BYTES
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.len() + 1;
            self.has_lost_start = true;
        }
    }

    pub(super) fn text(&self) -> String {
        let notice = self
            .has_lost_start
            .then_some("[earlier lines are left out]");
        let lines = notice
            .into_iter()
            .chain(self.lines.iter().map(String::as_str));
        lines.flat_map(|line| [line, "\n"]).collect()
    }

    pub(super) fn add_tail_to(&self, error: Error) -> Error {
        let skipped = self.lines.len().saturating_sub(TAIL_LINES);
        with_lines(error, "its last output:", self.lines.range(skipped..))
    }
}

/// The object that gets the log. `url` may also name a bucket or a folder.
pub(super) fn destination(url: &str) -> Result<Object, InvalidValue> {
    let invalid = || InvalidValue::new("log destination", url, "expected gs://BUCKET/OBJECT");
    let path = url.trim().strip_prefix("gs://").ok_or_else(invalid)?;
    let (bucket, name) = path.split_once('/').unwrap_or((path, ""));
    match name.is_empty() || name.ends_with('/') {
        true => Object::new(bucket, &format!("{name}{DEFAULT_NAME}")),
        false => Object::new(bucket, name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_outgrows_its_limit_keeps_its_end_and_says_so() {
        let mut log = Log::default();
        for letter in ["a", "b", "c"] {
            log.push(letter.repeat(KEPT_BYTES / 2 - 1));
        }
        let text = log.text();
        assert!(text.starts_with("[earlier lines are left out]\nb") && text.ends_with("c\n"));
    }
}
