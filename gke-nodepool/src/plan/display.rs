//! A plan as a diff for people.

use std::fmt;

use serde_json::Value;

use super::matching::{differences, key_of};
use super::{ApiCall, Change, Impact, Notice, Peak, Plan, PlanStep};
use crate::json;

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.steps.len() {
            0 => write!(f, "{}: no changes", self.pool())?,
            steps => write!(f, "{}: {}", self.pool(), counted(steps as u64, "step"))?,
        }
        for (number, step) in (1..).zip(&self.steps) {
            match step.call {
                Some(call) => write!(f, "\n  {number}. {call}")?,
                None => write!(f, "\n  {number}. replace the pool")?,
            }
            for (index, change) in step.changes.iter().enumerate() {
                match (step.call, index) {
                    (Some(ApiCall::Create), _) => {
                        write!(f, "\n     + {} {}", name(change), show(&change.new))?
                    }
                    (_, 0) => write!(f, "\n     ~ {change} ({})", consequence(step))?,
                    _ => write!(f, "\n     ~ {change} (in the same step)")?,
                }
            }
            if let Some(peak) = step.peak().filter(|peak| **peak != Peak::default()) {
                write!(f, "\n     needs up to {peak}")?;
            }
        }
        let is_new = self
            .steps
            .iter()
            .any(|step| step.call == Some(ApiCall::Create));
        match self.peak() {
            Some(peak) if *peak != Peak::default() => write!(f, "\n  peak: {peak}")?,
            None if !is_new => f.write_str("\n  peak: unknown, as is the pool's size")?,
            _ => {}
        }
        self.notices
            .iter()
            .try_for_each(|notice| write!(f, "\n  note: {notice}"))
    }
}

/// One line, such as `update machineType, diskType (recreates 6 nodes)`.
impl fmt::Display for PlanStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.changes.iter().map(name).collect::<Vec<_>>().join(", ");
        match self.call {
            Some(ApiCall::Create) => f.write_str("create the pool"),
            _ => write!(f, "update {fields} ({})", consequence(self)),
        }
    }
}

/// `machineType e2-medium -> e2-standard-4`. Of an object, only the entries that differ are shown.
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (old, new) = differences(key_of(&self.field), &self.old, &self.new);
        write!(f, "{} {} -> {}", name(self), show(&old), show(&new))
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.message)
    }
}

fn name(change: &Change) -> &str {
    change
        .field
        .strip_prefix("config.")
        .unwrap_or(&change.field)
}

fn consequence(step: &PlanStep) -> String {
    match (step.impact, step.nodes.map(|nodes| counted(nodes, "node"))) {
        (Impact::KeepNodes, _) => "keeps nodes".to_owned(),
        (Impact::RemoveNodes, Some(nodes)) => format!("removes {nodes}"),
        (Impact::RemoveNodes, None) => "may remove nodes or evict pods".to_owned(),
        (Impact::RecreateNodes, Some(nodes)) => format!("recreates {nodes}"),
        (Impact::RecreateNodes, None) => "recreates all nodes".to_owned(),
        (Impact::ReplacePool, _) => "needs a new pool".to_owned(),
    }
}

pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn show(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) => quoted_if_odd(text),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(show).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(_) => show_taint(value).unwrap_or_else(|| {
            let entry = |(key, value): (&str, &Value)| match key {
                // A registry's headers carry its credentials.
                "header" if value.is_array() => format!("{key}={}", show_headers(value)),
                _ => format!("{}={}", quoted_if_odd(key), show(value)),
            };
            let mut entries: Vec<String> = json::entries(value).map(entry).collect();
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }),
        _ => value.to_string(),
    }
}

fn show_headers(headers: &Value) -> String {
    let hidden = |header: &Value| format!("{}=(hidden)", show(&header["key"]));
    let headers: Vec<String> = json::items(headers).iter().map(hidden).collect();
    format!("[{}]", headers.join(", "))
}

/// Kubernetes' notation, `key=value:effect`.
fn show_taint(object: &Value) -> Option<String> {
    let (key, effect) = (object["key"].as_str()?, object["effect"].as_str()?);
    let has_more =
        json::entries(object).any(|(name, _)| !["key", "value", "effect"].contains(&name));
    let value = json::text(&object["value"]);
    (!has_more).then(|| format!("{key}={value}:{effect}").escape_debug().to_string())
}

/// Quotes whatever could pass for the diff's own punctuation, or for another line of it.
fn quoted_if_odd(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:@".contains(c);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.to_owned(),
        false => format!("{text:?}"),
    }
}
