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

impl<'a> CommandTemplate<'a> {
    /// Errors do not quote the command, which often holds a password.
    pub(super) fn parse(text: &'a str) -> Result<Self, InvalidValue> {
        let invalid = |rule: &str| InvalidValue::secret("command", rule);
        if text.contains('\0') {
            return Err(invalid("it holds a NUL character"));
        }
        let (mut pieces, mut rest) = (Vec::new(), text);
        while let Some((before, opened)) = rest.split_once("{{") {
            let (name, after) = opened
                .split_once("}}")
                .ok_or_else(|| invalid("a {{ has no }}"))?;
            let placeholder = match name.trim() {
                ".Path" => Placeholder::Path,
                ".Vars" => Placeholder::Vars,
                ".EnvVarFile" => Placeholder::EnvVarFile,
                other => {
                    let known = "{{.Path}}, {{.Vars}} and {{.EnvVarFile}}";
                    return Err(invalid(&format!("{other:?} is none of {known}")));
                }
            };
            pieces.push((before, placeholder));
            rest = after;
        }
        Ok(Self { pieces, end: rest })
    }

    pub(super) fn has(&self, wanted: Placeholder) -> bool {
        self.pieces.iter().any(|(_, found)| *found == wanted)
    }

    pub(super) fn fill(&self, values: &Values<'_>) -> String {
        let (mut command, mut quotes) = (String::new(), Quotes::None);
        for (text, placeholder) in &self.pieces {
            quotes = quotes.after(text);
            command += text;
            command += &match placeholder {
                Placeholder::Path => quotes.word(values.path),
                Placeholder::EnvVarFile => quotes.word(values.env_var_file),
                Placeholder::Vars if values.protects_vars => quotes.escape(values.vars),
                Placeholder::Vars => values.vars.to_owned(),
            };
        }
        command + self.end
    }
}

/// The quotes that are open at some point of a command.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quotes {
    None,
    Single,
    Double,
}

impl Quotes {
    fn after(mut self, text: &str) -> Self {
        let mut characters = text.chars();
        while let Some(character) = characters.next() {
            match (self, character) {
                (Self::None | Self::Double, '\\') => _ = characters.next(),
                (Self::None, '\'') => self = Self::Single,
                (Self::None, '"') => self = Self::Double,
                (Self::Single, '\'') | (Self::Double, '"') => self = Self::None,
                _ => {}
            }
        }
        self
    }

    /// Inside `sh -c '…'`, the bare `A='a b'` would end the quotes, and the script would not run.
    fn escape(self, text: &str) -> String {
        match self {
            Self::None => text.to_owned(),
            Self::Single => text.replace('\'', r"'\''"),
            Self::Double => ['\\', '"', '$', '`']
                .iter()
                .fold(text.to_owned(), |text, special| {
                    text.replace(*special, &format!("\\{special}"))
                }),
        }
    }

    fn word(self, text: &str) -> String {
        match self {
            Self::None => shell_quote(text).into_owned(),
            Self::Single | Self::Double => self.escape(text),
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

    pub(super) fn apply(&self, name: &str, value: &str) -> String {
        let [before, between, after] = &self.0;
        let value = value.replace('\'', r#"'"'"'"#);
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
    fn a_format_takes_a_name_and_a_value() {
        let format = VariableFormat::parse("%%s %s='%v';").unwrap();
        assert_eq!(format.apply("A", "it's %s"), r#"%s A='it'"'"'s %s';"#);
        for bad in ["", "%s", "%s%s%s", "%s=%d", "%s=%s%"] {
            assert!(VariableFormat::parse(bad).is_err(), "{bad}");
        }
    }
}
