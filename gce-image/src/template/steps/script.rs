//! What the provisioners that run scripts share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::confined::{Reach, confine};
use super::reading::{assignments, filled_list, is_given};
use super::{BuildNames, checked};
use crate::template::Settings;
use crate::{GoDuration, Provisioner};

const START_RETRY_TIMEOUT: Duration = Duration::from_secs(300);

/// What a step runs on the guest.
pub(super) enum Code {
    Inline(Vec<String>),
    Files(Vec<PathBuf>),
}

/// Confines and validates a step that runs `code`. `names` is as for [`checked`].
pub(super) fn finish(
    settings: &mut Settings<'_>,
    step: Arc<dyn Provisioner>,
    code: Option<Code>,
    names: &[(&str, &str)],
) -> Option<Arc<dyn Provisioner>> {
    let names = [names, &script_names(settings)].concat();
    let has_code = code.is_some();
    let scripts = match code {
        Some(Code::Files(paths)) => paths,
        _ => Vec::new(),
    };
    let step = confine(settings.host, step, Reach::Reads(scripts));
    checked(settings, step, &names).filter(|_| has_code)
}

pub(super) fn read_code(settings: &mut Settings<'_>) -> Option<Code> {
    let mut given = vec!["inline", "script", "scripts"];
    given.retain(|name| is_given(settings, name));
    let scripts = match given[..] {
        ["inline"] => return settings.texts("inline").map(Code::Inline),
        ["script"] => vec![settings.path("script")?],
        ["scripts"] => settings.paths("scripts")?,
        _ if !given.is_empty() && !settings.is_known() => return None,
        _ => {
            let rule = "give exactly one of inline, script and scripts";
            settings.invalid(given.last().unwrap_or(&"inline"), rule);
            return None;
        }
    };
    // Checking a script reads it, which for a pipe would wait for its writer.
    let is_odd = |path: &&PathBuf| path.metadata().is_ok_and(|found| !found.is_file());
    if let Some(path) = scripts.iter().find(is_odd) {
        let message = format!("{} is not a regular file", path.display());
        settings.invalid(given.first()?, message);
        return None;
    }
    Some(Code::Files(scripts))
}

/// The `names` for [`checked`] of the typed fields that either of two settings can give.
pub(super) fn script_names(settings: &mut Settings<'_>) -> [(&'static str, &'static str); 3] {
    let mut either = |first, second| if settings.has(first) { first } else { second };
    let script = either("script", "scripts");
    let env = either("env", "environment_vars");
    [("", script), ("scripts", script), ("env", env)]
}

/// Packer's own and then the template's, so that a later one wins.
pub(super) fn variables(settings: &mut Settings<'_>, build: &BuildNames) -> Vec<(String, String)> {
    let mut all = vec![
        ("PACKER_BUILD_NAME".into(), build.name.clone()),
        ("PACKER_BUILDER_TYPE".into(), build.builder_type.clone()),
    ];
    all.extend(assignments(settings, "environment_vars"));
    all.extend(settings.text_map("env").unwrap_or_default());
    all
}

pub(super) fn start_retry_timeout(settings: &mut Settings<'_>) -> Duration {
    let limit = settings.duration("start_retry_timeout");
    let limit = limit.map(GoDuration::get).filter(|limit| !limit.is_zero());
    limit.unwrap_or(START_RETRY_TIMEOUT)
}

pub(super) fn exit_codes(
    settings: &mut Settings<'_>,
    parse: fn(&str) -> Option<u32>,
) -> Option<Vec<u32>> {
    const NAME: &str = "valid_exit_codes";
    let texts = filled_list(settings, NAME)?;
    let codes: Option<_> = texts.iter().map(|text| parse(text.trim())).collect();
    if codes.is_none() {
        settings.invalid(NAME, "expected a list of exit codes");
    }
    codes
}

pub(super) fn unsigned(code: &str) -> Option<u32> {
    code.parse().ok()
}
