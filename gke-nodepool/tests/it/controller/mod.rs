//! The controller against a real API server. What takes a process of its own, such as a signal,
//! is among the tests of the `controller` example.

mod harness;
mod interop;
