//! All that the process says: spans, events and `log` records of every crate, at every level.

use std::fmt::{Debug, Display};
use std::sync::Mutex;

use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

static LINES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static LEARNT: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) fn start() {
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Scribe)).unwrap();
    log::set_logger(&Scribe).unwrap();
    log::set_max_level(log::LevelFilter::Trace);
}

pub(crate) fn note(text: impl Display) {
    let text = text.to_string();
    LINES.lock().unwrap().push(text);
}

/// Notes every form of it, and of its causes.
pub(crate) fn note_error(error: &(impl std::error::Error + Serialize)) {
    let json = serde_json::to_string(error).unwrap();
    note(format_args!("{error:#} {error:?} {json}"));
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        note(format_args!("{cause} {cause:?}"));
    }
}

/// Remembers a secret in which no marker could be planted.
pub(crate) fn learn(secret: &str) {
    LEARNT.lock().unwrap().push(secret.to_owned());
}

pub(crate) fn learnt() -> Vec<String> {
    LEARNT.lock().unwrap().clone()
}

/// The lines that hold `secret` as text, in hexadecimal, or as a list of bytes.
pub(crate) fn lines_with(secret: &str) -> Vec<String> {
    let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
    let list = format!("{:?}", secret.as_bytes());
    let spellings = [secret, &hex, list.trim_matches(['[', ']'])];
    let lines = LINES.lock().unwrap();
    let shows = |line: &&String| spellings.iter().any(|spelling| line.contains(spelling));
    let start = |line: &String| line.chars().take(300).collect();
    lines.iter().filter(shows).map(start).collect()
}

struct Scribe;

struct Fields(&'static str);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        note(format_args!("{}: {field}={value:?}", self.0));
    }
}

impl<S: Subscriber> Layer<S> for Scribe {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        span.record(&mut Fields(span.metadata().target()));
    }

    fn on_record(&self, _: &Id, values: &Record<'_>, _: Context<'_, S>) {
        values.record(&mut Fields("span"));
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut Fields(event.metadata().target()));
    }
}

impl log::Log for Scribe {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        note(format_args!("{}: {}", record.target(), record.args()));
    }

    fn flush(&self) {}
}
