//! IAP, a bastion or a SOCKS proxy.

use std::time::Duration;

use super::login::Proofs;
use super::options::Options;
use crate::{Bastion, HostKeys, IapOptions, Route, Socks5, Ssh, Target};

const BASTION: &str = "ssh_bastion_host";
const PROXY: &str = "ssh_proxy_host";

/// `of_guest` lends its key to a bastion that has none.
pub(super) fn read(options: &mut Options<'_, '_>, of_guest: &Proofs) -> Route {
    let routes = [
        ("use_iap", iap(options)),
        (BASTION, bastion(options, of_guest)),
        (PROXY, proxy(options)),
    ];
    let mut chosen = routes
        .into_iter()
        .filter_map(|(name, route)| Some((name, route?)));
    let Some((first, route)) = chosen.next() else {
        return Route::default();
    };
    for (name, _) in chosen {
        options
            .settings
            .invalid(name, format!("it does not go with {first}"));
    }
    route
}

fn iap(options: &mut Options<'_, '_>) -> Option<Route> {
    const PORT: &str = "iap_localhost_port";
    // They shape a script that starts gcloud, and the tunnel needs neither.
    options.text("iap_hashbang");
    options.text("iap_ext");
    let port = options.number(PORT);
    let wait = options.number("iap_tunnel_launch_wait");
    options.flag("use_iap").then(|| {
        let iap = IapOptions::builder()
            .maybe_local_port(options.unrestricted(PORT, "open a local port", port))
            .maybe_launch_timeout(wait.map(Duration::from_secs));
        iap.build().into()
    })
}

fn bastion(options: &mut Options<'_, '_>, of_guest: &Proofs) -> Option<Route> {
    const USER: &str = "ssh_bastion_username";
    const AGENT: &str = "ssh_bastion_agent_auth";
    const INTERACTIVE: &str = "ssh_bastion_interactive";
    let host = options.text(BASTION);
    let port = options.number("ssh_bastion_port");
    let user = options.text(USER);
    let is_interactive = options.flag(INTERACTIVE);
    // Without a bastion they are accepted, and its files need not exist.
    let [has_key, _, has_password, _] =
        Proofs::names("ssh_bastion").map(|name| options.settings.has(&name));
    let host = options.unrestricted(BASTION, "connect to another host", host)?;

    let mut proofs = Proofs::read(options, "ssh_bastion");
    proofs.key = proofs.key.or_else(|| of_guest.key.clone());
    let has_key = has_key || options.settings.has("ssh_private_key_file");
    let has_agent = options.is_pending(AGENT) || options.flag(AGENT);
    if !has_key && !has_password && !has_agent {
        let message = "it needs ssh_bastion_password, ssh_bastion_private_key_file or \
                       ssh_bastion_agent_auth";
        options.missing(BASTION, message);
    }
    if is_interactive {
        let message = "nobody is prompted: only a question for the password gets an answer";
        options.settings.warn(INTERACTIVE, message);
    }
    if !options.settings.has(USER) {
        options.missing(BASTION, "it needs ssh_bastion_username");
    }
    // Packer checks no host key, so a template's bastion is in no `known_hosts`.
    let target = Target::new(host, proofs.into_login(user?));
    let target = target.host_keys(HostKeys::trust_on_first_use());
    Some(Bastion::new(Ssh::builder().maybe_port(port).build(), target).into())
}

fn proxy(options: &mut Options<'_, '_>) -> Option<Route> {
    const PASSWORD: &str = "ssh_proxy_password";
    let host = options.text(PROXY);
    let port = options.number("ssh_proxy_port");
    let user = options.text("ssh_proxy_username");
    let password = options.settings.secret(PASSWORD);
    let host = options.unrestricted(PROXY, "connect to another host", host)?;
    let proxy = Socks5::builder().host(host).maybe_port(port);
    Some(match user.filter(|_| !options.is_pending(PASSWORD)) {
        Some(user) => proxy
            .login(user, password.unwrap_or_else(|| "".into()))
            .build()
            .into(),
        None => proxy.build().into(),
    })
}
