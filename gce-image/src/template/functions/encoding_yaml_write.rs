//! YAML laid out as Packer does it, which is libyaml's block style with every string quoted.

use crate::template::fault::Fault;
use crate::template::host::Host;
use crate::template::value::Value;

/// A quoted string is folded at its first space beyond this column.
const WIDTH: usize = 80;
/// In bytes. A longer key is introduced by `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

pub(super) fn write(value: &Value, host: &Host) -> Result<String, Fault> {
    let mut writer = Writer {
        host,
        yaml: String::new(),
        column: 0,
        is_fresh: true,
    };
    writer.node(value, 0)?;
    writer.start_line(0)?;
    if matches!(value, Value::Null | Value::Bool(_) | Value::Number(_)) {
        writer.put("...\n");
    }
    Ok(writer.yaml)
}

struct Writer<'a> {
    host: &'a Host,
    yaml: String,
    column: usize,
    /// Whether the line has only indentation and the marks `-`, `?` and `:` that count as such.
    is_fresh: bool,
}

impl Writer<'_> {
    fn put(&mut self, text: &str) {
        self.yaml.push_str(text);
        self.column += text.chars().count();
        self.is_fresh = false;
    }

    fn put_word(&mut self, word: &str) {
        if self.column > 0 && !self.yaml.ends_with(' ') {
            self.put(" ");
        }
        self.put(word);
    }

    fn end_line(&mut self, line_break: char) {
        self.yaml.push(line_break);
        (self.column, self.is_fresh) = (0, true);
    }

    fn start_line(&mut self, indent: usize) -> Result<(), Fault> {
        self.host.spend(indent as u64)?;
        if !self.is_fresh || self.column > indent {
            self.end_line('\n');
        }
        self.put(&" ".repeat(indent - self.column));
        self.is_fresh = true;
        Ok(())
    }

    fn marked(&mut self, mark: &str, value: &Value, indent: usize) -> Result<(), Fault> {
        self.start_line(indent)?;
        self.put(mark);
        self.is_fresh = true;
        self.node(value, indent + 2)
    }

    fn node(&mut self, value: &Value, indent: usize) -> Result<(), Fault> {
        match value {
            Value::List(items) | Value::Set(items) if items.is_empty() => self.put_word("[]"),
            Value::List(items) | Value::Set(items) => {
                // A list under a key stands as far left as the key.
                let indent = indent.saturating_sub(if self.is_fresh { 0 } else { 2 });
                for item in items.iter() {
                    self.marked("-", item, indent)?;
                }
            }
            Value::Map(entries) if entries.is_empty() => self.put_word("{}"),
            Value::Map(entries) => {
                for (key, item) in entries.iter() {
                    self.entry(key, item, indent)?;
                }
            }
            Value::String(text) if suits_block(text) => self.block(text, indent.max(2))?,
            Value::String(text) => self.quoted(text, Some(indent.max(2)))?,
            _ => self.put_word(value.to_text().as_deref().unwrap_or("null")),
        }
        Ok(())
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) -> Result<(), Fault> {
        if key.len() > LONGEST_SIMPLE_KEY || key.contains(is_break) {
            self.marked("?", &key.into(), indent)?;
            return self.marked(":", value, indent);
        }
        self.start_line(indent)?;
        self.quoted(key, None)?;
        self.put(":");
        self.node(value, indent + 2)
    }

    fn block(&mut self, text: &str, indent: usize) -> Result<(), Fault> {
        self.put_word("|");
        if text.starts_with(|c| c == ' ' || is_break(c)) {
            self.put("2");
        }
        self.put(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.end_line('\n');
        for character in text.chars() {
            if is_break(character) {
                self.end_line(character);
                continue;
            }
            if self.is_fresh {
                self.start_line(indent)?;
            }
            self.put(character.encode_utf8(&mut [0; 4]));
        }
        Ok(())
    }

    fn quoted(&mut self, text: &str, fold_to: Option<usize>) -> Result<(), Fault> {
        self.put_word("\"");
        let (mut characters, mut previous) = (text.chars().peekable(), ' ');
        while let Some(character) = characters.next() {
            let folds = character == ' ' && previous != ' ' && self.column > WIDTH;
            match (fold_to, characters.peek()) {
                (Some(indent), Some(next)) if folds => {
                    self.start_line(indent)?;
                    self.put(if *next == ' ' { "\\" } else { "" });
                }
                _ => self.put(&escaped(character)),
            }
            previous = character;
        }
        self.put("\"");
        Ok(())
    }
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && text.chars().all(is_printable)
        && !text.split(is_break).any(|line| line.ends_with(' '))
}

fn escaped(character: char) -> String {
    let letter = match (character, u32::from(character)) {
        ('"' | '\\', _) => character,
        (_, 0) => '0',
        (_, 7) => 'a',
        (_, 8) => 'b',
        (_, 9) => 't',
        (_, 10) => 'n',
        (_, 11) => 'v',
        (_, 12) => 'f',
        (_, 13) => 'r',
        (_, 0x1b) => 'e',
        (_, 0x85) => 'N',
        (_, 0x2028) => 'L',
        (_, 0x2029) => 'P',
        _ if is_printable(character) => return character.into(),
        (_, code @ ..=0xff) => return format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => return format!("\\u{code:04X}"),
        (_, code) => return format!("\\U{code:08X}"),
    };
    format!("\\{letter}")
}
