//! The functions of Go's template language and those that Packer adds.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use gcp_types::DiagnosticCode;

use super::datum::{Datum, printf};
use super::syntax::mistake;
use super::time::{format_time, strftime};
use super::{PACKER_VERSION, Scope};
use crate::template::fault::Fault;
use crate::template::place::suggestion;

/// The most arguments that a function takes.
const MANY: usize = 1000;

type Run = fn(&Call<'_>) -> Result<Datum, Fault>;

pub(super) struct Function {
    pub(super) name: &'static str,
    arity: RangeInclusive<usize>,
    pub(super) run: Run,
}

pub(super) struct Call<'a> {
    pub(super) scope: &'a Scope<'a>,
    pub(super) arguments: &'a [Datum],
}

const fn function(name: &'static str, arity: RangeInclusive<usize>, run: Run) -> Function {
    Function { name, arity, run }
}

const FUNCTIONS: &[Function] = &[
    // The renderer stops at the argument that decides `and` or `or`.
    function("and", 1..=MANY, last),
    function("or", 1..=MANY, last),
    function("not", 1..=1, |call| Ok(Datum::Bool(!last(call)?.is_true()))),
    function("eq", 2..=MANY, |call| call.compare(Ordering::is_eq)),
    function("ne", 2..=2, |call| call.compare(Ordering::is_ne)),
    function("lt", 2..=2, |call| call.compare(Ordering::is_lt)),
    function("le", 2..=2, |call| call.compare(Ordering::is_le)),
    function("gt", 2..=2, |call| call.compare(Ordering::is_gt)),
    function("ge", 2..=2, |call| call.compare(Ordering::is_ge)),
    function("len", 1..=1, |call| {
        let length = call.text(0)?.len().try_into();
        Ok(Datum::Integer(length.unwrap_or(i64::MAX)))
    }),
    function("index", 2..=2, |call| {
        let byte = call.item(1, call.text(0)?.bytes())?;
        Ok(Datum::Integer(byte.into()))
    }),
    function("slice", 2..=3, slice),
    function("print", 0..=MANY, print),
    function("println", 0..=MANY, |call| {
        let words: Vec<_> = call.arguments.iter().map(Datum::to_string).collect();
        Ok(Datum::Text(words.join(" ") + "\n"))
    }),
    function("printf", 1..=MANY, |call| {
        let arguments = call.arguments.get(1..).unwrap_or_default();
        printf(call.text(0)?, arguments).map(Datum::Text)
    }),
    function("user", 1..=1, |call| {
        let user = available(call.scope.user, "in an HCL template; use var.NAME")?;
        user(call.text(0)?).map(Datum::Text)
    }),
    function("env", 1..=1, |call| {
        let env = call.scope.reads_env.then_some(&call.scope.host.env);
        let value = available(env, "outside the value of a variable")?.get(call.text(0)?);
        Ok(value.map_or("", String::as_str).into())
    }),
    function("build", 1..=1, |call| {
        let (facts, name) = (available(call.scope.facts, "here")?, call.text(0)?);
        let fact = facts.get(name).and_then(|fact| fact.to_text());
        available(fact, &format!("for {name} in this build")).map(Datum::Text)
    }),
    function("build_name", 0..=0, |call| {
        Ok(available(call.scope.build_name, "outside a build")?.into())
    }),
    function("build_type", 0..=0, |call| {
        Ok(available(call.scope.build_type, "outside a build")?.into())
    }),
    function("template_dir", 0..=0, |call| {
        let dir = available(call.scope.template_dir, "in an HCL template; use path.root")?;
        Ok(Datum::Text(dir.display().to_string()))
    }),
    function("pwd", 0..=0, |call| {
        let dir = &call.scope.host.working_dir;
        Ok(Datum::Text(dir.display().to_string()))
    }),
    function("packer_version", 0..=0, |_| Ok(PACKER_VERSION.into())),
    function("timestamp", 0..=0, |call| {
        Ok(Datum::Text(call.scope.host.started.as_second().to_string()))
    }),
    function("isotime", 0..=1, |call| {
        let layout = match call.arguments {
            [] => "2006-01-02T15:04:05Z07:00",
            _ => call.text(0)?,
        };
        Ok(Datum::Text(format_time(&call.scope.host.started, layout)))
    }),
    function("strftime", 1..=1, |call| {
        let time = &call.scope.host.started;
        Ok(Datum::Text(strftime(time, call.text(0)?)))
    }),
    // Packer's begin with the time.
    function("uuid", 0..=0, |call| {
        let mut uuid = uuid::Uuid::new_v4().to_string();
        uuid.replace_range(..8, &format!("{:08x}", call.scope.host.started.as_second()));
        Ok(Datum::Text(uuid))
    }),
    function("lower", 1..=1, |call| {
        Ok(Datum::Text(call.text(0)?.to_lowercase()))
    }),
    function("upper", 1..=1, |call| {
        Ok(Datum::Text(call.text(0)?.to_uppercase()))
    }),
    function("split", 3..=3, |call| {
        let separator = call.text(1)?;
        let parts = call.text(0)?.split(separator);
        let parts = parts.filter(|part| !(separator.is_empty() && part.is_empty()));
        Ok(call.item(2, parts)?.into())
    }),
    function("replace", 4..=4, |call| {
        let most = call.integer(2)?.try_into().unwrap_or(usize::MAX);
        replace(call, call.text(3)?, most)
    }),
    function("replace_all", 3..=3, |call| {
        replace(call, call.text(2)?, usize::MAX)
    }),
    function("clean_resource_name", 1..=1, clean_name),
    function("clean_image_name", 1..=1, clean_name),
    function("vault", 2..=2, foreign),
    function("consul_key", 1..=1, foreign),
    function("aws_secretsmanager", 1..=2, foreign),
    function("aws_secretsmanager_raw", 1..=1, foreign),
];

