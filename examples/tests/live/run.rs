//! Runs checks one after another, cleans up, and reports.

use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::checks::{CHECKS, Check};
use crate::clean_up;
use crate::failure::{Checked, Failure, need};
use crate::lab::Lab;
use crate::settings::clean_command;

pub(crate) struct Report {
    /// Of the checks that were started.
    pub(crate) results: BTreeMap<&'static str, Checked>,
    pub(crate) leftovers: Vec<String>,
    chosen: usize,
    clean_command: String,
}

pub(crate) async fn run(lab: &Lab, checks: &[&Check]) -> Report {
    let mut results = BTreeMap::new();
    for check in checks
        .iter()
        .take_while(|_| !lab.rest.cancel.is_cancelled())
    {
        (lab.say)(&format!("Checking {}", check.name));
        let result = AssertUnwindSafe((check.run)(lab)).catch_unwind().await;
        let result = result.unwrap_or_else(|_| need(false, "the check panicked"));
        (lab.say)(&line(check, Some(&result)));
        results.insert(check.name, result);
        clean_up::after_check(lab).await;
    }
    (lab.say)("Cleaning up");
    Report {
        results,
        leftovers: clean_up::everything(lab).await,
        chosen: checks.len(),
        clean_command: clean_command(&lab.rest.project, &lab.run, lab.account.as_deref()),
    }
}

fn line(Check { name, group, .. }: &Check, result: Option<&Checked>) -> String {
    match result {
        None => format!("not run    {name} ({group})"),
        Some(Ok(())) => format!("passed     {name}"),
        Some(Err(Failure::Refuted(why))) => format!("REFUTED    {name}: {why}"),
        Some(Err(failure)) => format!("UNDECIDED  {name}: {failure}"),
    }
}

impl Report {
    pub(crate) fn is_success(&self) -> bool {
        let passed = self.results.values().filter(|result| result.is_ok());
        passed.count() == self.chosen && self.leftovers.is_empty()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for check in CHECKS.iter().filter(|_| self.chosen > 0) {
            writeln!(f, "{}", line(check, self.results.get(check.name)))?;
        }
        if self.leftovers.is_empty() {
            return f.write_str("Nothing of this run is left.");
        }
        for leftover in &self.leftovers {
            writeln!(f, "LEFT       {leftover}")?;
        }
        write!(
            f,
            "That may cost money. Try again with: {}",
            self.clean_command
        )
    }
}
