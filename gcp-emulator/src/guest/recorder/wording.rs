//! The texts of a command in which an answer's text is looked for.

use crate::guest::GuestUpload;
use crate::guest::windows::encoded_script;

/// `gce-image` sends a script behind one line that holds its launcher, which prints this when it
/// starts the script. An exit code that comes without it is taken for the launcher's own.
const SCRIPT_STARTS: &str = "gce-image:script-starts:";

pub(super) struct Wording {
    texts: Vec<String>,
    /// What the command prints before an answer's output.
    pub(super) preamble: &'static str,
}

impl Wording {
    pub(super) fn of(line: &str, input: &[u8], uploads: &[GuestUpload]) -> Self {
        let mut texts = vec![line.to_owned(), String::from_utf8_lossy(input).into_owned()];
        texts.extend(encoded_script(line));
        let sent = Self::with_named_files(texts, uploads);
        // On a terminal the launcher and its script come as an upload.
        match sent.texts.iter().find_map(|text| launched_script(text)) {
            Some(script) => Self {
                preamble: SCRIPT_STARTS,
                ..Self::with_named_files(vec![script.to_owned()], uploads)
            },
            None => sent,
        }
    }

    fn with_named_files(mut texts: Vec<String>, uploads: &[GuestUpload]) -> Self {
        let mut files: Vec<&GuestUpload> = Vec::new();
        for upload in uploads.iter().rev() {
            let name = upload.path.rsplit(['/', '\\']).next().unwrap_or_default();
            if texts.iter().any(|text| has_file_name(text, name))
                && files.iter().all(|later| later.path != upload.path)
            {
                files.push(upload);
            }
        }
        let contents = files.iter().map(|it| String::from_utf8_lossy(&it.contents));
        texts.extend(contents.map(String::from));
        Self {
            texts,
            preamble: "",
        }
    }

    pub(super) fn contains(&self, part: &str) -> bool {
        self.texts.iter().any(|text| text.contains(part))
    }
}

fn launched_script(input: &str) -> Option<&str> {
    let (launcher, script) = input.split_once('\n')?;
    launcher.contains(SCRIPT_STARTS).then_some(script)
}

fn has_file_name(text: &str, name: &str) -> bool {
    let goes_on = |next: char| next.is_alphanumeric() || "._-".contains(next);
    text.match_indices(name).any(|(at, _)| {
        !text[..at].ends_with(goes_on) && !text[at + name.len()..].starts_with(goes_on)
    })
}