pub(super) fn named(name: &str) -> Result<&'static Function, Fault> {
    let found = FUNCTIONS.iter().find(|function| function.name == name);
    found.ok_or_else(|| {
        let hint = suggestion(name, FUNCTIONS.iter().map(|function| function.name));
        mistake(format!("there is no function {name:?}{hint}"))
    })
}

impl Function {
    pub(super) fn check_arity(&self, count: usize) -> Result<(), Fault> {
        let (least, most) = (*self.arity.start(), *self.arity.end());
        let wanted = match count {
            _ if self.arity.contains(&count) => return Ok(()),
            _ if least == most => least.to_string(),
            _ if count < least => format!("at least {least}"),
            _ => format!("at most {most}"),
        };
        Err(mistake(format!(
            "the number of arguments of {} must be {wanted}; it is {count}",
            self.name
        )))
    }
}

impl Call<'_> {
    fn text(&self, index: usize) -> Result<&str, Fault> {
        match self.arguments.get(index) {
            Some(Datum::Text(text)) => Ok(text),
            _ => Err(self.wrong(index, "a string")),
        }
    }

    fn integer(&self, index: usize) -> Result<i64, Fault> {
        match self.arguments.get(index) {
            Some(Datum::Integer(number)) => Ok(*number),
            _ => Err(self.wrong(index, "a whole number")),
        }
    }

    /// The item whose position, counted from 0, is the argument at `index`.
    fn item<T>(&self, index: usize, items: impl Iterator<Item = T> + Clone) -> Result<T, Fault> {
        let position = self.integer(index)?;
        let item = usize::try_from(position).ok();
        item.and_then(|at| items.clone().nth(at)).ok_or_else(|| {
            let count = items.count();
            Fault::invalid(format!("there is no part {position} among {count}"))
        })
    }

    /// Whether the first argument stands in that order to any other.
    fn compare(&self, holds: fn(Ordering) -> bool) -> Result<Datum, Fault> {
        let mut arguments = self.arguments.iter().enumerate();
        if let Some((_, first)) = arguments.next() {
            for (index, other) in arguments {
                if first.kind() != other.kind() {
                    return Err(self.wrong(index, first.kind()));
                }
                if first.partial_cmp(other).is_some_and(holds) {
                    return Ok(Datum::Bool(true));
                }
            }
        }
        Ok(Datum::Bool(false))
    }

    fn wrong(&self, index: usize, expected: &str) -> Fault {
        let found = self.arguments.get(index).map_or("missing", Datum::kind);
        let position = index + 1;
        Fault::invalid(format!(
            "argument {position} must be {expected}, not {found}"
        ))
    }
}

fn available<T>(thing: Option<T>, circumstance: &str) -> Result<T, Fault> {
    thing.ok_or_else(|| Fault::invalid(format!("it is not available {circumstance}")))
}

fn last(call: &Call<'_>) -> Result<Datum, Fault> {
    let last = call.arguments.last().cloned();
    last.ok_or_else(|| call.wrong(0, "a value"))
}

fn slice(call: &Call<'_>) -> Result<Datum, Fault> {
    let text = call.text(0)?;
    let offset = |index| {
        call.integer(index)
            .map(|at| at.try_into().unwrap_or(usize::MAX))
    };
    let end = match call.arguments.len() {
        2 => text.len(),
        _ => offset(2)?,
    };
    let part = text.get(offset(1)?..end).map(Datum::from);
    part.ok_or_else(|| Fault::invalid("the range does not fit the string"))
}

/// Puts a space between two arguments of which neither is a string.
fn print(call: &Call<'_>) -> Result<Datum, Fault> {
    let mut written = String::new();
    let mut follows_text = true;
    for argument in call.arguments {
        let is_text = matches!(argument, Datum::Text(_));
        if !is_text && !follows_text {
            written.push(' ');
        }
        written += &argument.to_string();
        follows_text = is_text;
    }
    Ok(Datum::Text(written))
}

fn replace(call: &Call<'_>, text: &str, most: usize) -> Result<Datum, Fault> {
    let (old, new) = (call.text(0)?, call.text(1)?);
    let count = text.matches(old).take(most).count();
    let growth = count.saturating_mul(new.len());
    call.scope.host.spend(growth as u64)?;
    Ok(Datum::Text(text.replacen(old, new, count)))
}

/// Like Packer, it writes a hyphen for each byte and does not shorten the name.
fn clean_name(call: &Call<'_>) -> Result<Datum, Fault> {
    let clean = |byte: u8| match byte.is_ascii_alphanumeric() {
        true => char::from(byte),
        false => '-',
    };
    let name = call.text(0)?.to_lowercase();
    Ok(Datum::Text(name.bytes().map(clean).collect()))
}

fn foreign(_: &Call<'_>) -> Result<Datum, Fault> {
    let message = "it calls another vendor's service, which is not supported; \
                   pass the value as a variable";
    Err(Fault::new(DiagnosticCode::Unsupported, message))
}
