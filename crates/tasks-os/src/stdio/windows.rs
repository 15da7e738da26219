//! Standard streams on Windows, which cannot be asked whether they are ready.

use std::{
    fs::File,
    io::{self, Seek, Write},
    os::windows::io::{AsHandle, AsRawHandle},
    ptr::null_mut,
    sync::mpsc,
    thread,
    time::Duration,
};

use windows_sys::Win32::{
    Storage::FileSystem::{FILE_TYPE_DISK, FILE_TYPE_PIPE, GetFileType},
    System::Pipes::PeekNamedPipe,
};

use super::InputState;

/// How long a stderr that nobody reads may hold up its writer.
const STDERR_TIMEOUT: Duration = Duration::from_millis(200);

/// Fails, since only a write shows that stdout has no reader.
pub fn wait_until_stdout_closes() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Writes to stderr, and gives up on it if it has no room.
pub fn write_stderr_if_ready(bytes: &[u8]) {
    let (bytes, (written, done)) = (bytes.to_vec(), mpsc::channel());
    if !bytes.is_empty() {
        let _ = thread::Builder::new().spawn(move || written.send(io::stderr().write_all(&bytes)));
        let _ = done.recv_timeout(STDERR_TIMEOUT);
    }
}

pub(super) fn copy(stream: impl AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

pub(super) fn write_all(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.write_all(bytes)
}

pub(super) fn is_socket(_: &File) -> bool {
    false
}

/// A pipe that still holds bytes seems to have a writer.
pub(super) fn input_state(mut file: &File) -> InputState {
    let (handle, mut waiting) = (file.as_raw_handle(), 0);
    // SAFETY: the handle is open.
    match unsafe { GetFileType(handle) } {
        FILE_TYPE_DISK => InputState::File(file.stream_position().unwrap_or(0)),
        FILE_TYPE_PIPE => {
            // SAFETY: the handle is open, and no buffer is given.
            let peeked = unsafe {
                PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut waiting, null_mut())
            };
            InputState::Pipe { waiting: waiting.into(), has_writer: peeked != 0 }
        }
        _ => InputState::Other,
    }
}
