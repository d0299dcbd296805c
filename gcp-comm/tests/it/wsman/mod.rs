//! The WinRM communicator's conversation with a server.

mod emulator;
mod replies;
mod scripted;
mod shells;
