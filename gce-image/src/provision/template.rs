//! Packer's `execute_command` and `env_var_format`.

use gcp_types::InvalidValue;
use gcp_types::internal::shell_quote;

/// A shell command with placeholders.
#[derive(Debug)]
pub(super) struct CommandTemplate<'a> {
    /// Each placeholder, after the text that leads up to it.
    pieces: Vec<(&'a str, Placeholder)>,
    end: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Placeholder {
    Path,
    Vars,
    EnvVarFile,
}

/// What the placeholders stand for.
pub(super) struct Values<'a> {
    pub(super) path: &'a str,
    pub(super) env_var_file: &'a str,
    pub(super) vars: &'a str,
    /// Whether `vars` is to come out of any quotes around its placeholder unchanged.
    pub(super) protects_vars: bool,
}

impl<'a> Values<'a> {
    /// For a command that has no file of variables, and that no POSIX shell reads.
    pub(super) fn bare(path: &'a str, vars: &'a str) -> Self {
        Self {
            path,
            env_var_file: "",
            vars,
            protects_vars: false,
        }
    }
}

impl<'a> CommandTemplate<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, InvalidValue> {
        use Placeholder::{EnvVarFile, Path, Vars};
        Self::parse_with(
            text,
            [
                (".Path", Path),
                (".Vars", Vars),
                (".EnvVarFile", EnvVarFile),
            ],
        )
    }

    /// One word of a command that runs on this machine.
    pub(super) fn parse_local(text: &'a str) -> Result<Self, InvalidValue> {
        use Placeholder::{Path, Vars};
        Self::parse_with(
            text,
            [(".Script", Path), (".Command", Path), (".Vars", Vars)],
        )
    }

    /// A line for cmd.exe, which would drop all after a line end.
    pub(super) fn parse_windows(text: &'a str) -> Result<Self, InvalidValue> {
        let text = text.trim();
        if text.is_empty() || text.contains(['\r', '\n']) {
            return Err(InvalidValue::secret("command", "it must be one line"));
        }
        let names = [(".Path", Placeholder::Path), (".Vars", Placeholder::Vars)];
        Self::parse_with(text, names)
    }

    /// Errors do not quote the command, which often holds a password.
    fn parse_with<const N: usize>(
        text: &'a str,
        names: [(&str, Placeholder); N],
    ) -> Result<Self, InvalidValue> {
        let invalid = |rule: &str| InvalidValue::secret("command", rule);
        if text.contains('\0') {
            return Err(invalid("it holds a NUL character"));
        }
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some((before, opened)) = rest.split_once("{{") {
            let (name, after) = opened
                .split_once("}}")
                .ok_or_else(|| invalid("a {{ has no }}"))?;
            let other = name.trim();
            let Some(&(_, placeholder)) = names.iter().find(|(known, _)| *known == other) else {
                let mut known = Vec::from(names.map(|(name, _)| ["{{", name, "}}"].concat()));
                let last = known.pop().unwrap_or_default();
                let known = format!("{} and {last}", known.join(", "));
                // Anything else may be a part of a password.
                let is_name = other.strip_prefix('.').is_some_and(|word| {
                    word.starts_with(|c: char| c.is_ascii_uppercase())
                        && word.chars().all(|c| c.is_ascii_alphabetic())
                });
                return Err(invalid(&match is_name {
                    true => format!("{other:?} is none of {known}"),
                    false => format!("a {{{{ starts none of {known}"),
                }));
            };
            pieces.push((before, placeholder));
            rest = after;
        }
        Ok(Self { pieces, end: rest })
    }

    pub(super) fn has(&self, wanted: Placeholder) -> bool {
        self.pieces.iter().any(|(_, found)| *found == wanted)
    }

    /// For a text that no POSIX shell reads.
    pub(super) fn fill_bare(&self, values: &Values<'_>) -> String {
        let pieces = self.pieces.iter().flat_map(|(text, placeholder)| {
            let value = match placeholder {
                Placeholder::Path => values.path,
                Placeholder::Vars => values.vars,
                Placeholder::EnvVarFile => values.env_var_file,
            };
            [*text, value]
        });
        pieces.chain([self.end]).collect()
    }

    pub(super) fn fill(&self, values: &Values<'_>) -> String {
        // `outline` is the command so far, with a plain word for each placeholder.
        let (mut command, mut outline) = (String::new(), String::new());
        for (text, placeholder) in &self.pieces {
            command += text;
            outline += text;
            let quotes = Quotes::open_after(&outline);
            outline.push('x');
            let escape = |text: &str| {
                let inside_out = quotes.iter().rev();
                inside_out.fold(text.to_owned(), |text, quotes| quotes.escape(&text))
            };
            let word = |text: &str| match quotes.is_empty() {
                true => shell_quote(text).into_owned(),
                false => escape(text),
            };
            command += &match placeholder {
                Placeholder::Path => word(values.path),
                Placeholder::EnvVarFile => word(values.env_var_file),
                Placeholder::Vars if values.protects_vars => escape(values.vars),
                Placeholder::Vars => values.vars.to_owned(),
            };
        }
        command + self.end
    }
}

