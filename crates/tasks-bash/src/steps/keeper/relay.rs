//! Passing a command's stdout and stderr on to the keeper's own, and both to the runner.

use std::{future::pending, io::ErrorKind, pin::pin, sync::Arc};

use tasks_os::{stdio::Output, streams::OutputReader, tree::EXIT_DELAY};
use tokio::time::{Instant, timeout_at};

use crate::steps::{
    caller::write,
    protocol::{Outgoing, Stream},
};

pub(super) struct Relay {
    /// By stream. Dropping one closes it, both for the command and for the reader.
    pipes: [Option<(OutputReader, Arc<Output>)>; 2],
    /// Why output was lost, if its reader did not simply leave.
    pub(super) failure: Option<String>,
    /// Whether stdout has been read to its end.
    pub(super) has_all_stdout: bool,
}

impl Relay {
    pub(super) fn new([stdout, stderr]: [OutputReader; 2], [out, errors]: [Output; 2]) -> Self {
        let pipes = [Some((stdout, out.into())), Some((stderr, errors.into()))];
        Self { pipes, failure: None, has_all_stdout: false }
    }

    /// Passes on all that the command writes until it has `exited`, and for a moment longer.
    pub(super) async fn until(&mut self, exited: impl Future, runner: &mut Outgoing) {
        let mut exited = pin!(exited);
        loop {
            tokio::select! {
                biased;
                _ = &mut exited => break,
                (stream, bytes) = self.next() => self.pass(stream, bytes, Some(runner)).await,
            }
        }
        for stream in [Stream::Stdout, Stream::Stderr] {
            // What the command has left running may flood, and must not keep this going.
            let mut total = 0;
            while let Some((reader, _)) = &mut self.pipes[stream as usize]
                && total < reader.capacity()
                && let Some(bytes) = reader.read_now()
            {
                total += bytes.len();
                self.pass(stream, Some(bytes), Some(runner)).await;
            }
        }
        let end = Instant::now() + EXIT_DELAY;
        while self.is_open()
            && let Ok((stream, bytes)) = timeout_at(end, self.next()).await
        {
            let is_late = bytes.is_some() && Instant::now() >= end;
            self.pass(stream, bytes, Some(runner)).await;
            if is_late {
                break;
            }
        }
    }

    /// Passes on what the command's leftovers write. It is no part of the step's output.
    pub(super) async fn until_closed(&mut self) {
        while self.is_open() {
            let (stream, bytes) = self.next().await;
            self.pass(stream, bytes, None).await;
        }
    }

    fn is_open(&self) -> bool {
        self.pipes.iter().any(Option::is_some)
    }

    /// The next output, or with `None` the end of a stream. Cancel-safe.
    async fn next(&mut self) -> (Stream, Option<Vec<u8>>) {
        let read = async |pipe: &mut Option<(OutputReader, _)>| match pipe {
            Some((reader, _)) => reader.read().await,
            None => pending().await,
        };
        let [stdout, stderr] = &mut self.pipes;
        tokio::select! {
            biased;
            bytes = read(stdout) => (Stream::Stdout, bytes),
            bytes = read(stderr) => (Stream::Stderr, bytes),
        }
    }

    async fn pass(
        &mut self,
        stream: Stream,
        bytes: Option<Vec<u8>>,
        runner: Option<&mut Outgoing>,
    ) {
        self.has_all_stdout |= stream == Stream::Stdout && bytes.is_none();
        let pipe = &mut self.pipes[stream as usize];
        let (Some(bytes), Some((_, output))) = (bytes, &*pipe) else { return *pipe = None };
        if let Some(runner) = runner {
            // A runner that is gone has the command stopped.
            let _ = runner.output(stream, &bytes).await;
        }
        if let Err(error) = write(output, bytes).await {
            *pipe = None;
            if error.kind() != ErrorKind::BrokenPipe {
                self.failure = Some(format!("its output could not be written: {error}"));
            }
        }
    }
}
