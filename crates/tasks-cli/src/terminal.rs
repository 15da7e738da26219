//! The user's terminal, as `attach` and `top` use it.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use tasks_os::{
    signals::ExitRequests,
    user_terminal::{Event, UserTerminal},
};

/// Dropping it restores the terminal's modes, so a request to exit must not end the process first.
#[derive(Debug)]
pub(crate) struct Terminal {
    pub(crate) device: UserTerminal,
    exit_requests: ExitRequests,
}

impl Terminal {
    /// `instead` names what to use where there is no terminal.
    pub(crate) fn open(instead: &str) -> Result<Self> {
        let present = io::stdin().is_terminal() && io::stdout().is_terminal();
        ensure!(present, "this needs a terminal; in a script, use {instead}");
        Ok(Self { device: UserTerminal::open()?, exit_requests: ExitRequests::all()? })
    }

    /// The next event. A request to exit counts as [`Event::Closed`]. Cancel-safe.
    pub(crate) async fn next(&mut self) -> Event {
        tokio::select! {
            event = self.device.next() => event,
            _ = self.exit_requests.next() => Event::Closed,
        }
    }
}
