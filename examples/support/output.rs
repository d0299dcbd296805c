//! Stdout and the exit code: 0 for success, 1 for a failure and 2 for wrong usage.

use std::error::Error;
use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::Result;

/// Text as it comes, or with `--json` one document at the end, whatever happened.
pub(crate) struct Output {
    is_json: bool,
    pub(crate) document: Value,
}

impl Output {
    /// `document` has the keys that a reader may expect even after an early failure.
    pub(crate) fn new(is_json: bool, document: Value) -> Self {
        Self { is_json, document }
    }

    pub(crate) fn text(&self, text: impl Display) {
        if !self.is_json {
            print(text);
        }
    }

    /// Adds `item` to the document's list `key`.
    pub(crate) fn push(&mut self, key: &str, item: Value) {
        match &mut self.document[key] {
            Value::Array(items) => items.push(item),
            absent => *absent = json!([item]),
        }
    }

    pub(crate) fn finish(mut self, outcome: Result<()>) -> ExitCode {
        if let Err(error) = &outcome {
            let message = describe(&**error);
            eprintln!("error: {message}");
            self.document["error"] = message.into();
        }
        if self.is_json {
            print(format_args!("{:#}", self.document));
        }
        ExitCode::from(u8::from(outcome.is_err()))
    }
}

/// Like `T::parse`, but wrong usage also gives a JSON document if one was asked for.
pub(crate) fn parse_arguments<T: clap::Parser>() -> T {
    T::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            print(json!({"error": error.to_string()}));
        }
        error.exit()
    })
}

/// An error with its causes.
pub(crate) fn describe(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let messages: Vec<String> = chain.map(ToString::to_string).collect();
    messages.join(": ")
}

/// A reader that has gone, as `head` does, must not stop a change halfway.
fn print(text: impl Display) {
    if let Err(error) = writeln!(std::io::stdout(), "{text}")
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        eprintln!("error: cannot write to stdout: {error}");
        std::process::exit(1);
    }
}
