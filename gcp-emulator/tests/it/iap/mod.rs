//! The IAP relay, spoken to frame by frame.

mod client;
mod faults;
mod interop;
mod protocol;
mod resuming;
