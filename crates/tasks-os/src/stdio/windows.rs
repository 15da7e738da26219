//! Standard streams on Windows, which cannot be asked whether they are ready.

use std::{
    io::{self, Write},
    sync::mpsc,
    thread,
    time::Duration,
};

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
