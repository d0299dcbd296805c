//! All that the process says: spans, events and `log` records of every crate, at every level.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::sync::{Mutex, Once};

use axum::body::Bytes;
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

static LINES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static LEARNT: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Starts an empty transcript. The process has only one, so other tests wait for the guard.
pub(crate) async fn start() -> tokio::sync::MutexGuard<'static, ()> {
    static ALONE: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    static LISTENING: Once = Once::new();
    let alone = ALONE.lock().await;
    LISTENING.call_once(|| {
        let subscriber = tracing_subscriber::registry().with(Scribe);
        tracing::subscriber::set_global_default(subscriber).unwrap();
        log::set_logger(&Scribe).unwrap();
        log::set_max_level(log::LevelFilter::Trace);
    });
    LINES.lock().unwrap().clear();
    LEARNT.lock().unwrap().clear();
    alone
}

pub(crate) fn note(text: impl Display) {
    let text = text.to_string();
    LINES.lock().unwrap().insert(text);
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
pub(crate) fn learn(secret: impl AsRef<[u8]>) {
    LEARNT.lock().unwrap().push(secret.as_ref().to_vec());
}

pub(crate) fn learnt() -> Vec<Vec<u8>> {
    LEARNT.lock().unwrap().clone()
}

/// The lines that hold `secret` as text, in hexadecimal, or as `Debug` prints bytes.
pub(crate) fn lines_with(secret: &[u8]) -> Vec<String> {
    let inside = |list: String| list[1..list.len() - 1].to_owned();
    let bytes = Bytes::copy_from_slice(secret);
    let spellings = BTreeSet::from([
        String::from_utf8_lossy(secret).into_owned(),
        format!("{bytes:x}"),
        format!("{bytes:X}"),
        inside(format!("{secret:?}")),
        inside(format!("{secret:x?}")),
        inside(format!("{secret:02x?}")),
        inside(format!("{bytes:?}").split_off("b".len())),
    ]);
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
