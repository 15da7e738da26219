//! Standard streams on Linux and macOS.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::FileTypeExt, net},
    },
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::net::{UnixStream, unix::pipe};

use super::Streams;

pub(super) fn sockets() -> Option<Streams> {
    let register = |socket: net::UnixStream| {
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    };
    let (input, output) = (socket(io::stdin())?, socket(io::stdout())?);
    Some((Box::new(register(input)?), Box::new(register(output)?)))
}

fn socket(stream: impl AsFd) -> Option<net::UnixStream> {
    let file = File::from(stream.as_fd().try_clone_to_owned().ok()?);
    file.metadata().ok()?.file_type().is_socket().then(|| OwnedFd::from(file).into())
}

/// The pipes are opened anew, so that they stay blocking for other processes that share them.
pub(super) fn pipes() -> Option<Streams> {
    crate::uses_linux().then_some(())?;
    let as_pipe = |path| fs::metadata(path).ok()?.file_type().is_fifo().then_some(path);
    let (input, output) = (as_pipe("/proc/self/fd/0")?, as_pipe("/proc/self/fd/1")?);
    let options = pipe::OpenOptions::new();
    Some((
        Box::new(options.open_receiver(input).ok()?),
        Box::new(options.open_sender(output).ok()?),
    ))
}

/// Returns once stdout has no reader. If it is a file, this fails or never returns.
pub fn wait_until_stdout_closes() -> io::Result<()> {
    // Linux reports a hang-up unasked. macOS watches nothing unless it is asked.
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::HUP)];
    rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
    let is_closed = watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR);
    is_closed.then_some(()).ok_or(io::ErrorKind::Unsupported.into())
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