const SPECIAL_IN_DOUBLE: [char; 4] = ['\\', '"', '$', '`'];

/// The quotes that are open at some point of a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quotes {
    Single,
    Double,
}

impl Quotes {
    /// Outermost first. A quoted word is taken for the command of a further shell.
    fn open_after(text: &str) -> Vec<Self> {
        let (mut layers, mut text) = (Vec::new(), text.to_owned());
        while let Some((quotes, word)) = Self::open_word(&text) {
            layers.push(quotes);
            text = word;
        }
        layers
    }

    /// The quotes that `text` leaves open, and its last word so far as the shell reads it.
    fn open_word(text: &str) -> Option<(Self, String)> {
        let (mut open, mut word) = (None, String::new());
        let mut characters = text.chars().peekable();
        while let Some(character) = characters.next() {
            match (open, character) {
                (None, '\\') => word.extend(characters.next()),
                (Some(Self::Double), '\\') => {
                    let escaped = characters.next_if(|next| SPECIAL_IN_DOUBLE.contains(next));
                    word.push(escaped.unwrap_or('\\'));
                }
                (None, '\'') => open = Some(Self::Single),
                (None, '"') => open = Some(Self::Double),
                (Some(Self::Single), '\'') | (Some(Self::Double), '"') => open = None,
                (None, ' ' | '\t' | '\n' | ';' | '|' | '&') => word.clear(),
                _ => word.push(character),
            }
        }
        Some((open?, word))
    }

    /// Inside `sh -c '…'`, the bare `A='a b'` would end the quotes, and the script would not run.
    fn escape(self, text: &str) -> String {
        match self {
            Self::Single => text.replace('\'', r"'\''"),
            Self::Double => SPECIAL_IN_DOUBLE
                .iter()
                .fold(text.to_owned(), |text, special| {
                    text.replace(*special, &format!("\\{special}"))
                }),
        }
    }
}

/// The text before a variable's name, between that and its value, and after the value.
#[derive(Debug)]
pub(super) struct VariableFormat([String; 3]);

impl VariableFormat {
    pub(super) fn parse(format: &str) -> Result<Self, InvalidValue> {
        let invalid = || {
            let rule = "use %s for the name, then %s for the value, and %% for a percent sign";
            InvalidValue::new("format", format, rule)
        };
        let (mut parts, mut part) = (Vec::new(), String::new());
        let mut characters = format.chars();
        while let Some(character) = characters.next() {
            match character {
                '%' => match characters.next() {
                    Some('%') => part.push('%'),
                    Some('s' | 'v') => parts.push(std::mem::take(&mut part)),
                    _ => return Err(invalid()),
                },
                '\0' => return Err(invalid()),
                _ => part.push(character),
            }
        }
        parts.push(part);
        parts.try_into().map(Self).map_err(|_| invalid())
    }

    /// Whether values are put in single quotes, and so are meant to arrive unchanged.
    pub(super) fn is_literal(&self) -> bool {
        let [_, between, after] = &self.0;
        between.ends_with('\'') && after.starts_with('\'')
    }

    pub(super) fn apply(&self, name: &str, value: &str) -> String {
        self.paste(name, &value.replace('\'', r#"'"'"'"#))
    }

    /// The same with no escaping.
    pub(super) fn paste(&self, name: &str, value: &str) -> String {
        let [before, between, after] = &self.0;
        format!("{before}{name}{between}{value}{after}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_are_filled_to_suit_the_quotes_around_them() {
        let values = Values {
            path: "/a b",
            env_var_file: "/v",
            vars: "A='$x'",
            protects_vars: true,
        };
        for (template, command) in [
            ("{{.Vars}} {{ .Path }}", "A='$x' '/a b'"),
            (". {{.EnvVarFile}}; sh '{{.Path}}'", ". /v; sh '/a b'"),
            ("sh -c '{{.Vars}}'", r"sh -c 'A='\''$x'\'''"),
            (r#"sh -c "{{.Vars}}""#, r#"sh -c "A='\$x'""#),
            (r#"echo "'" \' | {{.Vars}}"#, r#"echo "'" \' | A='$x'"#),
        ] {
            let template = CommandTemplate::parse(template).unwrap();
            assert_eq!(template.fill(&values), command);
        }
    }

    #[test]
    fn an_error_shows_no_part_of_a_password() {
        for text in ["echo a{{hunter2 | sh {{.Path}}", "echo a{{.hunter2}}"] {
            let error = CommandTemplate::parse(text).unwrap_err().to_string();
            assert!(error.contains("a {{ starts none of"), "{error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn a_format_takes_a_name_and_a_value() {
        let format = VariableFormat::parse("%%s %s='%v';").unwrap();
        assert_eq!(format.apply("A", "it's %s"), r#"%s A='it'"'"'s %s';"#);
        for bad in ["", "%s", "%s%s%s", "%s=%d", "%s=%s%"] {
            assert!(VariableFormat::parse(bad).is_err(), "{bad}");
        }
    }
}
