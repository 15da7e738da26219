//! The user's console on Windows, set to speak as a VT terminal does.

use std::{io, os::windows::io::AsRawHandle, thread, time::Duration};

use tokio::{sync::mpsc, time::sleep};
use windows_sys::Win32::{
    Foundation::HANDLE,
    System::Console::{
        CONSOLE_READCONSOLE_CONTROL, CONSOLE_SCREEN_BUFFER_INFO, ENABLE_ECHO_INPUT,
        ENABLE_LINE_INPUT, ENABLE_PROCESSED_INPUT, ENABLE_VIRTUAL_TERMINAL_INPUT,
        ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, GetConsoleScreenBufferInfo,
        ReadConsoleW, SetConsoleMode,
    },
};

use super::Event;
use crate::win32::check;

const LINE_MODE: u32 = ENABLE_LINE_INPUT | ENABLE_ECHO_INPUT | ENABLE_PROCESSED_INPUT;
/// A console announces a new size only to a reader of raw key events, so the size is polled.
const RESIZE_INTERVAL: Duration = Duration::from_millis(250);

/// Control of the terminal's modes and input. Dropping it restores the modes.
#[derive(Debug)]
pub struct UserTerminal {
    original_input: u32,
    original_output: u32,
    /// A bit for each control character that ends a line.
    end_keys: u32,
    size: Option<(u16, u16)>,
    typed: Option<mpsc::Receiver<Vec<u8>>>,
}

impl UserTerminal {
    /// Takes over stdin, which must be a terminal. It needs a tokio runtime.
    pub fn open() -> io::Result<Self> {
        let (original_input, original_output) = (mode(input())?, mode(output())?);
        set_mode(output(), original_output | ENABLE_VIRTUAL_TERMINAL_PROCESSING)?;
        Ok(Self { original_input, original_output, end_keys: 0, size: size(), typed: None })
    }

    /// From now on every key arrives at once, and nothing is echoed.
    pub fn set_raw_mode(&mut self) -> io::Result<()> {
        set_mode(input(), self.original_input & !LINE_MODE | ENABLE_VIRTUAL_TERMINAL_INPUT)
    }

    /// From now on the terminal edits and echoes lines, which arrive at Enter or at `end_key`.
    pub fn set_line_mode(&mut self, end_key: u8) -> io::Result<()> {
        self.end_keys = 1 << end_key;
        set_mode(input(), self.original_input | LINE_MODE)
    }

    /// Waits for the next event. Cancel-safe.
    pub async fn next(&mut self) -> Event {
        // A read keeps the mode in which it began, so the first begins only now.
        let typed = self.typed.get_or_insert_with(|| read_on_a_thread(self.end_keys));
        loop {
            tokio::select! {
                bytes = typed.recv() => return bytes.map_or(Event::Closed, Event::Typed),
                () = sleep(RESIZE_INTERVAL) => if std::mem::replace(&mut self.size, size()) != self.size {
                    return Event::Resized;
                },
            }
        }
    }
}

impl Drop for UserTerminal {
    fn drop(&mut self) {
        let _ = set_mode(input(), self.original_input);
        let _ = set_mode(output(), self.original_output);
    }
}

/// The rows and columns of the terminal on stdout, if there is one.
pub fn size() -> Option<(u16, u16)> {
    let mut screen = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: it fails on a handle that is no console.
    check(unsafe { GetConsoleScreenBufferInfo(output(), &mut screen) }).ok()?;
    let window = screen.srWindow;
    Some((
        (window.Bottom - window.Top + 1).cast_unsigned(),
        (window.Right - window.Left + 1).cast_unsigned(),
    ))
}

fn read_on_a_thread(end_keys: u32) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel(1);
    let _ = thread::Builder::new().spawn(move || {
        let mut units = Vec::new();
        while read(end_keys, &mut units).is_ok() {
            // Half of a surrogate pair waits for the other.
            let whole = units.len() - usize::from(matches!(units.last(), Some(0xd800..0xdc00)));
            let text = String::from_utf16_lossy(units.drain(..whole).as_slice());
            if sender.blocking_send(text.replace("\r\n", "\n").into()).is_err() {
                break;
            }
        }
    });
    receiver
}

fn read(end_keys: u32, units: &mut Vec<u16>) -> io::Result<()> {
    let (mut buffer, mut count) = ([0_u16; 4096], 0);
    let control = CONSOLE_READCONSOLE_CONTROL {
        nLength: size_of::<CONSOLE_READCONSOLE_CONTROL>() as u32,
        dwCtrlWakeupMask: end_keys,
        ..Default::default()
    };
    // SAFETY: the buffer has the length given.
    check(unsafe {
        ReadConsoleW(input(), buffer.as_mut_ptr().cast(), buffer.len() as u32, &mut count, &control)
    })?;
    units.extend(&buffer[..count as usize]);
    Ok(())
}

fn input() -> HANDLE {
    io::stdin().as_raw_handle()
}

fn output() -> HANDLE {
    io::stdout().as_raw_handle()
}

fn mode(console: HANDLE) -> io::Result<u32> {
    let mut mode = 0;
    // SAFETY: it fails on a handle that is no console.
    check(unsafe { GetConsoleMode(console, &mut mode) }).map(|()| mode)
}

fn set_mode(console: HANDLE, mode: u32) -> io::Result<()> {
    // SAFETY: it fails on a handle that is no console.
    check(unsafe { SetConsoleMode(console, mode) })
}
