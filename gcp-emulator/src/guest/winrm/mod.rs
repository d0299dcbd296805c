//! A Windows VM's WinRM server.

mod service;

pub(super) use self::service::Service;
