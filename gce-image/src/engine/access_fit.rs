//! Whether the build's access suits the system of its source image.

use gcp_types::{Diagnostics, Result};

use super::login::switch;
use super::preflight::Findings;
use crate::{Access, HostKeyCheck};

const LONGEST_WINDOWS_USER: usize = 20;

/// Refuses an option that would have no effect, and a login that could only time out.
pub(super) fn check(access: &Access, findings: &Findings) -> Result<()> {
    if !access.connects {
        return Ok(());
    }
    let (source, os) = (&findings.source, findings.source.guest_os());
    let winrm = access.protocol.winrm(os);
    let is_plain = winrm.as_ref().is_some_and(|winrm| !winrm.uses_https());
    let (is_windows, is_winrm) = (source.is_windows(), winrm.is_some());
    let (login, trust) = (access.login.as_ref(), &access.host_keys);
    let makes_account = is_windows && login.is_none();

    let not_windows = format!(
        "WinRM needs a password, as {} has no Windows licence to say that one can be reset",
        source.image
    );
    let no_os_login = "Windows has no OS Login";
    let no_key = "is for SSH keys, which WinRM does not use";
    let rules = [
        (
            "login",
            is_winrm && !is_windows && login.is_none(),
            not_windows.as_str(),
        ),
        (
            "login",
            is_winrm && login.is_some_and(|login| login.password_secret().is_none()),
            "WinRM needs a password; to have one reset, name the account in access.user instead",
        ),
        (
            "login",
            makes_account && switch(&findings.metadata, "disable-account-manager") == Some(true),
            "is needed, as the metadata disable-account-manager keeps the guest agent from \
             making an account",
        ),
        (
            "user",
            makes_account && access.user().len() > LONGEST_WINDOWS_USER,
            "Windows takes a name of at most 20 characters",
        ),
        (
            "os_login",
            makes_account && access.os_login == Some(true),
            no_os_login,
        ),
        (
            "os_login_options",
            is_windows && access.os_login_options.is_some(),
            no_os_login,
        ),
        (
            "remove_user",
            is_windows && access.remove_user,
            "is not possible on Windows; disable or delete the account in the last step",
        ),
        (
            "temporary_key",
            is_winrm && access.temporary_key.is_some(),
            no_key,
        ),
        (
            "wait_to_add_ssh_keys",
            is_winrm && !access.wait_to_add_ssh_keys().is_zero(),
            no_key,
        ),
        (
            "host_keys",
            is_winrm && matches!(trust, HostKeyCheck::Custom(_)),
            "WinRM shows a certificate, so give a ServerTrust and not HostKeys",
        ),
        (
            "host_keys",
            access.protocol.is_ssh(os) && matches!(trust, HostKeyCheck::Certificate(_)),
            "SSH shows a host key, so give HostKeys and not a ServerTrust",
        ),
        (
            "host_keys",
            is_plain
                && matches!(
                    trust,
                    HostKeyCheck::RequirePublished | HostKeyCheck::Certificate(_)
                ),
            "WinRM shows no certificate over HTTP",
        ),
    ];
    let mut problems = Diagnostics::new();
    for (field, _, message) in rules.into_iter().filter(|(_, is_broken, _)| *is_broken) {
        problems.invalid(&format!("access.{field}"), message);
    }
    Ok(problems.finish(|| Some(()))?)
}
