use std::sync::Arc;
use std::time::Duration;

use gcp_comm::{Bastion, Dialer, HttpProxy, Socks5};
use gcp_types::internal::Validate;
use gcp_types::{Diagnostics, GoDuration, Input};

use super::checks::check_timeout;

/// The way from this machine to the VM. The default is a direct TCP connection.
///
/// [`IapOptions`], a [`Bastion`], a [`Socks5`] proxy and an [`HttpProxy`] convert into one.
#[derive(Clone, Debug, Default)]
pub struct Route(pub(crate) Way);

#[derive(Clone, Debug, Default)]
pub(crate) enum Way {
    #[default]
    Direct,
    Iap(IapOptions),
    // These three stand apart from other dialers so that they are checked with the config.
    Bastion(Bastion),
    Socks5(Socks5),
    HttpProxy(HttpProxy),
    Dialer(Arc<dyn Dialer>),
}

/// A tunnel through Google's Identity-Aware Proxy, opened with the build's own credentials.
#[derive(Clone, Debug, bon::Builder)]
pub struct IapOptions {
    /// Also offers the tunnel to other programs, on this port of 127.0.0.1, while the build is
    /// connected. The build itself needs no local port.
    pub(crate) local_port: Option<u16>,
    /// The limit for one try at opening the tunnel. Tries are repeated until the connect timeout.
    /// The default is 1 minute.
    #[builder(into)]
    launch_timeout: Option<Input<GoDuration>>,
}

impl Route {
    /// Through IAP with the default [`IapOptions`]. The VM needs no external address.
    pub fn iap() -> Self {
        IapOptions::builder().build().into()
    }

    /// Through a dialer of your own, which is asked for the VM's address and port.
    pub fn custom(dialer: Arc<dyn Dialer>) -> Self {
        Self(Way::Dialer(dialer))
    }

    pub(crate) fn as_iap(&self) -> Option<&IapOptions> {
        match &self.0 {
            Way::Iap(options) => Some(options),
            _ => None,
        }
    }
}

impl IapOptions {
    pub(crate) fn launch_timeout(&self) -> Option<Duration> {
        Some(self.launch_timeout.as_ref()?.get()?.get())
    }
}

impl From<IapOptions> for Route {
    fn from(options: IapOptions) -> Self {
        Self(Way::Iap(options))
    }
}

impl From<Bastion> for Route {
    fn from(bastion: Bastion) -> Self {
        Self(Way::Bastion(bastion))
    }
}

impl From<Socks5> for Route {
    fn from(proxy: Socks5) -> Self {
        Self(Way::Socks5(proxy))
    }
}

impl From<HttpProxy> for Route {
    fn from(proxy: HttpProxy) -> Self {
        Self(Way::HttpProxy(proxy))
    }
}

impl Validate for Route {
    fn validate(&self, problems: &mut Diagnostics) {
        match &self.0 {
            Way::Iap(options) => options.validate(problems),
            Way::Bastion(bastion) => bastion.validate(problems),
            Way::Socks5(proxy) => proxy.validate(problems),
            Way::HttpProxy(proxy) => proxy.validate(problems),
            Way::Direct | Way::Dialer(_) => {}
        }
    }
}

impl Validate for IapOptions {
    fn validate(&self, problems: &mut Diagnostics) {
        if self.local_port == Some(0) {
            problems.invalid("local_port", "must be from 1 to 65535, or be left unset");
        }
        if let Some(limit) = &self.launch_timeout {
            check_timeout("launch_timeout", limit, problems);
        }
    }
}
