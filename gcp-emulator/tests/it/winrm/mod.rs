//! A Windows VM's WinRM server, reached with envelopes that are written out here.

mod client;
mod http;
mod interop;
mod shell;
