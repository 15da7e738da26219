//! A new process's streams on Windows.

mod input;
mod output;
mod terminal;

use std::{fs::File, io, os::windows::io::OwnedHandle};

pub use input::{InputSource, InputWriter};
pub use output::OutputReader;
pub use terminal::{Terminal, terminal};

use crate::win32::pipe::{Pipe, READS, WRITES};

/// The host's end of a pipe that a process writes to. It implements `AsyncRead`.
pub type PipeReader = tokio::net::windows::named_pipe::NamedPipeServer;
/// The host's end of a pipe that a process reads from. It implements `AsyncWrite`.
pub type PipeWriter = tokio::net::windows::named_pipe::NamedPipeServer;

/// A new process's ends of its stdin, stdout and stderr.
#[derive(Debug)]
pub struct ChildStreams(pub(crate) Ends);

#[derive(Debug)]
pub(crate) enum Ends {
    Handles([OwnedHandle; 3]),
    Terminal(Terminal),
}

/// One pipe each for stdin, stdout and stderr.
pub fn separate_pipes() -> io::Result<(PipeWriter, PipeReader, PipeReader, ChildStreams)> {
    let ((stdin, input), (stdout, output), (stderr, errors)) =
        (Pipe::pair(READS)?, Pipe::pair(WRITES)?, Pipe::pair(WRITES)?);
    let child = ChildStreams(Ends::Handles([input, output, errors]));
    Ok((stdin.into_async()?, stdout.into_async()?, stderr.into_async()?, child))
}

/// One pipe for both stdout and stderr, which keeps their order. Stdin is a pipe too if
/// `with_input`, and otherwise empty.
pub fn merged_pipes(
    with_input: bool,
) -> io::Result<(Option<InputWriter>, OutputReader, ChildStreams)> {
    let (reader, output) = output_pipe()?;
    let (stdin, input) = if with_input {
        let (writer, stdin) = Pipe::pair(READS)?;
        (stdin, Some(InputWriter::new(writer.into_async()?, None)))
    } else {
        (File::open("NUL")?.into(), None)
    };
    let child = ChildStreams(Ends::Handles([stdin, output.try_clone()?, output]));
    Ok((input, reader, child))
}

/// A pipe for a process's output, and that process's end of it.
pub(crate) fn output_pipe() -> io::Result<(OutputReader, OwnedHandle)> {
    let (reader, output) = Pipe::pair(WRITES)?;
    Ok((OutputReader::new(reader.into())?, output))
}
