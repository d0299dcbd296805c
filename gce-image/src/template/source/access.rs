//! The choice of communicator, and what the build does to be let in.

use std::time::Duration;

use super::login::Proofs;
use super::options::Options;
use super::{no_communicator, route, ssh, winrm};
use crate::template::place::suggestion;
use crate::template::policy::turns_os_login_on;
use crate::{Access, ImageConfig, KeyKind, OsLogin, OsLoginUser, Timeouts};

const COMMUNICATOR: &str = "communicator";
const USER: &str = "ssh_username";
const HANDSHAKE_ATTEMPTS: u32 = 10;

/// Gives the connect timeout too. The options of the communicators not in use are only checked.
pub(super) fn read(options: &mut Options<'_, '_>, has_steps: bool) -> (Access, Option<Duration>) {
    let communicator = options.text_or(COMMUNICATOR, "ssh");
    let (access, timeout) = over_ssh(options);
    let over_winrm = winrm::read(options, &access, communicator == "winrm");
    match communicator.as_str() {
        "ssh" if options.is_pending(COMMUNICATOR) => {}
        "ssh" => options.settings.require(USER),
        "none" => {
            if access.route.as_iap().is_some() {
                options
                    .settings
                    .invalid("use_iap", "it needs a communicator");
            }
            let mut none = no_communicator::access(has_steps);
            none.os_login = access.os_login;
            return (none, None);
        }
        "winrm" => return over_winrm,
        other => {
            let hint = suggestion(other, ["ssh", "winrm", "none"]);
            let message = format!("{other:?} is not ssh, winrm or none{hint}");
            options.settings.invalid(COMMUNICATOR, message);
        }
    }
    (access, timeout)
}

/// The project's metadata must not put a tenant's key into the caller's login profile, since no
/// policy sees that.
pub(super) fn keep_os_login_off(options: &mut Options<'_, '_>, config: &mut ImageConfig) {
    let makes_key = config.access.connects && config.access.login.is_none();
    if !makes_key || turns_os_login_on(config) || !options.settings.is_known() {
        return;
    }
    config.access.os_login = Some(false);
    if config.access.os_login_options.take().is_some() {
        let note = "the oslogin options have no effect unless a restricted template sets it";
        options.settings.warn("use_os_login", note);
    }
}

fn over_ssh(options: &mut Options<'_, '_>) -> (Access, Option<Duration>) {
    let user = options.text(USER);
    let proofs = Proofs::read(options, "ssh");
    let route = route::read(options, &proofs);
    let host = options.text("ssh_host");
    let host = options.unrestricted("ssh_host", "connect to another host", host);
    let os_login = options.choice("use_os_login");
    let os_login_options = os_login_options(options).filter(|_| os_login != Some(false));
    let temporary_key = temporary_key(options);
    let (timeout, handshake_attempts) = patience(options);
    // The build's key is always taken off the disk.
    options.flag("ssh_clear_authorized_keys");
    // These name a key pair in other clouds, or are Packer's own, which it overwrites.
    for name in [
        "ssh_keypair_name",
        "temporary_key_pair_name",
        "ssh_public_key",
        "ssh_private_key",
    ] {
        options.settings.has(name);
    }

    let access = Access::builder()
        .protocol(ssh::read(options))
        .maybe_host(host.filter(|_| route.as_iap().is_none()))
        .route(route)
        .internal_ip(options.flag("use_internal_ip"))
        .maybe_os_login(os_login)
        .maybe_wait_to_add_ssh_keys(options.duration("wait_to_add_ssh_keys"))
        .maybe_pause_before_connecting(options.duration("pause_before_connecting"))
        .maybe_handshake_attempts(handshake_attempts);
    if proofs.key.is_some() {
        let login = user.map(|user| proofs.into_login(user));
        return (access.maybe_login(login).build(), timeout);
    }
    // Without a key file Packer makes a key, whatever else it may offer.
    let mut access = access
        .maybe_user(user.filter(|_| os_login != Some(true)))
        .maybe_temporary_key(temporary_key)
        .maybe_os_login_options(os_login_options)
        .build();
    access.further_proofs = (proofs.password, proofs.agent);
    (access, timeout)
}

/// With neither limit set both apply, and setting one lifts the other.
fn patience(options: &mut Options<'_, '_>) -> (Option<Duration>, Option<u32>) {
    let timeout = options.duration("ssh_timeout");
    let timeout = options.duration("ssh_wait_timeout").or(timeout);
    match (timeout, options.number("ssh_handshake_attempts")) {
        (None, None) => (None, Some(HANDSHAKE_ATTEMPTS)),
        (None, attempts) => (Some(Timeouts::default().whole_build()), attempts),
        (Some(timeout), attempts) => (Some(timeout.get()), attempts),
    }
}

fn temporary_key(options: &mut Options<'_, '_>) -> Option<KeyKind> {
    const TYPE: &str = "temporary_key_pair_type";
    const BITS: &str = "temporary_key_pair_bits";
    let (kind, bits) = (options.text(TYPE), options.number(BITS));
    if options.is_pending(TYPE) || (kind.is_none() && bits.is_none()) {
        return None;
    }
    let kind = kind.as_deref().unwrap_or("rsa");
    options.accept(TYPE, KeyKind::from_type(kind, None))?;
    let bits = bits.or((kind == "ecdsa").then_some(521));
    options.accept(BITS, KeyKind::from_type(kind, bits))
}

fn os_login_options(options: &mut Options<'_, '_>) -> Option<OsLogin> {
    let lifetime = options.duration("oslogin_ssh_key_expire_after");
    let user = options.text("oslogin_ssh_username");
    let user = user.map(|name| match name.as_str() {
        "__auto__" => OsLoginUser::automatic(),
        "__external__" => OsLoginUser::external(),
        _ => OsLoginUser::named(name),
    });
    let is_set = user.is_some() || lifetime.is_some();
    let chosen = OsLogin::builder()
        .maybe_user(user)
        .maybe_key_lifetime(lifetime);
    is_set.then(|| chosen.build())
}
