//! The proxy that a template's environment names for WinRM, under Go's rules as in Packer.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use reqwest::Url;

use super::options::Options;
use crate::{Dialer, Duplex, HttpProxy, Result, Route, Socks5, Tcp, async_trait};

/// A restricted template goes direct, whatever its environment holds.
pub(super) fn route(options: &mut Options<'_, '_>, https: bool) -> Route {
    let host = options.settings.host;
    let variable = |name: &str| {
        let values = [name, &name.to_lowercase()].map(|name| host.env.get(name));
        values.into_iter().flatten().find(|value| !value.is_empty())
    };
    let name = if https { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let Some(url) = variable(name).filter(|_| !host.is_restricted()) else {
        return Route::default();
    };
    let Some(proxy) = proxy_at(url.trim()) else {
        // The value is not quoted, as it may hold a password.
        let message =
            format!("{name} is not an http:// or socks5:// URL; correct it, or set winrm_no_proxy");
        options.settings.invalid("communicator", message);
        return Route::default();
    };
    let exceptions = variable("NO_PROXY").cloned().unwrap_or_default();
    Route::custom(Arc::new(EnvProxy { proxy, exceptions }))
}

fn proxy_at(url: &str) -> Option<Arc<dyn Dialer>> {
    let scheme = if url.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{url}")).ok()?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) = (url.username(), url.password().unwrap_or_default());
    let login = (!user.is_empty()).then(|| (decoded(user), decoded(password)));
    match url.scheme() {
        "http" => {
            let proxy = HttpProxy::builder().host(host).maybe_port(url.port());
            Some(Arc::new(proxy.maybe_login(login).build()))
        }
        "socks5" | "socks5h" => {
            let proxy = Socks5::builder().host(host).maybe_port(url.port());
            Some(Arc::new(proxy.maybe_login(login).build()))
        }
        _ => None,
    }
}

/// Chooses at each dial, since the VM's address is not known before.
#[derive(Debug)]
struct EnvProxy {
    proxy: Arc<dyn Dialer>,
    exceptions: String,
}

#[async_trait]
impl Dialer for EnvProxy {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn Duplex>> {
        match goes_direct(&self.exceptions, host, port) {
            true => Tcp::default().dial(host, port).await,
            false => self.proxy.dial(host, port).await,
        }
    }
}

fn goes_direct(exceptions: &str, host: &str, port: u16) -> bool {
    let (exceptions, host) = (exceptions.to_lowercase(), host.to_lowercase());
    let ip = host.parse::<IpAddr>().ok();
    let covers = |entry: &str| {
        if let Ok(range) = entry.parse::<IpNet>() {
            return ip.is_some_and(|ip| range.contains(&ip));
        }
        if let Some(ip) = ip {
            return entry.parse() == Ok(ip) || entry.parse() == Ok(SocketAddr::new(ip, port));
        }
        let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
        match name.strip_prefix("*.").or_else(|| name.strip_prefix('.')) {
            Some(domain) => host.ends_with(&format!(".{domain}")),
            None => host == name || host.ends_with(&format!(".{name}")),
        }
    };
    let mut entries = exceptions.split(',').map(str::trim);
    host == "localhost"
        || ip.is_some_and(|ip| ip.is_loopback())
        || entries.any(|entry| entry == "*" || (!entry.is_empty() && covers(entry)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_names_domains_addresses_ranges_and_ports() {
        for (exceptions, host, is_direct) in [
            ("", "192.0.2.1", false),
            ("", "127.0.0.9", true),
            ("", "localhost", true),
            ("*", "192.0.2.1", true),
            ("a.test, 192.0.2.0/24", "192.0.2.1", true),
            ("192.0.2.10,2.1", "192.0.2.1", false),
            ("192.0.2.1:5986", "192.0.2.1", true),
            ("192.0.2.1:80", "192.0.2.1", false),
            ("2001:db8::1", "2001:DB8:0::1", true),
            ("A.test", "vm.a.test", true),
            ("a.test:5986", "a.test", true),
            ("a.test", "aa.test", false),
            (".a.test", "a.test", false),
            ("*.a.test", "vm.a.test", true),
        ] {
            let found = goes_direct(exceptions, host, 5986);
            assert_eq!(found, is_direct, "{host} under {exceptions}");
        }
    }

    #[test]
    fn a_proxy_is_read_with_or_without_a_scheme() {
        let shown = |url| format!("{:?}", proxy_at(url));
        assert!(shown("p:3128").contains(r#"HttpProxy { host: "p", port: 3128, login: None"#));
        assert!(shown("http://a%40b:pw@[::1]/").contains(r#""::1", port: 80, login: Some(("a@b""#));
        assert!(shown("socks5://p:9").contains(r#"Socks5 { host: "p", port: 9"#));
        assert_eq!([shown("https://p"), shown("p:x")], ["None"; 2]);
    }
}
