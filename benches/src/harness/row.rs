//! A line of the report, in a table and as JSON.

use serde::{Serialize, Serializer};
use serde_json::json;

use super::Figure;
use super::figure::three_digits;

/// What "about ten times" allows.
const ABOUT_LINEAR: f64 = 1.1;

const HEADINGS: [&str; 7] = [
    "Work",
    "Ours",
    "Peer",
    "Of the peer",
    "Limit",
    "Of the limit",
    "Target",
];

/// The most that our figure may be.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Target {
    /// This multiple of the peer's.
    OfPeer(f64),
    /// This multiple of the limit.
    OfLimit(f64),
    /// This much, in the figure's unit.
    AtMost(f64),
}

impl Target {
    pub(crate) fn times_faster(times: f64) -> Self {
        Self::OfPeer(times.recip())
    }
}

/// Our cost for a piece of work, beside what it can be judged by.
pub(crate) struct Row {
    work: String,
    ours: Figure,
    peer: Option<Figure>,
    limit: Option<Figure>,
    target: Option<Target>,
}

impl Row {
    pub(crate) fn new(work: impl Into<String>, ours: Figure) -> Self {
        Self {
            work: work.into(),
            ours,
            peer: None,
            limit: None,
            target: None,
        }
    }

    pub(crate) fn peer(mut self, peer: Figure) -> Self {
        self.peer = Some(peer);
        self
    }

    /// What a client that wastes nothing would take, such as the server's own work.
    pub(crate) fn limit(mut self, limit: Figure) -> Self {
        self.limit = Some(limit);
        self
    }

    pub(crate) fn target(mut self, target: Target) -> Self {
        self.target = Some(target);
        self
    }

    /// Asks that the cost grow no faster than the work, given that of a tenth of it.
    pub(crate) fn linear_from(self, tenth: &Figure) -> Self {
        let limit = Figure::new("Linear growth", tenth.value * 10.0, tenth.unit);
        self.limit(limit).target(Target::OfLimit(ABOUT_LINEAR))
    }

    fn ratio_to(&self, other: &Option<Figure>) -> Option<f64> {
        Some(self.ours.value / other.as_ref()?.value)
    }

    /// A target with nothing to compare is missed.
    fn is_met(&self) -> Option<bool> {
        let (found, most) = match self.target? {
            Target::OfPeer(most) => (self.ratio_to(&self.peer), most),
            Target::OfLimit(most) => (self.ratio_to(&self.limit), most),
            Target::AtMost(most) => (Some(self.ours.value), most),
        };
        Some(found.is_some_and(|found| found <= most))
    }

    fn verdict(&self) -> Option<String> {
        let most = match self.target? {
            Target::OfPeer(most) => format!("{} of the peer", show_ratio(most)),
            Target::OfLimit(most) => format!("{} of the limit", show_ratio(most)),
            Target::AtMost(most) => self.ours.unit.show(most),
        };
        let verdict = if self.is_met()? { "met" } else { "MISSED" };
        Some(format!("At most {most}: {verdict}"))
    }

    fn cells(&self) -> [String; HEADINGS.len()] {
        [
            Some(self.work.clone()),
            Some(self.ours.unit.show(self.ours.value)),
            self.peer.as_ref().map(Figure::to_string),
            self.ratio_to(&self.peer).map(show_ratio),
            self.limit.as_ref().map(Figure::to_string),
            self.ratio_to(&self.limit).map(show_ratio),
            self.verdict(),
        ]
        .map(Option::unwrap_or_default)
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let row = json!({
            "work": self.work,
            "ours": self.ours,
            "peer": self.peer,
            "ofPeer": self.ratio_to(&self.peer),
            "limit": self.limit,
            "ofLimit": self.ratio_to(&self.limit),
            "target": self.target,
            "met": self.is_met(),
        });
        row.serialize(serializer)
    }
}

/// A small ratio reads better as a fraction: 1/15 is fifteen times as fast.
fn show_ratio(ratio: f64) -> String {
    match ratio {
        ..0.5 => format!("1/{}", three_digits(ratio.recip())),
        _ => three_digits(ratio).to_string(),
    }
}

/// A Markdown table, aligned so that it also reads well in a terminal.
pub(crate) fn table(rows: &[Row]) -> String {
    let mut lines = vec![HEADINGS.map(String::from)];
    lines.extend(rows.iter().map(Row::cells));
    let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
        let cells = lines.iter().map(|line| line[column].chars().count());
        cells.max().unwrap_or(0)
    });
    lines.insert(1, widths.map(|width| "-".repeat(width)));

    let mut table = String::new();
    for line in lines {
        for (cell, width) in line.iter().zip(widths) {
            table += &format!("| {cell:width$} ");
        }
        table += "|\n";
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::harness::Unit;

    fn seconds(rounds: &[f64]) -> Figure {
        Figure::median("Packer", rounds.iter().copied(), Unit::Seconds)
    }

    #[test]
    fn a_target_is_judged_against_its_own_figure() {
        let row = || {
            Row::new("Work", seconds(&[9.0, 3.0, 1.0]))
                .peer(seconds(&[45.0]))
                .limit(seconds(&[2.0]))
        };
        for (target, verdict) in [
            (Target::times_faster(10.0), "1/10 of the peer: met"),
            (Target::times_faster(50.0), "1/50 of the peer: MISSED"),
            (Target::OfLimit(1.5), "1.5 of the limit: met"),
            (Target::OfLimit(1.03), "1.03 of the limit: MISSED"),
            (Target::AtMost(0.05), "50 ms: MISSED"),
        ] {
            let expected = format!("At most {verdict}");
            assert_eq!(row().target(target).verdict(), Some(expected));
        }
    }

    #[test]
    fn what_was_not_measured_meets_no_target() {
        let no_peer = Row::new("Work", seconds(&[1.0])).target(Target::OfPeer(1.0));
        let no_rounds = Row::new("Work", seconds(&[])).target(Target::AtMost(1.0));
        assert_eq!([no_peer.is_met(), no_rounds.is_met()], [Some(false); 2]);
    }
}
