//! Keeps the manual and the suite in step.

use std::collections::BTreeSet;

use crate::checks::{CHECKS, GROUPS};

const ASSUMPTIONS: &str = include_str!("../../../docs/assumptions.md");
const LIVE_TESTS: &str = include_str!("../../../docs/live-tests.md");
const WINDOWS: &str = include_str!("../../../docs/windows.md");

/// The cells of each row of the page's tables, without their heads.
fn rows(page: &str) -> Vec<Vec<&str>> {
    let tables = page.split("---|\n").skip(1);
    let lines = tables.flat_map(|table| table.lines().take_while(|line| line.starts_with('|')));
    lines
        .map(|line| line.trim_matches('|').split('|').map(str::trim).collect())
        .collect()
}

#[test]
fn each_assumption_names_its_checks_or_why_it_has_none() {
    let mut named = BTreeSet::new();
    for row in rows(ASSUMPTIONS) {
        let cell = row[row.len() - 1];
        assert!(
            cell.starts_with('`') || cell.starts_with("None: "),
            "{row:?}"
        );
        named.extend(cell.split('`').skip(1).step_by(2));
    }
    assert_eq!(named, CHECKS.iter().map(|check| check.name).collect());
}

#[test]
fn each_part_of_windows_has_a_row() {
    let (_, relied_on) = WINDOWS.split_once("## What we rely on").unwrap();
    let (parts, ours) = (rows(relied_on), rows(ASSUMPTIONS));
    assert!(!parts.is_empty());
    for part in parts {
        assert!(ours.iter().any(|row| row[0] == part[0]), "{}", part[0]);
    }
}

#[test]
fn the_manual_has_each_group_with_its_cost_and_its_checks() {
    let mut grouped = 0;
    for group in GROUPS {
        let checks = CHECKS.iter().filter(|check| check.group == group.name);
        let checks: Vec<_> = checks.map(|check| format!("`{}`", check.name)).collect();
        grouped += checks.len();
        let checks = if group.name == "base" {
            "All others".into()
        } else {
            checks.join(", ")
        };
        let (name, makes, minutes, dollars) =
            (group.name, group.makes, group.minutes, group.dollars);
        let row = format!("| `{name}` | {makes} | {minutes} | {dollars:.2} | {checks} |");
        assert!(LIVE_TESTS.contains(&row), "{row}");
    }
    assert_eq!(grouped, CHECKS.len());
}
