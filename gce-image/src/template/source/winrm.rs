//! The options of WinRM, which a template may set whichever communicator it uses.

use super::options::Options;

pub(super) fn check(options: &mut Options<'_, '_>, is_in_use: bool) {
    if is_in_use {
        options.settings.require("winrm_username");
    }
    options.text("winrm_username");
    options.settings.secret("winrm_password");
    let host = options.text("winrm_host");
    options.unrestricted("winrm_host", "connect to another host", host);
    options.number::<u16>("winrm_port");
    for name in ["winrm_timeout", "windows_password_timeout"] {
        options.duration(name);
    }
    for name in [
        "winrm_use_ssl",
        "winrm_insecure",
        "winrm_use_ntlm",
        "winrm_no_proxy",
    ] {
        options.flag(name);
    }
}
