//! Reads commands out of cmd.exe lines and PowerShell scripts, without running anything.

use base64::prelude::{BASE64_STANDARD, Engine};

/// The words of each command, without their double quotes. Control flow is not followed.
pub(super) fn commands(text: &str) -> impl Iterator<Item = Vec<String>> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.flat_map(split).filter(|words| !words.is_empty())
}

fn split(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (Vec::new(), Vec::new(), String::new());
    let mut is_quoted = false;
    for character in line.chars() {
        let ends_command = !is_quoted && "&|;".contains(character);
        if character == '"' {
            is_quoted = !is_quoted;
        } else if ends_command || (!is_quoted && character.is_whitespace()) {
            words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
        } else {
            word.push(character);
        }
        if ends_command {
            commands.push(std::mem::take(&mut words));
        }
    }
    words.extend((!word.is_empty()).then_some(word));
    commands.push(words);
    commands
}

/// A program's name in lower case, without its folder and extension.
pub(super) fn program_name(word: &str) -> String {
    let file = word.rsplit(['\\', '/']).next().unwrap_or(word);
    let name = file.rsplit_once('.').map_or(file, |(name, _)| name);
    name.trim_matches(['@', '\'', '{', '}']).to_lowercase()
}

/// The script of a line such as `powershell -EncodedCommand BASE64`.
pub(in crate::guest) fn encoded_script(line: &str) -> Option<String> {
    let is_option = |word: &str| {
        let word = word.to_ascii_lowercase();
        word == "-ec" || (word.starts_with("-e") && "-encodedcommand".starts_with(&word))
    };
    let words = commands(line).next()?;
    let mut words = words
        .iter()
        .skip_while(|word| !matches!(program_name(word).as_str(), "powershell" | "pwsh"))
        .skip_while(|word| !is_option(word));
    let bytes = BASE64_STANDARD.decode(words.nth(1)?).ok()?;
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let units = pairs.iter().copied().map(u16::from_le_bytes);
    char::decode_utf16(units).collect::<Result<_, _>>().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_spaces_and_separators_in_a_word() {
        let found: Vec<_> = commands("\u{feff}a \"b & c\"d&& e\r\n\r\nf; g").collect();
        assert_eq!(found, [&["a", "b & cd"][..], &["e"], &["f"], &["g"]]);
    }

    #[test]
    fn only_a_whole_encoded_command_of_powershell_is_decoded() {
        let line = "PowerShell.exe -ExecutionPolicy Bypass -enc 6QAhAA==";
        assert_eq!(encoded_script(line).as_deref(), Some("é!"));
        for line in [
            "echo -enc 6QAhAA==",
            "pwsh -enc",
            "pwsh -enc 6QAh",
            "pwsh -enc ?",
        ] {
            assert_eq!(encoded_script(line), None, "{line}");
        }
    }
}
