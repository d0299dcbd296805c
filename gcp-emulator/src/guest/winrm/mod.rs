//! A Windows VM's WinRM server.
//!
//! A request passes through `http` (what Windows' HTTP stack checks), `login` (Basic or NTLM),
//! `sealing` (NTLM's encryption), `soap` (the WS-Management headers) and `shells`.

mod command;
mod fault;
mod http;
mod login;
mod ntlm;
mod options;
mod sealing;
mod service;
mod shells;
mod soap;
mod xml;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use self::http::{Connection, Scheme};
pub(super) use self::service::Service;
use self::shells::Shells;
use super::ActivityLog;
use super::machine::Tasks;
use super::network::Address;
use super::system::System;

/// Windows' default for `MaxEnvelopeSizekb`, in bytes.
const MAX_ENVELOPE: usize = 500 * 1024;

/// The server of one boot. Its shells and connections end with `tasks`.
pub(super) struct Server {
    pub(super) service: Service,
    pub(super) system: Arc<dyn System>,
    pub(super) tasks: Tasks,
    pub(super) activity: ActivityLog,
}

impl Server {
    /// With no `delay`, it is listening on both ports when this returns.
    pub(super) async fn start(self, address: Arc<Address>, delay: Duration) -> io::Result<()> {
        let shells = Arc::new(Shells::new(self.system, self.tasks.clone()));
        let ports = address.ports();
        for (port, scheme) in [
            (ports.winrm_http, Scheme::Http),
            (ports.winrm_https, Scheme::Https),
        ] {
            let connection = Connection {
                scheme,
                service: self.service.clone(),
                shells: Arc::clone(&shells),
                activity: self.activity.clone(),
            };
            let serve = move |stream| connection.clone().serve(stream);
            Arc::clone(&address)
                .serve(port, delay, &self.tasks, serve)
                .await?;
        }
        Ok(())
    }
}
