//! The signals that ask this process to leave.

use anyhow::Result;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::exit;

/// INT, TERM and HUP. Once this has been made, they no longer end the process by themselves.
#[derive(Debug)]
pub(crate) struct Interrupts {
    interrupt: unix::Signal,
    terminate: unix::Signal,
    hangup: unix::Signal,
}

impl Interrupts {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            interrupt: unix::signal(SignalKind::interrupt())?,
            terminate: unix::signal(SignalKind::terminate())?,
            hangup: unix::signal(SignalKind::hangup())?,
        })
    }

    /// Waits for one, and gives the exit code that stands for it. Cancel-safe.
    pub(crate) async fn recv(&mut self) -> u8 {
        exit::of_signal(tokio::select! {
            _ = self.interrupt.recv() => Signal::INT,
            _ = self.terminate.recv() => Signal::TERM,
            _ = self.hangup.recv() => Signal::HUP,
        })
    }
}
