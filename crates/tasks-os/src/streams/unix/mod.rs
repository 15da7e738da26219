//! A new process's streams on Linux and macOS.

mod input;
mod output;
mod terminal;

use std::{fs::File, io, os::fd::OwnedFd};

pub use input::{InputSource, InputWriter};
pub use output::OutputReader;
pub use terminal::{Terminal, terminal};

/// The host's end of a pipe that a process writes to. It implements `AsyncRead`.
pub type PipeReader = tokio::net::unix::pipe::Receiver;
/// The host's end of a pipe that a process reads from. It implements `AsyncWrite`.
pub type PipeWriter = tokio::net::unix::pipe::Sender;

/// A new process's ends of its stdin, stdout and stderr.
#[derive(Debug)]
pub struct ChildStreams {
    pub(crate) stdio: Stdio,
    pub(crate) terminal: Option<Terminal>,
}

/// A new process's descriptors 0, 1 and 2.
#[derive(Debug)]
pub(crate) struct Stdio {
    pub(crate) fds: [OwnedFd; 3],
    /// Whether they are a terminal, which then becomes its controlling one.
    pub(crate) terminal: bool,
}

impl ChildStreams {
    fn new(fds: [OwnedFd; 3], terminal: Option<Terminal>) -> Self {
        Self { stdio: Stdio { fds, terminal: terminal.is_some() }, terminal }
    }
}

/// One pipe each for stdin, stdout and stderr.
pub fn separate_pipes() -> io::Result<(PipeWriter, PipeReader, PipeReader, ChildStreams)> {
    let ((input, stdin), (stdout, output), (stderr, errors)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    Ok((
        PipeWriter::from_owned_fd(stdin.into())?,
        PipeReader::from_owned_fd(stdout.into())?,
        PipeReader::from_owned_fd(stderr.into())?,
        ChildStreams::new([input.into(), output.into(), errors.into()], None),
    ))
}

/// One pipe for both stdout and stderr, which keeps their order. Stdin is a pipe too if
/// `with_input`, and otherwise empty.
pub fn merged_pipes(
    with_input: bool,
) -> io::Result<(Option<InputWriter>, OutputReader, ChildStreams)> {
    let (reader, output) = output_pipe()?;
    let (stdin, input) = if with_input {
        let (stdin, writer) = io::pipe()?;
        (stdin.into(), Some(InputWriter::new(PipeWriter::from_owned_fd(writer.into())?, None)))
    } else {
        (File::open("/dev/null")?.into(), None)
    };
    let child = ChildStreams::new([stdin, output.try_clone()?, output], None);
    Ok((input, reader, child))
}

/// A pipe for a process's output, and that process's end of it.
pub(crate) fn output_pipe() -> io::Result<(OutputReader, OwnedFd)> {
    let (reader, output) = io::pipe()?;
    Ok((OutputReader::for_pipe(PipeReader::from_owned_fd(reader.into())?), output.into()))
}
