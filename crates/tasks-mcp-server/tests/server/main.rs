//! The server on a byte stream, with a registry in memory. Time is paused.

mod bad_input;
mod client;
mod delivery;
mod extension;
mod handshake;
