//! This process's own standard streams.

use std::{
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::FileTypeExt, net},
    },
};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tasks_core::{Result, backend::offload};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{UnixStream, unix::pipe},
};

type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// Standard input and output as async streams. Sockets, which Node gives its children, and pipes
/// need no thread.
///
/// # Errors
/// If they are something else, such as a file, and no thread can be started.
pub async fn open_async() -> Result<Streams> {
    if let Some(streams) = sockets().or_else(pipes) {
        return Ok(streams);
    }
    // tokio's own streams would panic at their first use if no thread could be started.
    offload(|| ()).await?;
    Ok((Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())))
}

fn sockets() -> Option<Streams> {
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
fn pipes() -> Option<Streams> {
    let as_pipe = |path| fs::metadata(path).ok()?.file_type().is_fifo().then_some(path);
    let (input, output) = (as_pipe("/proc/self/fd/0")?, as_pipe("/proc/self/fd/1")?);
    let options = pipe::OpenOptions::new();
    Some((
        Box::new(options.open_receiver(input).ok()?),
        Box::new(options.open_sender(output).ok()?),
    ))
}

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
