//! This process's own standard streams.

use std::io;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Returns once stdout has no reader. That never happens to a file.
pub fn wait_until_stdout_closes() -> io::Result<()> {
    // With no event asked for, only an error or a hang-up ends the poll.
    let hang_up = || poll(&mut [PollFd::new(&io::stdout(), PollFlags::empty())], None);
    Ok(rustix::io::retry_on_intr(hang_up).map(drop)?)
}

/// Writes to stderr what it has room for, and leaves out the rest. This can still block if another
/// process fills the same pipe at that moment.
pub fn write_stderr_if_ready(bytes: &[u8]) {
    // A pipe that is ready takes at least this much.
    const PIPE_BUF: usize = 512;
    let (stderr, now) = (io::stderr(), Timespec::default());
    let is_ready = || poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&now)) == Ok(1);
    for chunk in bytes.chunks(PIPE_BUF).take_while(|_| is_ready()) {
        let _ = rustix::io::write(&stderr, chunk);
    }
}
