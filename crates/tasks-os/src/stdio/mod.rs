//! This process's own standard streams.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{fs::File, io};

pub use system::{wait_until_stdout_closes, write_stderr_if_ready};
use tasks_core::{Result, backend::offload};
use tokio::io::{AsyncRead, AsyncWrite};

type Streams = (Box<dyn AsyncRead + Send + Unpin>, Box<dyn AsyncWrite + Send + Unpin>);

/// Standard input and output as async streams. Unix sockets, which Node gives its children, and
/// pipes on Linux need no thread.
///
/// # Errors
/// If they are something else, such as a file, and no thread can be started.
pub async fn open_async() -> Result<Streams> {
    #[cfg(unix)]
    if let Some(streams) = system::sockets().or_else(system::pipes) {
        return Ok(streams);
    }
    // tokio's own streams would panic at their first use if no thread could be started.
    offload(|| ()).await?;
    Ok((Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout())))
}

/// A copy of this process's stdout or stderr, which passes any bytes on unchanged and at once.
#[derive(Debug)]
pub struct Output(File);

impl Output {
    /// Stdout, and then stderr.
    pub fn both() -> io::Result<[Self; 2]> {
        Ok([Self(system::copy(io::stdout())?), Self(system::copy(io::stderr())?)])
    }

    /// Writes all of `bytes`. It waits for room even if another process has made the stream
    /// non-blocking, as Node does.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        system::write_all(&self.0, bytes)
    }
}

/// A copy of this process's stdin, to see whether other processes read it. It takes nothing.
#[derive(Debug)]
pub struct SharedInput {
    file: File,
    at_first: InputState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum InputState {
    /// A file, at this position.
    File(u64),
    Pipe {
        waiting: u64,
        has_writer: bool,
    },
    /// A terminal or the like.
    Other,
}

impl SharedInput {
    /// Notes how it stands now.
    pub fn new() -> io::Result<Self> {
        let file = system::copy(io::stdin())?;
        Ok(Self { at_first: system::input_state(&file), file })
    }

    /// Whether it is a pipe to which more may be written.
    pub fn is_open_pipe(&self) -> bool {
        matches!(self.at_first, InputState::Pipe { has_writer: true, .. })
            && !system::is_socket(&self.file)
    }

    /// Whether it is now a file or a pipe from which nothing more can be read.
    pub fn is_at_end(&self) -> bool {
        match system::input_state(&self.file) {
            InputState::File(position) => self.file.metadata().is_ok_and(|it| position >= it.len()),
            InputState::Pipe { waiting, has_writer } => waiting == 0 && !has_writer,
            InputState::Other => false,
        }
    }

    /// Whether a file's position has moved since [`new`](Self::new), or less waits in a pipe.
    pub fn was_read(&self) -> bool {
        match (self.at_first, system::input_state(&self.file)) {
            (InputState::Pipe { waiting: before, .. }, InputState::Pipe { waiting, .. }) => {
                waiting < before
            }
            (before, now) => before != now,
        }
    }
}
