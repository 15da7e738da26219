//! A pseudo-console (ConPTY): its size and its modes.

use std::{
    io,
    os::windows::io::AsRawHandle,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
    thread,
    time::{Duration, Instant},
};

use windows_sys::{
    Win32::System::Console::{
        COORD, ClosePseudoConsole, CreatePseudoConsole, ENABLE_ECHO_INPUT, ENABLE_LINE_INPUT,
        ENABLE_PROCESSED_INPUT, HPCON, ResizePseudoConsole,
    },
    core::HRESULT,
};

use super::{ChildStreams, Ends, InputWriter, OutputReader};
use crate::{
    streams::TerminalModes,
    tree::Supervisor,
    win32::pipe::{Pipe, READS, WRITES},
};

/// How long a closed console may take to hand over its last output.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// The host's side of a pseudo-terminal. Clones share it.
#[derive(Clone, Debug)]
pub struct Terminal(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// Absent once it is closed.
    console: Mutex<Option<PseudoConsole>>,
    /// Not kept open from here: closing a console waits for its output to be read or refused.
    output: Weak<Pipe>,
    supervisor: OnceLock<Arc<Supervisor>>,
}

#[derive(Debug)]
pub(crate) struct PseudoConsole(pub(crate) HPCON);

impl Drop for PseudoConsole {
    /// Closing blocks, so it is done on a thread.
    fn drop(&mut self) {
        let console = self.0;
        // SAFETY: it is open, and is closed only here.
        let _ = thread::Builder::new().spawn(move || unsafe { ClosePseudoConsole(console) });
    }
}

/// A terminal of this size, for all three streams.
pub fn terminal(
    rows: u16,
    cols: u16,
) -> io::Result<(Terminal, InputWriter, OutputReader, ChildStreams)> {
    let ((writer, input), (reader, output), mut console) =
        (Pipe::pair(READS)?, Pipe::pair(WRITES)?, 0);
    // SAFETY: the handles are open, and the console takes copies of them.
    check(unsafe {
        CreatePseudoConsole(
            size(rows, cols),
            input.as_raw_handle(),
            output.as_raw_handle(),
            0,
            &mut console,
        )
    })?;
    let (console, reader) = (Mutex::new(Some(PseudoConsole(console))), Arc::new(reader));
    let terminal = Terminal(Arc::new(Shared {
        console,
        output: Arc::downgrade(&reader),
        supervisor: OnceLock::new(),
    }));
    let writer = InputWriter::new(writer.into_async()?, Some(terminal.clone()));
    Ok((
        terminal.clone(),
        writer,
        OutputReader::new(reader)?,
        ChildStreams(Ends::Terminal(terminal)),
    ))
}

impl Terminal {
    /// Sets the size, and tells the program.
    pub fn resize(&self, rows: u16, cols: u16) -> io::Result<()> {
        self.with_console(|console| {
            // SAFETY: it is open.
            check(unsafe { ResizePseudoConsole(console.0, size(rows, cols)) })
        })
    }

    /// The modes in force. Only a process in the console can see them, so without a supervisor these
    /// are the modes of a new console.
    pub fn modes(&self) -> TerminalModes {
        let mode = self.0.supervisor.get().and_then(|it| it.input_mode()).unwrap_or(u32::MAX);
        TerminalModes {
            echo: mode & ENABLE_ECHO_INPUT != 0,
            whole_lines: mode & ENABLE_LINE_INPUT != 0,
            ctrl_c_interrupts: mode & ENABLE_PROCESSED_INPUT != 0,
        }
    }

    pub(crate) fn with_console<T>(
        &self,
        act: impl FnOnce(&PseudoConsole) -> io::Result<T>,
    ) -> io::Result<T> {
        let console = self.0.console.lock().unwrap_or_else(PoisonError::into_inner);
        act(console.as_ref().ok_or(io::ErrorKind::BrokenPipe)?)
    }

    /// Interrupts its programs as a typed Ctrl-C would, if it has a supervisor.
    pub(super) fn interrupt(&self) {
        self.0.supervisor.get().inspect(|supervisor| _ = supervisor.send_ctrl_c());
    }

    pub(crate) fn set_supervisor(&self, supervisor: Arc<Supervisor>) {
        let _ = self.0.supervisor.set(supervisor);
    }

    /// Closes the console, and waits until its output has been read. A console draws with a delay,
    /// so only then has all that its programs printed arrived.
    pub(crate) fn close(&self) {
        drop(self.0.console.lock().unwrap_or_else(PoisonError::into_inner).take());
        let began = Instant::now();
        let has_more = || self.0.output.upgrade().is_some_and(|pipe| pipe.available().is_ok());
        while has_more() && began.elapsed() < FLUSH_TIMEOUT {
            thread::sleep(Duration::from_millis(2));
        }
    }
}

fn size(rows: u16, cols: u16) -> COORD {
    COORD { X: cols.cast_signed(), Y: rows.cast_signed() }
}

fn check(result: HRESULT) -> io::Result<()> {
    if result < 0 { Err(io::Error::from_raw_os_error(result)) } else { Ok(()) }
}
