//! Standard streams on Linux and macOS.

use std::{
    fs::{self, File},
    io::{self, Seek},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::FileTypeExt, net},
    },
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
};
use tokio::net::{UnixStream, unix::pipe};

use super::{InputState, Streams};

pub(super) fn sockets() -> Option<Streams> {
    let register = |socket: net::UnixStream| {
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    };
    let (input, output) = (socket(io::stdin())?, socket(io::stdout())?);
    Some((Box::new(register(input)?), Box::new(register(output)?)))
}

fn socket(stream: impl AsFd) -> Option<net::UnixStream> {
    let file = copy(stream).ok()?;
    is_socket(&file).then(|| OwnedFd::from(file).into())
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

pub(super) fn copy(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

pub(super) fn write_all(file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(file, bytes) {
            Ok(count) => bytes = &bytes[count..],
            Err(Errno::AGAIN | Errno::INTR) => {
                _ = poll(&mut [PollFd::new(file, PollFlags::OUT)], None)
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Node gives its children sockets in the place of pipes, and keeps them open.
pub(super) fn is_socket(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.file_type().is_socket())
}

pub(super) fn input_state(mut file: &File) -> InputState {
    match file.metadata().map(|it| it.file_type()) {
        Ok(kind) if kind.is_file() => InputState::File(file.stream_position().unwrap_or(0)),
        Ok(kind) if kind.is_fifo() || kind.is_socket() => {
            let mut watched = [PollFd::new(&file, PollFlags::IN)];
            let is_ready = poll(&mut watched, Some(&Timespec::default())) == Ok(1);
            let waiting = rustix::io::ioctl_fionread(file).unwrap_or(0);
            let is_closed =
                watched[0].revents().contains(PollFlags::HUP) || is_ready && waiting == 0;
            InputState::Pipe { waiting, has_writer: !is_closed }
        }
        _ => InputState::Other,
    }
}
