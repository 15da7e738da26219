//! Signals on Linux and macOS.

use std::{future::pending, io};

use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

/// The signals that have a name, which is written without `SIG`.
pub(crate) const NAMES: &[(Signal, &str)] = &[
    (Signal::HUP, "HUP"),
    (Signal::INT, "INT"),
    (Signal::QUIT, "QUIT"),
    (Signal::ILL, "ILL"),
    (Signal::TRAP, "TRAP"),
    (Signal::ABORT, "ABRT"),
    (Signal::BUS, "BUS"),
    (Signal::FPE, "FPE"),
    (Signal::KILL, "KILL"),
    (Signal::USR1, "USR1"),
    (Signal::SEGV, "SEGV"),
    (Signal::USR2, "USR2"),
    (Signal::PIPE, "PIPE"),
    (Signal::ALARM, "ALRM"),
    (Signal::TERM, "TERM"),
    (Signal::CONT, "CONT"),
    (Signal::STOP, "STOP"),
    (Signal::TSTP, "TSTP"),
    (Signal::XCPU, "XCPU"),
    (Signal::XFSZ, "XFSZ"),
    (Signal::VTALARM, "VTALRM"),
    (Signal::PROF, "PROF"),
    (Signal::WINCH, "WINCH"),
    (Signal::IO, "IO"),
    (Signal::SYS, "SYS"),
];

/// What a shell reports for a program that this signal ended. `signal` is a name without `SIG`, or
/// a number.
pub fn exit_code(signal: &str) -> Option<u8> {
    let named = NAMES.iter().find(|(_, name)| *name == signal);
    named.map(|(it, _)| it.as_raw() as u8).or_else(|| signal.parse().ok())?.checked_add(128)
}

/// Makes a write past the limit on file size (`ulimit -f`) fail, where it would end this process.
/// It needs a tokio runtime.
pub fn survive_file_size_limit() -> io::Result<()> {
    // tokio never removes a handler, so the listener can be dropped.
    listen(Signal::XFSZ).map(drop)
}

/// Requests that this process exit. Once this has been made, they no longer end it by themselves.
#[derive(Debug)]
pub struct ExitRequests {
    terminate: unix::Signal,
    interrupt: Option<unix::Signal>,
    hangup: Option<unix::Signal>,
}

impl ExitRequests {
    /// Listens for Ctrl-C, the closing of the terminal, and a request from another process.
    pub fn all() -> io::Result<Self> {
        let (interrupt, hangup) = (Some(listen(Signal::INT)?), Some(listen(Signal::HUP)?));
        Ok(Self { interrupt, hangup, ..Self::terminate_only()? })
    }

    /// Listens only for a request from another process.
    pub fn terminate_only() -> io::Result<Self> {
        Ok(Self { terminate: listen(Signal::TERM)?, interrupt: None, hangup: None })
    }

    /// Waits for a request, and gives the exit code that stands for it. Cancel-safe.
    pub async fn next(&mut self) -> u8 {
        let receive = async |listener: Option<&mut unix::Signal>| match listener {
            Some(listener) => listener.recv().await,
            None => pending().await,
        };
        let signal = tokio::select! {
            _ = self.terminate.recv() => Signal::TERM,
            _ = receive(self.interrupt.as_mut()) => Signal::INT,
            _ = receive(self.hangup.as_mut()) => Signal::HUP,
        };
        128 + signal.as_raw() as u8
    }
}

/// Ends this process by the signal for which [`ExitRequests::next`] gave `code`. A shell goes on
/// with its script after Ctrl-C unless its child ends in that way.
#[allow(unsafe_code, reason = "tokio cannot remove a handler")]
pub fn end_as_requested(code: u8) -> ! {
    let signal = i32::from(code) - 128;
    // SAFETY: the default action runs no code of this process.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::exit(code.into())
}

fn listen(signal: Signal) -> io::Result<unix::Signal> {
    unix::signal(SignalKind::from_raw(signal.as_raw()))
}
