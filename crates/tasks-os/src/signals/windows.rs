//! The events of a console, which are all that Windows has of signals.

use std::io;

use tokio::signal::windows::{self, CtrlBreak, CtrlC, CtrlClose};

use crate::shell::msys::SIGNALS;

/// What a Unix shell reports for a program that this signal ended. `signal` is a name without `SIG`.
pub fn exit_code(signal: &str) -> Option<u8> {
    SIGNALS.iter().find(|(_, name)| *name == signal).map(|(number, _)| 128 + number)
}

/// Does nothing, since Windows has no limit on file size.
pub fn survive_file_size_limit() -> io::Result<()> {
    Ok(())
}

/// Requests that this process exit. Once this has been made, they no longer end it by themselves.
#[derive(Debug)]
pub struct ExitRequests {
    terminate: CtrlBreak,
    from_user: Option<(CtrlC, CtrlClose)>,
}

impl ExitRequests {
    /// Listens for Ctrl-C, the closing of the console, and Ctrl-Break.
    pub fn all() -> io::Result<Self> {
        Ok(Self {
            from_user: Some((windows::ctrl_c()?, windows::ctrl_close()?)),
            ..Self::terminate_only()?
        })
    }

    /// Listens only for Ctrl-Break, which is how another process asks.
    pub fn terminate_only() -> io::Result<Self> {
        Ok(Self { terminate: windows::ctrl_break()?, from_user: None })
    }

    /// Waits for a request, and gives the exit code that stands for it on Unix. Cancel-safe.
    pub async fn next(&mut self) -> u8 {
        let from_user = async {
            let Some((interrupt, close)) = &mut self.from_user else {
                return std::future::pending().await;
            };
            tokio::select! {
                _ = interrupt.recv() => 130,
                _ = close.recv() => 129,
            }
        };
        tokio::select! {
            _ = self.terminate.recv() => 143,
            code = from_user => code,
        }
    }
}

/// Ends this process with the `code` that [`ExitRequests::next`] gave.
pub fn end_as_requested(code: u8) -> ! {
    std::process::exit(code.into())
}
