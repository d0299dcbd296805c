//! Packer's function library.

mod collections;
mod crypto;
mod encoding;
mod encoding_charset;
mod encoding_csv;
mod encoding_yaml_read;
mod encoding_yaml_write;
mod files;
mod fileset;
mod format;
mod format_number;
mod network;
mod numeric;
#[cfg(test)]
mod oracle;
mod regex;
mod regex_pattern;
mod regex_syntax;
mod scan;
mod sets;
mod strings;
#[cfg(test)]
mod testing;
mod time;

use super::fault::Fault;
use super::host::Host;
use super::value::Value;

/// What a function is called with.
pub(crate) struct Call<'a> {
    /// As many as the function's `arity` allows.
    pub(crate) arguments: &'a [Value],
    pub(crate) host: &'a Host,
    /// The template's folder, where the relative paths of file functions start.
    pub(crate) base_dir: &'a std::path::Path,
}

/// The evaluator gives an unknown result, without a call, if an argument is not wholly known.
pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) arity: std::ops::RangeInclusive<usize>,
    pub(crate) run: fn(&Call<'_>) -> Result<Value, Fault>,
}

impl Function {
    const fn new(
        name: &'static str,
        arity: std::ops::RangeInclusive<usize>,
        run: fn(&Call<'_>) -> Result<Value, Fault>,
    ) -> Self {
        Self { name, arity, run }
    }
}

/// Each family's table.
const FAMILIES: &[&[Function]] = &[
    collections::FUNCTIONS,
    crypto::FUNCTIONS,
    encoding::FUNCTIONS,
    files::FUNCTIONS,
    format::FUNCTIONS,
    network::FUNCTIONS,
    numeric::FUNCTIONS,
    regex::FUNCTIONS,
    sets::FUNCTIONS,
    strings::FUNCTIONS,
    time::FUNCTIONS,
];

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    FAMILIES.iter().copied().flatten()
}

/// The getters convert as HCL does, and name the argument if they cannot.
impl Call<'_> {
    pub(crate) fn value(&self, index: usize) -> &Value {
        self.arguments.get(index).unwrap_or(&Value::Null)
    }

    pub(crate) fn text(&self, index: usize) -> Result<String, Fault> {
        let text = self.value(index).to_text();
        text.ok_or_else(|| self.wrong(index, "a string"))
    }

    pub(crate) fn number(&self, index: usize) -> Result<bigdecimal::BigDecimal, Fault> {
        let number = self.value(index).to_number();
        number.ok_or_else(|| self.wrong(index, "a number"))
    }

    pub(crate) fn integer(&self, index: usize) -> Result<i64, Fault> {
        let number = Some(self.number(index)?).filter(|number| number.is_integer());
        let whole = number.and_then(|number| bigdecimal::ToPrimitive::to_i64(&number));
        whole.ok_or_else(|| self.wrong(index, "a whole number"))
    }

    /// Of a list or a set.
    pub(crate) fn items(&self, index: usize) -> Result<&[Value], Fault> {
        match self.value(index) {
            Value::List(items) | Value::Set(items) => Ok(items),
            _ => Err(self.wrong(index, "a list")),
        }
    }

    pub(crate) fn wrong(&self, index: usize, expected: &str) -> Fault {
        let found = self.value(index).kind();
        Fault::invalid(format!(
            "argument {} must be {expected}; it is {found}",
            index + 1
        ))
    }
}
