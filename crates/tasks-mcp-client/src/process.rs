//! A server that is a program, contained as a command is.

use std::{io, time::Duration};

use tasks_bash::{BashProducer, Program};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::timeout,
};

use crate::pipes::Pipes;

/// How much of the end of stderr is kept, to say why a server died.
const STDERR_TAIL_BYTES: usize = 300;

/// How long a program that has closed its output has to exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) async fn spawn(launcher: BashProducer, program: Program) -> io::Result<Pipes> {
    let mut process = launcher.spawn(program).await.map_err(io::Error::other)?;
    let (Some(input), Some(output), Some(errors)) =
        (process.stdin.take(), process.stdout.take(), process.stderr.take())
    else {
        unreachable!("a new process has its three pipes");
    };
    let stderr_tail = tokio::spawn(tail(errors));
    let exit_reason = async move {
        let outcome = timeout(EXIT_TIMEOUT, process.wait()).await.ok()?;
        drop(process);
        let ended = match (outcome.exit_code, outcome.signal) {
            (Some(code), _) => format!("exited with code {code}"),
            (_, Some(signal)) => format!("was ended by signal {signal}"),
            _ => "exited".into(),
        };
        Some(match timeout(EXIT_TIMEOUT, stderr_tail).await {
            Ok(Ok(words)) if !words.is_empty() => format!("{ended}: {words}"),
            _ => ended,
        })
    };
    Ok(Pipes::new(output, input, exit_reason))
}

/// Reads to the end, and gives the last of it on one line.
async fn tail(mut errors: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(8192);
    while errors.read_buf(&mut kept).await.is_ok_and(|read| read > 0) {
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    String::from_utf8_lossy(&kept).split_whitespace().collect::<Vec<_>>().join(" ")
}
