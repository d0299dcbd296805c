//! The options of the SSH protocol itself.

use std::time::Duration;

use super::login::live_agent;
use super::options::Options;
use crate::{GoDuration, Ssh, TransferMethod, Tunnel};

pub(super) fn read(options: &mut Options<'_, '_>) -> Ssh {
    let key_exchanges = options.list("ssh_key_exchange_algorithms");
    let forwards = !options.flag("ssh_disable_agent_forwarding");
    let agent = forwards
        .then(|| live_agent(options.settings.host))
        .flatten();
    Ssh::builder()
        .maybe_port(options.number("ssh_port"))
        .pty(options.flag("ssh_pty"))
        .maybe_ciphers(ciphers(options))
        .maybe_key_exchanges((!key_exchanges.is_empty()).then_some(key_exchanges))
        .maybe_forward_agent(agent)
        .maybe_keep_alive_interval(keep_alive_interval(options))
        .maybe_read_write_timeout(
            options
                .duration("ssh_read_write_timeout")
                .map(GoDuration::get),
        )
        .maybe_transfer(transfer(options))
        .local_tunnels(tunnels(options, "ssh_local_tunnels"))
        .remote_tunnels(tunnels(options, "ssh_remote_tunnels"))
        .build()
}

/// A list that has others can do without arcfour, which is never offered.
fn ciphers(options: &mut Options<'_, '_>) -> Option<Vec<String>> {
    const NAME: &str = "ssh_ciphers";
    let is_arcfour = |name: &String| name.starts_with("arcfour");
    let mut names = options.list(NAME);
    if names.iter().any(is_arcfour) && !names.iter().all(is_arcfour) {
        options
            .settings
            .warn(NAME, "arcfour is broken, and is left out");
        names.retain(|name| !is_arcfour(name));
    }
    (!names.is_empty()).then_some(names)
}

/// Packer's negative interval is our zero: off.
fn keep_alive_interval(options: &mut Options<'_, '_>) -> Option<Duration> {
    const NAME: &str = "ssh_keep_alive_interval";
    let text = options.text(NAME)?;
    match text.strip_prefix('-').map(str::parse::<GoDuration>) {
        Some(Ok(_)) => Some(Duration::ZERO),
        _ => options.duration(NAME).map(GoDuration::get),
    }
}

fn transfer(options: &mut Options<'_, '_>) -> Option<TransferMethod> {
    const NAME: &str = "ssh_file_transfer_method";
    match options.text(NAME)?.as_str() {
        "scp" => Some(TransferMethod::Scp),
        "sftp" => Some(TransferMethod::Sftp),
        other => {
            options
                .settings
                .invalid(NAME, format!("{other:?} is not scp or sftp"));
            None
        }
    }
}

fn tunnels(options: &mut Options<'_, '_>, name: &str) -> Vec<Tunnel> {
    let texts = Some(options.list(name)).filter(|texts| !texts.is_empty());
    let texts = options.unrestricted(name, "open tunnels", texts);
    let texts = texts.into_iter().flatten();
    texts
        .filter_map(|text| options.settings.parsed(name, &text))
        .collect()
}
