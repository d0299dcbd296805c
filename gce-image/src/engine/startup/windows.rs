//! Reads what Windows' script runner logs on the serial port.

use super::transcript::Entry;

const KEY_STARTS: [&str; 2] = ["windows-startup-script-", "sysprep-specialize-script-"];
const ENDS: [&str; 2] = [
    "Finished running startup scripts",
    "No startup scripts to run",
];

pub(super) fn entry(line: &str) -> Option<Entry> {
    let starts = KEY_STARTS.iter().filter_map(|start| line.find(start));
    let Some(start) = starts.min() else {
        let has_ended = ENDS.iter().any(|end| line.contains(end));
        return has_ended.then_some(Entry::RunnerFinished);
    };
    let named = line.get(start..)?;
    let (key, said) = named.split_at_checked(named.find([':', ' ', '"'])?)?;
    let in_newer_words = || Some(said.strip_prefix("\"), command(")?.split_once("\"):")?.1);
    if let Some(text) = said.strip_prefix(':').or_else(in_newer_words) {
        let text = text.strip_prefix(' ').unwrap_or(text);
        return Some(Entry::Output(text.to_owned()));
    }
    // The wording depends on the runner's version.
    let cause = said.strip_prefix("\" failed with error: ").or_else(|| {
        let status = said.trim();
        (status.starts_with("exit status ") && status != "exit status 0").then_some(status)
    })?;
    Some(Entry::ScriptFailed(format!("{key} failed: {cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runner_is_understood_in_old_and_new_words_and_a_script_cannot_speak_for_it() {
        let read = |text: &str| entry(&format!("2026/01/02 03:04:05 GCEMetadataScripts: {text}"));
        let failed = "windows-startup-script-cmd failed: exit status 3";
        for text in [
            "windows-startup-script-cmd exit status 3",
            "Script \"windows-startup-script-cmd\" failed with error: exit status 3",
        ] {
            assert_eq!(read(text), Some(Entry::ScriptFailed(failed.into())));
        }
        for text in [
            "windows-startup-script-ps1 exit status 0",
            "Found windows-startup-script-ps1 in metadata.",
            "Finished running specialize scripts.",
        ] {
            assert_eq!(read(text), None);
        }
        let end = "Finished running startup scripts.";
        assert_eq!(read(end), Some(Entry::RunnerFinished));
        let echoed = read(&format!("windows-startup-script-ps1: {end}"));
        assert_eq!(echoed, Some(Entry::Output(end.into())));
        let newer = r#"Metadata key("windows-startup-script-ps1"), command("powershell.exe"): hi"#;
        assert_eq!(read(newer), Some(Entry::Output("hi".into())));
    }
}
