//! The options of WinRM, which a template may set whichever communicator it uses.

use std::time::Duration;

use super::env_proxy;
use super::options::Options;
use crate::{Access, GoDuration, HostKeyCheck, Login, Route, ServerTrust, WinRm, WinRmAuth};

const USER: &str = "winrm_username";
const HOST: &str = "winrm_host";
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Gives the connect timeout too. `over_ssh` has the options that the two communicators share.
pub(super) fn read(
    options: &mut Options<'_, '_>,
    over_ssh: &Access,
    is_in_use: bool,
) -> (Access, Option<Duration>) {
    if is_in_use {
        options.settings.require(USER);
        if over_ssh.os_login == Some(true) {
            let note = "it has no effect, as Windows has no OS Login";
            options.settings.warn("use_os_login", note);
        }
    }
    let host = options.text(HOST);
    let host = options.unrestricted(HOST, "connect to another host", host);
    let https = options.flag("winrm_use_ssl");
    let auth = match options.choice("winrm_use_ntlm") {
        Some(true) => WinRmAuth::Ntlm,
        Some(false) => WinRmAuth::Basic,
        None => WinRmAuth::Any,
    };
    let winrm = WinRm::builder()
        .maybe_port(options.number("winrm_port"))
        .https(https)
        .auth(auth);
    let trust = match (https, options.flag("winrm_insecure")) {
        (true, true) => ServerTrust::unchecked().into(),
        (true, false) => HostKeyCheck::RequirePublished,
        (false, _) => HostKeyCheck::default(),
    };
    if is_in_use && !https && options.flag("winrm_insecure") {
        let note = "it has no effect without winrm_use_ssl";
        options.settings.warn("winrm_insecure", note);
    }
    if is_in_use && host.is_some() && over_ssh.route.as_iap().is_some() {
        let note = "it has no effect, as IAP finds the VM by its name";
        options.settings.warn(HOST, note);
    }
    let wants_proxy = !options.flag("winrm_no_proxy") && is_in_use;
    let (route, host) = match over_ssh.route.as_iap() {
        Some(_) => (over_ssh.route.clone(), None),
        None if wants_proxy => (env_proxy::route(options, https), host),
        None => (Route::default(), host),
    };
    let pause = Some(over_ssh.pause_before_connecting()).filter(|pause| !pause.is_zero());
    let access = Access::builder()
        .protocol(winrm.build())
        .host_keys(trust)
        .route(route)
        .maybe_host(host)
        .internal_ip(over_ssh.internal_ip)
        .maybe_pause_before_connecting(pause);

    let user = options.text(USER);
    let access = match options.settings.secret("winrm_password") {
        Some(password) => {
            let login = user.map(|user| Login::new(user).with_password(password));
            access.maybe_login(login).build()
        }
        None => access.maybe_user(user).build(),
    };
    let timeout = options.duration("winrm_timeout");
    (access, Some(timeout.map_or(TIMEOUT, GoDuration::get)))
}
