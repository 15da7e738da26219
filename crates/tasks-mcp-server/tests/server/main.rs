//! The server with a registry in memory. On a byte stream, time is paused.

mod bad_input;
mod client;
#[cfg(feature = "http")]
mod connections;
mod delivery;
mod extension;
mod handshake;
mod hosting;
