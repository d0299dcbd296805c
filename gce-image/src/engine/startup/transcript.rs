//! Picks a startup script's output and its end from all that a guest prints.

use crate::provision::Mask;

/// A longer line is cut, so that memory stays bounded.
const LONGEST_LINE: usize = 1 << 20;
/// Leaves room for the agent's words before a line, and to see the end of a secret at the cut.
const CAPACITY: usize = LONGEST_LINE + 4096;

const AGENT_OUTPUT: &str = "startup-script: ";
const AGENT_SUCCESS: &str = "startup-script exit status 0";
/// The wording depends on the agent's version.
const AGENT_FAILURES: [&str; 2] = [
    "\"startup-script\" failed with error: ",
    "startup-script exit status ",
];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Entry {
    Output(String),
    Exit(u8),
    /// The agent's line about a wrapper that it could not start.
    NotStarted(String),
    /// Windows' runner has run all its scripts.
    RunnerFinished,
    /// Which of them failed, and how.
    ScriptFailed(String),
}

#[derive(Debug)]
pub(super) struct Transcript {
    /// The wrapper's. A bare script has none, and is taken never to end.
    tag: Option<String>,
    is_windows: bool,
    line: Vec<u8>,
    may_have_begun: bool,
}

impl Transcript {
    pub(super) fn new(tag: Option<String>) -> Self {
        Self {
            tag,
            is_windows: false,
            line: Vec::new(),
            may_have_begun: false,
        }
    }

    pub(super) fn of_windows() -> Self {
        Self {
            is_windows: true,
            ..Self::new(None)
        }
    }

    /// Only whole lines count, so it does not matter where `bytes` end.
    pub(super) fn read(&mut self, bytes: &[u8]) -> Vec<Entry> {
        let mut entries = Vec::new();
        for &byte in bytes {
            if byte == b'\n' {
                let line = std::mem::take(&mut self.line);
                entries.extend(self.entry(String::from_utf8_lossy(&line).trim_end_matches('\r')));
            } else if self.line.len() < CAPACITY {
                self.line.push(byte);
            }
        }
        entries
    }

    /// What is read next does not follow on from what was read last.
    pub(super) fn note_gap(&mut self) {
        self.line.clear();
        self.may_have_begun = true;
    }

    fn entry(&mut self, line: &str) -> Option<Entry> {
        if self.is_windows {
            return super::windows::entry(line);
        }
        let Some(tag) = &self.tag else {
            let (_, text) = line.split_once(AGENT_OUTPUT)?;
            return Some(Entry::Output(text.to_owned()));
        };
        if let Some((_, said)) = line.split_once(tag.as_str()) {
            self.may_have_begun = true;
            if let Some(text) = said.strip_prefix('|') {
                let text = text.strip_prefix(' ').unwrap_or(text);
                return Some(Entry::Output(text.to_owned()));
            }
            let (code, _) = said.strip_prefix(" exit ")?.split_once('.')?;
            return code.parse().ok().map(Entry::Exit);
        }
        if line.contains(AGENT_OUTPUT) {
            return None;
        }
        // The wrapper exits with 0 only if the script did. Once it has begun, any other status
        // without its own word is the work of a shutdown.
        if line.ends_with(AGENT_SUCCESS) {
            return Some(Entry::Exit(0));
        }
        let mut failures = AGENT_FAILURES.iter();
        let (_, cause) = failures.find_map(|words| line.split_once(words))?;
        (!self.may_have_begun).then(|| Entry::NotStarted(cause.to_owned()))
    }
}

/// What may be shown of an [`Entry::Output`].
pub(super) fn shown(output: &str, mask: &Mask) -> String {
    mask.start_of(output, LONGEST_LINE)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn transcript() -> Transcript {
        Transcript::new(Some("TAG".into()))
    }

    fn output(text: &str) -> Entry {
        Entry::Output(text.into())
    }

    #[test]
    fn entries_are_the_same_wherever_reads_end() {
        let text = "[1.0] eth0 up\r\nvm runner[7]: startup-script: TAG begin.\r\n\
                    vm runner[7]: startup-script: TAG|  é\r\nTAG|\r\nTAG exit 12.\r\n";
        for size in 1..=text.len() {
            let mut transcript = transcript();
            let chunks = text.as_bytes().chunks(size);
            let entries: Vec<_> = chunks.flat_map(|chunk| transcript.read(chunk)).collect();
            assert_eq!(entries, [output(" é"), output(""), Entry::Exit(12)]);
        }
    }

    #[test]
    fn neither_a_script_nor_a_cut_line_passes_for_the_end() {
        let text = "TAG| TAG exit 0.\nstartup-script: startup-script exit status 0\n\
                    OTHER exit 0.\nTAG exit 1[9.1] oops\nstartup-script-url exit status 0\n";
        assert_eq!(transcript().read(text.as_bytes()), [output("TAG exit 0.")]);
    }

    #[test]
    fn lines_are_not_joined_across_lost_output() {
        let mut transcript = transcript();
        transcript.read(b"TAG exit ");
        transcript.note_gap();
        assert_eq!(transcript.read(b"0.\nTAG exit 1.\n"), [Entry::Exit(1)]);
    }

    #[test]
    fn the_agent_reports_a_failure_only_of_a_wrapper_that_never_began() {
        let failure = b"runner: Script \"startup-script\" failed with error: exit status 126\n";
        let mut transcript = transcript();
        let not_started = Entry::NotStarted("exit status 126".into());
        assert_eq!(transcript.read(failure), [not_started]);
        transcript.read(b"TAG begin.\n");
        assert_eq!(transcript.read(failure), []);
    }

    #[test]
    fn a_line_past_the_limit_loses_its_rest_and_shows_no_half_of_a_secret() {
        let mask = Mask::new(["hunter2".into()]);
        let start = "x".repeat(LONGEST_LINE - 3);
        let endless = format!("hunter2{}", "y".repeat(LONGEST_LINE));
        for (end, kept) in [
            ("abc", "abc"),
            ("abcd", "abc"),
            (endless.as_str(), "<secret>"),
        ] {
            let text = format!("vm runner[7]: startup-script: TAG| {start}{end}\nTAG exit 0.\n");
            let entries = transcript().read(text.as_bytes());
            let [Entry::Output(line), Entry::Exit(0)] = entries.as_slice() else {
                panic!("{} entries", entries.len());
            };
            assert!(line.len() <= CAPACITY);
            assert_eq!(shown(line, &mask).strip_prefix(&start), Some(kept));
        }
    }
}
