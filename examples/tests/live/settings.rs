//! What to run and where, which exists only once its cost has been shown and agreed to.

use gcp_types::{ProjectId, Zone};

use crate::checks::{CHECKS, Check, GROUPS};

const RUN_PREFIX: &str = "gcelive-";

pub(crate) struct Settings {
    pub(crate) project: ProjectId,
    pub(crate) zone: Zone,
    /// The start of every name that the run chooses, and the owner of its builds.
    pub(crate) run: String,
    /// The caller, if the token does not tell.
    pub(crate) account: Option<String>,
    /// Empty when an earlier run is only cleaned up.
    pub(crate) checks: Vec<&'static Check>,
}

impl Settings {
    pub(crate) fn agreed(
        variable: impl Fn(&str) -> Option<String>,
        say: impl Fn(&str),
        ask: impl FnOnce() -> Option<String>,
    ) -> Result<Self, String> {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let project = variable("LIVE_PROJECT").ok_or("no project is named: use scripts/live")?;
        let zone = variable("LIVE_ZONE").unwrap_or("us-central1-a".into());
        let (run, checks) = match (variable("LIVE_CLEAN"), variable("LIVE_CHECKS")) {
            (Some(_), Some(_)) => return Err("--clean runs no checks: leave out --checks".into()),
            (Some(run), None) => (earlier_run(run)?, Vec::new()),
            (None, names) => (new_run(), select(names.as_deref().unwrap_or("base"))?),
        };
        let settings = Self {
            project: project.parse().map_err(|error| format!("{error}"))?,
            zone: zone.parse().map_err(|error| format!("{error}"))?,
            run,
            account: variable("LIVE_ACCOUNT"),
            checks,
        };
        say(&settings.notice());
        match variable("LIVE_CONSENT").or_else(ask) {
            Some(answer) if answer.trim() == project => Ok(settings),
            _ => {
                Err("no consent, so nothing was done: type the project's id, or pass --yes".into())
            }
        }
    }

    fn notice(&self) -> String {
        let Self {
            project, zone, run, ..
        } = self;
        if self.checks.is_empty() {
            return format!("This deletes all that the run {run} has left in {project}.");
        }
        let count = self.checks.len();
        let mut notice = format!("{count} checks will make these in {project}, {zone}:\n");
        let (mut minutes, mut dollars) = (0, 0.0);
        for group in GROUPS {
            if self.checks.iter().any(|check| check.group == group.name) {
                notice += &format!("  {}: {}\n", group.name, group.makes);
                minutes += group.minutes;
                dollars += group.dollars;
            }
        }
        format!(
            "{notice}Estimate for the whole of these groups, never measured: \
             {minutes} minutes and US${dollars:.2}.\n\
             All is deleted at the end, also after Ctrl-C. If this process is killed, a cluster \
             costs money until you run:\n  {}",
            clean_command(project.as_str(), run, self.account.as_deref())
        )
    }
}

pub(crate) fn clean_command(project: &str, run: &str, account: Option<&str>) -> String {
    let account = account.map_or(String::new(), |account| format!(" --account {account}"));
    format!("scripts/live {project} --clean {run}{account}")
}

fn new_run() -> String {
    format!("{RUN_PREFIX}{:08x}", uuid::Uuid::new_v4().as_fields().0)
}

/// Clean-up goes by the start of names, so a shorter one would take other people's resources.
fn earlier_run(run: String) -> Result<String, String> {
    match run.strip_prefix(RUN_PREFIX) {
        Some(id) if id.len() == 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) => Ok(run),
        _ => Err(format!(
            "{run:?} is no run: expected {RUN_PREFIX} and 8 hexadecimal digits"
        )),
    }
}

/// `names` are of groups or checks, with commas between.
pub(crate) fn select(names: &str) -> Result<Vec<&'static Check>, String> {
    let has = |check: &Check, name: &str| name == check.name || name == check.group;
    let is_unknown = |name: &&str| !CHECKS.iter().any(|check| has(check, name));
    if let Some(name) = names.split(',').find(is_unknown) {
        return Err(format!(
            "{name:?} is no group or check: see docs/live-tests.md"
        ));
    }
    let is_named = |check: &&Check| names.split(',').any(|name| has(check, name));
    Ok(CHECKS.iter().filter(is_named).collect())
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    const PROJECT: (&str, &str) = ("LIVE_PROJECT", "spare-project");
    const CONSENT: (&str, &str) = ("LIVE_CONSENT", "spare-project");

    fn agreed(variables: &[(&str, &str)]) -> Result<Settings, String> {
        let find = |name: &str| variables.iter().find(|(key, _)| *key == name);
        Settings::agreed(|name| Some(find(name)?.1.into()), |_| (), || None)
    }

    #[test]
    fn nothing_starts_without_a_project_and_consent_for_that_project() {
        let clean = |run| ("LIVE_CLEAN", run);
        for (variables, refusal) in [
            (&[][..], "no project"),
            (&[CONSENT], "no project"),
            (&[PROJECT], "no consent"),
            (&[PROJECT, ("LIVE_CONSENT", "yes")], "no consent"),
            (&[PROJECT, clean("gcelive-0123abcd")], "no consent"),
            (&[PROJECT, CONSENT, clean("gcelive-")], "is no run"),
            (
                &[PROJECT, CONSENT, clean("web"), ("LIVE_CHECKS", "gpu")],
                "no checks",
            ),
            (
                &[PROJECT, CONSENT, ("LIVE_CHECKS", "base,gup")],
                "\"gup\" is no group",
            ),
            (
                &[PROJECT, CONSENT, ("LIVE_ZONE", "us-east1")],
                "not a valid zone",
            ),
        ] {
            let error = agreed(variables).err().unwrap();
            assert!(error.contains(refusal), "{variables:?}: {error}");
        }
    }

    #[test]
    fn only_the_base_group_runs_unasked_and_cleaning_runs_none() {
        let first = agreed(&[PROJECT, CONSENT]).unwrap();
        assert!(!first.checks.is_empty());
        assert!(first.checks.iter().all(|check| check.group == "base"));

        let second = agreed(&[PROJECT, CONSENT, ("LIVE_CLEAN", &first.run)]).unwrap();
        assert_eq!((second.run, second.checks.len()), (first.run, 0));
    }

    #[test]
    fn the_cost_is_shown_before_the_question() {
        let shown = RefCell::new(String::new());
        let ask = || {
            for part in ["a zonal cluster", "Estimate", "US$", "--clean gcelive-"] {
                assert!(shown.borrow().contains(part), "{shown:?}");
            }
            Some("spare-project\n".into())
        };
        let variable = |name: &str| (name == PROJECT.0).then(|| PROJECT.1.into());
        assert!(Settings::agreed(variable, |text| *shown.borrow_mut() += text, ask).is_ok());
    }
}
